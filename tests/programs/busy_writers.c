// Usage: busy_writers
//
// Eight threads write as fast as they can, each to its own "busy-N": byte I is 1 + I % 251, and each is one request.
// When "stop" appears it puts in "issued" how many each has made since its start, and exits. It deletes "ping" at once.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 8, AFTER_STOP = 1000 };
static atomic_int stopping;

static void *write_bytes(void *argument) {
    long number = (long)argument, count = 0;
    char name[32];
    snprintf(name, sizeof name, "busy-%ld", number);
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    // So that each also writes after a restart that finds "stop" at once.
    for (int left = AFTER_STOP; left > 0; left -= stopping) {
        unsigned char byte = 1 + count % 251;
        if ((number % 2 ? pwrite(file, &byte, 1, count) : write(file, &byte, 1)) != 1) abort();
        count++;
    }
    return (void *)count;
}

int main(void) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, write_bytes, (void *)i);
    while (access("stop", F_OK) != 0) {
        if (access("ping", F_OK) == 0) unlink("ping");
        usleep(10000);
    }
    stopping = 1;
    FILE *issued = fopen("issued", "w");
    for (int i = 0; i < THREADS; i++) {
        void *count;
        pthread_join(threads[i], &count);
        fprintf(issued, "%ld\n", (long)count);
    }
    return fclose(issued);
}

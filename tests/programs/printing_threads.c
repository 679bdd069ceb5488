// Usage: printing_threads
//
// Four threads each print 200 lines of 10 bytes to their own "lines-N". It has no data race.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, LINES = 200 };

static void *print_lines(void *number) {
    char name[32];
    snprintf(name, sizeof name, "lines-%ld", (long)number);
    FILE *file = fopen(name, "w");
    if (!file) abort();
    for (int line = 0; line < LINES; line++) fprintf(file, "%9d\n", line);
    if (fclose(file) != 0) abort();
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, print_lines, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

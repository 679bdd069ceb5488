/* crowd THREADS: so many threads live at once, and each writes one byte to the file "out". */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 1000 };

static pthread_barrier_t all_have_written;
static int out;

static void *write_and_wait(void *unused) {
    if (write(out, "x", 1) != 1) exit(1);
    pthread_barrier_wait(&all_have_written);
    return unused;
}

int main(int count, char **words) {
    int wanted = count == 2 ? atoi(words[1]) : 0;
    if (wanted < 1 || wanted > MOST_THREADS) return 2;
    out = open("out", O_WRONLY | O_CREAT | O_APPEND, 0666);
    pthread_barrier_init(&all_have_written, NULL, wanted);
    pthread_t threads[MOST_THREADS];
    for (int index = 0; index < wanted; index++)
        if (pthread_create(&threads[index], NULL, write_and_wait, NULL) != 0) return 1;
    for (int index = 0; index < wanted; index++) pthread_join(threads[index], NULL);
    return 0;
}

// Three threads write single bytes to "t0", "t1" and "t2" as fast as they can, while a fourth ends the program.
#include "cases.h"

#include <pthread.h>
#include <stdatomic.h>

enum { WRITERS = 3 };
static pthread_t writers[WRITERS];
static atomic_int busy, stopping;

static void *write_bytes(void *index) {
    char name[] = {'t', '0' + (long)index, 0};
    int fd = create(name);
    for (long count = 0; !stopping; count++) {
        put(fd, 1);
        if (count == 2000) busy++;
    }
    return NULL;
}

static void start_writers(void) {
    for (long index = 0; index < WRITERS; index++)
        MUST(pthread_create(&writers[index], NULL, write_bytes, (void *)index) == 0);
    while (busy < WRITERS) usleep(200);
}

static void exits(void) { start_writers(), exit(0); }
static void exits_at_once(void) { start_writers(), _exit(0); }
static void exits_quickly(void) { start_writers(), quick_exit(0); }
static void execs(void) { start_writers(), execl("/bin/true", "true", NULL), abort(); }

static void fails_to_exec(void) {
    int script = open("no-program", O_WRONLY | O_CREAT, 0755);
    put(script, 100);
    MUST(close(script) == 0);
    start_writers();
    for (int attempt = 0; attempt < 20; attempt++) {
        MUST(execl("./no-program", "it", NULL) == -1 && errno == ENOEXEC);
        usleep(200);
    }
    stopping = 1;
    for (int index = 0; index < WRITERS; index++) MUST(pthread_join(writers[index], NULL) == 0);
}

int main(int argc, char **argv) {
    CASE(exits);
    CASE(exits_at_once);
    CASE(exits_quickly);
    CASE(execs);
    CASE(fails_to_exec);
    return 2;
}

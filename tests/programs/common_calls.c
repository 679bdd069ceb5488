// Writes 1,000 bytes to "data" in ways that every glibc has, and then execs a copy of itself that adds 100.
#include "cases.h"

#include <pthread.h>

static void *in_a_thread(void *fd) { return put((long)fd, 200), NULL; }

int main(int argc, char **argv) {
    if (argc > 1) return put(open("data", O_WRONLY | O_APPEND), 100), 0;
    pthread_t thread;
    struct stat status;
    int fd = create("draft");
    put(fd, 100);
    MUST(pthread_create(&thread, NULL, in_a_thread, (void *)(long)fd) == 0 && pthread_join(thread, NULL) == 0);
    pid_t child = fork();
    if (child == 0) put(fd, 300), exit(0);
    await(child);
    FILE *stream = fdopen(fd, "w");
    MUST(fprintf(stream, "%400d", 1) == 400 && fclose(stream) == 0);
    MUST(rename("draft", "data") == 0 && stat("data", &status) == 0 && status.st_size == 1000);
    MUST(open("missing", O_RDONLY) == -1 && errno == ENOENT);
    execl(argv[0], argv[0], "again", NULL);
    return 1;
}

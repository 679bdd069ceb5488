// Shared by the programs that hold several small cases, of which the first argument picks one.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition)                                                                       \
    do {                                                                                      \
        if (!(condition)) {                                                                   \
            fprintf(stderr, "%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno); \
            _exit(99);                                                                        \
        }                                                                                     \
    } while (0)

#define CASE(name) \
    if (argc > 1 && strcmp(argv[1], #name) == 0) return name(), 0

static char data[1 << 20] __attribute__((unused));

static inline int create(const char *name) {
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    MUST(fd >= 0);
    return fd;
}

static inline void put(int fd, long size) { MUST(write(fd, data, size) == size); }

static inline void await(pid_t child) {
    int status;
    MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

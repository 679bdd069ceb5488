// Usage: churn replace|unlink|distinct|missing|folder COUNT
// Makes, renames, deletes or looks for many files in the working directory. Each file gets 10 bytes.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void check(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static void make(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    check(fd >= 0 && write(fd, "0123456789", 10) == 10 && close(fd) == 0, path);
}

// COUNT files in a folder that then gets COUNT new names.
static void folder(long count) {
    char from[64], to[64];
    check(mkdir("folder0", 0700) == 0, "folder0");
    for (long number = 0; number < count; number++) {
        snprintf(to, sizeof to, "folder0/file%ld", number);
        make(to);
    }
    for (long number = 0; number < count; number++) {
        snprintf(from, sizeof from, "folder%ld", number);
        snprintf(to, sizeof to, "folder%ld", number + 1);
        check(rename(from, to) == 0, from);
    }
}

static void step(const char *load, long number) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "file%ld", number);
    if (strcmp(load, "replace") == 0) {
        make("a.tmp");
        check(rename("a.tmp", "a") == 0, "a");
    } else if (strcmp(load, "unlink") == 0) {
        make("a");
        check(unlink("a") == 0, "a");
    } else if (strcmp(load, "distinct") == 0) {
        make(path);
    } else {
        check(strcmp(load, "missing") == 0 && stat(path, &status) != 0, load);
    }
}

int main(int argc, char **argv) {
    check(argc == 3, "usage");
    long count = atol(argv[2]);
    if (strcmp(argv[1], "folder") == 0) {
        folder(count);
        return 0;
    }
    for (long number = 0; number < count; number++) step(argv[1], number);
    return 0;
}

/* Passes descriptors through threads, fork, exec, dup, a pipe and chdir, and prints text that looks like a log. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[4096];

static long must(long result) {
    if (result < 0) abort();
    return result;
}

static int create(const char *name, int flags) { return must(open(name, O_RDWR | O_CREAT | O_TRUNC | flags, 0644)); }

static void put(int fd, int times, size_t size) {
    while (times--) must(write(fd, data, size));
}

static void say(const char *text) { must(write(2, text, strlen(text))); }

/* The threads take each other's descriptor numbers all the time. */
static void *append(void *name) {
    for (int round = 0; round < 25; round++) {
        int fd = must(open(name, O_WRONLY | O_CREAT | O_APPEND, 0644));
        put(fd, 2, 64);
        close(fd);
    }
    return NULL;
}

static int drain(void) {
    for (long length; (length = must(read(0, data, 1000))) > 0;) put(1, 1, length);
    put(20, 1, 5);
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1) return drain();
    strcpy(data, "\"), \\\" = 7 <0.5>\n[{\xff");
    say("12 steps to go\nf(x) = 3\n");
    say("no line end");

    int shared = create("inherited", 0);
    put(shared, 3, 100);
    must(dup2(shared, 20));
    close(shared);

    int ends[2];
    must(pipe2(ends, O_CLOEXEC));
    must(mkdir("sub", 0755));
    if (must(fork()) == 0) {
        must(chdir("sub"));
        must(dup2(ends[0], 0));
        must(dup2(create("piped", O_CLOEXEC), 1));
        must(execl("../tangle", argv[0], "drain", NULL));
    }
    put(ends[1], 4, 1000);
    close(ends[1]);
    must(wait(NULL));
    put(20, 1, 10);

    pthread_t threads[2];
    pthread_create(&threads[0], NULL, append, "left");
    pthread_create(&threads[1], NULL, append, "right");
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);

    int odd = create("odd \"a\", <b>) = 1 \\ \xc3\xa9", 0);
    must(writev(odd, (struct iovec[]){{data, 3}, {data, 5}}, 2));
    must(pread(odd, data, 100, 2));

    int strided = must(openat(must(open("sub", O_DIRECTORY)), "draft", O_RDWR | O_CREAT, 0644));
    for (int step = 0; step < 20; step++) must(pwrite(strided, data, 10, step * 50));
    must(rename("sub/draft", "strided"));
    must(sendfile(create("copy", 0), strided, NULL, 1 << 20));
    say("done\n");
    return 0;
}

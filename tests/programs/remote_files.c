// Uses files in "remote" in every way that makes the tracer ask the kernel about them. Its stdout is one of them too.
#include "cases.h"

#include <aio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static void append(void) {
    int fd = open("remote/log", O_WRONLY | O_CREAT | O_APPEND, 0644), plain = open("remote/log", O_WRONLY);
    struct iovec piece = {data, 10};
    struct aiocb request = {.aio_fildes = fd, .aio_buf = data, .aio_nbytes = 10};
    put(fd, 10);
    MUST(pwrite(fd, data, 10, 0) == 10 && pwritev(fd, &piece, 1, 0) == 10);
    MUST(pwritev2(plain, &piece, 1, 0, RWF_APPEND) == 10 && pwritev2(plain, &piece, 1, -1, RWF_APPEND) == 10);
    MUST(aio_write(&request) == 0);
    while (aio_error(&request) == EINPROGRESS) usleep(1000);
    MUST(aio_return(&request) == 10 && close(fd) == 0 && close(plain) == 0);
}

static void share(int fd) {
    pid_t child = fork();
    put(fd, 10);
    if (child == 0) _exit(0);
    await(child);
}

static void rearrange(void) {
    char scratch[] = "remote/scratch-XXXXXX";
    struct stat status;
    put(mkstemp(scratch), 10);
    MUST(stat(scratch, &status) == 0 && unlink(scratch) == 0);
    MUST(mkdir("remote/folder", 0755) == 0 && symlink("../data", "remote/folder/link") == 0);
    MUST(read(open("remote/folder/link", O_RDONLY), data, 10) == 10 && truncate("remote/folder/link", 100) == 0);
    MUST(rename("remote/folder", "remote/moved") == 0 && close(create("remote/old")) == 0);
    MUST(close(create("remote/new")) == 0 && rename("remote/new", "remote/old") == 0);
}

int main(void) {
    int fd = create("remote/data");
    put(fd, 10), put(dup(fd), 10), put(STDOUT_FILENO, 10);
    append();
    share(fd);
    rearrange();
    MUST(fsync(fd) == 0 && ftruncate(fd, 200) == 0 && mmap(NULL, 10, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
    MUST(sendfile(create("remote/copy"), fd, NULL, 10) == 10);
    FILE *stream = fopen("remote/text", "a");
    MUST(stream && fputs("0123456789", stream) >= 0 && fclose(stream) == 0);
    execl("remote/true", "true", NULL);
    return 1;
}

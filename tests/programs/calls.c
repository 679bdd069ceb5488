// Each way of moving bytes, or of making and losing a descriptor.
#include "cases.h"

#include <aio.h>
#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>

static void opens(void) {
    char temporary[] = "made-XXXXXX", suffixed[] = "made-XXXXXX.dat";
    MUST(mkdir("folder", 0755) == 0);
    put(mkostemp(temporary, O_CLOEXEC), 4097);
    put(mkstemps(suffixed, 4), 4097);
    put(openat(open("folder", O_RDONLY), "inner", O_WRONLY | O_CREAT, 0644), 4097);
    put(creat("created", 0644), 4097);
    put(syscall(SYS_openat, AT_FDCWD, "raw", O_WRONLY | O_CREAT, 0644), 4097);
    printf("%s %s folder/inner created raw", temporary, suffixed);
}

static void vectors(void) {
    struct iovec parts[] = {{data, 3}, {data, 5}};
    int fd = create("data");
    MUST(pwritev(fd, parts, 2, 100) == 8 && pwritev2(fd, parts, 2, -1, 0) == 8 && preadv2(fd, parts, 2, -1, 0) == 8);
    MUST(preadv(fd, parts, 2, 50) == 8 && pwritev2(fd, parts, 2, 0, RWF_APPEND) == 8 && writev(fd, parts, 2) == 8);
    MUST(syscall(SYS_pwritev2, fd, parts, 2, -1L, 0L, RWF_APPEND) == 8 && readv(fd, parts, 2) == 0);
}

static void copies(void) {
    int source = create("source"), ends[2];
    off_t offset = 0;
    put(source, 1 << 20);
    MUST(sendfile(create("sent"), source, &offset, 1 << 30) == 1 << 20);
    MUST(lseek(source, 0, SEEK_SET) == 0 && copy_file_range(source, NULL, create("copied"), NULL, 1 << 30, 0) == 1 << 20);
    MUST(pipe(ends) == 0);
    offset = 4096;
    long spliced = splice(source, &offset, ends[1], NULL, 8192, 0);
    offset = 77;
    MUST(spliced == 8192 && splice(ends[0], NULL, create("spliced"), &offset, 1 << 30, 0) == 8192);
}

static void asynchronous(void) {
    int fd = create("data");
    struct aiocb one = {.aio_fildes = fd, .aio_buf = data, .aio_nbytes = 65536, .aio_offset = 10};
    MUST(aio_write(&one) == 0);
    while (aio_error(&one) == EINPROGRESS) usleep(100);
    MUST(aio_return(&one) == 65536);
    struct aiocb beyond = one, more = one, *list[] = {&beyond, NULL, &more};
    beyond.aio_lio_opcode = LIO_READ, beyond.aio_offset = 65000;
    more.aio_lio_opcode = LIO_WRITE, more.aio_offset = 0, more.aio_nbytes = 5;
    MUST(lio_listio(LIO_WAIT, list, 3, NULL) == 0 && aio_return(&beyond) == 546);
    // Nobody asks how this one ends.
    static struct aiocb forgotten;
    forgotten = (struct aiocb){.aio_fildes = create("other"), .aio_buf = data, .aio_nbytes = 1};
    MUST(aio_write(&forgotten) == 0);
}

static int feed[2];

static void end_the_read(int signal) {
    MUST(signal == SIGALRM && write(feed[1], "1234567", 7) == 7);
    usleep(100);
}

// The timer stops the polling at any instruction, and the request ends before it goes on.
static void polled(void) {
    MUST(pipe(feed) == 0 && signal(SIGALRM, end_the_read) != SIG_ERR);
    for (int round = 0; round < 3000; round++) {
        struct aiocb one = {.aio_fildes = feed[0], .aio_buf = data, .aio_nbytes = 7};
        MUST(aio_read(&one) == 0);
        MUST(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL) == 0);
        while (aio_error(&one) == EINPROGRESS) {}
        MUST(aio_return(&one) == 7);
    }
}

static void unseen(void) {
    // Old kernel headers lack `struct io_uring_params`, which is no larger.
    long parameters[16] = {0};
    syscall(SYS_io_uring_setup, 4, parameters);
    int fd = create("mapped");
    MUST(ftruncate(fd, 4096) == 0);
    char *page = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0);
    MUST(page != MAP_FAILED);
    *page = 1;
}

static void upkeep(void) {
    struct stat status;
    struct statx extended;
    int fd = create("data");
    MUST(ftruncate(fd, 10) == 0 && truncate("data", 20) == 0 && posix_fallocate(fd, 0, 30) == 0);
    MUST(fsync(fd) == 0 && fdatasync(fd) == 0 && sync_file_range(fd, 0, 0, 0) == 0);
    MUST(fstat(fd, &status) == 0 && stat("data", &status) == 0 && lstat("./data", &status) == 0);
    MUST(fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 && statx(AT_FDCWD, "data", 0, STATX_SIZE, &extended) == 0);
}

static void generations(void) {
    for (int round = 0; round < 2; round++) {
        int fd = create("x.temp");
        put(fd, 100);
        MUST(close(fd) == 0 && rename("x.temp", "x") == 0);
    }
    MUST(unlink("x") == 0);
}

// Writes 1 byte to "a", and then has its descriptor closed in `way` and used for a socket, a pipe and "b".
static void reuse_after(int way) {
    int fd = open("a", O_RDWR | O_CREAT | O_APPEND, 0644), ends[2];
    put(fd, 1);
    if (way == 0) MUST(close_range(3, ~0u, 0) == 0);
    if (way == 1) closefrom(3);
    if (way == 2) MUST(syscall(SYS_close, fd) == 0);
    if (way == 3) MUST(fclose(fdopen(fd, "a")) == 0);
    if (way == 4) MUST(!freopen("no/such/file", "r", fdopen(fd, "r")));
    if (way == 5) MUST(close(fd) == 0 && closedir(fdopendir(open(".", O_RDONLY))) == 0);
    if (way == 6) {
        MUST(close(fd) == 0);
        FILE *child = popen("echo", "r");
        MUST(fgetc(child) == '\n' && pclose(child) == 0);
    }
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == fd);
    put(fd, 1000);
    MUST(close(ends[0]) == 0 && close(ends[1]) == 0 && pipe(ends) == 0);
    put(ends[1], 100);
    MUST(read(fd, data, 100) == 100 && close(ends[0]) == 0 && close(ends[1]) == 0);
    put(open("b", O_WRONLY | O_CREAT | O_APPEND, 0644), 10);
    MUST(close(fd) == 0);
}

static void closes(void) {
    closefrom(3);
    for (int way = 0; way < 7; way++) reuse_after(way);
}

static void awkward_names(void) {
    MUST(mkdir("real", 0755) == 0 && symlink("real", "link") == 0 && symlink("real/target", "alias") == 0);
    put(create("link/../link/through"), 1);
    put(create("alias"), 2);
    put(create("line\nbreak, \"quoted\" \x1b[1m (deleted)"), 3);
    put(create("not-utf8-\xff"), 4);
    int doomed = create("doomed"), moved = create("before");
    put(moved, 2);
    MUST(unlink("doomed") == 0 && rename("before", "link/after") == 0);
    put(doomed, 5);
    put(moved, 4);
    put(create("same"), 7);
    MUST(chdir("link") == 0);
    put(create("same"), 8);
}

static void long_names(void) {
    char name[201] = {0};
    memset(name, 'd', 200);
    for (int depth = 1; depth <= 25; depth++) {
        MUST(mkdir(name, 0755) == 0 && chdir(name) == 0);
        if (depth == 15) put(create("long"), 1);
    }
    // Past PATH_MAX not even the kernel can name it: an open and a write are lost.
    put(create("too-long"), 2);
}

static void many_files(void) {
    for (int number = 0; number < 5000; number++) {
        char name[16];
        sprintf(name, "file%d", number);
        int fd = create(name);
        put(fd, 1 + number % 7);
        MUST(close(fd) == 0);
    }
}

int main(int argc, char **argv) {
    CASE(opens);
    CASE(vectors);
    CASE(copies);
    CASE(asynchronous);
    CASE(polled);
    CASE(unseen);
    CASE(upkeep);
    CASE(generations);
    CASE(closes);
    CASE(awkward_names);
    CASE(long_names);
    CASE(many_files);
    return 2;
}

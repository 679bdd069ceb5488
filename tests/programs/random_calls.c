// Usage: random_calls SEED
//
// Makes a seeded sequence of calls on a few files. After each transfer it asks the kernel for the position and the
// size, by system calls that strace sees and no hook does.
#include "cases.h"

#include <sys/syscall.h>
#include <sys/uio.h>

enum { DESCRIPTORS = 6, FIRST = 40 };

static long below(long limit) { return random() % limit; }

static long raw(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

// The answer travels in the first argument of a call that fails.
static void tell_start(int fd, long moved, long offset, int writes) {
    struct stat status;
    if (moved <= 0) return;
    raw(SYS_fstat, fd, (long)&status, 0);
    if (offset < 0)
        offset = raw(SYS_lseek, fd, 0, SEEK_CUR) - moved;
    else if (writes && raw(SYS_fcntl, fd, F_GETFL, 0) & O_APPEND)
        offset = status.st_size - moved;
    raw(SYS_readahead, -1, offset, 0);
}

static void reopen(int fd) {
    static const int modes[] = {O_RDWR, O_RDWR, O_RDWR | O_APPEND, O_WRONLY, O_RDWR | O_TRUNC};
    char name[] = {'f', '0' + below(3), 0};
    int opened = open(name, modes[below(5)] | O_CREAT, 0644);
    MUST(dup2(opened, fd) == fd && close(opened) == 0);
}

static void steps(int count, int may_fork) {
    while (count--) {
        int fd = FIRST + below(DESCRIPTORS), other = FIRST + below(DESCRIPTORS);
        long size = below(3000), offset = below(20000);
        struct iovec parts[] = {{data, size / 3}, {data, size}};
        switch (below(18)) {
        case 0: reopen(fd); break;
        case 1: case 2: tell_start(fd, write(fd, data, size), -1, 1); break;
        case 3: case 4: tell_start(fd, read(fd, data, size), -1, 0); break;
        case 5: tell_start(fd, pwrite(fd, data, size, offset), offset, 1); break;
        case 6: tell_start(fd, pread(fd, data, size, offset), offset, 0); break;
        case 7: tell_start(fd, writev(fd, parts, 2), -1, 1); break;
        case 8: tell_start(fd, readv(fd, parts, 2), -1, 0); break;
        case 9: tell_start(fd, pwritev(fd, parts, 2, offset), offset, 1); break;
        case 10: tell_start(fd, preadv2(fd, parts, 2, -1, 0), -1, 0); break;
        case 11: lseek(fd, offset - 5000, below(3)); break;
        case 12: dup3(fd, other, 0); break;
        case 13: close(other), fcntl(fd, F_DUPFD, other); break;
        case 14: fcntl(fd, F_SETFL, below(2) ? O_APPEND : 0); break;
        case 15: if (ftruncate(fd, offset) < 0) reopen(fd); break;
        case 16: tell_start(fd, syscall(SYS_write, fd, data, size), -1, 1); break;
        case 17:
            if (!may_fork || below(8)) break;
            pid_t child = fork();
            if (child == 0) steps(30, 0), _exit(0);
            await(child);
            srandom(random() + 1);
        }
    }
}

int main(int argc, char **argv) {
    MUST(argc == 2);
    srandom(atoi(argv[1]));
    for (int fd = FIRST; fd < FIRST + DESCRIPTORS; fd++) reopen(fd);
    steps(1500, 1);
}

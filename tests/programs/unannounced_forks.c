// Children that no hook announces. Each writes 10 bytes to a file of its own, and the parent 1 to "data" around each.
#include "cases.h"

#include <pty.h>
#include <signal.h>
#include <sys/syscall.h>

static pid_t raw_fork(void) {
#ifdef __x86_64__
    long result = SYS_fork;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    return result;
#else
    return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
#endif
}

static void live_as(pid_t child, const char *name, int data_fd) {
    if (child == 0) {
        put(create(name), 10);
        _exit(0);
    }
    await(child);
    put(data_fd, 1);
}

int main(void) {
    int fd = create("data"), terminal;
    put(fd, 1);
    live_as(raw_fork(), "by-instruction", fd);
    live_as(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), "by-syscall", fd);
    live_as(forkpty(&terminal, NULL, NULL, NULL), "by-forkpty", fd);
    live_as(fork(), "by-fork", fd);
}

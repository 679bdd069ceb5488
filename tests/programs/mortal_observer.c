// A library to preload. It lets a process that traces another take OBSERVER_STEPS steps that change that other, and
// kills it before the next, leaving the file "died".
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int steps;

static void step(void) {
    const char *allowed = getenv("OBSERVER_STEPS");
    if (!allowed || steps++ < atoi(allowed)) return;
    close(creat("died", 0600));
    raise(SIGKILL);
}

long ptrace(int request, pid_t pid, void *address, void *data) {
    if (request != PTRACE_GETREGS && request != PTRACE_GETREGSET) step();
    return syscall(SYS_ptrace, request, pid, address, data);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    if (steps > 0) step();
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

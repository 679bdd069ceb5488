// A preload that acts as a network file system over its quota: while "fail-fsync" or "fail-close" exists, that call
// fails on an unfinished image.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// DMTCP's own `syscall` would lead back here.
static long raw(long number, long a, long b, long c, long d) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

static int call(long number, int file, const char *switch_file) {
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    raw(SYS_readlinkat, AT_FDCWD, (long)link, (long)path, sizeof path - 1);
    long result = raw(number, file, 0, 0, 0);
    if (strstr(path, ".dmtcp.temp") && raw(SYS_faccessat, AT_FDCWD, (long)switch_file, F_OK, 0) == 0) result = -EDQUOT;
    if (result < 0) errno = -result;
    return result < 0 ? -1 : 0;
}

int fsync(int file) { return call(SYS_fsync, file, "fail-fsync"); }
int close(int file) { return call(SYS_close, file, "fail-close"); }

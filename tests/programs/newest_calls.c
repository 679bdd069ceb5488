// With -DLIBRARY, the functions of glibc 2.39 and 2.43 for a C library that lacks them. Otherwise, their user.
#include "cases.h"

#include <spawn.h>
#include <sys/syscall.h>

struct how {
    unsigned long flags, mode, resolve;
};

#ifdef LIBRARY
#include <dlfcn.h>

// Like glibc's own, these pass no hook on their way to the kernel.
static void *in_c_library(const char *name) { return dlsym(dlopen("libc.so.6", RTLD_LAZY), name); }

int openat2(int folder, const char *path, struct how *how, size_t size) {
    return ((__typeof__(&syscall))in_c_library("syscall"))(437, folder, path, how, size);
}

#if !__GLIBC_PREREQ(2, 39)
int pidfd_spawnp(int *descriptor, const char *file, void *actions, void *options, char **words, char **variables) {
    pid_t child;
    int error = ((__typeof__(&posix_spawnp))in_c_library("posix_spawnp"))(&child, file, actions, options, words, variables);
    *descriptor = syscall(434, child, 0);
    return error;
}
#endif

#else
int openat2(int folder, const char *path, struct how *how, size_t size);
#if !__GLIBC_PREREQ(2, 39)
int pidfd_spawnp(int *descriptor, const char *file, void *actions, void *options, char **words, char **variables);
#endif

int main(void) {
    struct how how = {O_WRONLY | O_CREAT, 0644, 0};
    put(openat2(AT_FDCWD, "data", &how, sizeof how), 7);
    int descriptor, status;
    char *words[] = {"dd", "if=/dev/zero", "of=by-child", "count=2", "status=none", NULL}, *nothing[] = {NULL};
    MUST(pidfd_spawnp(&descriptor, words[0], NULL, NULL, words, nothing) == 0 && wait(&status) > 0 && status == 0);
}
#endif

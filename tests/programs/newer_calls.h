// What an old C library lacks of the calls that the test programs make, as a program of its time would make them.
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 26)
#ifndef SYS_statx
#define SYS_execveat 322
#define SYS_preadv2 327
#define SYS_pwritev2 328
#define SYS_statx 332
#endif
#define RWF_APPEND 0x10
#define STATX_SIZE 0x200
struct statx {
    unsigned stx_mask, stx_blksize, before_mode[5];
    unsigned short stx_mode;
    unsigned long stx_ino, stx_size, rest[26];
};
#define preadv2(fd, parts, count, offset, flags) syscall(SYS_preadv2, fd, parts, count, (long)offset, 0L, flags)
#define pwritev2(fd, parts, count, offset, flags) syscall(SYS_pwritev2, fd, parts, count, (long)offset, 0L, flags)
#define copy_file_range(...) syscall(SYS_copy_file_range, __VA_ARGS__)
#define memfd_create(...) syscall(SYS_memfd_create, __VA_ARGS__)
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#define renameat2(...) syscall(SYS_renameat2, __VA_ARGS__)
#endif

#if !__GLIBC_PREREQ(2, 29)
#define posix_spawn_file_actions_addchdir_np(...) (void)0
#endif

#if !__GLIBC_PREREQ(2, 34)
#define close_range(...) syscall(436, __VA_ARGS__)
#define closefrom(first) close_range(first, ~0u, 0)
#endif

#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

// Programs for which one system call always fails, as it may on another kernel or file system.
#include "cases.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void refuse(int call, int error) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void without_statx(void) {
    refuse(SYS_statx, ENOSYS);
    execl("/bin/sh", "sh", "-c", "echo 1234 >draft; echo 56 >>draft; mv draft data; cat data >copy", NULL);
    abort();
}

// NFS may tell only at the close that it kept nothing. Between "written" and "stop" the program does no I/O.
static void over_quota(long writes) {
    int fd = create("data");
    put(fd, 1);
    MUST(mkdir("written", 0755) == 0);
    while (access("stop", F_OK) != 0) usleep(10000);
    refuse(SYS_close, EDQUOT);
    while (--writes > 0) put(fd, 1);
}

static void few_writes_over_quota(void) { over_quota(1000); }
static void many_writes_over_quota(void) { over_quota(300000); }

int main(int argc, char **argv) {
    CASE(without_statx);
    CASE(few_writes_over_quota);
    CASE(many_writes_over_quota);
    return 2;
}

// Usage: old_kernel COMMAND...
//
// Runs the command as Linux 3.10 would: without the calls and the advice that came later.
#include "filters.h"

#include <stdlib.h>

enum { WIPE_ON_FORK = 18, NEWEST_NUMBER = 313 };

int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        LOAD(nr),
        FAIL_IF(BPF_JGT, NEWEST_NUMBER, ENOSYS),
        // A kernel may be built without it.
        FAIL_IF(BPF_JEQ, getenv("WITHOUT_KCMP") ? SYS_kcmp : -1, ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        LOAD(args[2]),
        FAIL_IF(BPF_JEQ, WIPE_ON_FORK, EINVAL),
        ALLOW,
    };
    (void)argc;
    return run_filtered(rules, sizeof rules / sizeof *rules, argv);
}

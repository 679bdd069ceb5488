// Usage: without_ptrace COMMAND...
//
// Runs the command as a strict container would: ptrace fails with EPERM.
#include "filters.h"

int main(int argc, char **argv) {
    struct sock_filter rules[] = {LOAD(nr), FAIL_IF(BPF_JEQ, SYS_ptrace, EPERM), ALLOW};
    (void)argc;
    return run_filtered(rules, sizeof rules / sizeof *rules, argv);
}

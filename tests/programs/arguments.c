// Passes more arguments than fit in registers through each kind of stub. With "child", it prints its own arguments.
#include "cases.h"

#include <sched.h>
#include <signal.h>

static pid_t told;

static int fail_unless_told(void *unused) { return unused || told != getpid(); }

int main(int argc, char **argv) {
    if (argc > 1) {
        for (int index = 1; index < argc; index++) printf("%s,", argv[index]);
        return puts(getenv("ADDED")) < 0;
    }
#define MANY "%d %d %d %d %d %d %d %d %d %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f\n", \
             1, 2, 3, 4, 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9.
    MUST(printf(MANY) > 0 && fprintf(stdout, MANY) > 0 && fflush(stdout) == 0 && dprintf(STDOUT_FILENO, MANY) > 0);

    static char stack[1 << 16];
    await(clone(fail_unless_told, stack + sizeof stack, SIGCHLD | CLONE_CHILD_SETTID, NULL, NULL, NULL, &told));

    MUST(setenv("ADDED", "last", 1) == 0);
    execle(argv[0], argv[0], "1", "2", "3", "4", "5", "6", "7", "8", "9", NULL, environ);
    return 1;
}

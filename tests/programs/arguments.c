// Passes more arguments than fit in registers through each kind of stub. With "child", it prints its own arguments.
#include "cases.h"

#include <sched.h>
#include <signal.h>

static int end_at_once(void *unused) { return unused != NULL; }

int main(int argc, char **argv) {
    if (argc > 1) {
        for (int index = 1; index < argc; index++) printf("%s,", argv[index]);
        return puts(getenv("ADDED")) < 0;
    }
#define MANY "%d %d %d %d %d %d %d %d %d %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f\n", \
             1, 2, 3, 4, 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9.
    MUST(printf(MANY) > 0 && fprintf(stdout, MANY) > 0 && fflush(stdout) == 0 && dprintf(STDOUT_FILENO, MANY) > 0);

    static char stack[1 << 16];
    pid_t told = 0, child = clone(end_at_once, stack + sizeof stack, SIGCHLD | CLONE_PARENT_SETTID, NULL, &told, NULL, NULL);
    await(child);
    MUST(told == child);

    MUST(setenv("ADDED", "last", 1) == 0);
    execle(argv[0], argv[0], "1", "2", "3", "4", "5", "6", "7", "8", "9", NULL, environ);
    return 1;
}

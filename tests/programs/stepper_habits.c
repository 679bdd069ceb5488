// Linked into the stepper, it adds to each step the habit that the variable HABIT names.
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
static char *const ECHO[] = {"/bin/echo", "123456789", NULL};
enum { APPENDING = O_WRONLY | O_CREAT | O_APPEND };

static void expect_success(pid_t child) {
    int status;
    if (waitpid(child, &status, 0) != child || status != 0) abort();
}

// The child, which shares the parent's memory, closes the parent's file and appends 10 bytes to "by-vfork".
static void start_by_vfork(int file) {
    int output = open("by-vfork", APPENDING, 0644);
    pid_t child = vfork();
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        close(file);
        execv(ECHO[0], ECHO);
        _exit(127);
    }
    expect_success(child);
    close(output);
}

static void start_by_spawn(int file) {
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, file);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "by-spawn", APPENDING, 0644);
    if (posix_spawn(&child, ECHO[0], &actions, NULL, ECHO, environ) != 0) abort();
    expect_success(child);
}

// Adds 100,000 bytes to "held", which stays open.
static void hold_a_file(void) {
    static const char data[100000];
    static int held = -1;
    if (held < 0) held = open("held", O_RDWR | O_CREAT, 0644);
    if (write(held, data, sizeof data) != sizeof data) abort();
}

// From the second step on. Unless DMTCP was configured for it, a forked checkpoint crashes if it is the first.
static void ask_for_forked_checkpoints(void) {
    static int steps;
    if (++steps == 2) setenv("DMTCP_FORKED_CHECKPOINT", "1", 1);
}

void during_step(int file) {
    const char *habit = getenv("HABIT");
    if (strcmp(habit, "vfork") == 0) start_by_vfork(file);
    if (strcmp(habit, "spawn") == 0) start_by_spawn(file);
    if (strcmp(habit, "hold") == 0) hold_a_file();
    if (strcmp(habit, "forked") == 0) ask_for_forked_checkpoints();
}

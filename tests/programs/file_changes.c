/* Usage: file_changes SEED STEPS. Changes the current folder at random, by every call that a journal must know.
   There are few names, so that the changes meet. Many calls fail, and that is part of the test. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRY(call) ((void)!(call))

enum wanted { ANYTHING, NOTHING, A_FILE, A_FOLDER };

static int below(int limit) { return (int)(random() % limit); }

static int is(const char *path, enum wanted wanted) {
    struct stat found;
    if (lstat(path, &found) != 0) return wanted == NOTHING;
    return wanted == ANYTHING || (wanted == A_FOLDER ? S_ISDIR(found.st_mode) : wanted == A_FILE && !S_ISDIR(found.st_mode));
}

/* Usually one that is as wanted. */
static void choose(char *path, enum wanted wanted) {
    static const char *names[] = {"a", "b", "c c", "d\xff", "e"};
    for (int tries = below(8) ? 30 : 1; tries > 0; tries--) {
        strcpy(path, names[below(5)]);
        for (int depth = 0; depth < 2 && is(path, A_FOLDER) && below(3); depth++) strcat(strcat(path, "/"), names[below(5)]);
        if (is(path, wanted)) return;
    }
}

static void scribble(int fd) {
    char bytes[5000];
    size_t length = 1 + (size_t)below(below(4) ? 40 : (int)sizeof bytes);
    for (size_t at = 0; at < length; at++) bytes[at] = (char)random();
    TRY(write(fd, bytes, length));
}

static void use(int fd) {
    struct stat found;
    if (fd < 0) return;
    if (fstat(fd, &found) == 0 && S_ISREG(found.st_mode)) {
        switch (below(14)) {
        case 0: TRY(ftruncate(fd, below(60))); break;
        case 1: TRY(syscall(SYS_ftruncate, fd, below(60))); break;
        case 2: TRY(posix_fallocate(fd, 0, 1 + below(9000))); break;
        case 3: TRY(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1 + below(20))); break;
        case 4: TRY(fcntl(fd, F_SETFL, 0)); scribble(fd); break;
        case 5: {
            char *mapped = found.st_size ? mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
            if (mapped != MAP_FAILED) ++*mapped, munmap(mapped, 1);
            break;
        }
        case 6: break;
        default: lseek(fd, below(30), SEEK_SET); scribble(fd);
        }
    }
    close(fd);
}

static int some_flags(void) {
    static const int kinds[] = {0, O_APPEND, O_APPEND, O_APPEND | O_CREAT, O_CREAT, O_TRUNC | O_CREAT, O_CREAT | O_EXCL};
    int kind = kinds[below(7)];
    return kind | (below(2) ? O_WRONLY : O_RDWR) | O_NONBLOCK;
}

static void through_stream(const char *path, const char *other) {
    static const char *modes[] = {"w", "a", "r+", "a+", "w+", "wx"};
    FILE *stream = fopen(path, modes[below(6)]);
    if (stream && below(3) == 0) stream = freopen(below(2) ? other : NULL, modes[below(6)], stream);
    if (stream) fprintf(stream, "%ld\n", random()), fclose(stream);
}

static void through_child(const char *path) {
    posix_spawn_file_actions_t actions;
    char text[24], *arguments[] = {"echo", text, NULL};
    pid_t child;
    snprintf(text, sizeof text, "%ld", random());
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (posix_spawnp(&child, "echo", &actions, NULL, arguments, environ) == 0) waitpid(child, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
}

/* As ranks do with a file that they share. */
static void all_at_once(const char *path) {
    for (int rank = 0; rank < 3; rank++) {
        long mark = random();
        if (fork() != 0) continue;
        int fd = open(path, O_RDWR | O_CREAT, 0644);
        TRY(pwrite(fd, &mark, sizeof mark, rank * 8));
        _exit(0);
    }
    while (wait(NULL) > 0) {}
}

static void empty_and_remove(const char *folder) {
    char command[80];
    snprintf(command, sizeof command, "rm -rf '%s'", folder);
    TRY(system(command));
}

static int would_wait(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 && S_ISFIFO(found.st_mode);
}

static void step(void) {
    char file[32], folder[32], vacant[48], any[32], other[32];
    choose(file, A_FILE), choose(folder, A_FOLDER), choose(vacant, NOTHING), choose(any, ANYTHING), choose(other, A_FILE);
    const char *target = below(3) ? file : vacant;
    if (would_wait(target) || would_wait(other)) {
        TRY(unlink(would_wait(other) ? other : target));
        return;
    }
    int here = open(".", O_RDONLY | O_DIRECTORY), fd;
    switch (below(42)) {
    case 0: use(creat(target, 0640)); break;
    case 1: use(openat(here, target, some_flags(), 0600)); break;
    case 2: use((int)syscall(SYS_openat, here, target, some_flags(), 0664)); break;
    case 3: case 4: through_stream(target, other); break;
    case 5: through_child(target); break;
    case 6: all_at_once(target); break;
    case 7: use(mkstemp(strcat(vacant, "XXXXXX"))); TRY(below(4) && rename(vacant, file)); break;
    case 8: TRY(mkdtemp(strcat(vacant, "XXXXXX")) && below(4) && rename(vacant, folder)); break;
    case 9: TRY(below(2) ? truncate(file, below(50)) : syscall(SYS_truncate, file, below(50))); break;
    case 10: TRY(below(2) ? unlink(file) : remove(any)); break;
    case 11: TRY(syscall(SYS_unlinkat, here, any, below(2) ? 0 : AT_REMOVEDIR)); break;
    case 12: TRY(rmdir(folder)); break;
    case 13: if (below(2)) empty_and_remove(folder); break;
    case 14: case 15: TRY(rename(file, vacant)); break;
    case 16: TRY(renameat(here, file, here, other)); break;
    case 17: case 18: TRY(rename(folder, below(3) ? vacant : any)); break;
    case 19: TRY(syscall(SYS_renameat2, here, any, here, below(2) ? other : folder, below(4) ? 2 : 1)); break;
    case 20: case 21: TRY(mkdir(vacant, 0750)); break;
    case 22: TRY(below(2) ? mkdirat(here, strcat(vacant, "/"), 0700) : syscall(SYS_mkdirat, here, vacant, 0755)); break;
    case 23: TRY(link(file, vacant)); break;
    case 24: TRY(below(2) ? linkat(here, file, here, vacant, AT_SYMLINK_FOLLOW) : syscall(SYS_linkat, here, file, here, vacant, 0)); break;
    case 25: TRY(below(2) ? symlink(any, vacant) : syscall(SYS_symlinkat, other, here, vacant)); break;
    case 26: TRY(below(2) ? mkfifo(vacant, 0640) : symlinkat("e", here, vacant)); break;
    case 27: fd = open(file, O_RDWR | O_APPEND); TRY(below(2) ? unlink(file) : rename(file, vacant)); use(fd); break;
    case 28: case 29: case 30: use(open(vacant, O_WRONLY | O_CREAT, 0644)); break;
    default: use(open(target, some_flags(), 0644));
    }
    close(here);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    srandom((unsigned)atoi(arguments[1]));
    for (int left = atoi(arguments[2]); left > 0; left -= 5) {
        unsigned seed = (unsigned)random();
        int status = 0;
        pid_t child = below(2) ? fork() : -1;
        if (child <= 0) {
            srandom(seed);
            for (int steps = 0; steps < 5; steps++) step();
        }
        if (child == 0) _exit(0);
        if (child > 0 && (waitpid(child, &status, 0) != child || status != 0)) return 1;
    }
    return 0;
}

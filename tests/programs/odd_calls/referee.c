// Usage: referee LIST...
//
// Plays each list twice, in a new file system at "arena", and leaves the logs in LIST.traced and LIST.untraced. The
// two runs have the same environment: "libckptrace.so" leads to "tracer.so" in one, and to "empty.so" in the other.
// If a list's name ends in "-cleared", the player is started by way of `env -i`.
#include "log.h"

#include <dirent.h>
#include <sys/mount.h>
#include <sys/resource.h>

static void make_file(const char *name, const char *text, int mode) {
    int fd = open(name, O_WRONLY | O_CREAT, mode);
    MUST(dprintf(fd, "%s", text) >= 0 && close(fd) == 0);
}

static void furnish(void) {
    MUST(mkdir("dir", 0755) == 0 && mkdir("hollow", 0755) == 0);
    MUST(symlink("a", "link") == 0 && symlink("loop", "loop") == 0 && symlink("nowhere", "dangling") == 0);
    make_file("a", "first line\nsecond line\nno end", 0644);
    make_file("b", "0123456789", 0644);
    make_file("dir/c", "one\ntwo\nthree\n", 0644);
    make_file("input", "typed\nby someone\n", 0644);
    make_file("script", "exec " PLAYER " \"$@\"\n", 0755);
    make_file("shebang", "#!" PLAYER " option\n", 0755);
}

static void become_player(char *list) {
    char *variables[] = {"PATH=missing:" HOME_FOLDER ":.", "LD_PRELOAD=" HOME_FOLDER "/libckptrace.so",
                         "CKPTRACE_DIR=" HOME_FOLDER "/trace", "Z=1", NULL};
    char *command[] = {"/usr/bin/env", "-i", variables[0], PLAYER, "--play", list, NULL};
    char **start = logged->is_cleared ? command : command + 3;
    MUST(dup2(open("input", O_RDONLY), 0) == 0 && dup2(create("output"), 1) == 1);
    MUST(dup2(open("/dev/null", O_WRONLY), 2) == 2 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    closefrom(3);
    // A hang shows as this signal.
    alarm(60);
    execve(*start, start, variables);
    _exit(95);
}

static void note_files(const char *path) {
    struct stat status;
    struct dirent **entries;
    MUST(lstat(path, &status) == 0);
    note("  file %.100s: mode %o", path, status.st_mode);
    if (S_ISREG(status.st_mode)) {
        int fd = open(path, O_RDONLY);
        long length = read(fd, data, sizeof data);
        MUST(length >= 0 && close(fd) == 0);
        note(", size %ld, digest %x", status.st_size, digest(data, length));
    }
    note("\n");
    int count = S_ISDIR(status.st_mode) ? scandir(path, &entries, NULL, alphasort) : 0;
    for (int index = 0; index < count; index++) {
        char inner[4096];
        snprintf(inner, sizeof inner, "%s/%s", path, entries[index]->d_name);
        if (entries[index]->d_name[0] != '.') note_files(inner);
    }
}

static void run(char *list, const char *side, const char *library) {
    int status;
    logged->length = 0;
    logged->is_cleared = strstr(list, "-cleared") != NULL;
    unlink("libckptrace.so");
    MUST(symlink(library, "libckptrace.so") == 0 && mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m") == 0);
    MUST(mount("tmpfs", "trace", "tmpfs", 0, "size=64m") == 0);
    MUST(mount("tmpfs", "arena", "tmpfs", 0, "size=4m") == 0 && chdir("arena") == 0);
    furnish();
    pid_t child = fork();
    if (child == 0) become_player(list);
    MUST(waitpid(child, &status, 0) == child);
    note("afterwards\n  status %x\n", status);
    note_files(".");
    MUST(chdir(HOME_FOLDER) == 0);
    MUST(umount2("arena", MNT_DETACH) == 0 && umount2("trace", MNT_DETACH) == 0);
    MUST(umount2("/dev/shm", MNT_DETACH) == 0);

    snprintf(data, sizeof data, "%s.%s", list, side);
    int fd = create(data);
    MUST(write(fd, logged->text, logged->length) == logged->length && close(fd) == 0);
}

int main(int argc, char **argv) {
    int fd = create(LOG_PATH);
    MUST(ftruncate(fd, sizeof *logged) == 0 && close(fd) == 0);
    open_log();
    for (int index = 1; index < argc; index++) {
        run(argv[index], "untraced", "empty.so");
        run(argv[index], "traced", "tracer.so");
    }
}

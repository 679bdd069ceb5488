// Usage: shifting_names SEED
// Opens many files again and again, while a child moves them about between the rounds.
// Prints the kernel's name for each open.
#include "cases.h"

#include <limits.h>

enum { FOLDERS = 3, FILES = 600, ROUNDS = 5, CHANGES = 60 };

static void change_a_file(int number) {
    char path[32], aside[32], target[40];
    sprintf(path, "d%d/f%d", rand() % FOLDERS, rand() % FILES);
    sprintf(aside, "aside%d", number);
    sprintf(target, "../%s", aside);
    MUST(rename(path, aside) == 0);
    switch (rand() % 3) {
    case 0: MUST(symlink(target, path) == 0); break;
    case 1: MUST(link(aside, path) == 0); break;
    default: close(create(path));
    }
}

// The files stay as they are, and most entries of the new folder are links to them.
static void replace_a_folder(int round) {
    char folder[16], aside[16], path[32], target[40];
    sprintf(folder, "d%d", rand() % FOLDERS);
    sprintf(aside, "old%d", round);
    MUST(rename(folder, aside) == 0 && mkdir(folder, 0700) == 0);
    for (int file = 0; file < FILES; file++) {
        sprintf(path, "%s/f%d", folder, file);
        sprintf(target, "../%s/f%d", aside, file);
        if (file % 4 == 0) close(create(path));
        else MUST(symlink(target, path) == 0);
    }
}

static void open_all(const char *root, int folder) {
    char name[16], path[PATH_MAX], link[32];
    sprintf(name, "d%d", folder);
    int way = rand() % 4, directory = open(name, O_PATH);
    if (way == 0) MUST(fchdir(directory) == 0);
    for (int file = 0; file < FILES; file++) {
        if (way < 2) sprintf(path, "f%d", file);
        else sprintf(path, "%s/%s/f%d", way == 2 ? "." : root, name, file);
        int fd = openat(way == 1 ? directory : AT_FDCWD, path, O_RDONLY);
        // A link that was moved may lead nowhere.
        if (fd < 0) continue;
        sprintf(link, "/proc/self/fd/%d", fd);
        printf("%.*s\n", (int)readlink(link, path, sizeof path), path);
        close(fd);
    }
    MUST(close(directory) == 0 && chdir(root) == 0);
}

int main(int argc, char **argv) {
    char root[1024], path[32];
    MUST(argc == 2 && getcwd(root, sizeof root));
    srand(atoi(argv[1]));
    for (int file = 0; file < FOLDERS * FILES; file++) {
        sprintf(path, "d%d", file / FILES);
        mkdir(path, 0700);
        sprintf(path, "d%d/f%d", file / FILES, file % FILES);
        close(create(path));
    }
    for (int round = 0; round < ROUNDS; round++) {
        // Longer than a name is trusted.
        usleep(150 * 1000);
        for (int sweep = 0; sweep < 2 * FOLDERS; sweep++) open_all(root, sweep % FOLDERS);
        fflush(stdout);
        pid_t child = fork();
        if (child == 0) {
            for (int change = 0; change < CHANGES; change++) change_a_file(round * CHANGES + change);
            if (round % 2) replace_a_folder(round);
            _exit(0);
        }
        await(child);
    }
}

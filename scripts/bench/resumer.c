// Usage: resumer SAVES
//
// Reads its last checkpoint of 20 files, if there is one, and then saves SAVES times, with a millisecond of work between.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void each_file(int flags) {
    static char state[1024];
    for (int part = 0; part < 20; part++) {
        char name[32];
        snprintf(name, sizeof name, "restart.%d", part);
        int file = open(name, flags, 0644);
        if (file < 0) continue;
        if ((flags == O_RDONLY ? read(file, state, sizeof state) : write(file, state, sizeof state)) < 0) abort();
        close(file);
    }
}

int main(int count, char **words) {
    each_file(O_RDONLY);
    for (int saves = count > 1 ? atoi(words[1]) : 1; saves > 0; saves--) {
        usleep(1000);
        each_file(O_WRONLY | O_CREAT | O_TRUNC);
    }
}

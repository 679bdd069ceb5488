// Takes a mebibyte in small pieces when "step-N" appears, and then creates "done-N". It ends when "stop" appears.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *volatile pieces;

static void grow(void) {
    for (int count = 0; count < 1024; count++) {
        void **piece = malloc(1024);
        if (!piece) abort();
        *piece = pieces;
        pieces = piece;
    }
}

int main(void) {
    for (int step = 0; access("stop", F_OK) != 0; usleep(10000)) {
        char name[32];
        snprintf(name, sizeof name, "step-%d", step);
        if (access(name, F_OK) != 0) continue;
        grow();
        memcpy(name, "done", 4);
        FILE *file = fopen(name, "w");
        if (!file || fclose(file) != 0) abort();
        step++;
    }
}

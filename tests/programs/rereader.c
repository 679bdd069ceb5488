// Usage: rereader FILE
//
// Reads FILE and closes it, three times. Then it creates "waiting", waits for "go", and reads FILE once more.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void read_or_exit(const char *path) {
    char byte;
    int file = open(path, O_RDONLY);
    if (read(file, &byte, 1) != 1) exit(1);
    close(file);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    for (int time = 0; time < 3; time++) read_or_exit(argv[1]);
    close(creat("waiting", 0644));
    while (access("go", F_OK) != 0) usleep(10000);
    read_or_exit(argv[1]);
}

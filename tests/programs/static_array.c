// Holds a static array of 30 MiB, none of it zeros, until it is killed. It makes the file `ready` once that is filled.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

char array[30 << 20];

int main(void) {
    memset(array, 1, sizeof array);
    close(creat("ready", 0600));
    for (;;) sleep(1);
}

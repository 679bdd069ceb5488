// Usage: write_then FILE WRITES exit|kill|wait
//
// Makes that many writes of 8 bytes, and then exits, sends itself SIGKILL, or creates "written" and waits for "stop".
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int file = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (long left = atol(argv[2]); left > 0; left--)
        if (write(file, "8 bytes\n", 8) != 8) return 1;
    if (strcmp(argv[3], "kill") == 0) raise(SIGKILL);
    if (strcmp(argv[3], "wait") == 0) {
        if (creat("written", 0644) < 0) return 1;
        while (access("stop", F_OK) != 0) usleep(10000);
    }
}

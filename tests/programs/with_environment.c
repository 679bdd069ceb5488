/* with_environment ENTRY... -- PROGRAM ARGUMENT...: runs a program with exactly these entries, however odd. */
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
    for (int index = 1; index + 1 < count; index++) {
        if (strcmp(words[index], "--") == 0) {
            words[index] = NULL;
            execve(words[index + 1], words + index + 1, words + 1);
            break;
        }
    }
    return 127;
}

// Usage: holder MIB
// Fills that much memory and waits. After each pause it writes "<when it ended> <how long it was>" to the file "woke".
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

long *memory;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    size_t words = (atol(arguments[1]) << 20) / sizeof *memory;
    memory = malloc(words * sizeof *memory);
    for (size_t word = 0; word < words; word++) memory[word] = word;
    // The first line says that the memory is filled.
    for (double before = 0, after;; before = after) {
        usleep(500);
        after = now();
        if (after - before < 0.05) continue;
        FILE *file = fopen("woke", "w");
        fprintf(file, "%.6f %.6f\n", after, after - before);
        fclose(file);
    }
}

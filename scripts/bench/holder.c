// Usage: holder MIB
// Fills that much memory and waits. Then, and after each checkpoint or restart, it writes a line to the file "woke":
// when the pause ended, how long it was, and the CPU time that the process used in it, all in seconds.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

extern uint32_t dmtcp_get_generation(void) __attribute__((weak));

long *memory;

struct moment {
    double wall, cpu;
};

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct moment now(void) {
    return (struct moment){seconds(CLOCK_REALTIME), seconds(CLOCK_PROCESS_CPUTIME_ID)};
}

static void tell(struct moment before, struct moment after) {
    FILE *file = fopen("woke", "w");
    if (!file) exit(1);
    fprintf(file, "%.6f %.6f %.6f\n", after.wall, after.wall - before.wall, after.cpu - before.cpu);
    fclose(file);
}

int main(int count, char **arguments) {
    if (count != 2 || !dmtcp_get_generation) return 2;
    size_t words = (atol(arguments[1]) << 20) / sizeof *memory;
    memory = malloc(words * sizeof *memory);
    if (!memory) return 1;
    for (size_t word = 0; word < words; word++) memory[word] = word;
    uint32_t told = dmtcp_get_generation();
    tell(now(), now());
    // The pause can fall between the two clocks of a moment, so the CPU time is taken from one moment further out.
    for (struct moment earlier = now(), before = earlier, after;; earlier = before, before = after) {
        usleep(100);
        after = now();
        // A busy machine makes gaps too.
        if (after.wall - before.wall < 0.05 || dmtcp_get_generation() == told) continue;
        told = dmtcp_get_generation();
        tell((struct moment){before.wall, earlier.cpu}, after);
        before = after = now();
    }
}

// Usage: dependent
//
// Two processes that depend on each other and on files, steered like stepper.c. Each step reads on in "input", and
// writes on in "output", "journal", "log" and "tmp/notes", which all stay open. "table" is mapped. When "stop" appears
// they check all that and their memory, and create "verified" or "wrong".
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEP_BYTES = 1000, GIVEN_BYTES = 64 << 10, MEMORY_BYTES = 16 << 20, WRITTEN = 4 };
static const char *const NAMES[WRITTEN] = {"output", "journal", "log", "tmp/notes"};
static const int FLAGS[WRITTEN] = {O_WRONLY, O_RDWR, O_WRONLY | O_APPEND, O_RDWR};
static unsigned char noise[MEMORY_BYTES];

static unsigned char noise_at(size_t place) {
    unsigned long mixed = (place + 1) * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9 >> 56;
}

static bool is_memory_intact(void) {
    for (size_t i = 0; i < MEMORY_BYTES; i++)
        if (noise[i] != noise_at(i)) return false;
    return true;
}

static void create(const char *name, size_t bytes) {
    int file = open(name, O_WRONLY | O_CREAT, 0644);
    if (write(file, noise, bytes) != (ssize_t)bytes || close(file) != 0) abort();
}

static bool starts_with_noise(const char *name, size_t bytes) {
    static unsigned char found[GIVEN_BYTES];
    int file = open(name, O_RDONLY);
    return read(file, found, bytes) == (ssize_t)bytes && close(file) == 0 && memcmp(found, noise, bytes) == 0;
}

// Answers each byte with how many it has had, or with 0 if the byte asks for a check and that fails.
static void count(int parent) {
    for (char asks_check, counted = 1; read(parent, &asks_check, 1) == 1; counted++) {
        char answer = asks_check && !is_memory_intact() ? 0 : counted;
        if (write(parent, &answer, 1) != 1) break;
    }
    exit(0);
}

static bool child_has_had(int child, char asks_check, int bytes) {
    char answer;
    return write(child, &asks_check, 1) == 1 && read(child, &answer, 1) == 1 && answer == bytes;
}

static bool awaits_step(int step) {
    char name[32];
    snprintf(name, sizeof name, "step-%d", step);
    while (access(name, F_OK) != 0 && access("stop", F_OK) != 0) usleep(20000);
    return access(name, F_OK) == 0;
}

int main(void) {
    int ends[2], files[WRITTEN], steps = 0;
    for (size_t i = 0; i < MEMORY_BYTES; i++) noise[i] = noise_at(i);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) abort();
    bool is_child = fork() == 0, is_right = true;
    close(ends[is_child]);
    if (is_child) count(ends[0]);

    mkdir("tmp", 0755);
    create("input", GIVEN_BYTES);
    create("table", GIVEN_BYTES);
    int input = open("input", O_RDONLY), mapped = open("table", O_RDONLY);
    const unsigned char *table = mmap(NULL, GIVEN_BYTES, PROT_READ, MAP_PRIVATE, mapped, 0);
    close(mapped);
    for (int i = 0; i < WRITTEN; i++) files[i] = open(NAMES[i], FLAGS[i] | O_CREAT, 0644);

    while (awaits_step(steps + 1)) {
        unsigned char part[STEP_BYTES];
        const unsigned char *due = noise + steps * STEP_BYTES;
        is_right &= read(input, part, STEP_BYTES) == STEP_BYTES && memcmp(part, due, STEP_BYTES) == 0;
        for (int i = 0; i < WRITTEN; i++) is_right &= write(files[i], due, STEP_BYTES) == STEP_BYTES;
        is_right &= child_has_had(ends[1], false, ++steps);
        char name[32];
        snprintf(name, sizeof name, "done-%d", steps);
        create(name, 0);
    }

    is_right &= child_has_had(ends[1], true, steps + 1) && is_memory_intact() && memcmp(table, noise, GIVEN_BYTES) == 0;
    for (int i = 0; i < WRITTEN; i++) is_right &= starts_with_noise(NAMES[i], steps * STEP_BYTES);
    close(ends[1]);
    wait(NULL);
    create(is_right ? "verified" : "wrong", 0);
}

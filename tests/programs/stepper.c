// Usage: stepper MEBIBYTES
//
// A job that a test steers with files. Build it with -DWITH_MPI for a job of several ranks.
// It fills that much memory with noise, and creates "done-0". When "step-N" appears, every rank appends 1,000 bytes to
// "out-RANK" in one write, and "done-N" follows. When "stop" appears, it checks its memory and creates "verified".
// A `during_step` that is linked in is called while "out-RANK" is open.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>

static int begin(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

// MPICH 3.3 can return garbage and no error once the other ranks are killed, so the ranks are counted too.
static int sum_over_ranks(int value) {
    int sums[] = {value, 1}, ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sums[1] != ranks) _exit(1);
    return sums[0];
}

static void end(void) { MPI_Finalize(); }
#else
static int begin(void) { return 0; }
static int sum_over_ranks(int value) { return value; }
static void end(void) {}
#endif

enum { STEP_BYTES = 1000 };
enum order { WAIT, STEP, STOP };

__attribute__((weak)) void during_step(int file) { (void)file; }

static void append(const char *format, int number, size_t bytes) {
    static const char zeros[STEP_BYTES];
    char name[32];
    snprintf(name, sizeof name, format, number);
    int file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (bytes > 0) during_step(file);
    if (file < 0 || write(file, zeros, bytes) != (ssize_t)bytes || close(file) != 0) abort();
}

static enum order next_order(int step) {
    char name[32];
    snprintf(name, sizeof name, "step-%d", step);
    return access(name, F_OK) == 0 ? STEP : access("stop", F_OK) == 0 ? STOP : WAIT;
}

static uint64_t noise(uint64_t index) {
    uint64_t mixed = index * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    int rank = begin(), damaged = 0;
    size_t count = ((size_t)atoi(argv[1]) << 20) / sizeof(uint64_t);
    volatile uint64_t *words = malloc(count * sizeof *words);
    for (size_t i = 0; i < count; i++) words[i] = noise(i + rank);

    for (int step = 0, order = STEP; order != STOP; order = sum_over_ranks(rank == 0 ? next_order(step) : 0)) {
        if (order == WAIT) {
            usleep(50000);
            continue;
        }
        if (step > 0) append("out-%d", rank, STEP_BYTES);
        sum_over_ranks(0);
        if (rank == 0) append("done-%d", step, 0);
        step++;
    }

    for (size_t i = 0; i < count; i++) damaged |= words[i] != noise(i + rank);
    if (sum_over_ranks(damaged) == 0 && rank == 0) append("verified", 0, 0);
    end();
}

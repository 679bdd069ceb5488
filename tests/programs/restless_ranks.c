// An MPI job whose ranks do file I/O all the time, so that a checkpoint finds them anywhere in it.
//
// In round N a rank writes the 8-byte number N * (RANK + 1) to "log-RANK", which it keeps open, and reads it back
// through a new stream. When "step-K" appears, "done-K" follows some rounds later. When "stop" appears, rank 0 puts in
// "result" the number of rounds and the sum of all numbers that came back.
#include "cases.h"

#include <mpi.h>

enum { KEPT_BLOCKS = 64, ROUNDS_IN_A_STEP = 100 };

static long read_back(const char *name, long round) {
    long number;
    FILE *stream = fopen(name, "r");
    MUST(stream && fseek(stream, round * sizeof number, SEEK_SET) == 0);
    MUST(fread(&number, sizeof number, 1, stream) == 1 && fclose(stream) == 0);
    return number;
}

// Replaces one of the blocks on the heap, after checking that nothing has written over it.
static void churn(long round) {
    static unsigned char *blocks[KEPT_BLOCKS];
    long slot = round % KEPT_BLOCKS, size = 100 + slot * slot * 50;
    for (long index = 0; blocks[slot] && index < size; index += 61) MUST(blocks[slot][index] == slot + 1);
    free(blocks[slot]);
    MUST((blocks[slot] = malloc(size)) != NULL);
    memset(blocks[slot], slot + 1, size);
}

static const char *numbered(const char *stem, int number) {
    static char name[32];
    snprintf(name, sizeof name, "%s-%d", stem, number);
    return name;
}

static void follow_steps(void) {
    static int step, rounds_seen;
    if (access(numbered("step", step), F_OK) != 0 || ++rounds_seen < ROUNDS_IN_A_STEP) return;
    MUST(close(create(numbered("done", step++))) == 0);
    rounds_seen = 0;
}

int main(int argc, char **argv) {
    int rank, stopping = 0;
    long round = 0, own_sum = 0, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int log = create(numbered("log", rank));
    while (!stopping) {
        for (int count = 0; count < 50; count++, round++) {
            long number = round * (rank + 1);
            MUST(write(log, &number, sizeof number) == sizeof number);
            own_sum += read_back(numbered("log", rank), round);
            churn(round);
            if (rank == 0) follow_steps();
        }
        int told_to_stop = rank == 0 && access("stop", F_OK) == 0;
        MPI_Allreduce(&told_to_stop, &stopping, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    // A run that was killed may have got further.
    MUST(ftruncate(log, round * sizeof round) == 0 && close(log) == 0);
    MPI_Allreduce(&own_sum, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) MUST(dprintf(create("result"), "%ld %ld", round, sum) > 0);
    MPI_Finalize();
}

// Holds memory of a known size and kind until it is killed, for checkpoints to save.
//
//   holder [-a MIB] [-r RANK -l MIB] [-u MIB] [-o FILE] [-g MIB] [-p COUNT]
//
//   -a  an array from malloc, the same in every rank, of which gzip saves a little over half
//   -l  its size in the rank -r
//   -u  a mapping of which only the first MiB is touched
//   -o  a file of 1 MiB that stays open
//   -g  more memory each time that the file `grow` appears, which is then removed
//   -p  exit after this many pauses of over 0.7 s, and print the start and the length of each
//
// It makes the file ready.RANK once all is in place. With WITH_MPI it also joins MPI.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define MIB ((size_t)1 << 20)

static void require(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static void *fill(void *memory, size_t bytes) {
    static uint64_t state = 1;
    require(memory != NULL && memory != MAP_FAILED, "allocate");
    for (size_t word = 0; word < bytes / 8; word++) {
        state ^= state << 13, state ^= state >> 7, state ^= state << 17;
        ((volatile uint64_t *)memory)[word] = state & 0x0707070707070707;
    }
    return memory;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    size_t array = 1, larger = 0, untouched = 0, growth = 0;
    int larger_rank = -1, pauses = -1, rank = getenv("PMI_RANK") ? atoi(getenv("PMI_RANK")) : 0;
    const char *output = NULL;
    for (int option; (option = getopt(argc, argv, "a:r:l:u:o:g:p:")) != -1;) {
        switch (option) {
        case 'a': array = atoi(optarg); break;
        case 'r': larger_rank = atoi(optarg); break;
        case 'l': larger = atoi(optarg); break;
        case 'u': untouched = atoi(optarg); break;
        case 'o': output = optarg; break;
        case 'g': growth = atoi(optarg); break;
        case 'p': pauses = atoi(optarg); break;
        default: return 2;
        }
    }
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    size_t bytes = (rank == larger_rank ? larger : array) * MIB;
    void *memory = fill(malloc(bytes), bytes);
    if (untouched) fill(mmap(NULL, untouched * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB);
    if (output) require(write(open(output, O_WRONLY | O_CREAT, 0600), memory, MIB) == MIB, output);
    char ready[32];
    snprintf(ready, sizeof ready, "ready.%d", rank);
    require(close(creat(ready, 0600)) == 0, ready);

    for (double before = now(), after; pauses != 0; before = after) {
        if (growth && access("grow", F_OK) == 0) {
            fill(malloc(growth * MIB), growth * MIB);
            unlink("grow");
        }
        usleep(10000);
        after = now();
        if (pauses > 0 && after - before > 0.7) {
            printf("%f %f\n", before, after - before);
            pauses--;
        }
    }
    return 0;
}

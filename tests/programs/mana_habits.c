// Linked into the stepper under MANA. Once "use-mpi-io" exists, each step also writes 500 bytes for each rank to
// "shared". Rank R keeps the longest time between two of its polls, in seconds, in "longest-gap-R".
#include "cases.h"

#include <mpi.h>
#include <sys/syscall.h>
#include <time.h>

static int rank(void) {
    int own;
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    return own;
}

static double last_poll, longest_gap;

int usleep(useconds_t microseconds) {
    struct timespec now, nap = {0, microseconds * 100};
    nanosleep(&nap, NULL);
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = now.tv_sec + now.tv_nsec / 1e9;
    if (last_poll > 0 && seconds - last_poll > longest_gap) longest_gap = seconds - last_poll;
    last_poll = seconds;
    return 0;
}

void during_step(int unused) {
    (void)unused;
    char name[32];
    snprintf(name, sizeof name, "longest-gap-%d", rank());
    int fd = create(name);
    MUST(dprintf(fd, "%f", longest_gap) > 0 && close(fd) == 0);
    if (access("use-mpi-io", F_OK) != 0) return;
    MPI_File file;
    MUST(MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MUST(MPI_File_write_at(file, rank() * 500, data, 500, MPI_BYTE, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    MPI_File_close(&file);
}

// Libraries with the names of real ones, and none of their work. A macro picks one.

// liburing or libaio.
#ifdef SETS_UP
int SETS_UP(long first, long second, long third) { return first + second + third; }
#endif

// An MPI library that can be loaded and initialized any number of times, and its user.
#define MPI_NAMES                                                                                                    \
    X(Init) X(Send) X(Ssend) X(Recv) X(Isend) X(Irecv) X(Probe) X(Wait) X(Waitall) X(Barrier) X(Bcast) X(Gather)     \
    X(Gatherv) X(Scatter) X(Scatterv) X(Allgather) X(Alltoall) X(Reduce) X(Allreduce) X(Scan) X(Put) X(Get)          \
    X(Comm_dup) X(Comm_split) X(Comm_free)

#ifdef MPI_LIBRARY
#define X(name)                                        \
    int PMPI_##name(long number) { return number + 1; } \
    int MPI_##name(long number) __attribute__((weak, alias("PMPI_" #name)));
MPI_NAMES
#endif

// It makes 25 MPI calls, and then appends a byte to "data".
#ifdef MPI_USER
#include "plugin.h"

#define X(name) int MPI_##name(long number);
MPI_NAMES
#undef X

void work(void *handle) {
    long calls = 0;
#define X(name) calls = FOUND(MPI_##name)(calls);
    MPI_NAMES
    MUST(calls == 25);
    put(open("data", O_WRONLY | O_CREAT | O_APPEND, 0644), 1);
}
#endif

// A PMPI profiler, which leaves a byte in "profiled" for each call that it sees.
#include "cases.h"

#include <mpi.h>

static void count(void) { put(open("profiled", O_WRONLY | O_CREAT | O_APPEND, 0644), 1); }

int MPI_Barrier(MPI_Comm group) { return count(), PMPI_Barrier(group); }

int MPI_File_write_at_all(MPI_File file, MPI_Offset offset, const void *items, int length, MPI_Datatype type,
                          MPI_Status *status) {
    return count(), PMPI_File_write_at_all(file, offset, items, length, type, status);
}

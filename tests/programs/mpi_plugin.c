// Work for loader.c: each rank writes 4,000 bytes of "shared" in one collective call, and then a byte to "own-RANK".
#include "plugin.h"

#include <mpi.h>

void work(void *handle) {
    int rank = -1;
    MPI_File file = MPI_FILE_NULL;
    FOUND(MPI_Init)(NULL, NULL);
    FOUND(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    MUST(FOUND(MPI_File_open)(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
    MUST(FOUND(MPI_File_write_at_all)(file, rank * 4000, data, 1000, MPI_INT, MPI_STATUS_IGNORE) == 0);
    FOUND(MPI_File_close)(&file);
    FOUND(MPI_Barrier)(MPI_COMM_WORLD);
    char name[] = {'o', 'w', 'n', '-', '0' + rank, 0};
    put(create(name), 1);
    FOUND(MPI_Finalize)();
}

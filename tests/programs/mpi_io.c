// Each rank writes three blocks of a shared file, in three ways, and reads some back.
#include "cases.h"

#include <mpi.h>

enum { BLOCK = 1 << 16 };

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_File file;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Offset own = rank * BLOCK, round = ranks * BLOCK;
    MUST(MPI_File_open(MPI_COMM_WORLD, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
    MUST(MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_at(file, own, data, BLOCK / 8, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, round + own, data, BLOCK / 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, 2 * round + own, data, BLOCK, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at_all(file, own, data, BLOCK / 4, MPI_INT, MPI_STATUS_IGNORE);
    // The end of the file cuts this one short.
    MPI_File_read_at(file, 3 * round - 100, data, BLOCK, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    // Twelve arguments, half of them on the stack.
    int sent = rank, received = -1, left = (rank + ranks - 1) % ranks;
    MPI_Sendrecv(&sent, 1, MPI_INT, (rank + 1) % ranks, 5, &received, 1, MPI_INT, left, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MUST(received == left);
    char name[] = {'r', '0' + rank, 0};
    int fd = create(name);
    put(fd, 1), put(fd, 1);
    MPI_Finalize();
}

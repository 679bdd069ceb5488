// Usage: habits HABIT
//
// An MPI program whose ranks write 32 MiB each, well or with one bad habit.
#include <fcntl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, SHARE = 32 * MEBIBYTE, RECORD = 8192 };
static char data[4 * MEBIBYTE];

static void put(const char *name, long bytes, long size, long gap) {
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    for (long done = 0, offset = gap; done < bytes; done += size, offset += size + gap)
        if (pwrite(file, data, size, offset) != size) abort();
    close(file);
}

// Each rank has every so-manieth record.
static void interleave(int rank, int ranks, bool is_collective) {
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (is_collective) {
        MPI_Datatype own;
        MPI_Type_vector(SHARE / RECORD, RECORD, RECORD * ranks, MPI_BYTE, &own);
        MPI_Type_commit(&own);
        MPI_File_set_view(file, rank * RECORD, MPI_BYTE, own, "native", MPI_INFO_NULL);
        for (int i = 0; i < SHARE / (int)sizeof data; i++) MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    for (long i = 0; !is_collective && i < SHARE / RECORD; i++)
        MPI_File_write_at(file, (i * ranks + rank) * RECORD, data, RECORD, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int count, char **words) {
    int rank, ranks;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char own[64];
    snprintf(own, sizeof own, "out.%d", rank);
#define IS(habit) (strcmp(words[1], habit) == 0)
    if (IS("healthy") || IS("redundant")) put(own, SHARE, sizeof data, 0);
    if (IS("collective") || IS("independent")) interleave(rank, ranks, IS("collective"));
    if (IS("small")) put(own, SHARE, 1600, 0);
    if (IS("misaligned")) put(own, SHARE, RECORD, 100);
    if (IS("imbalanced")) put(own, rank == 1 ? 12L * SHARE : SHARE / 8, sizeof data, 0);
    for (int round = 0; IS("redundant") && round < 12; round++) {
        int file = open(own, O_RDONLY);
        while (read(file, data, sizeof data) > 0) continue;
        close(file);
    }
    for (int part = 0; IS("metadata") && part < 2000; part++) {
        struct stat status;
        snprintf(own, sizeof own, "part.%d.%d", rank, part);
        if (stat(own, &status) != 0) put(own, 4096, 4096, 0);
    }
    MPI_Finalize();
}

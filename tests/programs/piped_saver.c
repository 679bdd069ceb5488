// Usage: piped_saver PERCENT
// Each rank pipes four saves of uneven size into gzip. The last rank is killed once it has sent PERCENT of the fourth,
// or with 100, after rank 0 has logged that save.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static const int sizes[] = {900000, 1000000, 930000, 980000};
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 0; step < 4; step++) {
        char command[64];
        snprintf(command, sizeof command, "gzip -1 >%d.ckpt", rank);
        usleep(200000);
        FILE *gzip = popen(command, "w");
        if (!gzip) return 1;
        int percent = step == 3 && rank == ranks - 1 ? atoi(argv[1]) : 100;
        for (int sent = 0; sent < sizes[step] / 100 * percent; sent++) fputc(rand(), gzip);
        if (percent < 100) {
            // Only its death ends gzip's input, and the others have finished by then.
            sleep(1);
            raise(SIGKILL);
        }
        pclose(gzip);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            FILE *log = fopen("log", "a");
            if (!log) return 1;
            fputs("saved\n", log);
            fclose(log);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1) raise(SIGKILL);
    pause();
}

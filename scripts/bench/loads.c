// Usage: loads LOAD CALLS
// Makes CALLS calls of one kind in the current directory, then prints its peak resident memory in KiB.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { THREADS = 8, FILES_IN_A_FOLDER = 1000 };

static char data[256];
static long calls;

static void check(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static int create(const char *name) {
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    check(fd >= 0, name);
    return fd;
}

static void *sequential(void *name) {
    int fd = create(name);
    for (long call = 0; call < calls; call++) check(write(fd, data, 64) == 64, "write");
    close(fd);
    return NULL;
}

static void at_random(void) {
    int fd = create("data");
    uint64_t state = 1;
    for (long call = 0; call < calls; call++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        check(pwrite(fd, data, 1 + (state >> 56), (state >> 24) % (64 << 20)) > 0, "pwrite");
    }
    close(fd);
}

static void open_and_close(int files) {
    char names[files][32];
    for (int file = 0; file < files; file++) {
        sprintf(names[file], "%d", file / FILES_IN_A_FOLDER);
        if (file % FILES_IN_A_FOLDER == 0) check(mkdir(names[file], 0700) == 0, "mkdir");
        sprintf(names[file], "%d/data%d", file / FILES_IN_A_FOLDER, file);
        close(create(names[file]));
    }
    for (long call = 0; call < calls / 2; call++) check(close(open(names[call % files], O_RDONLY)) == 0, "open");
}

static void threads(void) {
    pthread_t ids[THREADS];
    char names[THREADS][16];
    calls /= THREADS;
    for (int thread = 0; thread < THREADS; thread++) {
        sprintf(names[thread], "data%d", thread);
        check(pthread_create(&ids[thread], NULL, sequential, names[thread]) == 0, "pthread_create");
    }
    for (int thread = 0; thread < THREADS; thread++) pthread_join(ids[thread], NULL);
}

static void buffered(void) {
    FILE *file = fopen("data", "w");
    check(file != NULL, "fopen");
    for (long call = 0; call < calls; call++) check(fwrite(data, 1, 10, file) == 10, "fwrite");
    fclose(file);
}

static void barriers(void) {
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    for (long call = 0; call < calls; call++) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
#endif
}

static void print_peak_memory(void) {
    char line[256];
    long kibibytes;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %ld", &kibibytes) == 1) printf("%ld\n", kibibytes);
}

int main(int count, char **arguments) {
    check(count == 3, "usage: loads LOAD CALLS");
    const char *load = arguments[1];
    calls = atol(arguments[2]);
    if (!strcmp(load, "write")) sequential("data");
    if (!strcmp(load, "pwrite")) at_random();
    if (!strcmp(load, "open")) open_and_close(1);
    if (!strcmp(load, "open-many")) open_and_close(100);
    if (!strcmp(load, "open-distinct")) open_and_close(10000);
    if (!strcmp(load, "threads")) threads();
    if (!strcmp(load, "fwrite")) buffered();
    if (!strcmp(load, "mpi")) barriers();
    print_peak_memory();
}

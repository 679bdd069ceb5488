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
#ifdef WITH_HDF5
#include <hdf5.h>
#endif
#ifdef WITH_QUEUES
#include <libaio.h>
#include <liburing.h>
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

#ifdef WITH_HDF5
// Each call writes the same 8 values, which stay in HDF5's buffer.
static void to_dataset(void) {
    hid_t file = H5Fcreate("data", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t in_file = H5Screate_simple(1, (hsize_t[]){4096}, NULL), in_memory = H5Screate_simple(1, (hsize_t[]){8}, NULL);
    hid_t dataset = H5Dcreate2(file, "u", H5T_NATIVE_DOUBLE, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, (hsize_t[]){64}, NULL, (hsize_t[]){8}, NULL);
    for (long call = 0; call < calls; call++)
        check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, H5P_DEFAULT, data) >= 0, "H5Dwrite");
}
#endif

#ifdef WITH_QUEUES
enum { DEEPEST = 16 };

static void by_liburing(int depth) {
    struct io_uring ring;
    struct io_uring_cqe *done;
    int fd = open("data", O_RDWR | O_CREAT, 0600);
    check(write(fd, data, sizeof data) > 0 && io_uring_queue_init(DEEPEST, &ring, 0) == 0, "io_uring_queue_init");
    for (long call = 0; call < calls; call += depth) {
        for (int index = 0; index < depth; index++) {
            struct io_uring_sqe *request = io_uring_get_sqe(&ring);
            io_uring_prep_read(request, fd, data, 64, 0);
            request->user_data = index;
        }
        check(io_uring_submit_and_wait(&ring, depth) == depth, "io_uring_submit_and_wait");
        for (int index = 0; index < depth; index++, io_uring_cqe_seen(&ring, done))
            check(io_uring_wait_cqe(&ring, &done) == 0 && done->res == 64, "io_uring_wait_cqe");
    }
}

static void by_libaio(int depth) {
    // Real programs keep their blocks off the stack, where the tracer must ask whether it may read them.
    static struct iocb requests[DEEPEST] __attribute__((aligned(1024)));
    struct iocb *list[DEEPEST];
    struct io_event done[DEEPEST];
    io_context_t context = NULL;
    int fd = create("data");
    check(io_setup(DEEPEST, &context) == 0, "io_setup");
    for (long call = 0; call < calls; call += depth) {
        for (int index = 0; index < depth; index++)
            io_prep_pwrite(list[index] = &requests[index], fd, data, 64, 64 * (call + index));
        check(io_submit(context, depth, list) == depth, "io_submit");
        check(io_getevents(context, depth, depth, done, NULL) == depth, "io_getevents");
    }
}
#endif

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
#ifdef WITH_HDF5
    if (!strcmp(load, "hdf5")) to_dataset();
#endif
#ifdef WITH_QUEUES
    if (strstr(load, "uring")) by_liburing(strstr(load, "batch") ? DEEPEST : 1);
    if (strstr(load, "aio")) by_libaio(strstr(load, "batch") ? DEEPEST : 1);
#endif
    print_peak_memory();
}

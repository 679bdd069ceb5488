// A habit for the stepper: at each step it writes a dataset that stays open, and checks it by a mapping of the file.
#include <fcntl.h>
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LENGTH = 100000 };

void during_step(int unused) {
    static double values[LENGTH];
    static hid_t dataset;
    static char name[32];
    (void)unused;
    if (!dataset) {
        snprintf(name, sizeof name, "steps-%s.h5", getenv("PMI_RANK") ? getenv("PMI_RANK") : "0");
        hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        hid_t space = H5Screate_simple(1, (hsize_t[]){LENGTH}, NULL);
        dataset = H5Dcreate2(file, "u", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    }
    values[0]++;
    if (H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0) abort();
    int file = open(name, O_RDONLY);
    char *bytes = mmap(NULL, sizeof values, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED || *(double *)(bytes + H5Dget_offset(dataset)) != values[0]) abort();
    munmap(bytes, sizeof values), close(file);
}

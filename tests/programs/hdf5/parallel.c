// Each rank writes a row of "together" collectively and of "alone" by itself. Rank 1 then reads a dataset that all have
// opened under a group without a path, whose name it must not make HDF5 search for.
#include <hdf5.h>

enum { LENGTH = 50000 };

int main(int argc, char **argv) {
    static double row[LENGTH];
    int rank, ranks, failed = 0;
    MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), collective = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL), H5Pset_all_coll_metadata_ops(access, 1);
    H5Pset_dxpl_mpio(collective, H5FD_MPIO_COLLECTIVE);
    hid_t file = H5Fcreate("shared.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t group = H5Gcreate2(file, "fields", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    hsize_t shape[] = {ranks, LENGTH}, start[] = {rank, 0}, count[] = {1, LENGTH};
    hid_t in_file = H5Screate_simple(2, shape, NULL), in_memory = H5Screate_simple(2, count, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    for (int alone = 0; alone < 2; alone++) {
        hid_t dataset = H5Dcreate2(group, alone ? "alone" : "together", H5T_NATIVE_DOUBLE, in_file, H5P_DEFAULT,
                                   H5P_DEFAULT, H5P_DEFAULT);
        failed |= H5Dwrite(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, alone ? H5P_DEFAULT : collective, row);
        failed |= H5Dclose(dataset);
    }
    hobj_ref_t reference;
    failed |= H5Rcreate(&reference, file, "fields", H5R_OBJECT, -1) | H5Gclose(group) | H5Fclose(file);

    file = H5Fopen("shared.h5", H5F_ACC_RDONLY, access);
    group = H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &reference);
    hid_t dataset = H5Dopen2(group, "together", H5P_DEFAULT);
    if (rank == 1) failed |= H5Dread(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, H5P_DEFAULT, row);
    failed |= H5Dclose(dataset) | H5Gclose(group) | H5Fclose(file);
    MPI_Finalize();
    return failed != 0;
}

// Usage: odd_calls SEED
//
// Makes seeded calls of HDF5's with good and bad arguments, and prints all that it can observe of each: the result,
// errno, the error stack, the calls of its error handler, and the number of open objects.
#include <errno.h>
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

#define PICK(...) ((hid_t[]){__VA_ARGS__}[rand() % (sizeof (hid_t[]){__VA_ARGS__} / sizeof(hid_t))])

static int handled;
static double values[64 * 64];

static herr_t handle(hid_t stack, void *data) { return (void)stack, ++*(int *)data, 0; }

static herr_t handle_in_first_form(void *data) { return handle(H5E_DEFAULT, data); }

static herr_t print_error(unsigned depth, const H5E_error2_t *error, void *data) {
    return (void)data, printf("  %u %s:%u\n", depth, error->func_name, error->line), 0;
}

// It leaves an error on the stack of a call that succeeds.
static H5T_conv_ret_t on_overflow(H5T_conv_except_t kind, hid_t from, hid_t to, void *source, void *target,
                                  void *data) {
    (void)kind, (void)from, (void)to, (void)source, (void)target, (void)data;
    H5Tget_size(-1);
    return H5T_CONV_UNHANDLED;
}

static void play(void) {
    if (rand() % 2)
        H5Eset_auto2(H5E_DEFAULT, handle, &handled);
    else
        H5Eset_auto1(handle_in_first_form, &handled);
    hid_t file = H5Fcreate("odd.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hsize_t shape[] = {32, 64}, most[] = {64, 64}, chunk[] = {8, 64}, start[] = {0, 0};
    hid_t space = H5Screate_simple(2, shape, most), chunked = H5Pcreate(H5P_DATASET_CREATE);
    hid_t part = H5Scopy(space), nothing = H5Scopy(space), null = H5Screate(H5S_NULL),
          noisy = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_chunk(chunked, 2, chunk), H5Pset_fletcher32(chunked), H5Pset_type_conv_cb(noisy, on_overflow, NULL);
    H5Sselect_hyperslab(part, H5S_SELECT_SET, start, NULL, chunk, NULL), H5Sselect_none(nothing);
    H5Dclose(H5Dcreate2(file, "empty", H5T_NATIVE_INT, null, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Dclose(H5Dcreate2(file, "narrow", H5T_NATIVE_CHAR, space, H5P_DEFAULT, chunked, H5P_DEFAULT));
    H5Dclose(H5Dcreate2(file, "wide", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, chunked, H5P_DEFAULT));
    hobj_ref_t reference;
    H5Rcreate(&reference, file, "wide", H5R_OBJECT, -1);
    hid_t open[3] = {-1, -1, -1};
    for (int step = 0; step < 300; step++) {
        hid_t *slot = &open[rand() % 3], id = PICK(*slot, *slot, *slot, *slot, *slot, -1, 12345);
        hid_t type = PICK(H5T_NATIVE_DOUBLE, H5T_NATIVE_DOUBLE, H5T_NATIVE_DOUBLE, H5T_C_S1, -1, space);
        hid_t selected = PICK(H5S_ALL, H5S_ALL, part, part, nothing, -1, file),
              in_memory = PICK(selected, selected, H5S_ALL);
        hid_t list = PICK(H5P_DEFAULT, H5P_DEFAULT, noisy, noisy, chunked);
        void *buffer = rand() % 20 ? values : NULL;
        int call = rand() % 16, result;
        uint32_t mask;
        values[0] = 1e9, errno = EDOM;
        switch (call) {
        case 0:
        case 1:
            result = (*slot = H5Dopen2(file, (const char *[]){"wide", "narrow", "empty"}[rand() % 3], H5P_DEFAULT)) > 0;
            break;
        case 2: result = (*slot = H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &reference)) > 0; break;
        case 3: result = (*slot = H5Dcreate_anon(file, H5T_NATIVE_INT, space, chunked, H5P_DEFAULT)) > 0; break;
        case 4: result = rand() % 2 ? H5Dclose(id) : H5Idec_ref(id); break;
        case 5: result = H5Dflush(id); break;
        case 6: result = H5Dset_extent(id, rand() % 2 ? most : shape); break;
        case 7: result = H5Dread_chunk(id, list, start, &mask, buffer); break;
        case 8: result = H5Ldelete(file, rand() % 8 ? "missing" : "narrow", H5P_DEFAULT); break;
        case 9:
        case 10:
        case 11: result = H5Dread(id, type, in_memory, selected, list, buffer); break;
        default: result = H5Dwrite(id, type, in_memory, selected, list, buffer);
        }
        printf("call %d: result %d, errno %d, handled %d\n", call, result, errno, handled);
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, print_error, NULL);
        printf("  open %ld, value %g\n", (long)H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), values[0]);
    }
}

int main(int argc, char **argv) {
    srand(argc > 1 ? atoi(argv[1]) : 0);
    // Identifiers begin again after the library is closed.
    play(), H5close(), play();
}

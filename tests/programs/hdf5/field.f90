! Writes a field of 300 by 200 doubles, and reads it back.
program field
  use hdf5
  integer(hid_t) :: file, space, dataset
  integer(hsize_t) :: lengths(2) = [300, 200]
  integer :: status
  real(8) :: values(300, 200) = 1

  call h5open_f(status)
  call h5fcreate_f("field.h5", H5F_ACC_TRUNC_F, file, status)
  call h5screate_simple_f(2, lengths, space, status)
  call h5dcreate_f(file, "u", H5T_NATIVE_DOUBLE, space, dataset, status)
  call h5dwrite_f(dataset, H5T_NATIVE_DOUBLE, values, lengths, status)
  call h5dread_f(dataset, H5T_NATIVE_DOUBLE, values, lengths, status)
  if (status /= 0) error stop
  call h5dclose_f(dataset, status)
  call h5fclose_f(file, status)
  call h5close_f(status)
end program

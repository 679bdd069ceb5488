! Each rank writes one unformatted record, and its part of a shared file. Every call must set its error argument.
program mpi_records
  implicit none
  include 'mpif.h'
  integer :: rank, handle, errors(6), values(1000)
  integer(MPI_OFFSET_KIND) :: offset
  errors = -1
  call MPI_Init(errors(1))
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, errors(2))
  values = rank
  offset = 4000 * rank
  open (10, file='record'//achar(48 + rank), form='unformatted')
  write (10) values
  close (10)
  call MPI_File_open(MPI_COMM_WORLD, 'shared', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, handle, errors(3))
  call MPI_File_write_at_all(handle, offset, values, 1000, MPI_INTEGER, MPI_STATUS_IGNORE, errors(4))
  call MPI_File_close(handle, errors(5))
  call MPI_Finalize(errors(6))
  print '(7I2)', rank, errors
end program mpi_records

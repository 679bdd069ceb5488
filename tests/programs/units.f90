program units
  implicit none
  real(8) :: values(20000)
  integer :: i
  values = [(i / 3d0, i = 1, size(values))]
  open (10, file='records', form='unformatted')
  write (10) values
  write (10) values(1:7)
  rewind (10)
  read (10) values
  open (11, file='direct', access='direct', recl=8)
  do i = 100, 1, -7
    write (11, rec=i) values(i)
  end do
  open (12, file='formatted')
  write (12, '(F12.4)') values
  print *, sum(values)
end program units

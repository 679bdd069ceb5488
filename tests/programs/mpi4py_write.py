"""Each rank writes 1,000 bytes of "shared" in one collective call."""

from mpi4py import MPI

world = MPI.COMM_WORLD
file = MPI.File.Open(world, "shared", MPI.MODE_CREATE | MPI.MODE_WRONLY)
file.Write_at_all(world.rank * 1000, bytes([ord("a") + world.rank]) * 1000)
file.Close()

//! The entry points of the C library, MPI, DMTCP and other libraries. `table`, `mpi_table` and `pool` list them, and
//! most other modules serve one family each.

mod aio;
mod characters;
mod descriptor;
mod dmtcp;
mod exec;
mod hdf5;
mod journal;
mod kernel_aio;
mod libraries;
mod liburing;
mod mana;
mod mapping;
mod mpi;
mod mpi_table;
mod open;
mod path;
mod pool;
mod process;
mod request;
mod restore_buffer;
mod start;
mod stdio;
mod syscall;
mod table;
mod transfer;
mod under_stdio;
mod writers;

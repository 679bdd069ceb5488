//! The entry points of the C library, MPI and DMTCP. `table` and `mpi_table` list them, and most other modules serve one
//! family each.

mod aio;
mod characters;
mod descriptor;
mod dmtcp;
mod exec;
mod journal;
mod libraries;
mod mana;
mod mpi;
mod mpi_table;
mod open;
mod path;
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

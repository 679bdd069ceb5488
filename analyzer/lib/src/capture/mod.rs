//! Starts traced jobs, watches their restarts, and gathers what they leave behind.

pub mod collect;
pub mod demo;
pub mod doctor;
mod environ;
pub mod environment;
pub mod hosts;
pub mod inherited;
pub mod installed;
pub mod library;
pub mod mpi;
pub mod observer;
pub mod several_nodes;
pub mod stragglers;
pub mod stream;
pub mod supervise;
pub mod target;

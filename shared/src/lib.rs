//! The formats and rules that the tracer and the analyzer must agree on.
//!
//! Everything here runs inside traced programs, so nothing allocates.
//! `docs/reference/trace-format.md` gives every byte.

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod block;
pub mod clock;
pub mod codec;
pub mod descriptors;
pub mod event;
pub mod journal;
pub mod metadata;
pub mod programs;
pub mod ranks;
pub mod ring;
pub mod settings;
pub mod several_nodes;
pub mod witness;

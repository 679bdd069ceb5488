//! The gzip that stands in for the system's when DMTCP writes or reads an image.
//!
//! zlib-rs decompresses. The encoder is this crate's own: of the libraries only ISA-L is as fast, and that needs an
//! assembler and autotools to build.

mod bits;
mod block;
mod compress;
mod decompress;
mod fill;
mod huffman;
mod matcher;
mod share;
pub mod stand_in;
mod token;

pub use compress::{CHUNK_BYTES, compress};
pub use decompress::decompress;

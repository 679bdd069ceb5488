//! The gzip that stands in for the system's when DMTCP writes or reads an image.
//!
//! libdeflate compresses, and zlib-rs decompresses. ISA-L is faster, but needs an assembler and autotools to build.

mod compress;
mod decompress;
mod fill;
mod packer;
mod share;
pub mod stand_in;

pub use compress::compress;
pub use decompress::decompress;
pub use packer::CHUNK_BYTES;

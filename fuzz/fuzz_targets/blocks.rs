//! Trace files, one after another.

#![no_main]

use bstr::ByteSlice;
use ckptrace_analyzer::internals::append_block;
use ckptrace_fuzz::{report_on, trace_file};
use ckptrace_shared::block::{self, BLOCK_HEADER_BYTES, BLOCK_MAGIC, BlockHeader, FILE_MAGIC};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let files = || input.split_str(&FILE_MAGIC).skip(1);
    // As they are, for the search after damage; then with right checksums, to reach the decoder and the model.
    match input.starts_with(&FILE_MAGIC) {
        false => report_on(files().map(|file| [&FILE_MAGIC, file].concat())),
        true => report_on(files().map(sealed)),
    }
});

/// Each block's payload runs up to the next block, whatever its header says.
fn sealed(file: &[u8]) -> Vec<u8> {
    let mut blocks = Vec::new();
    for rest in file.split_str(&BLOCK_MAGIC).skip(1) {
        let mut bytes = [&BLOCK_MAGIC, rest].concat();
        let Some((header, payload)) = bytes.split_at_mut_checked(BLOCK_HEADER_BYTES) else { continue };
        let check = block::hash(&header[8..], 0) as u32;
        header[4..8].copy_from_slice(&check.to_le_bytes());
        if let Some(header) = BlockHeader::decode(header) {
            append_block(&mut blocks, header, payload);
        }
    }
    trace_file(&blocks)
}

//! A ring, with its unused pages left out: the front of its header, then each lane after `LANE`.

#![no_main]

use std::io::ErrorKind;
use std::mem::offset_of;

use bstr::ByteSlice;
use ckptrace::rings;
use ckptrace::write::append_metadata;
use ckptrace_fuzz::{report_on, trace_file};
use ckptrace_shared::block::{BlockHeader, kind};
use ckptrace_shared::metadata::Process;
use ckptrace_shared::ring::{self, CHUNK_OFFSET, Header, LANES};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.split_str("LANE");
    let mut written = vec![(0, parts.next().unwrap_or_default())];
    // A lane is its number in 2 bytes, its owner in 4, its cursor and thread in 12, and its chunk.
    for (front, chunk) in parts.filter_map(|lane| lane.split_first_chunk::<18>()) {
        let lane = usize::from(u16::from_le_bytes([front[0], front[1]])) % LANES;
        let (owner, start) = (offset_of!(Header, owners) + 4 * lane, ring::lane_offset(lane));
        written.extend([(owner, &front[2..6]), (start, &front[6..]), (start + CHUNK_OFFSET, chunk)]);
    }
    let length = written.iter().map(|(start, bytes)| start + bytes.len()).max().unwrap_or(0);
    let read = |buffer: &mut [u8], offset: usize| {
        if offset + buffer.len() > length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        buffer.fill(0);
        for &(start, bytes) in &written {
            let from = bytes.get(offset.saturating_sub(start)..).unwrap_or_default();
            let to = buffer.get_mut(start.saturating_sub(offset)..).unwrap_or_default();
            let common = from.len().min(to.len());
            to[..common].copy_from_slice(&from[..common]);
        }
        Ok(())
    };
    if let Ok(rescued) = rings::blocks_of(read, input.len().is_multiple_of(2)) {
        let mut blocks = Vec::new();
        append_metadata(&mut blocks, BlockHeader::default(), kind::PROCESS, &Process::default());
        report_on([trace_file(&[blocks, rescued].concat())]);
    }
});

//! A ring, with its unused pages left out: the front of its header, each lane after `LANE`, and its
//! description after `SELF`.

#![no_main]

use std::io::ErrorKind;
use std::mem::offset_of;

use bstr::ByteSlice;
use ckptrace_analyzer::internals::blocks_of;
use ckptrace_fuzz::{report_on, trace_file};
use ckptrace_shared::block::{BlockHeader, format_1, kind};
use ckptrace_shared::metadata::{Metadata, Process};
use ckptrace_shared::ring::{self, CHUNK_OFFSET, Header, LANES};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (lanes, description) = input.split_once_str("SELF").unwrap_or((input, &[]));
    let mut parts = lanes.split_str("LANE");
    let mut written = vec![(0, parts.next().unwrap_or_default()), (ring::DESCRIPTION_OFFSET, description)];
    // A lane is its number in 2 bytes, its owner in 4, its cursor, thread and calls in 24, and its chunk.
    for (front, chunk) in parts.filter_map(|lane| lane.split_first_chunk::<30>()) {
        let lane = usize::from(u16::from_le_bytes([front[0], front[1]])) % LANES;
        let (owner, start) = (offset_of!(Header, owners) + 4 * lane, ring::lane_offset(lane));
        written.extend([(owner, &front[2..6]), (start, &front[6..]), (start + CHUNK_OFFSET, chunk)]);
    }
    let read = |buffer: &mut [u8], offset: usize| {
        if offset + buffer.len() > ring::RING_BYTES {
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
    if let Ok(rescued) = blocks_of(read, input.len().is_multiple_of(2)) {
        // The file that the ring continues, in the ring's format.
        let (mut buffer, process) = ([0; 128], Process::default());
        let payload = process.to_payload(&mut buffer).unwrap();
        let stream = BlockHeader::decode(&rescued).map_or(0, |first| first.stream);
        let header = BlockHeader { kind: kind::PROCESS, stream, ..BlockHeader::default() }.sealing(payload);
        let start = match format_1::decode(&rescued) {
            Some(_) => [&b"CKPTRACE\x01\0\0\0"[..], &format_1::encode(&header)].concat(),
            None => trace_file(&header.encode()),
        };
        report_on([[&start, payload, &rescued].concat()]);
    }
});

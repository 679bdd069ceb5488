//! Reads in whole buffers from a stream that gives less at a time.

use std::io::{self, Read};

/// Returns less than the length of `room` only at the end of the stream.
pub fn fill(reader: &mut impl Read, room: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < room.len() {
        match reader.read(&mut room[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

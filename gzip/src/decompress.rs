//! Unpacks a gzip file of any origin.

use std::io::{self, BufReader, Read, Write};

use flate2::bufread::MultiGzDecoder;

use crate::fill::fill;

const PIECE_BYTES: usize = 256 << 10;
/// DMTCP never asks how gzip ended. Without the page that ends an image, it cannot let a damaged job go on.
const HELD_BACK: usize = 4096;

/// The last bytes are written only once the checksum has proved right.
pub fn decompress(reader: impl Read, mut writer: impl Write) -> io::Result<()> {
    let mut decoder = MultiGzDecoder::new(BufReader::with_capacity(PIECE_BYTES, reader));
    let (mut room, mut held) = (vec![0; PIECE_BYTES + HELD_BACK], 0);
    loop {
        let length = held + fill(&mut decoder, &mut room[held..])?;
        if length < room.len() {
            return writer.write_all(&room[..length]);
        }
        writer.write_all(&room[..PIECE_BYTES])?;
        room.copy_within(PIECE_BYTES.., 0);
        held = HELD_BACK;
    }
}

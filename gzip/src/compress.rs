//! Makes one gzip member of a stream, on several threads. Each reads a chunk, packs it, and writes it in its turn.

use std::io::{self, Read, Write};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use crc32fast::Hasher;

use crate::bits::{self, Bits};
use crate::block;
use crate::fill::fill;
use crate::matcher::Matcher;

/// Whole pages, and few enough to be stored as one block.
const BLOCK_BYTES: usize = 60 << 10;
const BLOCKS: usize = 6;
/// No match reaches into another chunk. A chunk and its output fit in a core's own cache.
pub const CHUNK_BYTES: usize = BLOCKS * BLOCK_BYTES;
const MOST_PACKED_BYTES: usize = CHUNK_BYTES + 6 * (BLOCKS + 1) + bits::SLACK;

/// Deflate; no name or time; the fastest level; Unix.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 3];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

struct Source<R> {
    /// `None` after its end or a failure.
    reader: Option<R>,
    chunks: u64,
}

struct Sink<W> {
    writer: W,
    chunks: u64,
    checksum: Hasher,
    bytes: u64,
    failure: Option<io::Error>,
}

/// The result does not depend on the number of `threads`. Each needs about 1 MiB.
pub fn compress(reader: impl Read + Send, mut writer: impl Write + Send, threads: usize) -> io::Result<()> {
    writer.write_all(&HEADER)?;
    let source = Mutex::new(Source { reader: Some(reader), chunks: 0 });
    let sink = Mutex::new(Sink { writer, chunks: 0, checksum: Hasher::new(), bytes: 0, failure: None });
    let turn = Condvar::new();
    thread::scope(|scope| {
        let work = || work(&source, &sink, &turn);
        // Under a limit on threads, fewer do the work.
        (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    let Sink { mut writer, checksum, bytes, failure, .. } = sink.into_inner().expect("no thread has panicked");
    failure.map_or(Ok(()), Err)?;
    let trailer = [checksum.finalize(), bytes as u32].map(u32::to_le_bytes);
    writer.write_all(&[&EMPTY_LAST_BLOCK, trailer.as_flattened()].concat())
}

fn work(source: &Mutex<Source<impl Read>>, sink: &Mutex<Sink<impl Write>>, turn: &Condvar) {
    let (mut room, mut packed) = (vec![0; CHUNK_BYTES], vec![0; MOST_PACKED_BYTES]);
    let mut matcher = Matcher::new(BLOCK_BYTES);
    loop {
        let Some((number, length)) = lock(source).next(&mut room) else { return };
        let chunk = &room[..*length.as_ref().unwrap_or(&0)];
        let (packed, mut checksum) = (pack(&mut matcher, chunk, &mut packed), Hasher::new());
        checksum.update(chunk);

        let mut sink = turn.wait_while(lock(sink), |sink| sink.chunks != number).expect("no thread has panicked");
        if sink.failure.is_none() {
            sink.failure = length.and_then(|_| sink.writer.write_all(packed)).err();
        }
        sink.checksum.combine(&checksum);
        sink.bytes += chunk.len() as u64;
        sink.chunks += 1;
        turn.notify_all();
        if sink.failure.is_some() {
            return;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread has panicked")
}

impl<R: Read> Source<R> {
    /// The number of the chunk that is now in `room`, and its length.
    fn next(&mut self, room: &mut [u8]) -> Option<(u64, io::Result<usize>)> {
        let length = fill(self.reader.as_mut()?, room);
        if !length.as_ref().is_ok_and(|&length| length == room.len()) {
            self.reader = None;
        }
        self.chunks += 1;
        Some((self.chunks - 1, length))
    }
}

fn pack<'a>(matcher: &mut Matcher, chunk: &[u8], room: &'a mut [u8]) -> &'a [u8] {
    let mut bits = Bits::new(room);
    for start in (0..chunk.len()).step_by(BLOCK_BYTES) {
        let block = start..chunk.len().min(start + BLOCK_BYTES);
        block::write(&mut bits, &chunk[block.clone()], matcher.tokens(chunk, block));
    }
    // It ends the chunk on a whole byte, so that chunks can be joined.
    block::store(&mut bits, &[]);
    let length = bits.whole_bytes();
    &room[..length]
}

//! Makes a gzip file of a stream, on several threads. Each reads a chunk, packs it, and writes it in its turn.

use std::io::{self, Read, Write};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use crate::fill::fill;
use crate::packer::{CHUNK_BYTES, Packer};

struct Source<R> {
    /// `None` after its end or a failure.
    reader: Option<R>,
    chunks: u64,
}

struct Sink<W> {
    writer: W,
    chunks: u64,
    /// The last byte so far. A file that was cut between two members would pass for whole, so no write ends there.
    held: Option<u8>,
    failure: Option<io::Error>,
}

/// Each of the `threads` needs about 1 MiB.
pub fn compress(reader: impl Read + Send, writer: impl Write + Send, threads: usize) -> io::Result<()> {
    let source = Mutex::new(Source { reader: Some(reader), chunks: 0 });
    let sink = Mutex::new(Sink { writer, chunks: 0, held: None, failure: None });
    let turn = Condvar::new();
    thread::scope(|scope| {
        let work = || work(&source, &sink, &turn);
        // Under a limit on threads, fewer do the work.
        (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    let Sink { mut writer, held, failure, .. } = sink.into_inner().expect("no thread has panicked");
    failure.map_or(Ok(()), Err)?;
    writer.write_all(held.as_slice())
}

fn work(source: &Mutex<Source<impl Read>>, sink: &Mutex<Sink<impl Write>>, turn: &Condvar) {
    let (mut room, mut packer, mut piece) = (vec![0; CHUNK_BYTES], Packer::new(), Vec::new());
    loop {
        let Some((number, length)) = lock(source).next(&mut room) else { return };
        piece.clear();
        piece.push(0);
        piece.extend(packer.pack(&room[..*length.as_ref().unwrap_or(&0)]));

        let mut sink = turn.wait_while(lock(sink), |sink| sink.chunks != number).expect("no thread has panicked");
        if sink.failure.is_none() {
            sink.failure = length.and_then(|_| sink.write(&mut piece)).err();
        }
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

impl<W: Write> Sink<W> {
    /// `piece` is one spare byte and a member.
    fn write(&mut self, piece: &mut Vec<u8>) -> io::Result<()> {
        let Some(earlier) = std::mem::replace(&mut self.held, piece.pop()) else {
            return self.writer.write_all(&piece[1..]);
        };
        piece[0] = earlier;
        self.writer.write_all(piece)
    }
}

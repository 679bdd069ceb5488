//! One stream of a trace file, continued by its ring if that is still there.

use std::path::PathBuf;
use std::sync::Arc;

use ckptrace_shared::clock::Anchor;

use super::bytes::Bytes;
use super::clock::Clock;
use super::lanes::{Call, Decoder, Supply};
use super::ledger::{Faults, Ledger};
use super::{Fate, Identity, Names, Witness};
use crate::text;

pub struct Stream {
    pub identity: Identity,
    start: Anchor,
    ledger: Ledger,
    faults: Faults,
    home: Home,
    file_bytes: u64,
}

/// The file that a stream is in.
#[derive(Clone)]
pub(super) struct Home {
    pub path: PathBuf,
    /// `None` while it is closed.
    pub file: Option<Arc<Bytes>>,
}

impl Stream {
    pub(super) fn new(mut ledger: Ledger, faults: Faults, home: &Home, file_bytes: u64) -> Option<Self> {
        let (identity, start) = ledger.process.take()?;
        Some(Self { identity, start, ledger, faults, home: home.clone(), file_bytes })
    }

    /// The bytes of its records.
    pub fn size(&self) -> u64 {
        self.ledger.chunks.iter().map(|chunk| u64::from(chunk.length)).sum()
    }

    /// Its last look at the kernel's counters, and the bytes that it added to the trace after that.
    pub fn witness(&self) -> (Option<Witness>, u64) {
        (self.ledger.witness, self.ledger.bytes_after_witness)
    }

    /// Lets go of the descriptor until the stream is read, so that the streams of any number of files can wait.
    pub fn close_file(&mut self) {
        self.home.file.take_if(|file| matches!(**file, Bytes::File(_)));
    }

    /// Calls `visit` with each event in the order of their ends, and with the names given so far.
    /// `progress` hears of the bytes as they are read.
    pub fn read<E>(
        mut self,
        progress: &dyn Fn(u64),
        visit: impl FnMut(&Call, &Names) -> Result<(), E>,
    ) -> Result<(Fate, Names), E> {
        // A file that is gone by now reads as cut off.
        let reopen = || Arc::new(Bytes::open(&self.home.path).unwrap_or(Bytes::Memory(Vec::new())));
        let file = self.home.file.take().unwrap_or_else(reopen);
        let clock = Clock::new(self.start, std::mem::take(&mut self.ledger.anchors));
        let mut decoder = Decoder::default();
        decoder.tally.faults = self.faults;
        decoder.go_on(&Supply { ledger: &self.ledger, file: &file, progress }, clock, visit)?;
        let fate = self.ledger.fate(&self.identity, &text::path(&self.home.path), self.file_bytes, decoder.tally);
        Ok((fate, decoder.names))
    }
}

//! Reads a trace while it grows.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::blocks::Depth;
use super::clock::Clock;
use super::index::Index;
use super::lanes::{Decoder, Supply};
use super::ledger::Ledger;
use super::{Call, Fate, Identity, Inputs, Names, Shortfall, TraceFile};
use crate::text;

/// New events are timed by the stream's start and by this many of its newest anchors.
const ANCHORS_KEPT: usize = 64;

/// Gives each event of a growing trace exactly once, and reads only what is new. It keeps no file open.
pub struct Follower {
    trace: PathBuf,
    ring_directory: PathBuf,
    files: BTreeMap<PathBuf, Followed>,
}

struct Followed {
    index: Index,
    /// One for each of the index's ledgers.
    decoders: Vec<Decoder>,
    /// Tells the file from a later one of its name.
    inode: Option<(u64, Option<SystemTime>)>,
    error: Option<String>,
}

impl Follower {
    /// Follows a trace directory or a trace file from its beginning. Nothing is read yet.
    pub fn new(trace: &Path) -> Self {
        Self { trace: trace.into(), ring_directory: crate::rings::directory(), files: BTreeMap::new() }
    }

    /// Looks for rings in `directory`, whatever the environment says.
    #[cfg(feature = "internals")]
    pub fn with_rings_in(self, directory: &Path) -> Self {
        Self { ring_directory: directory.into(), ..self }
    }

    /// Calls `visit` with each event that is new since the last poll, with its stream and that stream's names so far.
    ///
    /// The events of a thread come in their order. Those of a stream come in the order of their ends within one poll.
    pub fn poll(&mut self, mut visit: impl FnMut(&Identity, &Call, &Names)) -> Result<()> {
        for trace in Inputs::find_with_rings_in(&[&self.trace], &self.ring_directory)?.traces {
            let new = || Followed {
                index: Index::new(text::path(&trace.path), Depth::Checksums),
                decoders: Vec::new(),
                inode: None,
                error: None,
            };
            let followed = self.files.entry(trace.path.clone()).or_insert_with(new);
            followed.error = followed.poll(&trace, &mut visit).err().map(|error| format!("{error:#}"));
        }
        Ok(())
    }

    /// Each stream so far, and how it stood at the last poll.
    pub fn streams(&self) -> impl Iterator<Item = (&Identity, Fate)> {
        self.files.values().flat_map(|Followed { index, decoders, .. }| {
            let streams = index.streams.ledgers.iter().zip(decoders);
            streams.filter_map(|(ledger, decoder)| ledger.identity().zip(index.fate(ledger, decoder.tally)))
        })
    }

    /// What was missing at the last poll, apart from what the fates of the streams tell.
    pub fn shortfalls(&self) -> Vec<Shortfall> {
        let of_file = |Followed { index, error, .. }: &Followed| match error {
            Some(error) => vec![Shortfall::from(format!("cannot read {}: {error}", index.name))],
            None => index.shortfalls(),
        };
        self.files.values().flat_map(of_file).collect()
    }
}

impl Followed {
    fn poll(&mut self, trace: &TraceFile, visit: &mut impl FnMut(&Identity, &Call, &Names)) -> Result<()> {
        let inode = trace.path.metadata().ok().map(|file| (file.ino(), file.created().ok()));
        if std::mem::replace(&mut self.inode, inode) != inode || trace.bytes < self.index.file_bytes {
            self.index.start_over();
        }
        let file = self.index.catch_up(trace)?;
        let ledgers = &mut self.index.streams.ledgers;
        self.decoders.resize_with(ledgers.len(), Decoder::default);
        for (ledger, decoder) in ledgers.iter_mut().zip(&mut self.decoders) {
            let Ledger { process: Some((identity, start)), has_news: true, anchors, .. } = &*ledger else { continue };
            let (supply, clock) =
                (Supply { ledger, file: &file, progress: &|_| () }, Clock::new(*start, anchors.clone()));
            let Ok(()) = decoder.go_on(&supply, clock, |call, names| {
                visit(identity, call, names);
                Ok::<_, Infallible>(())
            });
            ledger.anchors.drain(..ledger.anchors.len().saturating_sub(ANCHORS_KEPT));
            (ledger.has_news, ledger.ring) = (false, None);
        }
        self.index.ensure_readable()
    }
}

//! All the streams of one trace file.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::blocks::Depth;
use super::index::Index;
use super::stream::{Home, Stream};
use super::{Shortfall, TraceFile};
use crate::text;

pub struct Contents {
    /// In the order of their first blocks. They share one descriptor, which closes with the last of them.
    pub streams: Vec<Stream>,
    pub shortfalls: Vec<Shortfall>,
}

impl Contents {
    /// The streams in the file of `trace`, continued by their rings.
    pub fn open(trace: &TraceFile) -> Result<Self> {
        let mut index = Index::new(text::path(&trace.path), Depth::Checksums);
        let file = index.catch_up(trace).and_then(|file| index.ensure_readable().map(|()| file));
        let file = file.with_context(|| format!("cannot read {}", index.name))?;
        Ok(Self::new(index, Home { path: trace.path.clone(), file: Some(Arc::new(file)) }))
    }

    /// The streams in a file that holds `bytes`.
    #[cfg(feature = "internals")]
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let (mut index, file) = (Index::new(name.into(), Depth::Checksums), super::bytes::Bytes::Memory(bytes));
        index.take(&file)?;
        index.ensure_readable()?;
        Ok(Self::new(index, Home { path: name.into(), file: Some(Arc::new(file)) }))
    }

    fn new(index: Index, home: Home) -> Self {
        let shortfalls = index.shortfalls();
        let faults: Vec<_> = index.streams.ledgers.iter().map(|ledger| index.faults(ledger)).collect();
        let ledgers = index.streams.ledgers.into_iter().zip(faults);
        let streams = ledgers.filter_map(|(ledger, faults)| Stream::new(ledger, faults, &home, index.file_bytes));
        Self { streams: streams.collect(), shortfalls }
    }
}

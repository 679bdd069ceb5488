//! What the kernel has counted of a process's I/O, against which its trace is held.

use crate::settings::parse_number;

/// The figures of `/proc/<pid>/io`. They begin at a fork, outlast an exec, and take in each child that is waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// The bytes that calls of the families of `read` and of `write` moved, on descriptors of any kind.
    pub moved: [u64; 2],
    /// The bytes that were fetched from storage, and that were dirtied for it, by any means and in whole pages.
    pub stored: [u64; 2],
}

impl Counters {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let value: &dyn Fn(&[u8]) -> Option<u64> =
            &|label| parse_number(text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label))?, 10);
        Some(Self {
            moved: [value(b"rchar: ")?, value(b"wchar: ")?],
            stored: [value(b"read_bytes: ")?, value(b"write_bytes: ")?],
        })
    }

    /// What was counted after `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        let less = |[a, b]: [u64; 2], [c, d]: [u64; 2]| [a.saturating_sub(c), b.saturating_sub(d)];
        Self { moved: less(self.moved, earlier.moved), stored: less(self.stored, earlier.stored) }
    }
}

/// One look at the counters: the payload of a block of the kind `WHOLE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub now: Counters,
    /// At the start of the stream.
    pub start: Counters,
    /// The bytes in `now.moved` that the stream knows of and has no event for: those of sockets, of filtered paths, of
    /// the loader and of the tracer. Those of `splice`, which has events that the kernel does not count, are taken off.
    pub unrecorded: [i64; 2],
    /// The process's parent by now.
    pub parent: u32,
}

const WORDS: usize = 11;

impl Reading {
    /// This reading as if the tracer had written so many more bytes before it.
    pub fn after_own_write(mut self, bytes: u64) -> Self {
        self.now.moved[1] += bytes;
        self.unrecorded[1] += bytes as i64;
        self
    }

    pub fn encode(&self) -> [[u8; 8]; WORDS] {
        let Self { now: Counters { moved: [a, b], stored: [c, d] }, start, unrecorded: [i, j], parent } = *self;
        let Counters { moved: [e, f], stored: [g, h] } = start;
        [a, b, c, d, e, f, g, h, i as u64, j as u64, parent.into()].map(u64::to_le_bytes)
    }

    /// A later release may add words.
    pub fn decode(payload: &[u8]) -> Option<Self> {
        let [a, b, c, d, e, f, g, h, i, j, parent] =
            payload.as_chunks().0.first_chunk::<WORDS>()?.map(u64::from_le_bytes);
        Some(Self {
            now: Counters { moved: [a, b], stored: [c, d] },
            start: Counters { moved: [e, f], stored: [g, h] },
            unrecorded: [i as i64, j as i64],
            parent: parent as u32,
        })
    }
}

/// A mark tells of the unrecorded bytes whenever they have grown by this many since they were `told`. So a reader knows
/// them that closely even if the process is killed.
pub const fn unrecorded_step(told: u64) -> u64 {
    (32 << 10) + told / 256
}

//! What a trace says of a process, apart from its events. This is the only module that uses bincode.
//!
//! Variants are numbered in the order written, so new ones go last.

use bincode::{BorrowDecode, Decode, Encode};

/// Enough for any [`Process`] or [`Note`] whose texts keep to [`MAX_TEXT_BYTES`].
pub const MAX_METADATA_BYTES: usize = 4 * MAX_TEXT_BYTES;
pub const MAX_TEXT_BYTES: usize = 4096;

/// The version of ckptrace, which follows each [`Process`] in its payload. Readers before 0.2.0 ignore those bytes.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
// The tracer keeps a fixed room in its ring for all of a process block but its three texts.
const _: () = assert!(RELEASE.len() <= 32);

/// One stream: the life of one program in one process, from a start, fork, exec or restart to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, BorrowDecode)]
pub struct Process<'a> {
    /// Random, and never 0.
    pub stream: u64,
    /// The stream that this one was forked, executed or restored from; 0 if none is known.
    pub predecessor: u64,
    pub source: Source,
    pub origin: Origin,
    pub timing: Timing,
    /// The kernel's, never DMTCP's virtual one.
    pub pid: u32,
    pub parent: u32,
    pub claim: RankClaim,
    pub host: &'a [u8],
    /// The path of the executable.
    pub program: &'a [u8],
    /// The arguments, each ended by a zero byte; long ones are cut.
    pub command: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Source {
    #[default]
    Preload,
    /// The restart observer, watching `mtcp_restart` in this pid.
    Observer,
    Strace,
    /// `ckptrace run` itself, which has notes and an ending but no events.
    Runner,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Origin {
    /// A program began in a process that no stream is known to have run in before.
    #[default]
    Start,
    Fork,
    /// The predecessor ran in this same process.
    Exec,
    Restart,
}

/// Which times of a stream's events were measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Timing {
    #[default]
    Full,
    StartsOnly,
    /// Starts only give the order.
    DurationsOnly,
    /// Starts only give the order.
    None,
}

/// What a process knows of its rank. The analyzer settles it, since that takes a view of the related processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct RankClaim {
    pub standing: Standing,
    /// The value of the rank variable, if one is set.
    pub rank: Option<u32>,
    /// The stream that first held this claim; the same for all that inherited it.
    pub leader: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Standing {
    /// No rank: there is no variable, or this is a launcher, a proxy or the like.
    #[default]
    None,
    /// The process that the launcher started.
    Leader,
    /// Started by a wrapper, such as a shell script, that held the rank.
    Passed,
    /// Merely inherits the variable.
    Helper,
}

/// How a stream ended. A stream with no ending is still running, or was killed and lost its ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Ending {
    Exit(u8),
    Signal(u8),
    Exec,
    /// The process died without a word, and all that its ring held is in the file.
    Recovered,
    /// The process went on, and the observer or the log stopped following it.
    Detached,
}

/// Something that a report must tell its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, BorrowDecode)]
pub enum Note<'a> {
    /// Why the observer could not watch this restart.
    Unobserved {
        reason: &'a [u8],
    },
    /// A program that no preload can enter.
    Untraceable {
        program: &'a [u8],
        reason: &'a [u8],
    },
    /// Paths were filtered at capture time.
    Filtered {
        include: &'a [u8],
        exclude: &'a [u8],
    },
    /// The stream reached this size, and kept only checkpoint events from here on.
    SizeLimit {
        bytes: u64,
    },
    SkippedLines {
        log: &'a [u8],
        count: u64,
    },
    Warning {
        text: &'a [u8],
    },
    /// The trace file had been deleted, and was made anew.
    Removed,
}

const CONFIG: bincode::config::Configuration<bincode::config::LittleEndian, bincode::config::Fixint> =
    bincode::config::standard().with_fixed_int_encoding();

/// The payload of a block that is not a chunk.
pub trait Metadata<'a>: Encode + BorrowDecode<'a, ()> {
    /// The encoded bytes, at the front of `buffer`; `None` if they do not fit.
    fn to_payload<'b>(&self, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
        encode(self, buffer)
    }

    fn from_payload(payload: &'a [u8]) -> Option<Self> {
        bincode::borrow_decode_from_slice(payload, CONFIG).ok().map(|(value, _)| value)
    }
}

impl<'a> Metadata<'a> for Process<'a> {
    fn to_payload<'b>(&self, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
        encode((self, RELEASE.as_bytes()), buffer)
    }
}
impl<'a> Metadata<'a> for Note<'a> {}
impl Metadata<'_> for Ending {}

/// The version of ckptrace that wrote the payload of a [`Process`]; `None` for one before 0.2.0.
pub fn release_of(payload: &[u8]) -> Option<&[u8]> {
    let ((_, release), _) = bincode::borrow_decode_from_slice::<(Process, &[u8]), _>(payload, CONFIG).ok()?;
    Some(release)
}

fn encode(value: impl Encode, buffer: &mut [u8]) -> Option<&[u8]> {
    let length = bincode::encode_into_slice(value, buffer, CONFIG).ok()?;
    buffer.get(..length)
}

//! Records in the test's own process, with no hook, and reads the file back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, FILE_HEADER_BYTES, kind};
use ckptrace_shared::codec::{Predictor, Record};
use ckptrace_shared::event::Event;
use ckptrace_shared::metadata::Process;
use ckptrace_shared::ring::CALLS_UNDER_WAY;
use tempfile::TempDir;

use super::options::{OPTIONS, Options};
use super::stream::{self, Placement};
use super::{LIVE, Phase, Thread};
use crate::os::task;

/// A process has one stream at a time, so tests take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct Recording {
    root: TempDir,
    _turn: MutexGuard<'static, ()>,
}

/// What the trace says of one stream.
#[derive(Default)]
pub struct Recorded {
    /// Lane by lane.
    pub events: Vec<Event>,
    pub names: BTreeMap<u64, PathBuf>,
    pub lost: u64,
    pub calls_cut_short: u64,
    pub has_ending: bool,
}

impl Recording {
    /// The first stream is number 1.
    pub fn start(max_size: u64) -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let recording = Self { root: tempfile::tempdir().unwrap(), _turn };
        let [directory, ring_directory] = ["trace", "rings"].map(|name| {
            fs::create_dir(recording.path(name)).unwrap();
            &*recording.path(name).as_os_str().as_bytes().to_vec().leak()
        });
        let options = Options { directory, ring_directory, max_size, may_share_ring: true, ..*OPTIONS.get() };
        LIVE.set_phase(Phase::Starting);
        // SAFETY: the turn keeps other tests out, and this one has started no thread yet.
        unsafe { OPTIONS.set(options) };
        begin_stream(1, 0);
        recording
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Ends the present stream, and reads number 1.
    pub fn finish(&self) -> Recorded {
        assert!(stream::end(thread(), Some(0)));
        self.read(1)
    }

    pub fn read(&self, stream: u64) -> Recorded {
        let (mut recorded, mut chunks) = (Recorded::default(), BTreeMap::new());
        let files: Vec<_> = self.files_in("trace").iter().map(|file| fs::read(file).unwrap()).collect();
        for (header, payload) in files.iter().flat_map(|file| blocks(file)).filter(|block| block.0.stream == stream) {
            recorded.lost = recorded.lost.max(header.lost);
            match header.kind {
                kind::CHUNK => {
                    let longest: &mut &[u8] = chunks.entry((header.lane, header.sequence)).or_default();
                    *longest = std::cmp::max_by_key(*longest, payload, |copy| copy.len());
                }
                kind::CALLS => recorded.calls_cut_short = u64::from(payload[0]) & CALLS_UNDER_WAY,
                kind::ENDING => recorded.has_ending = true,
                _ => {}
            }
        }
        for mut chunk in chunks.into_values() {
            let mut predictor = Predictor::default();
            while !chunk.is_empty() {
                match predictor.decode(&mut chunk).unwrap() {
                    Record::Event(event) => recorded.events.push(event),
                    Record::Name { key, path, .. } => {
                        recorded.names.insert(key, std::ffi::OsStr::from_bytes(path).into());
                    }
                    _ => {}
                }
            }
        }
        recorded
    }
}

fn blocks(file: &[u8]) -> impl Iterator<Item = (BlockHeader, &[u8])> {
    let mut rest = &file[FILE_HEADER_BYTES..];
    std::iter::from_fn(move || {
        let header = (!rest.is_empty()).then(|| BlockHeader::decode(rest).unwrap())?;
        let payload = rest.split_off(..BLOCK_HEADER_BYTES + header.length as usize)?.get(BLOCK_HEADER_BYTES..)?;
        assert!(header.seals(payload));
        Some((header, payload))
    })
}

/// Only in the phase `Starting`.
pub fn begin_stream(stream: u64, ring_home: usize) {
    let process = Process { stream, pid: task::process_id(), ..Process::default() };
    // SAFETY: the phase keeps other threads out, and a test has no signal handler.
    unsafe { stream::prepare(&process, &Placement { inherited: None, wants_own_file: true, ring_home }) }.unwrap();
    LIVE.set_phase(Phase::Running);
}

/// The calling thread, ready to record.
pub fn thread() -> &'static Thread {
    assert!(Thread::current().join_stream());
    Thread::current()
}

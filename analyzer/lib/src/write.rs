//! Writes trace files from outside a traced process: for the observer, the importer and tests.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ckptrace_shared::block::{self, BlockHeader, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::codec::{self, Predictor};
use ckptrace_shared::event::{Event, FileKind, MpiContext};
use ckptrace_shared::metadata::{Ending, MAX_METADATA_BYTES, MAX_TEXT_BYTES, Metadata, Note, Process};
use ckptrace_shared::programs::file_name_byte;
use ckptrace_shared::settings::parse_number;
use ckptrace_shared::witness::Reading;

const CHUNK_BYTES: usize = 64 << 10;

/// One stream. Its ticks are nanoseconds since the Unix epoch, and its events come in the order of their ends.
///
/// It holds no descriptor between calls, so any number can be in use at once.
pub struct TraceWriter {
    path: PathBuf,
    /// Whole blocks that are not in the file yet.
    blocks: Vec<u8>,
    chunk: Vec<u8>,
    predictor: Predictor,
    context: MpiContext,
    header: BlockHeader,
}

impl TraceWriter {
    /// Begins the file of `process` in `dir`, at the time `start`.
    pub fn create(dir: &Path, process: &Process, start: u64) -> io::Result<Self> {
        let mut writer = Self {
            path: dir.join(file_name(process)),
            blocks: block::file_header().into(),
            chunk: Vec::new(),
            predictor: Predictor::default(),
            context: MpiContext::default(),
            header: BlockHeader { stream: process.stream, thread: process.pid, ..BlockHeader::default() },
        };
        writer.reach(start);
        let (host, program, command) = (cut(process.host), cut(process.program), cut(process.command));
        append_metadata(
            &mut writer.blocks,
            writer.header,
            kind::PROCESS,
            &Process { host, program, command, ..*process },
        );
        let mut file = crate::private::file_options().write(true).create_new(true).open(&writer.path)?;
        file.write_all(&std::mem::take(&mut writer.blocks))?;
        Ok(writer)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Names a file. It must come before the first event on `key`.
    pub fn name(&mut self, key: u64, kind: FileKind, path: &[u8]) {
        codec::encode_name(key, kind, path, &mut self.chunk);
    }

    /// Sets the MPI context of the events that follow.
    #[cfg(feature = "internals")]
    pub fn context(&mut self, context: MpiContext) {
        self.context = context;
    }

    pub fn event(&mut self, thread: u32, event: &Event) -> io::Result<()> {
        if thread != self.header.thread {
            self.seal_chunk();
            self.header.thread = thread;
        }
        if self.predictor.context() != self.context {
            self.predictor.encode_context(self.context, &mut self.chunk);
        }
        self.predictor.encode(event, &mut self.chunk);
        self.reach(event.end());
        if self.buffered_bytes() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Counts events that could not be recorded.
    #[cfg(feature = "internals")]
    pub fn lose(&mut self, events: u64) {
        self.header.lost += events;
    }

    pub fn note(&mut self, note: &Note) {
        append_metadata(&mut self.blocks, self.header, kind::NOTE, note);
    }

    /// Adds a look at the kernel's counters, taken at `time`.
    pub fn witness(&mut self, reading: &Reading, time: u64) {
        self.seal_chunk();
        self.reach(time);
        let header = BlockHeader { kind: kind::WHOLE, sequence: 0, ..self.header };
        append_block(&mut self.blocks, header, reading.encode().as_flattened());
    }

    pub fn buffered_bytes(&self) -> usize {
        self.blocks.len() + self.chunk.len()
    }

    /// Puts everything so far in the file, and gives the buffers back.
    pub fn flush(&mut self) -> io::Result<()> {
        self.seal_chunk();
        append_to_file(&self.path, &std::mem::take(&mut self.blocks))
    }

    /// Ends the stream at the time `end`.
    pub fn finish(mut self, ending: Ending, end: u64) -> io::Result<()> {
        self.seal_chunk();
        self.reach(end);
        append_metadata(&mut self.blocks, self.header, kind::ENDING, &ending);
        self.flush()
    }

    fn reach(&mut self, time: u64) {
        let time = time.max(self.header.anchor.ticks);
        self.header.anchor = Anchor { ticks: time, nanoseconds: time };
    }

    fn seal_chunk(&mut self) {
        if !self.chunk.is_empty() {
            let chunk = std::mem::take(&mut self.chunk);
            append_block(&mut self.blocks, BlockHeader { kind: kind::CHUNK, ..self.header }, &chunk);
            self.predictor = Predictor::default();
            self.header.sequence += 1;
        }
    }
}

fn cut(text: &[u8]) -> &[u8] {
    &text[..text.len().min(MAX_TEXT_BYTES)]
}

fn file_name(process: &Process) -> String {
    format!("{}{}-{:016x}{}", host_prefix(process.host), process.pid, process.stream, block::FILE_SUFFIX)
}

/// How the names of the trace files of `host` begin.
pub fn host_prefix(host: &[u8]) -> String {
    host.iter().take(64).map(|&byte| char::from(file_name_byte(byte))).chain(['-']).collect()
}

/// The stream that made `trace_file`, as its name states.
pub fn maker_of(trace_file: &Path) -> Option<u64> {
    let stem = trace_file.file_name()?.as_encoded_bytes().strip_suffix(block::FILE_SUFFIX.as_bytes())?;
    let digits = stem.rsplit(|&byte| byte == b'-').next().filter(|digits| digits.len() == 16)?;
    parse_number(digits, 16)
}

/// Appends a block that holds `payload` to `blocks`.
pub fn append_block(blocks: &mut Vec<u8>, header: BlockHeader, payload: &[u8]) {
    blocks.extend_from_slice(&header.sealing(payload).encode());
    blocks.extend_from_slice(payload);
}

/// Appends a block of this `kind` that holds `value` to `blocks`.
pub fn append_metadata<'a>(blocks: &mut Vec<u8>, header: BlockHeader, kind: u16, value: &impl Metadata<'a>) {
    let mut buffer = [0; MAX_METADATA_BYTES];
    let payload = value.to_payload(&mut buffer).expect("texts keep to MAX_TEXT_BYTES");
    append_block(blocks, BlockHeader { kind, lane: 0, thread: 0, sequence: 0, ..header }, payload);
}

/// Appends whole blocks to a trace file.
pub fn append_to_file(trace_file: &Path, blocks: &[u8]) -> io::Result<()> {
    OpenOptions::new().append(true).open(trace_file)?.write_all(blocks)
}

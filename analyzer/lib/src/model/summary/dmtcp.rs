//! Follows one stream through DMTCP's work: its marks, and the images that it writes or reads.

use ckptrace_shared::event::{Direction, Op};
use ckptrace_shared::metadata::Source;
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::FxHashMap;
use thin_vec::ThinVec;

use super::class::is_local_data;
use super::tally::{Sampler, Transfer};
use crate::model::report::FileClass;
use crate::read::{Call, Identity, Name, Time};
use crate::{dmtcp, mana, paths};

/// The logical bytes at the start of an image that are its header.
const HEADER_BYTES: u64 = 8192;
const OWN_DESCRIPTORS: std::ops::Range<u64> = 820..850;
const LOCAL_FILES_KEPT: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Dmtcp {
    pub episodes: ThinVec<Episode>,
    /// The checkpoint that this process was restored from.
    pub restored_from: Option<Label>,
    /// When DMTCP first let it go on.
    pub running: Option<Time>,
    /// When `mtcp_restart` closed the image.
    pub restored: Option<Time>,
    /// How often the observer had stopped it by then, and its estimate of the nanoseconds that it added.
    pub observer: Option<(u64, u64)>,
    pub images: ThinVec<ImageWrite>,
    /// Writes to images that another process opened: those of gzip.
    pub feeds: ThinVec<Channel>,
    /// Writes to saved open files and to restart scripts.
    pub side_files: ThinVec<Channel>,
    /// A restart's reads of images, and of pipes that may carry them.
    pub reads: ThinVec<Channel>,
}

/// DMTCP's own name for a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub stamp: u64,
    pub generation: u64,
}

/// One process's marks of one checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Episode {
    pub start: Time,
    pub presuspend: Option<Time>,
    /// The threads stand still, and DMTCP's plugins have yet to prepare.
    pub suspended: Option<Time>,
    pub precheckpoint: Option<Time>,
    /// The last barrier is passed, and DMTCP's plugins have yet to resume.
    pub released: Option<Time>,
    pub resume: Option<Time>,
    pub label: Option<Label>,
    /// The node's available and total bytes.
    pub memory: Option<(u64, u64)>,
    /// The first few of the application's open files that lie on the node's own storage.
    pub local_files: ThinVec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ImageWrite {
    /// Without `.temp`.
    pub path: String,
    pub opened: Time,
    /// The stream had read and written nothing before, like the child that writes a forked checkpoint.
    pub is_first_io: bool,
    pub through_pipe: bool,
    pub header: Transfer,
    pub memory: Transfer,
    /// The start of the last sync.
    pub synced: Option<Time>,
    pub sync_busy: u64,
    /// The start of the rename.
    pub renamed: Option<Time>,
    /// Nanoseconds in the open and in the rename.
    pub open_busy: u64,
    pub rename_busy: u64,
    /// The start and the end of the close.
    pub closed: Option<(Time, Time)>,
    /// The errno of a write or sync that failed.
    pub error: Option<u64>,
    pub samples: Sampler,
}

/// The requests of one direction on one file or pipe.
#[derive(Clone, Debug, Default)]
pub struct Channel {
    pub name: String,
    pub since: Time,
    /// For a pipe that `dmtcp_restart` made: the image that it had just opened.
    pub image: Option<String>,
    /// It holds the reads of an image's header by MANA's loader, which then goes on to the memory.
    pub is_header: bool,
    pub transfer: Transfer,
    pub samples: Sampler,
}

/// What a file can be to DMTCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    None,
    Image,
    SideFile,
    Pipe,
}

impl Interest {
    /// `class` is that of the name's path.
    pub fn of(name: &Name, class: FileClass) -> Self {
        match class {
            _ if name.is_pipe() => Self::Pipe,
            FileClass::Image => Self::Image,
            FileClass::Checkpoint => Self::SideFile,
            _ => Self::None,
        }
    }
}

pub struct DmtcpTracker {
    pub found: Dmtcp,
    /// It is `dmtcp_restart`, `mtcp_restart` or a decompressor.
    restarts: bool,
    /// It reads an image only as its standard input.
    is_compressor: bool,
    /// The one program reads both parts of an image.
    reads_header_too: bool,
    /// DMTCP's thread in a restored process.
    restorer: Option<u32>,
    sample_room: usize,
    writing: Option<Writing>,
    /// The errno of a failed write to a saved file, which spoils the image that follows it.
    saving_error: Option<u64>,
    /// The image that `dmtcp_restart` opened last, until it makes a pipe for it.
    opened_to_read: Option<String>,
    /// The place of each key's channel in its list.
    written: FxHashMap<u64, usize>,
    read: FxHashMap<u64, usize>,
}

/// The descriptors behind the last of the images.
struct Writing {
    thread: u32,
    file: u64,
    pipe: Option<u64>,
}

/// What the reducer knows of the file of a call.
pub struct CalledFile<'a> {
    pub interest: Interest,
    pub path: &'a str,
    /// The stream's first use of it.
    pub since: Time,
}

impl DmtcpTracker {
    pub fn new(identity: &Identity, sample_room: usize) -> Self {
        let restarts = identity.source == Source::Observer
            || matches!(identity.kind(), ProgramKind::Restarter | ProgramKind::Compressor);
        let (written, read) = Default::default();
        let reads_header_too = mana::is_loader(&*identity.program);
        Self {
            found: Dmtcp::default(),
            restarts,
            is_compressor: identity.kind() == ProgramKind::Compressor,
            reads_header_too,
            sample_room,
            restorer: None,
            writing: None,
            saving_error: None,
            opened_to_read: None,
            written,
            read,
        }
    }

    pub fn mark(&mut self, call: &Call) {
        let (found, time) = (&mut self.found, call.start());
        let label = Label { stamp: call.event.aux, generation: call.event.size };
        let under_way = found.episodes.last().is_some_and(|last| last.precheckpoint.is_none() && last.resume.is_none());
        if call.event.op == Op::Presuspend || (call.event.op == Op::Precheckpoint && !under_way) {
            found.episodes.push(Episode { start: time, ..Episode::default() });
        }
        match (call.event.op, found.episodes.last_mut()) {
            (Op::Presuspend, Some(episode)) => episode.presuspend = Some(time),
            (Op::Precheckpoint, Some(episode)) => (episode.precheckpoint, episode.label) = (Some(time), Some(label)),
            (Op::Suspended, Some(episode)) if under_way => episode.suspended = Some(time),
            (Op::Released, Some(episode)) if episode.resume.is_none() => episode.released = Some(time),
            (Op::Resume, Some(episode)) if episode.resume.is_none() => episode.resume = Some(time),
            (Op::Memory, Some(episode)) => _ = episode.memory.get_or_insert((call.event.size, call.event.aux)),
            (Op::Restart, _) => (found.restored_from, self.restorer) = (Some(label), Some(call.thread)),
            (Op::Running, _) => _ = found.running.get_or_insert(time),
            (Op::Restored, _) => {
                found.restored = Some(time);
                found.observer = (call.event.size > 0).then_some((call.event.size, call.event.aux));
                self.restarts = false;
            }
            _ => {}
        }
    }

    /// Whether DMTCP made `call` while it held the application.
    #[inline]
    pub fn is_in_pause(&self, call: &Call) -> bool {
        match self.found.episodes.last() {
            Some(last) => last.suspended.or(last.precheckpoint).is_some() && last.resume.is_none(),
            // The other threads are let go a moment before the mark that says so.
            None => self.restorer == Some(call.thread) && self.found.running.is_none(),
        }
    }

    /// Whether `call` is DMTCP's own, and not the application's.
    #[inline]
    pub fn makes(&self, call: &Call) -> bool {
        self.is_in_pause(call) || OWN_DESCRIPTORS.contains(&call.event.aux) && self.found.running.is_some()
    }

    /// As it prepares, DMTCP asks for the position in each file that a restart will open again, and in no other.
    pub fn seek<'a>(&mut self, path: impl FnOnce() -> Option<&'a str>) {
        if let Some(episode) = self.found.episodes.last_mut()
            && (episode.suspended.is_some() && episode.precheckpoint.is_none())
            && episode.local_files.len() < LOCAL_FILES_KEPT
            && let Some(path) = path().filter(|path| is_local_data(path))
            && !episode.local_files.iter().any(|known| known == path)
        {
            episode.local_files.push(path.into());
        }
    }

    /// A link can give an image any name, so a restart's use of every file counts.
    #[inline]
    pub fn wants(&self, interest: Interest, call: &Call) -> bool {
        interest != Interest::None
            || self.restarts && (!self.is_compressor || call.event.aux == 0 && call.event.op == Op::Read)
    }

    /// Takes a POSIX call that it wants. `is_first_io`: the stream has read and written nothing yet.
    pub fn call(&mut self, call: &Call, target: &CalledFile, is_first_io: bool) {
        let event = &call.event;
        let is_image = target.interest == Interest::Image;
        match (event.op, event.op.direction()) {
            (_, Some(Direction::Write)) => self.write(call, target),
            (Op::Fsync | Op::Fdatasync, _) => self.sync(call),
            (Op::Close, _) if self.writing.as_ref().is_some_and(|writing| writing.file == event.file) => {
                if let Some(image) = self.found.images.last_mut() {
                    (image.closed, image.error) = (Some((call.start(), call.end())), image.error.or(failure(call)));
                }
            }
            _ if event.result < 0 => {}
            (_, Some(Direction::Read)) if self.restarts && target.interest != Interest::SideFile => {
                let is_header = self.reads_header_too && event.offset < HEADER_BYTES;
                if self.reads_header_too && !is_header && self.found.reads.last().is_some_and(|last| last.is_header) {
                    self.read.remove(&event.file);
                }
                let channel = channel(&mut self.found.reads, &mut self.read, call, target);
                channel.is_header |= is_header;
                channel.samples.add(self.sample_room, call, Some(channel.transfer.tally.bytes), false);
                channel.transfer.add(call);
            }
            (Op::Open, _) if event.size & libc::O_ACCMODE as u64 != libc::O_RDONLY as u64 => {
                self.written.remove(&event.file);
                if let Some(path) = dmtcp::final_path(target.path).filter(|_| is_image) {
                    let image = ImageWrite { path: path.into(), opened: call.start(), is_first_io, ..<_>::default() };
                    self.found.images.push(ImageWrite {
                        open_busy: event.duration,
                        error: self.saving_error.take(),
                        ..image
                    });
                    self.writing = Some(Writing { thread: call.thread, file: event.file, pipe: None });
                }
            }
            (Op::Open, _) if self.restarts && matches!(target.interest, Interest::Image | Interest::None) => {
                channel(&mut self.found.reads, &mut self.read, call, target);
                self.opened_to_read = Some(target.path.into());
            }
            (Op::Pipe, _) => self.pipe(call, target),
            (Op::Rename, _) if is_image => {
                let image = self.found.images.last_mut().filter(|image| image.renamed.is_none());
                if let Some(image) = image.filter(|image| dmtcp::image_name(target.path) == paths::base(&image.path)) {
                    (image.renamed, image.rename_busy) = (Some(call.start()), event.duration);
                    self.writing = None;
                }
            }
            _ => {}
        }
    }

    fn pipe(&mut self, call: &Call, target: &CalledFile) {
        if let Some(image) = self.opened_to_read.take() {
            channel(&mut self.found.reads, &mut self.read, call, target).image = Some(image);
        }
        if let Some(writing) = self.writing.as_mut().filter(|writing| writing.thread == call.thread) {
            writing.pipe.get_or_insert(call.event.file);
        }
    }

    fn write(&mut self, call: &Call, target: &CalledFile) {
        let key = call.event.file;
        if let Some((writing, image)) = self.writing.as_mut().zip(self.found.images.last_mut()) {
            let is_empty = image.header.tally.ops == 0;
            // DMTCP makes gzip's pipe by a raw system call, so a preload first meets it in a write.
            let is_new_pipe = target.interest == Interest::Pipe && target.since >= image.opened;
            if is_empty && is_new_pipe && call.thread == writing.thread && !is_stderr(call.event.aux) {
                writing.pipe.get_or_insert(key);
            }
            if key == writing.file || (Some(key) == writing.pipe && (is_empty || image.through_pipe)) {
                image.through_pipe = key != writing.file;
                return image.add(call, self.sample_room);
            }
        }
        if target.interest == Interest::SideFile && self.is_in_pause(call) {
            self.saving_error = self.saving_error.or(failure(call));
        }
        let channels = match target.interest {
            Interest::Image => &mut self.found.feeds,
            Interest::SideFile => &mut self.found.side_files,
            Interest::Pipe | Interest::None => return,
        };
        // A writer whose every write failed is known by its empty channel.
        let channel = channel(channels, &mut self.written, call, target);
        if call.event.result >= 0 {
            channel.transfer.add(call);
        }
    }

    fn sync(&mut self, call: &Call) {
        let is_of_image = self.writing.as_ref().is_some_and(|writing| writing.file == call.event.file);
        if let Some(image) = self.found.images.last_mut().filter(|_| is_of_image) {
            image.sync_busy = image.sync_busy.saturating_add(call.event.duration);
            match call.event.errno() {
                Some(errno) => image.error = Some(errno),
                None => image.synced = Some(call.start()),
            }
        }
    }
}

/// The errno of `call`, unless DMTCP tries again after it.
fn failure(call: &Call) -> Option<u64> {
    call.event.errno().filter(|errno| ![libc::EINTR, libc::EAGAIN].map(|retried| retried as u64).contains(errno))
}

/// DMTCP prints its warnings through a copy of stderr, which lies among its own descriptors.
fn is_stderr(descriptor: u64) -> bool {
    descriptor == 2 || OWN_DESCRIPTORS.contains(&descriptor)
}

fn channel<'a>(
    channels: &'a mut ThinVec<Channel>,
    places: &mut FxHashMap<u64, usize>,
    call: &Call,
    target: &CalledFile,
) -> &'a mut Channel {
    let place = *places.entry(call.event.file).or_insert(usize::MAX);
    if place < channels.len() {
        return &mut channels[place];
    }
    places.insert(call.event.file, channels.len());
    channels.push(Channel { name: target.path.into(), since: call.start(), ..Channel::default() });
    channels.last_mut().expect("it was just added")
}

impl ImageWrite {
    fn add(&mut self, call: &Call, sample_room: usize) {
        if call.event.errno().is_some() {
            self.error = failure(call).or(self.error);
            return;
        }
        self.samples.add(sample_room, call, Some(self.logical_bytes()), true);
        if self.header.tally.bytes == HEADER_BYTES {
            return self.memory.add(call);
        }
        // A request that runs past the header counts where it starts, and its bytes where they lie.
        self.header.add(call);
        let past_header = self.header.tally.bytes.saturating_sub(HEADER_BYTES);
        self.header.tally.bytes -= past_header;
        self.memory.tally.bytes += past_header;
    }

    pub fn logical_bytes(&self) -> u64 {
        self.header.tally.bytes + self.memory.tally.bytes
    }

    /// The end of the process's last write, or the open.
    pub fn end(&self) -> Time {
        self.memory.end().or(self.header.end()).unwrap_or(self.opened)
    }
}

impl Dmtcp {
    /// Gives back the room that its lists have not used, since a large job holds a million of them.
    pub fn shrink_to_fit(&mut self) {
        self.episodes.shrink_to_fit();
        self.images.shrink_to_fit();
        [&mut self.feeds, &mut self.side_files, &mut self.reads].into_iter().for_each(ThinVec::shrink_to_fit);
    }
}

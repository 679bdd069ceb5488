//! Turns the calls of `mtcp_restart` into a stream.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;

use ckptrace_shared::event::{Event, FileKind, NO_OFFSET, Op, file_key};
use ckptrace_shared::metadata::{Ending, Note, Origin, Process, Source};
use ckptrace_shared::settings;
use nix::unistd::{Pid, getpid, getppid};

use super::tracee::{Call, Step, Tracee};
use crate::capture::environment::{Options, variable};
use crate::capture::stream::{self, now};
use crate::write::TraceWriter;

/// The first call is written at once, so that the trace says which image a dead observer had.
const FLUSH_NANOSECONDS: u64 = 1_000_000_000;

/// The process to be restored, as it is just before its exec.
pub struct Restart<'a> {
    pub pid: Pid,
    pub image: Option<Image>,
    parent: Pid,
    command: &'a [OsString],
    start: u64,
}

/// The image file, or the pipe from gzip.
pub struct Image {
    descriptor: i32,
    path: Vec<u8>,
    key: u64,
    /// How far `dmtcp_restart` has read; a pipe has none.
    position: Option<u64>,
}

impl<'a> Restart<'a> {
    pub fn of_this_process(command: &'a [OsString]) -> Self {
        let descriptor =
            command.windows(2).find(|pair| pair[0] == "--fd").and_then(|pair| pair[1].to_str()?.parse().ok());
        Self { pid: getpid(), image: descriptor.and_then(Image::open_as), parent: getppid(), command, start: now() }
    }
}

impl Image {
    fn open_as(descriptor: i32) -> Option<Self> {
        let link = format!("/proc/self/fd/{descriptor}");
        let path = fs::read_link(&link).ok()?.into_os_string().into_vec();
        let is_pipe = fs::metadata(&link).ok()?.file_type().is_fifo();
        let position = number_in(&format!("/proc/self/fdinfo/{descriptor}"), "pos:").filter(|_| !is_pipe);
        Some(Self { descriptor, key: file_key(&path, 0), path, position })
    }

    fn is_used_by(&self, call: i64, arguments: &[u64; 6]) -> bool {
        match call {
            libc::SYS_read | libc::SYS_pread64 | libc::SYS_lseek | libc::SYS_close => {
                arguments[0] as i32 == self.descriptor
            }
            libc::SYS_mmap => arguments[4] as i32 == self.descriptor && arguments[3] as i32 & libc::MAP_ANONYMOUS == 0,
            _ => false,
        }
    }

    /// The event for a call that [`Self::is_used_by`] chose, made at `position`, which it moves.
    fn event(&self, call: &Call, position: &mut Option<u64>) -> Event {
        // A read that a signal interrupted shows the tracer one of the kernel's private codes, and is then made again.
        let result = if (-516..=-512).contains(&call.result) { -i64::from(libc::EINTR) } else { call.result };
        let (start, duration) = (call.start, call.end.saturating_sub(call.start));
        let base =
            Event { file: self.key, result, aux: self.descriptor as u64, start, duration, ..Event::new(Op::Close) };
        let [_, second, third, fourth, _, sixth] = call.arguments;
        match call.number {
            libc::SYS_read => {
                let offset = position.unwrap_or(NO_OFFSET);
                *position = position.map(|position| position + base.moved());
                Event { op: Op::Read, offset, size: third, ..base }
            }
            libc::SYS_pread64 => Event { op: Op::Pread, offset: fourth, size: third, ..base },
            libc::SYS_lseek => {
                *position = u64::try_from(result).ok().or(*position);
                Event { op: Op::Seek, offset: position.unwrap_or(NO_OFFSET), result: result.min(0), ..base }
            }
            libc::SYS_mmap => Event { op: Op::Map, offset: sixth, size: second, result: result.min(0), aux: 0, ..base },
            _ => base,
        }
    }
}

/// The number after `label` at the start of a line of a file in `/proc`.
fn number_in(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

pub struct Recording {
    writer: TraceWriter,
    thread: u32,
}

impl Recording {
    pub fn begin(restart: &Restart) -> io::Result<Self> {
        let lineage = variable(settings::LINEAGE).and_then(|lineage| lineage.into_string().ok());
        let predecessor = lineage.and_then(|lineage| u64::from_str_radix(lineage.split(',').next()?, 16).ok());
        let pid = restart.pid.as_raw() as u32;
        let process = Process {
            source: Source::Observer,
            origin: Origin::Exec,
            predecessor: predecessor.unwrap_or(0),
            pid,
            parent: restart.parent.as_raw() as u32,
            ..Process::default()
        };
        let mut writer = stream::begin(&Options::default().dir(), process, restart.command, restart.start)?;
        if let Some(Image { key, path, position, .. }) = &restart.image {
            writer.name(*key, if position.is_some() { FileKind::Regular } else { FileKind::Pipe }, path);
        }
        let bytes = |label| number_in("/proc/meminfo", label).map(|kibibytes| kibibytes << 10);
        if let Some((size, aux)) = bytes("MemAvailable:").zip(bytes("MemTotal:")) {
            writer.event(pid, &Event { size, aux, start: now(), ..Event::new(Op::Memory) })?;
        }
        Ok(Self { writer, thread: pid })
    }

    pub fn give_up(mut self, reason: &str) -> io::Result<()> {
        self.writer.note(&Note::Unobserved { reason: reason.as_bytes() });
        self.writer.finish(Ending::Detached, now())
    }

    /// Records until `mtcp_restart` closes the image, which it does once all memory is back.
    pub fn follow(mut self, mut tracee: Tracee, image: &Image) -> io::Result<()> {
        let (mut position, mut flushed) = (image.position, 0);
        loop {
            let call = match tracee.next(|number, arguments| image.is_used_by(number, arguments)) {
                Ok(Step::Call(call)) => call,
                Ok(Step::Ended(status)) => return self.writer.finish(stream::ending_of(status), now()),
                Err(cause) => return self.give_up(&cause.to_string()),
            };
            let event = image.event(&call, &mut position);
            self.writer.event(self.thread, &event)?;
            if event.op.direction().is_some() && event.size > 0 && event.result == 0 {
                return self.follow_cut(tracee);
            }
            if event.op == Op::Close {
                let restored = Event { file: image.key, start: call.end, ..Event::new(Op::Restored) };
                self.writer.event(self.thread, &restored)?;
                return self.writer.finish(Ending::Detached, call.end);
            }
            if call.end - flushed > FLUSH_NANOSECONDS {
                self.writer.flush()?;
                flushed = call.end;
            }
        }
    }

    /// `mtcp_restart` takes no notice of an image that ends early. It crashes, or reads at the end for ever.
    fn follow_cut(mut self, tracee: Tracee) -> io::Result<()> {
        let text = format!("the image that process {} is restored from is cut short", self.thread);
        self.writer.note(&Note::Warning { text: text.as_bytes() });
        self.writer.flush()?;
        nix::sys::prctl::set_name(super::STALLED_NAME)?;
        self.writer.finish(stream::ending_of(tracee.wait_for_end()?), now())
    }
}

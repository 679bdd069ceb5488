//! Turns the calls of the program that reads an image into a stream.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;

use ckptrace_shared::event::{Event, FileKind, Op};
use ckptrace_shared::metadata::{Ending, Note, Origin, Process, Source};
use ckptrace_shared::settings;
use nix::unistd::{Pid, getpid, getppid};

use super::image::OpenImage;
use super::number_in;
use super::tracee::Step;
use super::watch::Observation;
use crate::capture::environment::{Options, variable};
use crate::capture::stream::{self, now};
use crate::mana;
use crate::write::TraceWriter;

/// The first call is written at once, so that the trace says which image a dead observer had.
const FLUSH_NANOSECONDS: u64 = 1_000_000_000;

/// The process to be restored, as it is just before its exec.
pub struct Restart<'a> {
    pub pid: Pid,
    pub image: Option<OpenImage>,
    pub is_manas: bool,
    parent: Pid,
    command: &'a [OsString],
    pub start: u64,
}

impl<'a> Restart<'a> {
    pub fn of_this_process(command: &'a [OsString]) -> Self {
        let descriptor =
            command.windows(2).find(|pair| pair[0] == "--fd").and_then(|pair| pair[1].to_str()?.parse().ok());
        let image = descriptor.and_then(|descriptor| OpenImage::open_in(getpid(), descriptor));
        let is_manas = mana::is_loader(command[0].as_encoded_bytes());
        Self { pid: getpid(), image, is_manas, parent: getppid(), command, start: now() }
    }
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
        let bytes = |label| number_in("/proc/meminfo", label).map(|kibibytes| kibibytes << 10);
        if let Some((size, aux)) = bytes("MemAvailable:").zip(bytes("MemTotal:")) {
            writer.event(pid, &Event { size, aux, start: now(), ..Event::new(Op::Memory) })?;
        }
        let mut recording = Self { writer, thread: pid };
        restart.image.iter().for_each(|image| recording.name(image));
        Ok(recording)
    }

    pub fn name(&mut self, OpenImage { key, path, position, .. }: &OpenImage) {
        self.writer.name(*key, if position.is_some() { FileKind::Regular } else { FileKind::Pipe }, path);
    }

    pub fn end(self, status: ExitStatus) -> io::Result<()> {
        self.writer.finish(stream::ending_of(status), now())
    }

    pub fn give_up(mut self, reason: &str) -> io::Result<()> {
        self.writer.note(&Note::Unobserved { reason: reason.as_bytes() });
        self.writer.finish(Ending::Detached, now())
    }

    /// Records until the process closes the image, which it does once all memory is back.
    pub fn follow(mut self, mut watch: Observation, image: &OpenImage) -> io::Result<()> {
        let (mut position, mut flushed) = (image.position, 0);
        loop {
            let call = match watch.next() {
                Ok(Step::Call(call)) => call,
                Ok(Step::Ended(status)) => {
                    if watch.is_logging() {
                        self.warn(&format!("process {} was killed before it told of its last reads", self.thread));
                    }
                    return self.end(status);
                }
                Err(cause) => return self.give_up(&cause.to_string()),
            };
            let event = image.event(&call, &mut position);
            self.writer.event(self.thread, &event)?;
            if event.op == Op::Close {
                let (size, aux) = watch.delay().total();
                let restored = Event { file: image.key, size, aux, start: call.end, ..Event::new(Op::Restored) };
                self.writer.event(self.thread, &restored)?;
                return self.writer.finish(Ending::Detached, call.end);
            }
            if OpenImage::is_cut_at(&call) {
                // `mtcp_restart` takes no notice. It crashes, or reads at the end for ever.
                self.warn(&format!("the image that process {} is restored from is cut short", self.thread));
                self.writer.flush()?;
                nix::sys::prctl::set_name(super::STALLED_NAME)?;
            } else if call.end.saturating_sub(flushed) > FLUSH_NANOSECONDS {
                self.writer.flush()?;
                flushed = call.end;
            }
        }
    }

    fn warn(&mut self, text: &str) {
        self.writer.note(&Note::Warning { text: text.as_bytes() });
    }
}

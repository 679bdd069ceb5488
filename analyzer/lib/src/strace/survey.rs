//! The first pass over a log: what must be known before its first event can be written.

use std::io;

use ckptrace_shared::programs::ProgramKind;
use xxhash_rust::xxh3::Xxh3;

use super::clock::{Clock, Style};
use super::reader::Reader;
use super::syntax::Shape;
use super::syscall::Syscall;
use super::values::{self, Arguments, Fd};

/// So many finely timed lines tell a log from all others, and stay the same while it grows.
const IDENTIFYING_LINES: u64 = 256;
/// The first process speaks among the first few that do.
const ROOT_CANDIDATES: usize = 64;

#[derive(Default)]
pub struct Survey {
    /// The same for every copy of the log, however it was packed or its lines end.
    pub identity: u64,
    pub lines: u64,
    pub calls: u64,
    pub skipped: u64,
    /// The log is gzip data that stops short.
    pub cut_short: bool,
    pub style: Style,
    pub has_fractions: bool,
    pub has_durations: bool,
    pub has_pids: bool,
    pub has_exits: bool,
    pub has_closes: bool,
    pub is_restart: bool,
    /// The times of the first and the last line, from an origin of 0.
    pub first: u64,
    pub last: u64,
    /// The process whose lines have no pid.
    pub root: Option<u32>,
    /// Only for a log without pids.
    pub children: Vec<u32>,
    pub directory: Option<Vec<u8>>,
    pub host: Option<Vec<u8>>,
}

#[derive(Default)]
struct Surveyor {
    found: Survey,
    clock: Clock,
    first_pid: Option<u32>,
    /// Early pids, and whether each is known to be a child.
    candidates: Vec<(u32, bool)>,
    any_moved: bool,
    first_moved: bool,
}

impl Survey {
    /// `pid` is the one in the file's name, if any.
    pub fn take(reader: &mut Reader, pid: Option<u32>) -> io::Result<Self> {
        let mut surveyor = Surveyor::default();
        let mut content = Xxh3::new();
        while reader.advance()? {
            let found = &mut surveyor.found;
            match reader.line.shape {
                Shape::Attached(pid) if found.lines == 0 => found.root = found.root.or(Some(pid)),
                Shape::Attached(child) => surveyor.meet(child, true),
                Shape::Remark if reader.line.stamp.is_none() => {}
                _ if reader.line.is_surely_strace() => {
                    let is_dated = found.has_fractions && found.style != Style::Relative;
                    if !is_dated || found.lines < IDENTIFYING_LINES {
                        content.update(reader.text());
                    }
                    surveyor.see(reader);
                }
                // The start of a log may hold a title that looks like a call.
                _ => {}
            }
        }
        let Surveyor { mut found, candidates, clock, .. } = surveyor;
        let pid = pid.filter(|_| !found.has_pids);
        content.update(&pid.unwrap_or(0).to_le_bytes());
        found.identity = content.digest();
        found.last = clock.now();
        (found.skipped, found.cut_short) = (reader.skipped, reader.lines.cut_short);
        found.root = pid.or(found.root).or(candidates.iter().find(|(_, is_child)| !is_child).map(|&(pid, _)| pid));
        Ok(found)
    }
}

impl Surveyor {
    fn meet(&mut self, pid: u32, is_child: bool) {
        let has_room = self.candidates.len() < ROOT_CANDIDATES;
        match self.candidates.iter_mut().find(|(known, _)| *known == pid) {
            Some((_, was_child)) => *was_child |= is_child,
            None if has_room => self.candidates.push((pid, is_child)),
            None => {}
        }
    }

    fn see(&mut self, reader: &Reader) {
        let (line, found) = (&reader.line, &mut self.found);
        if found.lines == 0 {
            found.style = Style::of(line.stamp);
            found.has_fractions = line.stamp.is_some_and(|stamp| stamp.has_fraction);
            self.clock = Clock::new(found.style, 0);
            self.first_pid = line.pid;
        }
        let time = self.clock.read(line.stamp);
        if found.lines == 0 {
            found.first = time;
        }
        found.lines += 1;
        found.has_pids |= line.pid.is_some();
        found.has_durations |= line.duration.is_some();
        match line.shape {
            Shape::Exited(_) => found.has_exits = true,
            Shape::Finished | Shape::Unfinished => self.see_call(reader),
            _ => {}
        }
        if let (Some(pid), None) = (line.pid, self.first_pid) {
            self.meet(pid, false);
        }
    }

    fn see_call(&mut self, reader: &Reader) {
        let (line, found) = (&reader.line, &mut self.found);
        let first_argument = || Arguments::of(reader.arguments()).take_one();
        let is_first = line.pid == self.first_pid;
        let tells_directory = found.directory.is_none() && !(if is_first { self.first_moved } else { self.any_moved });
        let absolute = |path: &Vec<u8>| path.starts_with(b"/");
        found.calls += 1;
        match line.call {
            Syscall::Close => found.has_closes = true,
            Syscall::Chdir | Syscall::Fchdir => {
                self.any_moved = true;
                self.first_moved |= is_first;
            }
            Syscall::Getcwd if tells_directory => {
                found.directory = values::whole_string(first_argument()).filter(absolute);
            }
            Syscall::Open { at: true } if tells_directory && !line.resumed => {
                let base = Fd::parse(first_argument());
                found.directory = base.label.filter(|_| base.number.is_none()).map(values::unescape).filter(absolute);
            }
            Syscall::Uname if found.host.is_none() => {
                found.host = values::field(reader.arguments(), "nodename=").and_then(values::string);
            }
            Syscall::Exec { at: false } if !line.resumed => {
                let program = values::string(first_argument()).unwrap_or_default();
                found.is_restart |= ProgramKind::of(&program) == ProgramKind::Restarter;
            }
            Syscall::Clone => {
                if let Some(child) = values::child_pid(reader.result()) {
                    if !found.has_pids {
                        found.children.push(child);
                    }
                    self.meet(child, true);
                }
            }
            _ => {}
        }
    }
}

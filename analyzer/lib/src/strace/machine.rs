//! Follows the threads and processes of one run through its lines.

use std::io;
use std::rc::Rc;

use anyhow::{Context, Result};
use ckptrace_shared::event::{Event, Op};
use ckptrace_shared::metadata::{Ending, Timing};
use rustc_hash::FxHashMap;

use super::calls::{Counts, LoggedCall, Sequel};
use super::files::{self, Files, OpenFile};
use super::process::{Directory, Launch, Process};
use super::reader::Reader;
use super::stream::Streams;
use super::syntax::Shape;
use super::syscall::Syscall;
use super::values::{self, Arguments, Fd};

/// Memory is looked after whenever about this much more may be in use.
const TIDY_EVERY_BYTES: usize = 12 << 20;
/// Past this, the processes that have been silent for longest are let go.
const MOST_STATE_BYTES: usize = 40 << 20;
/// An argument that is longer is data, which is not kept while its call waits.
const LONGEST_KEPT_ARGUMENT: usize = 64 << 10;

/// The first half of a call.
struct Pending {
    call: Syscall,
    arguments: Vec<u8>,
    start: u64,
    /// What `close` took out of the table at its start, since another thread may reuse the number before its end.
    closed: Option<Rc<OpenFile>>,
    /// The child that spoke before this `clone` returned.
    child: Option<u32>,
}

struct Thread {
    process: u32,
    pending: Option<Pending>,
}

/// What the first pass found out about a run.
pub struct Facts {
    pub has_pids: bool,
    /// The end of each thread has a line of its own.
    pub has_exits: bool,
    /// The times need help to keep the order of the lines.
    pub is_coarse: bool,
    /// Each thread has a log of its own.
    pub is_merged: bool,
    pub directory: Rc<Directory>,
}

pub struct Machine<'a> {
    facts: Facts,
    pub streams: Streams<'a>,
    files: Files,
    threads: FxHashMap<u32, Thread>,
    processes: FxHashMap<u32, Box<Process>>,
    /// The thread that lines without a pid belong to, once the first has ended.
    survivor: Option<u32>,
    lines: u64,
    growth: usize,
    pub now: u64,
    pub counts: Counts,
}

impl<'a> Machine<'a> {
    pub fn new(facts: Facts, streams: Streams<'a>, start: u64) -> Self {
        let (threads, processes, counts) = Default::default();
        let files = Files::new(streams.next);
        let now = if facts.is_coarse { start } else { 0 };
        Self { facts, streams, files, threads, processes, survivor: None, lines: 0, growth: 0, now, counts }
    }

    /// Takes the reader's current line, from a log whose lines without a pid are `root`'s. Returns a new child's pid.
    pub fn take_line(&mut self, reader: &mut Reader, root: Option<u32>, time: u64) -> Result<Option<u32>> {
        let time = self.advance_to(time);
        self.lines += 1;
        let line = &reader.line;
        if matches!(line.shape, Shape::Remark | Shape::Attached(_)) || !line.is_surely_strace() {
            return Ok(None);
        }
        let tid = line.pid.unwrap_or_else(|| self.unnamed_thread(root));
        if !self.threads.contains_key(&tid) && self.facts.has_pids && self.lines > 1 {
            let parent = reader.parent_of(tid).context("cannot read on")?;
            let parent = parent.map(|parent| parent.unwrap_or_else(|| self.unnamed_thread(root)));
            self.adopt(tid, parent).context(CANNOT_WRITE)?;
        }
        let child = self.follow(tid, reader, time).context(CANNOT_WRITE)?;
        child.inspect(|&child| reader.forget_parent_of(child));
        self.growth += reader.text().len();
        if self.growth > TIDY_EVERY_BYTES {
            self.tidy().context(CANNOT_WRITE)?;
        }
        Ok(child)
    }

    fn advance_to(&mut self, time: u64) -> u64 {
        let time = match self.streams.timing {
            Timing::None | Timing::DurationsOnly => self.now + 1_000,
            _ if self.facts.is_coarse => time.max(self.now + 1),
            _ => time,
        };
        self.now = self.now.max(time);
        time
    }

    /// On stderr, strace leaves the pid out whenever it follows only one thread.
    fn unnamed_thread(&mut self, root: Option<u32>) -> u32 {
        let root = root.unwrap_or(0);
        let is_alive = |process: &Process| self.facts.has_exits || process.status.is_none();
        if !self.facts.has_pids || self.processes.get(&root).is_some_and(|process| is_alive(process)) {
            return root;
        }
        self.survivor = self
            .survivor
            .filter(|tid| self.threads.contains_key(tid))
            .or_else(|| self.processes.values().max_by_key(|process| process.last_line).map(|process| process.pid));
        self.survivor.unwrap_or(root)
    }

    /// Makes `child` from the `clone` that `parent` is in.
    fn adopt(&mut self, child: u32, parent: Option<u32>) -> io::Result<()> {
        let Some(thread) = parent.and_then(|parent| self.threads.get_mut(&parent)) else { return Ok(()) };
        let Some(clone) = thread.pending.as_mut().filter(|pending| pending.call == Syscall::Clone) else {
            return Ok(());
        };
        clone.child = Some(child);
        let (process, is_thread, start) = (thread.process, makes_thread(&clone.arguments), clone.start);
        self.spawn(process, child, is_thread, start)
    }

    fn spawn(&mut self, parent: u32, child: u32, is_thread: bool, time: u64) -> io::Result<()> {
        // The pid is in use again, so the log missed the end of its last holder.
        self.end_thread(child, None)?;
        let Some(process) = self.processes.get_mut(&parent) else { return Ok(()) };
        if is_thread {
            process.threads.insert(child);
            self.threads.insert(child, Thread { process: parent, pending: None });
        } else {
            let process = process.fork(child, time, &mut self.streams)?;
            self.admit(process);
        }
        Ok(())
    }

    fn admit(&mut self, process: Process) {
        let Process { pid, table, stream, .. } = &process;
        self.growth += size_of::<Process>() * 2 + table.capacity() * 32 + stream.program.command.len();
        self.counts.processes += 1;
        self.threads.insert(*pid, Thread { process: *pid, pending: None });
        self.processes.insert(*pid, Box::new(process));
    }

    fn follow(&mut self, tid: u32, reader: &Reader, time: u64) -> io::Result<Option<u32>> {
        let line = &reader.line;
        if !self.threads.contains_key(&tid) {
            if line.resumed || !matches!(line.shape, Shape::Finished | Shape::Unfinished) {
                return Ok(None);
            }
            if self.start_process(tid, reader, time)? {
                return Ok(None);
            }
        }
        let thread = self.threads.get_mut(&tid).expect("known or just started");
        let process = self.processes.get_mut(&thread.process).expect("a thread has a process");
        (process.last_line, process.last_time) = (self.lines, process.last_time.max(time));
        while process.settle(|claim| claim.thread == tid) {}
        match line.shape {
            Shape::Exited(status) => self.end_thread(tid, Some(Ending::Exit(status)))?,
            Shape::Killed(signal) => self.end_thread(tid, Some(Ending::Signal(signal)))?,
            Shape::Superseded(other) => {
                let pending = self.threads.get_mut(&other).and_then(|thread| thread.pending.take());
                self.threads.entry(tid).and_modify(|thread| thread.pending = pending);
            }
            _ if line.call == Syscall::Other => thread.pending = None,
            Shape::Unfinished if line.resumed => {}
            Shape::Unfinished => {
                let fd = (line.call == Syscall::Close).then(|| Fd::parse(reader.arguments()).number).flatten();
                let (arguments, closed) = (without_data(reader.arguments()), fd.and_then(|fd| process.remove(fd)));
                thread.pending = Some(Pending { call: line.call, arguments, start: time, closed, child: None });
            }
            _ if line.resumed => match thread.pending.take().filter(|pending| pending.call == line.call) {
                Some(mut first) => {
                    first.arguments.extend_from_slice(reader.arguments());
                    let arguments = std::mem::take(&mut first.arguments);
                    return self.complete(tid, first, &arguments, reader);
                }
                None => self.counts.halves += 1,
            },
            _ => {
                let whole = Pending { call: line.call, arguments: Vec::new(), start: time, closed: None, child: None };
                return self.complete(tid, whole, reader.arguments(), reader);
            }
        }
        Ok(None)
    }

    /// Begins a process whose parent is not in the log. Returns whether the line was its `execve`, and so is used up.
    fn start_process(&mut self, pid: u32, reader: &Reader, time: u64) -> io::Result<bool> {
        let is_exec = reader.line.call == Syscall::Exec { at: false } && values::result(reader.result()) == Some(0);
        let [path, arguments, environment] = Arguments::of(reader.arguments()).first();
        let directory = self.facts.directory.clone();
        let path = values::string(path).filter(|_| is_exec).map(|path| files::join(&directory.path, &path));
        let launch = path.map(|path| Launch::new(path, arguments, environment)).unwrap_or_default();
        let mut process = Process::start(pid, launch, directory, time, &mut self.streams)?;
        process.last_line = self.lines;
        self.admit(process);
        Ok(is_exec)
    }

    fn complete(&mut self, tid: u32, first: Pending, arguments: &[u8], reader: &Reader) -> io::Result<Option<u32>> {
        let pid = self.threads[&tid].process;
        let process = self.processes.get_mut(&pid).expect("a thread has a process");
        let (mut start, duration) = (first.start, reader.line.duration.unwrap_or(0));
        if self.streams.timing == Timing::DurationsOnly {
            start = self.now;
            self.now = (start + duration).min(1 << 63);
        }
        let end = start + duration;
        process.last_time = process.last_time.max(end);
        if matches!(first.call, Syscall::Exit | Syscall::ExitGroup) {
            let status = values::number(arguments).map_or(u8::MAX, |status| status as u8);
            let is_group = first.call == Syscall::ExitGroup;
            process.status = process.status.or(is_group.then_some(status));
            if !self.facts.has_exits && (is_group == (tid == pid)) {
                self.end_thread(tid, None)?;
            }
            return Ok(None);
        }
        let Some(result) = values::result(reader.result()) else { return Ok(None) };
        let event = Event { result, start, duration, ..Event::new(Op::Fork) };
        if first.call == Syscall::Clone {
            self.counts.has_clones = true;
            let child = values::child_pid(reader.result());
            let is_thread = makes_thread(arguments);
            if !is_thread {
                process.stream.event(tid, &event)?;
            }
            let is_followed = |child: &u32| self.facts.has_pids || self.streams.next_by_pid.contains_key(child);
            if let Some(child) = child.filter(|child| is_followed(child) && first.child != Some(*child)) {
                self.spawn(pid, child, is_thread, first.start)?;
            }
            return Ok(child);
        }
        let (files, counts, returned) = (&mut self.files, &mut self.counts, reader.result());
        let may_be_early = self.facts.is_merged && process.threads.len() > 1;
        let call = LoggedCall { process, files, counts, tid, event, returned, closed: first.closed, may_be_early };
        match call.follow(first.call, arguments)? {
            Sequel::None => {}
            Sequel::Exec(launch) => {
                process.exec(launch, end, &mut self.streams)?;
                self.counts.compresses_images |= process.is_gzip_of_image();
                for other in process.threads.extract_if(|&other| other != pid) {
                    self.threads.remove(&other);
                }
            }
            Sequel::Restored(source) => {
                let parent = process.parent;
                let is_rank = self.processes.get(&parent).is_some_and(|parent| parent.starts_ranks());
                let process = self.processes.get_mut(&pid).expect("a thread has a process");
                process.restore(&source, is_rank, end, &mut self.streams)?;
            }
        }
        Ok(None)
    }

    /// strace reports the first thread of a process last, so its end is that of the process.
    fn end_thread(&mut self, tid: u32, ending: Option<Ending>) -> io::Result<()> {
        let Some(thread) = self.threads.remove(&tid) else { return Ok(()) };
        if thread.process != tid {
            self.processes.entry(thread.process).and_modify(|process| _ = process.threads.remove(&tid));
            return Ok(());
        }
        let process = self.processes.remove(&tid).expect("a thread has a process");
        for other in &process.threads {
            self.threads.remove(other);
        }
        process.end(ending)
    }

    /// Empties the buffers, and keeps the state within its bound.
    fn tidy(&mut self) -> io::Result<()> {
        self.growth = 0;
        let mut by_age = Vec::with_capacity(self.processes.len());
        for process in self.processes.values_mut() {
            if process.stream.writer.buffered_bytes() > 0 {
                process.stream.writer.flush()?;
            }
            let waiting = |tid| self.threads[tid].pending.as_ref().map_or(0, |pending| pending.arguments.len());
            let threads: usize = process.threads.iter().map(|tid| size_of::<Thread>() * 3 + waiting(tid)).sum();
            by_age.push((process.last_line, process.pid, process.weight() + threads));
        }
        by_age.sort_unstable();
        let mut total = 0;
        for (_, pid, weight) in by_age.into_iter().rev() {
            total += weight;
            if total > MOST_STATE_BYTES {
                self.counts.forgotten += 1;
                self.end_thread(pid, None)?;
            }
        }
        Ok(())
    }

    /// Ends the streams that the log leaves open.
    pub fn finish(&mut self) -> io::Result<()> {
        self.processes.drain().try_for_each(|(_, process)| process.end(None))
    }
}

pub const CANNOT_WRITE: &str = "cannot write the trace";

fn makes_thread(arguments: &[u8]) -> bool {
    values::field(arguments, "flags=").is_some_and(|flags| values::has_flag(flags, "CLONE_THREAD", libc::CLONE_THREAD))
}

fn without_data(arguments: &[u8]) -> Vec<u8> {
    if arguments.len() <= LONGEST_KEPT_ARGUMENT {
        return arguments.into();
    }
    let short = |argument| if <[u8]>::len(argument) > LONGEST_KEPT_ARGUMENT { b"\"\"..." } else { argument };
    bstr::join(", ", Arguments::of(arguments).map(short))
}

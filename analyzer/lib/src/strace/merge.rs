//! The second pass: feeds the lines of a run to the machine, in the order in which they happened.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::cannot_read;
use super::clock::{Clock, Style, on_nearest_day};
use super::input::{self, BUFFER_BYTES, Lines, Monitor};
use super::machine::Machine;
use super::plan::{Log, Run};
use super::reader::Reader;
use super::syscall::Syscall;

/// Shared among the files of a run.
const ALL_BUFFERS_BYTES: usize = 16 << 20;
const LEAST_BUFFER_BYTES: usize = 512;

struct Cursor<'a> {
    log: &'a Log<'a>,
    reader: Reader<'a>,
    clock: Clock,
}

impl Cursor<'_> {
    /// Moves to the next line, and returns when it took effect.
    fn advance(&mut self, dated: bool) -> Result<Option<u64>> {
        if !self.reader.advance().with_context(|| cannot_read(self.log.name))? {
            return Ok(None);
        }
        let line = &self.reader.line;
        let start = self.clock.read(line.stamp);
        Ok(Some(match line.call {
            _ if !dated => 0,
            // Another thread can reuse the descriptor, and a child can run, before these return.
            Syscall::Close | Syscall::Clone => start,
            _ => start + line.duration.unwrap_or(0),
        }))
    }
}

/// A file is opened when its process is made. Of lines with the same time, or none, the newest process's go first.
struct Merge<'a> {
    run: &'a Run<'a>,
    watch: &'a Monitor<'a>,
    cursors: Vec<Option<Box<Cursor<'a>>>>,
    due: BinaryHeap<(Reverse<u64>, usize)>,
}

impl<'a> Merge<'a> {
    fn open(&mut self, log: &'a Log, origin: u64) -> Result<()> {
        let size = (ALL_BUFFERS_BYTES / self.run.logs.len()).clamp(LEAST_BUFFER_BYTES, BUFFER_BYTES);
        let source = input::open(log.path(), log.length, self.watch).with_context(|| cannot_read(log.name))?;
        let reader = Reader::new(Lines::new(source, size.min(log.length as usize + LEAST_BUFFER_BYTES)));
        let mut cursor = Box::new(Cursor { log, reader, clock: Clock::new(self.run.style, origin) });
        if let Some(time) = cursor.advance(self.run.is_dated())? {
            self.due.push((Reverse(time), self.cursors.len()));
            self.cursors.push(Some(cursor));
        }
        Ok(())
    }

    fn open_root(&mut self, log: &'a Log) -> Result<()> {
        let of_day = self.run.style == Style::OfDay;
        self.open(log, if of_day { on_nearest_day(log.survey.first, self.run.start) } else { self.run.start })
    }
}

pub fn feed(run: &Run, watch: &Monitor, machine: &mut Machine) -> Result<()> {
    let mut merge = Merge { run, watch, cursors: Vec::new(), due: BinaryHeap::new() };
    let (roots, children) = run.logs.split_at(run.roots);
    let mut unborn: FxHashMap<_, _> = children.iter().map(|log| (log.survey.root, log)).collect();
    for log in roots.iter().rev() {
        merge.open_root(log)?;
    }
    loop {
        let Some((_, index)) = merge.due.pop() else {
            if unborn.is_empty() {
                return Ok(());
            }
            // Files that claim each other as children.
            unborn.drain().try_for_each(|(_, log)| merge.open_root(log))?;
            continue;
        };
        let mut cursor = merge.cursors[index].take().expect("a due cursor is open");
        loop {
            let child = machine.take_line(&mut cursor.reader, cursor.log.survey.root, cursor.clock.now())?;
            if let Some(log) = child.and_then(|child| unborn.remove(&Some(child))) {
                merge.open(log, cursor.clock.now())?;
            }
            let Some(time) = cursor.advance(run.is_dated())? else { break };
            let turn = (Reverse(time), index);
            if merge.due.peek().is_some_and(|other| *other > turn) {
                merge.due.push(turn);
                merge.cursors[index] = Some(cursor);
                break;
            }
        }
    }
}

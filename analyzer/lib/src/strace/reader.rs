//! The lines of a log that matter, mended where other output broke them.

use std::io;

use rustc_hash::FxHashMap;

use super::input::Lines;
use super::syntax::{Line, Shape};
use super::syscall::Syscall;
use super::values::{self, Arguments};

/// How far ahead the `clone` that made a process may return.
const LOOK_AHEAD_BYTES: u64 = 8 << 20;

pub struct Reader<'a> {
    pub lines: Lines<'a>,
    pub line: Line,
    /// The start of a broken line, or all of a mended one.
    pieces: Vec<u8>,
    mended: bool,
    /// Children whose `clone` returns in the lines up to `scouted`, with their parents.
    parents: FxHashMap<u32, Option<u32>>,
    scouted: u64,
    pub skipped: u64,
}

impl<'a> Reader<'a> {
    pub fn new(lines: Lines<'a>) -> Self {
        let (line, parents) = Default::default();
        Self { lines, line, pieces: Vec::new(), mended: false, parents, scouted: 0, skipped: 0 }
    }

    /// The text that the ranges in [`Reader::line`] refer to.
    pub fn text(&self) -> &[u8] {
        if self.mended { &self.pieces } else { self.lines.current() }
    }

    pub fn arguments(&self) -> &[u8] {
        &self.text()[self.line.arguments.clone()]
    }

    pub fn result(&self) -> &[u8] {
        &self.text()[self.line.result.clone()]
    }

    /// Moves to the next line that is neither broken nor foreign, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.pieces = Vec::new();
        self.mended = false;
        while self.lines.advance()? {
            self.line = Line::parse(self.lines.current());
            let is_waiting = !self.pieces.is_empty();
            let is_bare = self.line.pid.is_none() && self.line.stamp.is_none();
            match self.line.shape {
                _ if is_waiting && !self.line.is_surely_strace() => {
                    if self.mend() {
                        return Ok(true);
                    }
                    self.skipped += 1;
                }
                Shape::Remark | Shape::Attached(_) if is_waiting && is_bare => {}
                Shape::Foreign => self.skipped += 1,
                Shape::Broken => {
                    self.skipped += u64::from(is_waiting);
                    self.pieces = self.lines.current().into();
                }
                Shape::Finished if !self.lines.is_terminated() && self.may_be_cut() => self.skipped += 1,
                _ => {
                    self.skipped += u64::from(is_waiting);
                    return Ok(true);
                }
            }
        }
        self.skipped += u64::from(!self.pieces.is_empty());
        Ok(false)
    }

    /// Tries the current line as the rest of the broken one.
    fn mend(&mut self) -> bool {
        // Tried alone first, so that a long start is not parsed again for every line of output.
        let rest = Line::parse(&[b"call(", self.lines.current()].concat());
        if rest.shape == Shape::Broken || (self.line.shape == Shape::Finished && self.line.duration.is_none()) {
            return false;
        }
        self.pieces.extend_from_slice(self.lines.current());
        self.line = Line::parse(&self.pieces);
        self.mended = matches!(self.line.shape, Shape::Finished | Shape::Unfinished | Shape::Remark);
        if !self.mended {
            self.pieces.clear();
        }
        self.mended
    }

    /// Whether the result that ends the log may have lost digits.
    fn may_be_cut(&self) -> bool {
        let result = self.result();
        let is_count = matches!(self.line.call, Syscall::Transfer(_) | Syscall::Sendfile | Syscall::Splice);
        is_count
            && self.line.result.end == self.text().len()
            && result != b"0"
            && Arguments::of(self.arguments()).nth(2) != Some(result)
    }

    /// The pid on the line, still to come, where `clone` returns `child`. A child often speaks before that.
    pub fn parent_of(&mut self, child: u32) -> io::Result<Option<Option<u32>>> {
        let here = self.lines.position();
        if self.scouted <= here {
            self.scouted = here;
            self.parents.clear();
        }
        while !self.parents.contains_key(&child) && self.scouted - here < LOOK_AHEAD_BYTES {
            let Some((text, next)) = self.lines.peek(self.scouted)? else { break };
            self.scouted = next;
            let line = Line::parse(text);
            if line.call == Syscall::Clone && line.resumed {
                self.parents.extend(values::child_pid(&text[line.result]).map(|child| (child, line.pid)));
            }
        }
        Ok(self.parents.remove(&child))
    }

    /// Forgets what [`Reader::parent_of`] may have seen of a `clone` that has now returned.
    pub fn forget_parent_of(&mut self, child: u32) {
        self.parents.remove(&child);
    }
}

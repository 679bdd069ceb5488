//! The shape of one line: who, when, which call, and where its arguments and result stand.

use std::ops::Range;

use bstr::ByteSlice;
use ckptrace_shared::event::Op;
use nix::sys::signal::Signal;

use super::syscall::Syscall;
use super::values::{digits, number};

pub const SECOND: u64 = 1_000_000_000;
/// No pid and no pause between two calls is this large, and no date this small.
pub const LEAST_EPOCH_SECONDS: u64 = 100_000_000;
/// Keeps sums of times far from overflow.
const MOST_SECONDS: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub nanoseconds: u64,
    /// Since midnight. Otherwise since the epoch, or since the line before.
    pub of_day: bool,
    pub has_fraction: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// A call with its result.
    Finished,
    /// A call whose result is on a later line.
    Unfinished,
    /// A call that other output, or the end of the log, breaks off.
    Broken,
    Exited(u8),
    Killed(u8),
    /// This other thread called `execve`, and takes over the line's pid.
    Superseded(u32),
    Attached(u32),
    /// strace's own, and of no use here: signals, stacks, dumps, the summary.
    Remark,
    #[default]
    Foreign,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub pid: Option<u32>,
    pub stamp: Option<Stamp>,
    pub shape: Shape,
    pub call: Syscall,
    /// The line holds the second half of a call.
    pub resumed: bool,
    pub arguments: Range<usize>,
    pub result: Range<usize>,
    pub duration: Option<u64>,
}

impl Line {
    pub fn parse(text: &[u8]) -> Self {
        let line = Self::parse_from(text, 0);
        if line.is_surely_strace() {
            return line;
        }
        // Output without a line end may stand before it.
        text.find("[pid ").map_or(line, |start| Self::parse_from(text, start))
    }

    /// A program may print `f(x) = 3`, but hardly with a pid, a time or the name of a system call.
    pub fn is_surely_strace(&self) -> bool {
        match self.shape {
            Shape::Foreign => false,
            Shape::Finished => self.call != Syscall::Other || self.pid.is_some() || self.stamp.is_some(),
            Shape::Broken => self.call != Syscall::Other,
            _ => true,
        }
    }

    fn parse_from(text: &[u8], start: usize) -> Self {
        let mut line = Self::default();
        let rest = line.take_prefix(&text[start..]);
        let body = rest.strip_prefix(b"<... ").inspect(|_| line.resumed = true).unwrap_or(rest);
        let (name, after) = body.split_at(body.iter().take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count());
        let opening: &[u8] = if line.resumed { b" resumed>" } else { b"(" };
        match after.strip_prefix(opening).filter(|_| !name.is_empty()) {
            Some(arguments) => {
                line.call = Syscall::named(name);
                line.take_ending(text, text.len() - arguments.len());
            }
            None => line.shape = shape_of_message(&text[start..], rest),
        }
        line
    }

    fn take_prefix<'a>(&mut self, text: &'a [u8]) -> &'a [u8] {
        let mut rest = text.trim_ascii_start();
        let bracketed = rest.strip_prefix(b"[pid ").map(<[u8]>::trim_ascii_start);
        if let Some((pid, after)) = digits(bracketed.unwrap_or(rest))
            && pid < LEAST_EPOCH_SECONDS
            && matches!(after.first(), Some(b' ' | b'\t' | b'<' | b']'))
        {
            self.pid = Some(pid as u32);
            let after = skip_group(after, b"<", b'>');
            rest = after.strip_prefix(b"]").unwrap_or(after).trim_ascii_start();
        }
        if let Some((stamp, after)) = stamp(rest) {
            self.stamp = Some(stamp);
            rest = skip_group(after.trim_ascii_start(), b"(+", b')');
        }
        // The call's number (-n) and the instruction pointer (-i).
        skip_group(skip_group(rest, b"[", b']'), b"[", b']')
    }

    fn take_ending(&mut self, text: &[u8], start: usize) {
        let mut body = &text[start..];
        self.shape = Shape::Broken;
        self.arguments = start..text.len();
        if body.ends_with(b">")
            && let Some(open) = body.rfind_byte(b'<')
        {
            let tag = &body[open + 1..];
            if tag.ends_with(b" ...>") {
                self.shape = if tag.starts_with(b"detached") { Shape::Remark } else { Shape::Unfinished };
                self.arguments.end = start + open;
                return;
            }
            if let (Some((duration, b">")), Some(before)) = (seconds(tag), body[..open].strip_suffix(b" ")) {
                self.duration = Some(duration);
                body = before;
            }
        }
        if let Some((close, result)) = find_result(body)
            && (self.call != Syscall::Transfer(Op::Write) || is_result_of_write(&body[..close], &body[result..]))
        {
            self.shape = Shape::Finished;
            self.arguments.end = start + close;
            self.result = start + result..start + body.len();
        }
    }
}

fn skip_group<'a>(text: &'a [u8], open: &[u8], close: u8) -> &'a [u8] {
    let inside = text.strip_prefix(open).and_then(|inside| Some(&inside[inside.find_byte(close)? + 1..]));
    inside.map_or(text, <[u8]>::trim_ascii_start)
}

/// A decimal number of seconds at the front of `text`, in nanoseconds.
fn seconds(text: &[u8]) -> Option<(u64, &[u8])> {
    let (whole, rest) = digits(text).filter(|&(whole, _)| whole < MOST_SECONDS)?;
    let Some(fraction) = rest.strip_prefix(b".") else { return Some((whole * SECOND, rest)) };
    let (value, rest) = digits(fraction)?;
    let scale = 10u64.pow(9u32.checked_sub((fraction.len() - rest.len()) as u32)?);
    Some((whole * SECOND + value * scale, rest))
}

fn stamp(text: &[u8]) -> Option<(Stamp, &[u8])> {
    let (minutes, last) = match text {
        [h0, h1, b':', m0, m1, b':', last @ ..] => (Some(digits(&[*h0, *h1])?.0 * 60 + digits(&[*m0, *m1])?.0), last),
        _ => (None, text),
    };
    let (nanoseconds, rest) = seconds(last).filter(|(_, rest)| rest.first().is_some_and(u8::is_ascii_whitespace))?;
    let has_fraction = last[..last.len() - rest.len()].contains(&b'.');
    let nanoseconds = nanoseconds + minutes.unwrap_or(0) * 60 * SECOND;
    Some((Stamp { nanoseconds, of_day: minutes.is_some(), has_fraction }, rest))
}

/// Where the arguments end and the result starts. It searches from the end, since data may hold anything.
fn find_result(body: &[u8]) -> Option<(usize, usize)> {
    let mut end = body.len();
    // The first angle bracket after the candidate. A closing one puts the candidate inside the path that -y adds.
    let mut bracket = b'<';
    while let Some(at) = body[..end].iter().rposition(|byte| matches!(byte, b'=' | b'<' | b'>')) {
        end = at;
        if body[at] != b'=' {
            bracket = body[at];
        } else if let Some(result) = body[at..].strip_prefix(b"= ")
            && let Some(arguments) = body[..at].trim_ascii_end().strip_suffix(b")")
            && bracket == b'<'
            && is_result(result)
        {
            return Some((arguments.len(), at + 2));
        }
    }
    None
}

fn is_result(text: &[u8]) -> bool {
    let value = text.strip_prefix(b"-").unwrap_or(text);
    let length = value.iter().take_while(|byte| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'?')).count();
    matches!(value.first(), Some(b'0'..=b'9' | b'?')) && matches!(value.get(length), None | Some(b' ' | b'<'))
}

/// On a shared stderr the written text follows the count: in `write(1, "f(x) = 3\n", 9f(x) = 3`, 3 is no result.
fn is_result_of_write(arguments: &[u8], result: &[u8]) -> bool {
    let before_count = &arguments[..arguments.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |at| at + 1)];
    if before_count.is_empty() || before_count.ends_with(b", ") || !result.iter().all(u8::is_ascii_digit) {
        return true;
    }
    let count = super::values::Arguments::of(arguments).nth(2);
    count.is_none_or(|count| count.starts_with(result) || number(count).is_none())
}

fn shape_of_message(whole: &[u8], body: &[u8]) -> Shape {
    let after = |prefix: &[u8]| Some(digits(body.strip_prefix(prefix)?)?.0);
    if let Some(status) = after(b"+++ exited with ") {
        Shape::Exited(status as u8)
    } else if let Some(signal) = body.strip_prefix(b"+++ killed by ") {
        Shape::Killed(signal.fields().next().and_then(signal_number).unwrap_or(0))
    } else if let Some(pid) = after(b"+++ superseded by execve in pid ") {
        Shape::Superseded(pid as u32)
    } else if let Some(pid) = attached(whole) {
        Shape::Attached(pid)
    } else if body.starts_with(b"--- SIG") || body.starts_with(b"--- stopped") || is_remark(whole) {
        Shape::Remark
    } else {
        Shape::Foreign
    }
}

fn signal_number(name: &[u8]) -> Option<u8> {
    const FIRST_REAL_TIME: u8 = 32;
    match name.strip_prefix(b"SIGRT") {
        Some(b"MIN") => Some(FIRST_REAL_TIME),
        Some(offset) => FIRST_REAL_TIME.checked_add(digits(offset.strip_prefix(b"_")?)?.0 as u8),
        None => Some(name.to_str().ok()?.parse::<Signal>().ok()? as u8),
    }
}

fn attached(text: &[u8]) -> Option<u32> {
    let message = text.split_once_str("strace: ").map_or(text, |(_, message)| message);
    let (pid, rest) = digits(message.strip_prefix(b"Process ")?)?;
    rest.starts_with(b" attached").then_some(pid as u32)
}

fn is_remark(text: &[u8]) -> bool {
    const STARTS: [&[u8]; 8] =
        [b" > ", b" | ", b" * ", b"strace: ", b"% time", b"------ ", b"System call usage", b"[ Process PID="];
    let is_summary_row = || {
        let figures = text.fields().take_while(|field| field.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'));
        let figures = figures.count();
        matches!(figures, 4 | 5) && text.fields().count() == figures + 1
    };
    text.is_empty() || STARTS.iter().any(|start| text.starts_with(start)) || is_summary_row()
}

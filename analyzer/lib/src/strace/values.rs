//! Arguments and results, as strace prints them.

use std::sync::LazyLock;

use bstr::ByteSlice;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use rustc_hash::FxHashMap;

/// The decimal number at the front of `text`, and what follows it.
#[inline]
pub fn digits(text: &[u8]) -> Option<(u64, &[u8])> {
    digits_in(10, text)
}

#[inline]
fn digits_in(radix: u32, text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut rest) = (0u64, text);
    while let Some(digit) = rest.first().and_then(|&byte| char::from(byte).to_digit(radix)) {
        value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
        rest = &rest[1..];
    }
    (rest.len() < text.len()).then_some((value, rest))
}

/// The decimal or hexadecimal number at the front of `text`, unless it is negative.
pub fn number(text: &[u8]) -> Option<u64> {
    text.strip_prefix(b"0x").map_or_else(|| digits(text), |hex| digits_in(16, hex)).map(|(value, _)| value)
}

/// What a call returned, or its negated errno; `None` if it never returned.
pub fn result(text: &[u8]) -> Option<i64> {
    static ERRNOS: LazyLock<FxHashMap<Vec<u8>, i32>> = LazyLock::new(|| {
        (1..=libc::EHWPOISON).map(|code| (format!("{:?}", Errno::from_raw(code)).into(), code)).collect()
    });
    let Some(failure) = text.strip_prefix(b"-") else { return number(text)?.try_into().ok() };
    let errno = failure.split(|&byte| byte == b' ').nth(1).and_then(|name| ERRNOS.get(name));
    Some(-i64::from(*errno.unwrap_or(&libc::EIO)))
}

/// The pid that `clone` returned, in the numbering of the log's own lines.
pub fn child_pid(result: &[u8]) -> Option<u32> {
    let translated = result.split_once_str("/* ").map_or(result, |(_, outer)| outer);
    number(translated)?.try_into().ok().filter(|&pid| pid > 0)
}

/// The comma-separated parts of an argument list, array or structure. Past the last, [`Arguments::take_one`] gives "".
#[derive(Clone)]
pub struct Arguments<'a>(&'a [u8]);

impl<'a> Arguments<'a> {
    pub fn of(list: &'a [u8]) -> Self {
        Self(list)
    }

    /// The parts of `[a, b]` or `{a, b}`; none if `text` is neither.
    pub fn inside(text: &'a [u8]) -> Self {
        Self(if matches!(text.first(), Some(b'[' | b'{')) { &text[1..] } else { &[] })
    }

    pub fn take_one(&mut self) -> &'a [u8] {
        self.next().unwrap_or_default()
    }

    pub fn first<const N: usize>(mut self) -> [&'a [u8]; N] {
        std::array::from_fn(|_| self.take_one())
    }
}

impl<'a> Iterator for Arguments<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        let (mut at, mut depth) = (0, 0usize);
        while let Some(&byte) = text.get(at) {
            match byte {
                b',' | b']' | b'}' if depth == 0 => break,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b'"' => at += 1 + quoted_length(&text[at + 1..]),
                b'<' if matches!(text.get(at + 1), Some(b'/' | b'\\')) => {
                    at += text[at..].find_byte(b'>').unwrap_or(text.len());
                }
                _ => {}
            }
            at += 1;
        }
        let (part, rest) = text.split_at(at.min(text.len()));
        self.0 = rest.strip_prefix(b",").unwrap_or_default();
        (!part.is_empty() || !self.0.is_empty()).then(|| part.trim_ascii_end())
    }
}

/// How far it is to the closing quote.
fn quoted_length(text: &[u8]) -> usize {
    let is_closing = |&at: &usize| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(b'"', text).find(is_closing).unwrap_or(text.len())
}

/// The bytes of a quoted string, as far as strace shows them.
pub fn string(text: &[u8]) -> Option<Vec<u8>> {
    let inside = text.strip_prefix(b"\"")?;
    Some(unescape(&inside[..quoted_length(inside)]))
}

/// The bytes of a quoted string that strace did not shorten.
pub fn whole_string(text: &[u8]) -> Option<Vec<u8>> {
    string(text).filter(|_| !text.ends_with(b"..."))
}

pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(at) = text.find_byte(b'\\') {
        bytes.extend_from_slice(&text[..at]);
        let escape = &text[at + 1..];
        let coded = |radix, start: usize| {
            let field = escape.get(start..escape.len().min(3))?;
            digits_in(radix, field).map(|(value, rest)| (value as u8, start + field.len() - rest.len()))
        };
        let (byte, length) = match escape.first() {
            None => (b'\\', 0),
            Some(b'x') => coded(16, 1).unwrap_or((b'x', 1)),
            Some(b'n') => (b'\n', 1),
            Some(b't') => (b'\t', 1),
            Some(b'r') => (b'\r', 1),
            Some(b'v') => (0x0b, 1),
            Some(b'f') => (0x0c, 1),
            Some(&other) => coded(8, 0).unwrap_or((other, 1)),
        };
        bytes.push(byte);
        text = &escape[length..];
    }
    bytes.extend_from_slice(text);
    bytes
}

/// What follows `name`, such as `flags=`, in a structure.
pub fn field<'a>(text: &'a [u8], name: &str) -> Option<&'a [u8]> {
    text.split_once_str(name).map(|(_, value)| value)
}

/// Flags joined by `|`, as names or numbers. `value_of` knows the names that matter.
pub fn flags(text: &[u8], value_of: impl Fn(&[u8]) -> Option<i32>) -> i32 {
    let end = text.iter().position(|byte| matches!(byte, b' ' | b',' | b'}')).unwrap_or(text.len());
    let value = |flag| number(flag).map(|bits| bits as i32).or_else(|| value_of(flag));
    text[..end].split(|&byte| byte == b'|').filter_map(value).fold(0, |all, bits| all | bits)
}

pub fn has_flag(text: &[u8], name: &str, bit: i32) -> bool {
    flags(text, |flag| (flag == name.as_bytes()).then_some(bit)) & bit != 0
}

pub fn open_flags(text: &[u8]) -> i32 {
    flags(text, |name| Some(OFlag::from_name(name.to_str().ok()?)?.bits()))
}

/// A descriptor, and what `-y` says of it.
#[derive(Clone, Copy)]
pub struct Fd<'a> {
    /// `None` for `AT_FDCWD` and -1.
    pub number: Option<u32>,
    /// Still escaped.
    pub label: Option<&'a [u8]>,
    pub deleted: bool,
}

impl<'a> Fd<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let number = number(text).and_then(|number| number.try_into().ok());
        let inside = text.iter().position(|&byte| byte == b'<').map(|open| &text[open + 1..]);
        // -yy puts a device's numbers in a second pair of brackets.
        let label = inside.and_then(|inside| Some(&inside[..memchr::memchr2(b'<', b'>', inside)?]));
        // Before version 5.19, strace kept the kernel's suffix inside the brackets.
        let old_style = label.and_then(|label| label.strip_suffix(b" (deleted)"));
        Self { number, label: old_style.or(label), deleted: old_style.is_some() || text.ends_with(b">(deleted)") }
    }
}

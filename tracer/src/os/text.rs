//! Builds paths and messages in a buffer of fixed size.

use core::ffi::CStr;

pub struct Text<'a> {
    buffer: &'a mut [u8],
    length: usize,
    overflowed: bool,
}

impl<'a> Text<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, length: 0, overflowed: false }
    }

    pub fn bytes(&self) -> &[u8] {
        self.buffer.get(..self.length).unwrap_or_default()
    }

    pub fn has_overflowed(&self) -> bool {
        self.overflowed
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    #[inline(never)]
    pub fn push(&mut self, bytes: &[u8]) -> &mut Self {
        match self.buffer.get_mut(self.length..self.length + bytes.len()) {
            Some(room) => {
                room.copy_from_slice(bytes);
                self.length += bytes.len();
            }
            None => self.overflowed = true,
        }
        self
    }

    pub fn decimal(&mut self, value: u64) -> &mut Self {
        self.number(value, 10, 1)
    }

    /// Always 16 digits.
    pub fn hex(&mut self, value: u64) -> &mut Self {
        self.number(value, 16, 16)
    }

    #[inline(never)]
    fn number(&mut self, value: u64, radix: u64, width: u32) -> &mut Self {
        let (rest, digit) = (value.checked_div(radix).unwrap_or(0), value.checked_rem(radix).unwrap_or(0) as u8);
        if rest > 0 || width > 1 {
            self.number(rest, radix, width.saturating_sub(1));
        }
        self.push(&[if digit < 10 { b'0' + digit } else { b'a' + digit - 10 }])
    }

    /// Appends what `fill` writes. Filling all the room is taken for an overflow.
    pub fn fill(&mut self, fill: impl FnOnce(&mut [u8]) -> super::Result<usize>) -> Option<()> {
        let room = self.buffer.get_mut(self.length..)?;
        let length = fill(room).ok()?;
        self.overflowed |= length >= room.len();
        self.length += length.min(room.len());
        (!self.overflowed).then_some(())
    }

    /// The text so far with a zero byte after it, unless some did not fit.
    pub fn c_str(&mut self) -> Option<&CStr> {
        self.overflowed |= self.length >= self.buffer.len();
        *self.buffer.get_mut(self.length).filter(|_| !self.overflowed)? = 0;
        // SAFETY: the zero byte was just written; one further in would only end the text sooner.
        Some(unsafe { CStr::from_ptr(self.buffer.as_ptr().cast()) })
    }

    /// Ends the text with a zero byte and hands it out; what is pushed next starts another.
    pub fn split_off(&mut self) -> Option<&'a CStr> {
        self.c_str()?;
        let (text, rest) = core::mem::take(&mut self.buffer).split_at_mut_checked(self.length + 1)?;
        (self.buffer, self.length) = (rest, 0);
        // SAFETY: `c_str` ended it with a zero byte, and nothing can write to this part any more.
        Some(unsafe { CStr::from_ptr(text.as_ptr().cast()) })
    }
}

/// The value in `entry`, if it reads `name=value`.
pub fn value_of<'a>(entry: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    entry.strip_prefix(name)?.strip_prefix(b"=")
}

pub fn before_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

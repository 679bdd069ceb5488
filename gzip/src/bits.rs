//! Packs bits into bytes, the lowest first.

/// What the buffer needs past the last byte, since whole words are stored.
pub const SLACK: usize = 8;

pub struct Bits<'a> {
    buffer: &'a mut [u8],
    length: usize,
    /// Fewer than 8 bits that are in the buffer too, but do not fill their byte.
    pending: u64,
    count: u32,
}

impl<'a> Bits<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, length: 0, pending: 0, count: 0 }
    }

    /// At most 56 bits, and `value` must have no others.
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        self.pending |= value << self.count;
        self.count += count;
        self.buffer[self.length..self.length + 8].copy_from_slice(&self.pending.to_le_bytes());
        self.length += self.count as usize / 8;
        self.pending >>= self.count & !7;
        self.count &= 7;
    }

    /// As [`Self::put`] for each. The copy of the state stays in registers, which `self` would not.
    #[inline(always)]
    pub fn put_all(&mut self, values: impl Iterator<Item = (u64, u32)>) {
        let mut copy = Bits { buffer: self.buffer, ..*self };
        values.for_each(|(value, count)| copy.put(value, count));
        (self.length, self.pending, self.count) = (copy.length, copy.pending, copy.count);
    }

    /// Fills the last byte with zeros first.
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(0, (8 - self.count) % 8);
        self.buffer[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    pub fn whole_bytes(&self) -> usize {
        self.length
    }
}

//! Literals, lengths and distances in one form, so that counting and coding them takes no branch.

/// The low half is its kind, and the high half a distance's extra bits.
#[derive(Clone, Copy, Default)]
pub struct Token(u32);

/// The kinds are the 256 bytes, the 256 lengths, and the 30 symbols for distances.
pub const FIRST_LENGTH: usize = 256;
pub const FIRST_DISTANCE: usize = 512;
/// Rounded up to a power of two, so that an index needs no check.
pub const KINDS: usize = 1024;

pub const SHORTEST: usize = 3;
pub const LONGEST: usize = 258;
pub const FARTHEST: usize = 32 << 10;

pub const END_OF_BLOCK: usize = 256;
pub const MAIN_SYMBOLS: usize = 286;
pub const DISTANCE_SYMBOLS: usize = 30;

impl Token {
    #[inline(always)]
    pub fn literal(byte: u8) -> Self {
        Self(byte.into())
    }

    #[inline(always)]
    pub fn length(length: usize) -> Self {
        Self((FIRST_LENGTH + length - SHORTEST) as u32)
    }

    #[inline(always)]
    pub fn distance(distance: usize) -> Self {
        let rest = distance as u32 - 1;
        let extra_bits = (rest | 2).ilog2() - 1;
        let symbol = 2 * extra_bits + (rest >> extra_bits);
        Self((FIRST_DISTANCE as u32 + symbol) | (rest & ((1 << extra_bits) - 1)) << 16)
    }

    #[inline(always)]
    pub fn kind(self) -> usize {
        self.0 as usize % KINDS
    }

    #[inline(always)]
    pub fn extra(self) -> u32 {
        self.0 >> 16
    }
}

/// The symbol of a literal's or a length's kind, the number of its extra bits, and their value (RFC 1951, 3.2.5).
pub fn main_symbol(kind: usize) -> (usize, u8, u32) {
    match kind.checked_sub(FIRST_LENGTH) {
        None => (kind, 0, 0),
        Some(rest) if rest == LONGEST - SHORTEST => (MAIN_SYMBOLS - 1, 0, 0),
        Some(rest) => {
            let bits = (rest | 4).ilog2() as usize - 2;
            (END_OF_BLOCK + 1 + 4 * bits + (rest >> bits), bits as u8, rest as u32 & ((1 << bits) - 1))
        }
    }
}

pub fn extra_bits_of_distance(symbol: usize) -> u8 {
    (symbol as u8 / 2).saturating_sub(1)
}

//! Finds repeats as LZ4 does: one candidate for each place, and ever longer strides where there are none.

use std::ops::Range;

use crate::token::{FARTHEST, LONGEST, SHORTEST, Token};

const HASH_BITS: u32 = 14;
/// The stride grows by one for each this many bytes without a match.
const PATIENCE: usize = 32;
/// Literals are copied this many at a time, whether or not there are as many.
const BATCH: usize = 16;

pub struct Matcher {
    /// For each hash, the low half of the last place that had it.
    places: Box<[u16; 1 << HASH_BITS]>,
    tokens: Vec<Token>,
}

impl Matcher {
    pub fn new(block_bytes: usize) -> Self {
        Self { places: Box::new([0; _]), tokens: vec![Token::default(); block_bytes + BATCH] }
    }

    /// The tokens for one block of `chunk`. A chunk's blocks must come in order, and may refer to each other.
    pub fn tokens(&mut self, chunk: &[u8], block: Range<usize>) -> &[Token] {
        if block.start == 0 {
            self.places.fill(0);
        }
        let (data, places, tokens) = (&chunk[..block.end], &mut *self.places, &mut self.tokens[..]);
        let (mut count, mut done, mut here) = (0, block.start, block.start.max(1));
        while here + BATCH <= data.len() {
            let word = word_at(data, here);
            let last = std::mem::replace(&mut places[hash(word)], here as u16);
            // A place that is out of reach turns into some other within reach, which the comparison then judges.
            let distance = (here - 1).wrapping_sub(last.into()) % FARTHEST + 1;
            let difference = word ^ word_at(data, here - distance);
            if difference as u32 != 0 {
                here += 1 + (here - done) / PATIENCE;
                continue;
            }
            let mut length = match difference {
                0 => 8 + common_length(&data[here + 8..], &data[here + 8 - distance..]),
                _ => difference.trailing_zeros() as usize / 8,
            };

            copy_literals(&mut tokens[count..], &data[done..], here - done);
            count += here - done;
            places[hash(word >> 8)] = (here + 1) as u16;
            here += length;
            done = here;

            let distance = Token::distance(distance);
            while length > LONGEST {
                let part = LONGEST.min(length - SHORTEST);
                tokens[count..count + 2].copy_from_slice(&[Token::length(part), distance]);
                (count, length) = (count + 2, length - part);
            }
            tokens[count..count + 2].copy_from_slice(&[Token::length(length), distance]);
            count += 2;
        }
        tokens[count..].iter_mut().zip(&data[done..]).for_each(|(token, &byte)| *token = Token::literal(byte));
        &tokens[..count + data.len() - done]
    }
}

#[inline(always)]
fn word_at(data: &[u8], place: usize) -> u64 {
    u64::from_le_bytes(data[place..place + 8].try_into().expect("a word has 8 bytes"))
}

/// Of the first four bytes of `word`.
#[inline(always)]
fn hash(word: u64) -> usize {
    ((word << 32).wrapping_mul(0x9e37_79b1_85eb_ca87) >> (64 - HASH_BITS)) as usize
}

/// It may fall short by a few bytes at the end of `later`.
#[inline(always)]
fn common_length(later: &[u8], earlier: &[u8]) -> usize {
    let mut length = 0;
    for (one, other) in later.as_chunks::<16>().0.iter().zip(earlier.as_chunks().0) {
        match u128::from_le_bytes(*one) ^ u128::from_le_bytes(*other) {
            0 => length += 16,
            difference => return length + difference.trailing_zeros() as usize / 8,
        }
    }
    length
}

/// Both slices must go on for a [`BATCH`] past `count`.
#[inline(always)]
fn copy_literals(tokens: &mut [Token], bytes: &[u8], count: usize) {
    let mut start = 0;
    loop {
        let batch: [u8; BATCH] = bytes[start..start + BATCH].try_into().expect("that is its length");
        tokens[start..start + BATCH].copy_from_slice(&batch.map(Token::literal));
        start += BATCH;
        if start >= count {
            return;
        }
    }
}

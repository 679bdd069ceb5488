//! Writes one block of a deflate stream (RFC 1951). None is marked as the last.

use crate::bits::Bits;
use crate::huffman::Code;
use crate::token::{self, DISTANCE_SYMBOLS, END_OF_BLOCK, FIRST_DISTANCE, KINDS, MAIN_SYMBOLS, Token};

/// Two tokens with their extra bits must fit in one [`Bits::put`].
const WORD_LIMIT: usize = 14;
/// A block is stored unless coding saves one part in this many. Stored bytes cost next to nothing to write and to read.
const WORTHWHILE: usize = 16;
const ORDER_OF_LENGTHS: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// How a kind of token is written.
#[derive(Clone, Copy, Default)]
struct Spelling {
    /// For a length, its extra bits too.
    word: u32,
    word_bits: u16,
    all_bits: u16,
}

/// `tokens` must stand for `bytes`. It takes no more room than [`store`].
pub fn write(bits: &mut Bits, bytes: &[u8], tokens: &[Token]) {
    let of_kind = count(tokens);
    let (mut main_counts, mut extra_bits) = ([0; MAIN_SYMBOLS], 0);
    main_counts[END_OF_BLOCK] = 1;
    for (kind, &count) in of_kind[..FIRST_DISTANCE].iter().enumerate() {
        let (symbol, bits, _) = token::main_symbol(kind);
        main_counts[symbol] += count;
        extra_bits += count as usize * usize::from(bits);
    }
    let distance_counts: [u32; DISTANCE_SYMBOLS] = std::array::from_fn(|symbol| of_kind[FIRST_DISTANCE + symbol]);
    for (symbol, &count) in distance_counts.iter().enumerate() {
        extra_bits += count as usize * usize::from(token::extra_bits_of_distance(symbol));
    }
    let (main, distances) = (Code::new(&main_counts, WORD_LIMIT), Code::new(&distance_counts, WORD_LIMIT));
    let header = header(&[&main.lengths[..], &distances.lengths].concat());
    let header_bits: usize = header.iter().map(|&(_, count)| count as usize).sum();
    let cost = header_bits + main.cost(&main_counts) + distances.cost(&distance_counts) + extra_bits;
    if cost.div_ceil(8) > bytes.len() - bytes.len() / WORTHWHILE {
        return store(bits, bytes);
    }

    let spellings = spellings(&main, &distances);
    let spell = |token: Token| {
        let Spelling { word, word_bits, all_bits } = spellings[token.kind()];
        (u64::from(word | token.extra() << word_bits), u32::from(all_bits))
    };
    let (pairs, odd) = tokens.as_chunks();
    bits.put_all(header.into_iter());
    bits.put_all(pairs.iter().map(|&[first, second]| {
        let (first, second) = (spell(first), spell(second));
        (first.0 | second.0 << first.1, first.1 + second.1)
    }));
    bits.put_all(odd.iter().copied().map(spell));
    bits.put(main.words[END_OF_BLOCK].into(), main.lengths[END_OF_BLOCK].into());
}

/// At most 65,535 bytes, after a header of at most 6. The stream then ends on a whole byte.
pub fn store(bits: &mut Bits, bytes: &[u8]) {
    let length = u16::try_from(bytes.len()).expect("a block is no longer");
    bits.put(0, 3);
    bits.put_bytes([length, !length].map(u16::to_le_bytes).as_flattened());
    bits.put_bytes(bytes);
}

fn count(tokens: &[Token]) -> [u32; KINDS] {
    // With one table, a kind that repeats would wait for its own last count.
    let (mut even, mut odd) = ([0; KINDS], [0; KINDS]);
    let (pairs, rest) = tokens.as_chunks();
    for [first, second] in pairs {
        even[first.kind()] += 1;
        odd[second.kind()] += 1;
    }
    rest.iter().for_each(|token| even[token.kind()] += 1);
    std::array::from_fn(|kind| even[kind] + odd[kind])
}

fn spellings(main: &Code<MAIN_SYMBOLS>, distances: &Code<DISTANCE_SYMBOLS>) -> [Spelling; KINDS] {
    let mut spellings = [Spelling::default(); KINDS];
    for (kind, spelling) in spellings[..FIRST_DISTANCE].iter_mut().enumerate() {
        let (symbol, extra_bits, extra) = token::main_symbol(kind);
        let (word, length) = (u32::from(main.words[symbol]), main.lengths[symbol]);
        let all_bits = (length + extra_bits).into();
        *spelling = Spelling { word: word | extra << length, word_bits: all_bits, all_bits };
    }
    for (symbol, spelling) in spellings[FIRST_DISTANCE..][..DISTANCE_SYMBOLS].iter_mut().enumerate() {
        let (word, length) = (distances.words[symbol].into(), distances.lengths[symbol]);
        let all_bits = (length + token::extra_bits_of_distance(symbol)).into();
        *spelling = Spelling { word, word_bits: length.into(), all_bits };
    }
    spellings
}

/// The fields that start a block whose two codes have these `lengths`, each with its number of bits (RFC 1951, 3.2.7).
fn header(lengths: &[u8]) -> Vec<(u64, u32)> {
    // Each is a symbol, the value of its extra bits, and their number.
    let mut steps: Vec<(usize, usize, u32)> = Vec::with_capacity(lengths.len());
    for run in lengths.chunk_by(|one, other| one == other) {
        let (length, mut left) = (usize::from(run[0]), run.len());
        while left > 0 {
            let (symbol, least, most, bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            steps.push((symbol, left.min(most) - least, bits));
            left -= left.min(most);
        }
    }
    let mut counts = [0; ORDER_OF_LENGTHS.len()];
    steps.iter().for_each(|&(symbol, ..)| counts[symbol] += 1);
    let code = Code::new(&counts, 7);

    let sizes = [(MAIN_SYMBOLS - 257, 5), (DISTANCE_SYMBOLS - 1, 5), (ORDER_OF_LENGTHS.len() - 4, 4)];
    let mut fields = vec![(0b100, 3)];
    fields.extend(sizes.map(|(size, bits)| (size as u64, bits)));
    fields.extend(ORDER_OF_LENGTHS.map(|symbol| (code.lengths[symbol].into(), 3)));
    fields.extend(steps.into_iter().map(|(symbol, extra, bits)| {
        let length = u32::from(code.lengths[symbol]);
        (u64::from(code.words[symbol]) | (extra as u64) << length, length + bits)
    }));
    fields
}

//! HDF5, and so netCDF-4: the superblock, and the header of the root group.

use bstr::ByteSlice;

use super::input::{Fault, Input, Proof, damaged, in_doubt};
use crate::text;

pub const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

const OPEN_FOR_WRITING: u64 = 1;
const OPEN_FOR_SWMR: u64 = 4;
/// HDF5 1.6 gave every file these flags, for good.
const OLD_FLAGS: u64 = 3;
/// A larger header's checksum is not checked.
const MOST_HEADER_BYTES: u64 = 1 << 20;

/// Its addresses count from its own start, but for `base` and `end`.
struct Superblock {
    version: u64,
    flags: u64,
    base: u64,
    end: u64,
    root: u64,
    /// Where a driver that spreads the data over several files would name itself.
    driver: Option<u64>,
}

/// It follows a user block, if there is one, whose size is a power of two.
pub fn find_superblock(input: Input) -> Option<u64> {
    let offsets = [0].into_iter().chain((9..63).map(|power| 1 << power));
    offsets.take_while(|&offset| offset < input.length).find(|&offset| input.after(offset).starts_with(SIGNATURE))
}

pub fn check(input: Input) -> Result<Proof, Fault> {
    let start = find_superblock(input).ok_or(Fault::Unknown)?;
    let body = input.after(start);
    let superblock = Superblock::read(body)?;
    let driver = superblock.driver.map(|address| body.after(address).first(512)).unwrap_or_default();
    if driver.contains_str("NCSAfami") || driver.contains_str("NCSAmult") {
        return in_doubt("is one part of an HDF5 file that is spread over several, which cannot be checked");
    }
    // A user block may have been added since, which moves the base.
    let Some(end) = superblock.end.checked_sub(superblock.base).and_then(|size| size.checked_add(start)) else {
        return damaged("has a damaged superblock");
    };
    input.reaches(end)?;
    check_root(body.before(end - start).after(superblock.root))?;
    check_flags(&superblock)?;
    let excess = input.after(end);
    if !excess.is_padding() {
        let excess = text::counted(excess.length, "byte");
        return in_doubt(format!(
            "has {excess} past the end that its superblock gives. Its writer may not have closed it"
        ));
    }
    Ok(Proof::Structure)
}

impl Superblock {
    fn read(input: Input) -> Result<Self, Fault> {
        let mut fields = input.after(SIGNATURE.len() as u64).fields();
        let version = fields.little_endian(1)?;
        match version {
            0 | 1 => fields.skip(4)?,
            2 | 3 => {}
            _ => return in_doubt(format!("has a superblock of version {version}, which this ckptrace does not know")),
        }
        let width = match [fields.little_endian(1)?, fields.little_endian(1)?] {
            [width @ (2 | 4 | 8), 2 | 4 | 8 | 16 | 32] => width as usize,
            [16 | 32, _] => return in_doubt("has addresses of over 64 bits, which cannot be checked"),
            _ => return damaged("has a damaged superblock"),
        };
        let defined = |address: u64| (address != u64::MAX >> (64 - 8 * width)).then_some(address);
        if version < 2 {
            fields.skip(5)?;
            let flags = fields.little_endian(4)?;
            fields.skip(4 * version)?;
            let mut address = || fields.little_endian(width);
            let [base, _, end, driver, _, root] =
                [address()?, address()?, address()?, address()?, address()?, address()?];
            return Ok(Self { version, flags, base, end, root, driver: defined(driver) });
        }
        let flags = fields.little_endian(1)?;
        let mut address = || fields.little_endian(width);
        let [base, extension, end, root] = [address()?, address()?, address()?, address()?];
        if fields.little_endian(4)? != u64::from(lookup3(&input.first(12 + 4 * width))) {
            return damaged("has a superblock whose checksum is wrong");
        }
        Ok(Self { version, flags, base, end, root, driver: defined(extension) })
    }
}

/// The library writes the superblock when it creates a file, but keeps this header in memory until the first flush.
fn check_root(header: Input) -> Result<(), Fault> {
    let (version, flags) = match header.first(6)[..] {
        [1, 0, ..] => return Ok(()),
        [b'O', b'H', b'D', b'R', version, flags] => (version, flags),
        [] | [0, 0, 0, 0, 0, 0] => return damaged("has no root group: its writer never flushed or closed it"),
        _ => return damaged("has a damaged root group"),
    };
    let (has_times, has_limits) = (flags & 0x20 != 0, flags & 0x10 != 0);
    let (size_at, width) = (6 + 16 * u64::from(has_times) + 4 * u64::from(has_limits), 1 << (flags & 3));
    let size = header.after(size_at).fields().little_endian(width)?.saturating_add(size_at + width as u64);
    let Ok(checksum) = header.after(size).fields().little_endian(4) else { return damaged("has a damaged root group") };
    match version != 2 || size > MOST_HEADER_BYTES || checksum == u64::from(lookup3(&header.first(size as usize))) {
        true => Ok(()),
        false => damaged("has a root group whose checksum is wrong"),
    }
}

/// The library heeds the flags only from version 3.
fn check_flags(&Superblock { version, flags, .. }: &Superblock) -> Result<(), Fault> {
    const CAUSE: &str = "is marked as open for writing: its writer still runs, or was killed";
    const CURE: &str = "`h5clear -s` on a copy removes the mark, but what was not flushed stays lost";
    match version {
        3 if flags & OPEN_FOR_SWMR != 0 => in_doubt(format!("{CAUSE}. HDF5 opens it only as a SWMR reader. {CURE}")),
        3 if flags & OPEN_FOR_WRITING != 0 => damaged(format!("{CAUSE}. HDF5 refuses to open it. {CURE}")),
        _ if flags & OPEN_FOR_WRITING != 0 && flags != OLD_FLAGS => {
            Err(Fault::Unclosed(format!("{CAUSE}. HDF5 opens it, but what was not flushed is lost")))
        }
        _ => Ok(()),
    }
}

/// HDF5's checksum, which is Bob Jenkins's lookup3 hash with a seed of 0.
fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        for (word, bytes) in state.iter_mut().zip(block.chunks(4)) {
            *word = word.wrapping_add(bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)));
        }
        if blocks.peek().is_some() {
            for (round, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
                let [this, next, last] = [round % 3, (round + 1) % 3, (round + 2) % 3];
                state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(turn);
                state[last] = state[last].wrapping_add(state[next]);
            }
        } else {
            for (round, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
                let [this, last] = [(round + 2) % 3, (round + 1) % 3];
                state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(turn));
            }
        }
    }
    state[2]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::{assert_damaged, assert_in_doubt, assert_only_whole_in_full, assert_whole};

    const SIZE: u64 = 200;

    fn file(version: u8, flags: u8, user_block: u64) -> Vec<u8> {
        let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let mut body = [SIGNATURE, &[version]].concat();
        if version < 2 {
            body.extend([0, 0, 0, 0, 8, 8, 0, 4, 0, 16, 0, flags, 0, 0, 0]);
            body.extend(vec![0; 4 * usize::from(version)]);
            body.extend(words(&[user_block, u64::MAX, user_block + SIZE, u64::MAX, 0, 100]));
        } else {
            body.extend([8, 8, flags]);
            body.extend(words(&[user_block, u64::MAX, user_block + SIZE, 100]));
            body.extend(lookup3(&body).to_le_bytes());
        }
        body.resize(100, 0);
        let root = b"OHDR\x02\0\x03abc";
        body.extend(if version < 2 { vec![1, 0] } else { [&root[..], &lookup3(root).to_le_bytes()].concat() });
        body.resize(SIZE as usize, 7);
        [vec![0; user_block as usize], body].concat()
    }

    #[test]
    fn the_checksum_is_that_of_its_author() {
        assert_eq!((lookup3(b""), lookup3(b"Four score and seven years ago")), (0xdead_beef, 0x1777_0551));
    }

    #[test]
    fn each_version_is_whole_only_in_full() {
        for (version, user_block) in (0..4).flat_map(|version| [(version, 0), (version, 1024)]) {
            let bytes = file(version, 0, user_block);
            assert_whole("x", &bytes);
            assert_damaged("x", &bytes[..bytes.len() - 1], "is cut");
            assert_whole("x", &[vec![1; 1024 + user_block as usize], file(version, 0, 0)].concat());
            assert_only_whole_in_full("x.h5", &file(version, 0, 0));
        }
    }

    #[test]
    fn a_killed_writer_shows() {
        assert_damaged("x", &file(3, 1, 0), "refuses to open it. `h5clear -s`");
        assert_in_doubt("x", &file(3, 5, 0), "SWMR");
        assert_in_doubt("x", &file(2, 1, 0), "HDF5 opens it");
        assert_in_doubt("x", &[file(0, 0, 0), vec![1]].concat(), "1 byte past the end");
        assert_whole("x", &[file(0, 3, 0), vec![0; 100]].concat());
        let mut unflushed = file(3, 1, 0);
        unflushed[100..].fill(0);
        assert_damaged("x", &unflushed, "never flushed");
    }

    #[test]
    fn a_changed_header_fails_its_checksum() {
        for (at, words) in [(30, "superblock whose checksum"), (108, "root group whose checksum")] {
            let mut bytes = file(2, 0, 0);
            bytes[at] ^= 1;
            assert_damaged("x", &bytes, words);
        }
    }
}

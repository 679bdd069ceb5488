//! zip, as in `.pt` and `.npz`, and the archives in a row that make up a `.distcp`.

use std::io::{self, Read};

use bstr::ByteSlice;
use flate2::Crc;
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipFileHeaderRecord, ZipLocator};

use super::input::{Fault, Input, LARGE_BUFFER, Proof, damaged, in_doubt};
use super::npy::{self, Array};
use super::torch;
use crate::text;

pub const FIRST_ENTRY: &[u8] = b"PK\x03\x04";
pub const NO_ENTRIES: &[u8] = END;

const END: &[u8] = b"PK\x05\x06";
const END_SIZE: u64 = 22;
const LOCATOR_64: &[u8] = b"PK\x06\x07";
const LOCATOR_64_SIZE: u64 = 20;
const END_64: &[u8] = b"PK\x06\x06";
const END_64_SIZE: u64 = 56;
/// In the header before an entry's data.
const NAME_OFFSET: u64 = 30;
/// An entry of the directory has three fields of up to 64 KiB.
const DIRECTORY_BUFFER: usize = 200 << 10;

const CUT: &str = "is cut: it lacks the directory that ends a zip archive";
const BAD_DIRECTORY: &str = "has a damaged zip directory";

impl ReaderAt for Input<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Input::read_at(self, buffer, offset)
    }
}

struct Buffers {
    directory: Vec<u8>,
    data: Vec<u8>,
}

/// Only an archive's end tells where it starts, so this works from the last one to the first.
pub fn check(input: Input, is_row: bool) -> Result<Proof, Fault> {
    let Some((mut record, mut end)) = find_last_end(input) else { return damaged(CUT) };
    let excess = input.after(end);
    if excess.length > 0 && (is_row || FIRST_ENTRY.starts_with(&excess.first(FIRST_ENTRY.len()))) {
        return damaged(CUT);
    }
    let mut buffers = Buffers { directory: vec![0; DIRECTORY_BUFFER], data: vec![0; LARGE_BUFFER] };
    let mut proof = Proof::Checksum;
    loop {
        let Some(start) = start_of(input, record) else { return damaged(BAD_DIRECTORY) };
        proof = proof.min(check_archive(input.before(end).after(start), &mut buffers)?);
        if start == 0 {
            break;
        }
        (record, end) = (start.saturating_sub(END_SIZE), start);
        if !input.before(end).after(record).starts_with(END) {
            // A planner may store bytes of its own between the archives. Otherwise the file ends in an entry that is
            // an archive itself.
            return if is_row {
                in_doubt("has bytes between its zip archives that belong to none")
            } else {
                damaged(CUT)
            };
        }
    }
    match excess.is_padding() {
        true => Ok(proof),
        false => in_doubt(format!("has {} after its zip archive", text::counted(excess.length, "byte"))),
    }
}

/// Where the last end record starts, and where its comment ends.
fn find_last_end(input: Input) -> Option<(u64, u64)> {
    let from = input.length.saturating_sub(END_SIZE + u64::from(u16::MAX));
    let tail = input.after(from).first(usize::MAX);
    tail.rfind_iter(END).find_map(|at| {
        let comment = tail.get(at + 20..)?.first_chunk().copied().map(u16::from_le_bytes)?;
        let (record, size) = (from + at as u64, END_SIZE + u64::from(comment));
        (record + size <= input.length).then_some((record, record + size))
    })
}

/// Of the archive whose end record is at `record`. Its offsets count from there. `None` if its records disagree.
fn start_of(input: Input, record: u64) -> Option<u64> {
    let number = |offset, size| input.after(offset).before(size as u64).fields().little_endian(size).ok();
    // Both kinds of record have two numbers of disks, two counts of entries, and the directory's size and offset.
    let by_directory = |record: u64, first: u64, sizes: [usize; 3]| {
        let mut fields = input.after(record + first).before(40).fields();
        let mut pair = |size| Some((fields.little_endian(size).ok()?, fields.little_endian(size).ok()?));
        let (disks, entries, (size, offset)) = (pair(sizes[0])?, pair(sizes[1])?, pair(sizes[2])?);
        record.checked_sub(size.checked_add(offset)?).filter(|_| disks == (0, 0) && entries.0 == entries.1)
    };
    if let Some(record_64) = record.checked_sub(LOCATOR_64_SIZE + END_64_SIZE)
        && input.after(record_64).starts_with(END_64)
        && input.after(record - LOCATOR_64_SIZE).starts_with(LOCATOR_64)
    {
        let by_locator = record_64.checked_sub(number(record - LOCATOR_64_SIZE + 8, 8)?)?;
        return by_directory(record_64, 16, [4, 8, 8]).filter(|&start| start == by_locator);
    }
    by_directory(record, 4, [2, 2, 4])
}

fn check_archive(input: Input, buffers: &mut Buffers) -> Result<Proof, Fault> {
    let located = ZipLocator::new().locate_in_reader(input, &mut buffers.directory[..4096], input.length);
    let Ok(archive) = located else { return damaged(BAD_DIRECTORY) };
    let (mut contents, mut has_checksums) = (torch::Contents::default(), false);
    for_each_entry(&archive, &mut buffers.directory, |entry, data| {
        let is_stored = entry.compression_method() == CompressionMethod::STORE;
        contents.add(entry.file_path().as_ref(), is_stored.then_some(data));
        has_checksums |= entry.crc32() != 0;
        Ok(())
    })?;
    // PyTorch can be told to leave every checksum at zero.
    if !has_checksums && contents.is_pytorchs() {
        return contents.check().map(|()| Proof::Structure);
    }
    let mut proof = Proof::Checksum;
    for_each_entry(&archive, &mut buffers.directory, |entry, data| {
        proof = proof.min(check_entry(entry, data, &mut buffers.data)?);
        Ok(())
    })?;
    contents.check().map(|()| proof)
}

fn for_each_entry<'a>(
    archive: &ZipArchive<Input<'a>>,
    buffer: &mut [u8],
    mut visit: impl FnMut(&ZipFileHeaderRecord, Input<'a>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (mut entries, mut count) = (archive.entries(buffer), 0u64);
    // Entries that overlap could make a small file take any time.
    let mut room = archive.directory_offset();
    while let Some(entry) = entries.next_entry().or_else(|_| damaged(BAD_DIRECTORY))? {
        let Ok(local) = archive.get_entry(entry.wayfinder()) else { return damaged(about(&entry, "has no header")) };
        if !archive.get_ref().after(entry.local_header_offset() + NAME_OFFSET).starts_with(entry.file_path().as_ref()) {
            return damaged(about(&entry, "has another name in its header"));
        }
        let (start, end) = local.compressed_data_range();
        match room.checked_sub(end - start) {
            Some(left) if end <= archive.directory_offset() => room = left,
            _ => return damaged(BAD_DIRECTORY),
        }
        visit(&entry, archive.get_ref().before(end).after(start))?;
        count += 1;
    }
    // Without zip64, the count wraps around or stops at 16 bits.
    let stated = archive.entries_hint();
    let is_empty_as_stated = count > 0 || archive.directory_offset() == 0;
    if is_empty_as_stated && (count == stated || count > 0xffff && stated <= 0xffff) {
        Ok(())
    } else {
        damaged(BAD_DIRECTORY)
    }
}

fn check_entry(entry: &ZipFileHeaderRecord, mut data: Input, buffer: &mut [u8]) -> Result<Proof, Fault> {
    let reader: &mut dyn Read = match entry.compression_method() {
        _ if entry.flags().is_encrypted() => return Ok(Proof::Structure),
        CompressionMethod::STORE => &mut data,
        CompressionMethod::DEFLATE => &mut DeflateDecoder::new(data),
        _ => return Ok(Proof::Structure),
    };
    let (mut checksum, mut size, mut head) = (Crc::new(), 0, Vec::new());
    let head_size =
        if entry.file_path().as_ref().ends_with(b".npy") { 16 + npy::MOST_HEADER_BYTES as usize } else { 0 };
    loop {
        let read = reader.read(buffer).or_else(|_| damaged(about(entry, "cannot be unpacked")))?;
        if read == 0 {
            break;
        }
        checksum.update(&buffer[..read]);
        head.extend(&buffer[..read.min(head_size - head.len())]);
        size += read as u64;
    }
    if (checksum.sum(), size) != (entry.crc32(), entry.uncompressed_size_hint()) {
        return damaged(about(entry, "fails its checksum"));
    }
    if head_size > 0 && is_cut_array(&head, size) {
        return damaged(about(entry, "is cut: the save was interrupted"));
    }
    Ok(Proof::Checksum)
}

/// After an exception, `numpy.savez` ends the entry and the archive as if they were complete.
fn is_cut_array(head: &[u8], size: u64) -> bool {
    let array = Input::with(&head, head.len() as u64, npy::read_header);
    head.is_empty() || head.starts_with(npy::SIGNATURE) && matches!(array, Ok(Ok(Array::Plain { end })) if end > size)
}

fn about(entry: &ZipFileHeaderRecord, words: &str) -> String {
    let path = entry.file_path();
    let name: &[u8] = path.as_ref();
    format!("has an entry, {}, that {words}", text::from_bytes(&name[..name.len().min(200)]))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use crate::formats::testing::*;
    use crate::formats::{Condition, inspect_bytes};

    fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = rawzip::ZipArchiveWriter::new(&mut bytes);
        for (name, data) in entries {
            let (mut entry, config) = writer.new_file(*name).start().unwrap();
            let mut body = config.wrap(&mut entry);
            body.write_all(data).unwrap();
            let (_, descriptor) = body.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        writer.finish().unwrap();
        bytes
    }

    #[test]
    fn an_archive_within_an_archive_does_not_pass_for_its_end() {
        assert_only_whole_in_full("x.zip", &archive(&[("inner.zip", &archive(&[("a", b"abc")])), ("b", b"def")]));
        assert_only_whole_in_full("x.zip", &archive(&[]));
    }

    #[test]
    fn changed_data_and_cut_arrays_are_named() {
        let array = npy("'<i4'", "(2,)", b"abcdefgh");
        let mut bytes = archive(&[("u.npy", &array)]);
        assert_whole("x", &bytes);
        assert_in_doubt("x", &[&bytes[..], b"more"].concat(), "4 bytes after");
        let mut renamed = bytes.clone();
        renamed[30] = b'v';
        assert_damaged("x", &renamed, "another name");
        bytes[60] ^= 1;
        assert_damaged("x", &bytes, "u.npy, that fails its checksum");
        assert_damaged("x", &archive(&[("u.npy", &array[..array.len() - 4])]), "u.npy, that is cut");
    }

    #[test]
    fn a_row_of_archives_is_whole_only_where_one_ends() {
        let mut bytes = std::fs::read(fixture("dcp/__0_0.distcp")).unwrap();
        let is_damaged =
            |it: &usize| matches!(inspect_bytes("x.distcp", &bytes[..*it]).condition, Condition::Damaged(_));
        let undamaged: Vec<_> = (1..=bytes.len()).filter(|length| !is_damaged(length)).collect();
        assert_eq!(undamaged, [1261, bytes.len()]);
        assert_survives_changes("x.distcp", &bytes);
        bytes[67] ^= 1;
        assert_damaged("x.distcp", &bytes, "fails its checksum");
    }
}

//! What is compressed comes back, here and through the system's gzip, and what is damaged does not.

use std::io::{self, Read, Seek, Write};
use std::process::Command;

use ckptrace_gzip::{CHUNK_BYTES, compress, decompress};
use fastrand::Rng;

/// Stretches of what images hold, and of what strains an encoder.
fn sample(random: &mut Rng, length: usize) -> Vec<u8> {
    let mut data: Vec<u8> = Vec::new();
    while data.len() < length {
        let scale = random.u32(1..18);
        let count = random.usize(1..1 << scale);
        match random.u8(..7) {
            0 => data.resize(data.len() + count, 0),
            1 => data.extend((0..count).map(|_| random.u8(..))),
            2 => data.extend((0..count / 8).flat_map(|index| (index as f64 * 1e-4).sin().to_le_bytes())),
            // Each byte is half as frequent as the last, which asks for words longer than a code may have.
            3 => data.extend((0..count).flat_map(|_| [random.u32(..).trailing_zeros() as u8, random.u8(64..)])),
            4 => data.extend((0..count).map(|_| random.u8(b'a'..b'e'))),
            _ if data.is_empty() => {}
            _ => {
                let distance = [1, 32767, 32768, 32769, 65536, random.usize(1..=1 << scale)][random.usize(..6)];
                let count = [count, random.usize(255..264), random.usize(514..521)][random.usize(..3)];
                let distance = distance.min(data.len());
                (0..count).for_each(|_| data.push(data[data.len() - distance]));
            }
        }
    }
    data.truncate(length);
    data
}

fn samples(seeds: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
    (0..seeds).map(|seed| {
        let mut random = Rng::with_seed(seed);
        let length = match seed % 4 {
            0 => seed as usize / 4,
            1 => random.usize(1..4) * CHUNK_BYTES + random.usize(..40) - 20,
            2 => random.usize(..5000),
            _ => random.usize(..9 * CHUNK_BYTES),
        };
        (seed, sample(&mut random, length))
    })
}

fn packed(data: &[u8], threads: usize) -> Vec<u8> {
    let mut packed = Vec::new();
    compress(data, &mut packed, threads).unwrap();
    packed
}

fn unpacked(packed: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    decompress(packed, &mut data).unwrap();
    data
}

fn system_gzip(option: &str, input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let output = Command::new("gzip").args([option, "-"]).stdin(file).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn any_data_comes_back_whatever_the_threads() {
    for (seed, data) in samples(400) {
        assert!(unpacked(&packed(&data, 1 + seed as usize % 5)) == data, "seed {seed}");
    }
}

#[test]
fn a_file_whose_writer_was_killed_never_passes_for_whole() {
    struct Checked(Vec<u8>);
    impl Write for Checked {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            assert!(decompress(&self.0[..], io::sink()).is_err(), "after {} bytes", self.0.len());
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    samples(40).for_each(|(_, data)| compress(&data[..], Checked(Vec::new()), 1).unwrap());
}

#[test]
fn the_systems_gzip_agrees_both_ways() {
    for (seed, data) in samples(100) {
        assert!(system_gzip("-d", &packed(&data, 2)) == data, "seed {seed}");
        assert!(unpacked(&system_gzip("-1", &data)) == data, "seed {seed}");
    }
}

#[test]
fn noise_hardly_grows_and_zeros_all_but_vanish() {
    let (mut noise, length) = (vec![0; 4 * CHUNK_BYTES], 4 * CHUNK_BYTES);
    Rng::with_seed(1).fill(&mut noise);
    assert!(packed(&noise, 1).len() < length + length / 1000);
    assert!(packed(&vec![0; length], 1).len() < length / 100);
}

#[test]
fn a_repeated_row_of_noise_shrinks_though_its_samples_do_not() {
    let mut row = vec![0; 8000];
    Rng::with_seed(1).fill(&mut row);
    let rows = row.repeat(2000);
    assert!(packed(&rows, 1).len() < rows.len() / 10);

    let mut noise = vec![0; CHUNK_BYTES];
    Rng::with_seed(2).fill(&mut noise);
    assert!(packed(&[noise, rows.clone()].concat(), 1).len() < rows.len() * 2 / 5);
}

#[test]
fn storing_adds_at_most_a_tenth_and_two_mebibytes() {
    for kinds in [54, 64, 100, 180] {
        let mut random = Rng::with_seed(kinds.into());
        let data: Vec<_> = (0..16 << 20).map(|_| random.u8(..kinds)).collect();
        let least = data.len() as f64 * f64::from(kinds).log2() / 8.0;
        assert!((packed(&data, 1).len() as f64) < 1.1 * least + f64::from(2 << 20), "{kinds}");
    }
}

#[test]
fn a_cut_or_changed_file_fails_and_never_gives_the_last_page() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let pages = [64, 65, 128, random.usize(1..200)][seed as usize % 4];
        let data = sample(&mut random, pages * 4096);
        let mut file = packed(&data, 1);
        let length = file.len();
        match seed % 3 {
            0 => file.truncate(random.usize(..length)),
            1 => file.truncate(length - random.usize(1..12)),
            _ => file[length - random.usize(1..=8)] ^= 1 << random.u8(..8),
        }
        let mut given = Vec::new();
        assert!(decompress(&file[..], &mut given).is_err(), "seed {seed}");
        assert!(given.len() + 4096 <= data.len() && data.starts_with(&given), "seed {seed}");
    }
    assert!(decompress(io::empty(), io::sink()).is_err());
}

#[test]
fn a_failure_at_either_end_stops_every_thread() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::TimedOut.into())
        }
    }
    for threads in 1..5 {
        let error = compress(io::repeat(1), &mut [0; 5000][..], threads).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
        let error = compress(io::repeat(1).take(3_000_000).chain(Failing), io::sink(), threads).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}

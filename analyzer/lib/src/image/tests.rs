use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Category::*;
use super::examples::{Builder, EXECUTABLE, gzip, noise, page};
use super::format::{CHILD, PAGE};
use super::*;

const KIB: u64 = 1024;

fn everything(start: Builder) -> Vec<u8> {
    start
        .file(0x10000, "rw", EXECUTABLE, &noise(1, 1))
        .memory(0x11000, "rw", "", &noise(2, 2), 0)
        .memory(0x20000, "rw", "[heap]", &[noise(3, 2), page(&[])].concat(), 8 * KIB)
        .memory(0x30000, "rw", "", &noise(4, 4), 0)
        .memory(0x40000, "rws", "/dev/shm/mpich_shar_tmpX (deleted)", &noise(5, 5), 0)
        .memory(0x50000, "rws", "/dev/shm/mine (deleted)", &noise(6, 1), 0)
        .file(0x60000, "r", "/lib/libm.so.6", &noise(7, 1))
        .file(0x61000, "rw", "/lib/libm.so.6", &noise(8, 1))
        .file(0x70000, "r", "/lib/dmtcp/libdmtcp.so", &noise(9, 6))
        .file(0x80000, "rs", "/data/table", &[7; 5000])
        .memory(0x90000, "rw", "[stack]", &noise(10, 7), 0)
        .end()
}

#[test]
fn each_byte_has_one_category_in_both_formats() {
    for (image, headers) in [(everything(Builder::v4(1)), 21), (everything(Builder::v2()), 22)] {
        let expected = [
            (Heap, 12 * KIB),
            (Stacks, 28 * KIB),
            (Anonymous, 16 * KIB),
            (Program, 12 * KIB),
            (Libraries, 8 * KIB),
            (MappedFiles, 5000),
            (MpiSharedMemory, 20 * KIB),
            (SharedMemory, 4 * KIB),
            (Dmtcp, 24 * KIB),
            (Headers, headers * 4 * KIB),
        ];
        for file in [image.clone(), gzip(&image)] {
            let anatomy = parse(&file[..]).unwrap();
            assert_eq!(anatomy.categories, expected.into());
            assert_eq!((anatomy.logical_bytes, anatomy.stored_bytes), (image.len() as u64, file.len() as u64));
            assert_eq!((anatomy.total.zero_bytes, anatomy.total.omitted_bytes), (4 * KIB, 8 * KIB));
            assert_eq!((anatomy.libraries["/lib/libm.so.6"].bytes, &*anatomy.regions[0].name), (8 * KIB, "[stack]"));
        }
    }
}

#[test]
fn a_merged_mapping_is_divided_among_its_owners() {
    const START: u64 = 0x7000_0000;
    let pointer = |pages: u64, extra: u64| (START + pages * 4 * KIB + extra).to_le_bytes();
    let stack = [noise(1, 2), page(&[(128, &pointer(2, 128)), (144, &pointer(2, 128))])].concat();
    let array = [page(&[(8, &(128 * KIB + 2).to_le_bytes())]), noise(2, 31)].concat();
    let pool = [page(&[(0, &pointer(39, 0))]), vec![0; 7 * PAGE]].concat();
    let merged = [stack, array, pool, noise(3, 1)].concat();
    let image = Builder::v4(1).memory(START - 4 * KIB, "", "", &[], 4 * KIB).memory(START, "rw", "", &merged, 0).end();
    let regions = parse(&image[..]).unwrap().regions;
    let found: Vec<_> = regions.iter().map(|region| (region.category, region.usage.bytes / KIB)).collect();
    assert_eq!(found, [(Anonymous, 128), (Dmtcp, 32), (Stacks, 12), (Anonymous, 4)]);
}

#[test]
fn sameness_is_by_content_across_processes_and_by_address_within_one() {
    let image = |pid, seeds: [u64; 3]| {
        let pages = [seeds.map(|seed| noise(seed, 1)).concat(), page(&[])].concat();
        Builder::v4(pid).memory(0x10000, "rw", "", &pages, 0).end()
    };
    let mut surveyor = Surveyor::new(true);
    let mut same = |image: &[u8]| {
        let total = surveyor.survey(image).ok()?.total;
        Some((total.duplicate_bytes, total.unchanged_bytes))
    };
    assert_eq!(same(&image(1, [1, 2, 3])), Some((None, None)));
    assert_eq!(same(&image(3, [4, 4, 4])[..6 * PAGE]), None);
    assert_eq!(same(&image(2, [1, 4, 4])), Some((Some(4 * KIB), None)));
    assert_eq!(same(&image(1, [1, 3, 5])), Some((Some(8 * KIB), Some(4 * KIB))));
}

#[test]
fn noise_does_not_compress_and_a_pattern_does() {
    let estimate = |data: &[u8]| {
        let image = Builder::v4(1).memory(0x10000, "rw", "", data, 0).end();
        parse(&image[..]).unwrap().by_category[&Anonymous].estimated_gzip_bytes as f64 / data.len() as f64
    };
    assert!(estimate(&noise(1, 300)) > 0.99 && estimate(&b"pattern!".repeat(150_000)[..290 * PAGE]) < 0.02);
}

#[test]
fn bad_files_are_named_for_what_they_are() {
    let refusal = |file: &[u8]| parse(file).unwrap_err().to_string();
    let good = everything(Builder::v4(1));
    let mut bad_checksum = gzip(&good);
    *bad_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let old_layout = [Builder::v2().0, page(&[(80, b"/bin/app")])].concat();
    let cases: [(&[u8], &str); 10] = [
        (b"", "empty"),
        (b"#!/bin/sh\n", "not a DMTCP image"),
        (&gzip(&noise(1, 2)), "not a DMTCP image"),
        (b"DMTCP_CHECKPOINT_IMAGE_v9.1\n", "unknown image version (v9.1)"),
        (&old_layout, "DMTCP 2.x"),
        (&bad_checksum, "damaged"),
        (&Builder::v4(1).header(0x1000, 1 << 62, "rw", -1, 0, "").end(), "cut short"),
        (&Builder::v4(1).header(0x1000, u64::MAX - 1, "rw", -1, 0, "").end(), "damaged"),
        (&Builder::v4(1).header(0x1000, 4096, "rw", 1 << 40, 0, "/x").end(), "damaged"),
        (&Builder::v4(1).header(0x1000, 4096, "rw", -1, CHILD, "").end(), "outside its memory area"),
    ];
    for (file, cause) in cases {
        assert!(refusal(file).contains(cause), "{cause}: {}", refusal(file));
    }
    assert_eq!(parse(&[&good[..], b"extra"].concat()[..]).unwrap().categories[&Trailing], 5);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_image_cut_anywhere_is_called_cut(place: prop::sample::Index, compressed: bool) {
        let image = everything(Builder::v2());
        let file = if compressed { gzip(&image) } else { image };
        let error = parse(&file[..2 + place.index(file.len() - 2)]).unwrap_err();
        prop_assert!(matches!(error, ImageError::Cut { .. }), "{error}");
    }

    #[test]
    fn any_header_gives_an_error_or_an_exact_sum(edits in prop::collection::vec((0..50usize, 0..96usize, any::<u8>()), 1..6)) {
        let mut image = everything(Builder::v4(1));
        edits.into_iter().for_each(|(page, offset, byte)| image[page * PAGE + offset] = byte);
        if let Ok(anatomy) = parse(&image[..]) {
            prop_assert_eq!(anatomy.categories.values().sum::<u64>(), image.len() as u64);
        }
    }
}

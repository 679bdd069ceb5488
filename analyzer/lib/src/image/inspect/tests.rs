use std::io::{Seek, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::image::examples::{Builder, POOL, gzip, noise, open_file};
use crate::image::{Kind, OpenFile};

fn image(path: &str, offset: u64, size: u64, has_old_strings: bool) -> Vec<u8> {
    let (statics, pool) = open_file(path, offset, size, has_old_strings);
    Builder::v4(1)
        .file(0x10000, "r", "/lib/libm.so.6", &noise(1, 2))
        .file(0x20000, "rw", "/lib/libdmtcp_ipc.so", &statics)
        .memory(POOL, "rw", "", &pool, 0)
        .end()
}

fn inspect(image: &[u8], compressed: bool) -> Result<Needs, ImageError> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&if compressed { gzip(image) } else { image.into() }).unwrap();
    file.rewind().unwrap();
    Inspection::of(&file, &|_| {}).needs
}

#[test]
fn a_vast_claim_is_refused_without_reading_it() {
    let claim = Builder::v4(1).header(0x1000, 1 << 62, "rw", -1, 0, "").end();
    assert!([false, true].iter().all(|&compressed| matches!(inspect(&claim, compressed), Err(ImageError::Cut { .. }))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_open_file_is_read_back(path in "/[^\0]{1,100}", offset in 0..1u64 << 62, size: u64, has_old_strings: bool, compressed: bool) {
        let image = image(&path, offset, size, has_old_strings);
        let needs = inspect(&image, compressed).unwrap();
        let kind = Kind::File(OpenFile { path: path.into(), offset, size, ..OpenFile::default() });
        prop_assert_eq!(needs.descriptors, Some(vec![Descriptor { id: [0; 4], numbers: vec![3], is_elected: true, kind }]));
        prop_assert_eq!(needs.mappings.private, [("/lib/libm.so.6".into(), PAGE as u64 + 1)].into());
        prop_assert_eq!(needs.logical_bytes, image.len() as u64);
    }

    #[test]
    fn an_image_cut_anywhere_is_called_cut(place: prop::sample::Index) {
        let image = image("/input", 1, 2, false);
        let outcome = inspect(&image[..2 + place.index(image.len() - 2)], false);
        prop_assert!(matches!(outcome, Err(ImageError::Cut { .. })), "{outcome:?}");
    }

    #[test]
    fn seeking_and_streaming_agree_on_any_records(edits in prop::collection::vec((0..400usize, any::<u8>()), 1..6), has_old_strings: bool) {
        let mut image = image("/input", 1, 2, has_old_strings);
        let pool = image.len() - 2 * PAGE;
        edits.into_iter().for_each(|(offset, byte)| image[pool + offset] = byte);
        prop_assert_eq!(inspect(&image, false).unwrap(), inspect(&image, true).unwrap());
    }
}

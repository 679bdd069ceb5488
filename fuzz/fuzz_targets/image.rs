//! A DMTCP image. Most of a header is padding, so `PAD!` stands for the zeros up to the next page.

#![no_main]

use bstr::ByteSlice;

const PAGE: usize = 4096;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut image = Vec::new();
    for part in input.split_str("PAD!") {
        image.resize(image.len().next_multiple_of(PAGE), 0);
        image.extend(part);
    }
    if let Ok(anatomy) = ckptrace::image::parse(&image[..]) {
        assert!(anatomy.compressed || anatomy.logical_bytes == image.len() as u64);
        assert_eq!(anatomy.categories.values().sum::<u64>(), anatomy.logical_bytes);
        serde_json::to_writer(std::io::sink(), &anatomy).unwrap();
    }
});

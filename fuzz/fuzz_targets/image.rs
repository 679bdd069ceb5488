//! A DMTCP image.

#![no_main]

use ckptrace_analyzer::internals::parse_image;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let image = ckptrace_fuzz::padded(input);
    if let Ok(anatomy) = parse_image(&image[..]) {
        assert!(anatomy.compressed || anatomy.logical_bytes == image.len() as u64);
        assert_eq!(anatomy.categories.values().sum::<u64>(), anatomy.logical_bytes);
        serde_json::to_writer(std::io::sink(), &anatomy).unwrap();
    }
});

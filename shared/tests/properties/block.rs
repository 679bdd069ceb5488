use ckptrace_shared::block::{BlockHeader, MAX_PAYLOAD_BYTES, file_header, file_version, format_1, hash};
use ckptrace_shared::clock::Anchor;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

fn header() -> impl Strategy<Value = BlockHeader> {
    (any::<([u16; 2], [u32; 2], [u64; 5])>(), 0..=MAX_PAYLOAD_BYTES as u32).prop_map(|(fields, length)| {
        let ([kind, lane], [thread, sequence], [ticks, nanoseconds, lost, checksum, stream]) = fields;
        let anchor = Anchor { ticks, nanoseconds };
        BlockHeader { kind, lane, length, thread, sequence, anchor, lost, checksum, stream }
    })
}

fn flip_a_bit(bytes: &mut [u8], bit: Index) {
    let bit = bit.index(bytes.len() * 8);
    bytes[bit / 8] ^= 1 << (bit % 8);
}

#[test]
fn a_file_starts_with_its_magic_and_version() {
    assert_eq!(&file_header(), b"CKPTRACE\x02\0\0\0\0\0\0\0");
    assert_eq!(file_version(b"CKPTRACE\x02\x01\0\0CKBL"), Some(258));
    assert_eq!(file_version(b"CKPTRACE\x01\0\0"), None);
    assert_eq!(file_version(b"CKPTRING\x01\0\0\0"), None);
}

#[test]
fn the_checksum_is_xxh64() {
    assert_eq!(hash(b"", 0), 0xef46_db37_51d8_e999);
    assert_eq!(hash(b"abc", 0), 0x44bc_2cf5_ad77_0999);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_header_has_the_documented_bytes_and_comes_back(header in header()) {
        let checked = [
            &header.kind.to_le_bytes()[..],
            &header.lane.to_le_bytes(),
            &header.length.to_le_bytes(),
            &header.thread.to_le_bytes(),
            &header.sequence.to_le_bytes(),
            &header.anchor.ticks.to_le_bytes(),
            &header.anchor.nanoseconds.to_le_bytes(),
            &header.lost.to_le_bytes(),
            &header.checksum.to_le_bytes(),
            &header.stream.to_le_bytes(),
        ]
        .concat();
        let bytes = [b"CKBL", &hash(&checked, 0).to_le_bytes()[..4], &checked].concat();
        prop_assert_eq!(&header.encode()[..], &bytes);
        prop_assert_eq!(BlockHeader::decode(&bytes), Some(header));

        let bytes = [b"CKBL", &hash(&checked[..48], 0).to_le_bytes()[..4], &checked[..48]].concat();
        prop_assert_eq!(&format_1::encode(&header)[..], &bytes);
        prop_assert_eq!(format_1::decode(&bytes), Some(BlockHeader { stream: 0, ..header }));
    }

    #[test]
    fn a_cut_or_damaged_header_is_refused(header in header(), place: Index) {
        let mut bytes = header.encode();
        prop_assert_eq!(BlockHeader::decode(&bytes[..place.index(bytes.len())]), None);
        flip_a_bit(&mut bytes, place);
        prop_assert_eq!(BlockHeader::decode(&bytes), None);
    }

    #[test]
    fn a_length_past_the_limit_is_refused(header in header(), excess in 1..4u32) {
        let length = MAX_PAYLOAD_BYTES as u32 + excess;
        prop_assert_eq!(BlockHeader::decode(&BlockHeader { length, ..header }.encode()), None);
    }

    #[test]
    fn a_cut_or_damaged_payload_breaks_the_seal(mut payload in vec(any::<u8>(), 1..200), place: Index) {
        let header = BlockHeader::default().sealing(&payload);
        prop_assert!(header.seals(&payload));
        prop_assert!(!header.seals(&payload[..place.index(payload.len())]));
        flip_a_bit(&mut payload, place);
        prop_assert!(!header.seals(&payload));
    }
}

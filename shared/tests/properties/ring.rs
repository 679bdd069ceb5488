use std::sync::atomic::AtomicU64;

use ckptrace_shared::clock::TickSource;
use ckptrace_shared::codec::{MAX_EVENT_BYTES, MAX_PATH_BYTES};
use ckptrace_shared::ring::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

#[test]
fn lanes_tile_the_ring_and_each_holds_the_longest_name_with_its_event() {
    assert_eq!(lane_offset(0), 4096);
    assert_eq!(DESCRIPTION_OFFSET, 4096 + 8 * (256 << 10) + 504 * (8 << 10));
    assert_eq!(RING_BYTES, DESCRIPTION_OFFSET + (8 << 10));
    for lane in 0..LANES {
        assert_eq!(lane_offset(lane) + lane_bytes(lane), lane_offset(lane + 1));
        assert!(lane_bytes(lane) >= CHUNK_OFFSET + MAX_PATH_BYTES + 2 * MAX_EVENT_BYTES);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_header_is_read_from_the_documented_bytes(
        (version, is_counter, [stream, wall_offset, lost]) in any::<(u32, bool, [u64; 3])>(),
        path_length in select(&[0, 1, 2007, 2008]),
        owners in vec(select(&[0, 1, 40_000, u32::MAX]), 512),
        cut: Index,
    ) {
        let path = vec![b'/'; path_length];
        let mut page = b"CKPTRING".to_vec();
        page.extend([version, is_counter.into()].map(u32::to_le_bytes).concat());
        page.extend([stream, wall_offset, lost].map(u64::to_le_bytes).concat());
        page.extend(&path);
        page.resize(2048, 0);
        page.extend(owners.iter().flat_map(|owner| owner.to_le_bytes()));

        let header = HeaderCopy::parse(&page).unwrap();
        prop_assert_eq!((header.version, header.tick_source == TickSource::Counter), (version, is_counter));
        prop_assert_eq!([header.stream, header.wall_offset, header.lost], [stream, wall_offset, lost]);
        prop_assert_eq!(header.trace_path, path);
        prop_assert!(header.used_lanes().eq((0..512).filter(|&lane| matches!(owners[lane], 1 | 40_000))));

        prop_assert!(HeaderCopy::parse(&page[..cut.index(page.len())]).is_none());
        page[cut.index(8)] ^= 1;
        prop_assert!(HeaderCopy::parse(&page).is_none());
    }

    #[test]
    fn a_lane_starts_with_length_sequence_and_thread(length: u32, sequence: u32, thread: u32) {
        let lane = [length, sequence, thread].map(u32::to_le_bytes).concat();
        prop_assert_eq!(Extent::parse_with_thread(&lane), Some((Extent { sequence, length }, thread)));
        prop_assert_eq!(&Extent { sequence, length }.word().to_le_bytes(), &lane[..8]);
        prop_assert_eq!(Extent::parse_with_thread(&lane[..11]), None);
    }

    #[test]
    fn a_rescue_survives_commits_but_no_recycling(
        sequence in prop_oneof![Just(u32::MAX), any::<u32>()],
        length in 0..1000u32,
        recycles in vec(any::<bool>(), 0..4),
    ) {
        let before = Extent { sequence, length };
        let cursor = Cursor(AtomicU64::new(before.word()));
        let rescued = cursor.rescue(|_| {
            for &recycle in &recycles {
                let extent = cursor.extent();
                if recycle { cursor.recycle() } else { cursor.commit(Extent { length: extent.length + 1, ..extent }) }
            }
        });
        prop_assert_eq!(rescued, (!recycles.contains(&true)).then_some(before));
    }
}

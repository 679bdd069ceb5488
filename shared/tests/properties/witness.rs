//! The kernel's counters, as text and in a block.

use ckptrace_shared::witness::{Counters, Reading};
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn counters_are_read_from_the_kernels_text([a, b, c, d, other]: [u64; 5]) {
        let text = format!(
            "rchar: {a}\nwchar: {b}\nread_bytes: {c}\ncancelled_write_bytes: {other}\nwrite_bytes: {d}\n"
        );
        prop_assert_eq!(Counters::parse(text.as_bytes()), Some(Counters { moved: [a, b], stored: [c, d] }));
        prop_assert_eq!(Counters::parse(&text.as_bytes()[1..]), None);
    }

    #[test]
    fn a_reading_comes_back(counters: [[[u64; 2]; 2]; 2], unrecorded: [i64; 2], parent: u32, more: Vec<u8>) {
        let [now, start] = counters.map(|[moved, stored]| Counters { moved, stored });
        let reading = Reading { now, start, unrecorded, parent };
        let bytes = reading.encode().concat();
        prop_assert_eq!(Reading::decode(&[&bytes[..], &more].concat()), Some(reading));
        prop_assert_eq!(Reading::decode(&bytes[1..]), None);
    }
}

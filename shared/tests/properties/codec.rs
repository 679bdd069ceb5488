use ckptrace_shared::codec::{MAX_EVENT_BYTES, MAX_PATH_BYTES, Malformed, Predictor, Record, encode_name};
use ckptrace_shared::event::{Event, FileKind, MpiContext, NO_OFFSET, Op};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

static LONGEST_PATH: [u8; MAX_PATH_BYTES] = [b'/'; MAX_PATH_BYTES];

/// Small values repeat, so that predictions come true; the others reach the ends of the range.
fn field() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..3u64, 1 => select(&[0x7f, 0x80, 1 << 63, u64::MAX - 1, u64::MAX]), 1 => any::<u64>()]
}

fn record() -> impl Strategy<Value = Record<'static>> {
    // More files than slots.
    let event = (select(Op::ALL), 0..12u64, proptest::array::uniform6(field())).prop_map(|(op, file, fields)| {
        let [offset, size, result, aux, start, duration] = fields;
        Record::Event(Event { op, file, offset, size, result: result as i64, aux, start, duration })
    });
    let name = (any::<u64>(), 0..5u8, select(&[0, 1, 127, 128, MAX_PATH_BYTES])).prop_map(|(key, kind, length)| {
        Record::Name { key, kind: FileKind::from_code(kind), path: &LONGEST_PATH[..length] }
    });
    let context =
        (field(), any::<bool>()).prop_map(|(tick, within_io)| Record::Context(MpiContext { tick, within_io }));
    prop_oneof![10 => event, 1 => name, 1 => context, 1 => Just(Record::Unknown)]
}

fn encode(records: &[Record]) -> Vec<u8> {
    let (mut predictor, mut chunk) = (Predictor::default(), Vec::new());
    for record in records {
        match *record {
            Record::Event(event) => predictor.encode(&event, &mut chunk),
            Record::Name { key, kind, path } => encode_name(key, kind, path, &mut chunk),
            Record::Context(context) => predictor.encode_context(context, &mut chunk),
            Record::Unknown => chunk.extend(b"\x83\0"),
        }
    }
    chunk
}

/// The records before the first that is malformed.
fn decode(mut chunk: &[u8]) -> Vec<Record<'_>> {
    let mut predictor = Predictor::default();
    std::iter::from_fn(|| predictor.decode(&mut chunk).ok()).collect()
}

#[test]
fn records_have_the_documented_bytes() {
    let write =
        Event { file: 7, offset: 0, size: 300, result: 300, aux: 3, start: 5, duration: 2, ..Event::new(Op::Write) };
    let records = [
        Record::Name { key: 7, kind: FileKind::Regular, path: b"/a" },
        Record::Event(write),
        Record::Event(Event { offset: 300, start: 8, ..write }),
        Record::Context(MpiContext { tick: 2, within_io: true }),
        Record::Event(Event { op: Op::Read, offset: 599, result: -9, start: 9, ..write }),
        Record::Event(Event { start: 11, ..Event::new(Op::Running) }),
    ];
    let bytes = [
        &b"\x80\x07\0\0\0\0\0\0\0\x01\x02/a"[..],
        b"\x29\xff\x07\0\0\0\0\0\0\0\xac\x02\x03\x0a\x02",
        b"\x00\x02\x02",
        b"\x82\x04",
        b"\x16\x01\x01\x11\x01\x02",
        b"\x43\x00\x2e\x00\x00",
    ]
    .concat();
    assert_eq!(encode(&records), bytes);
    assert_eq!(decode(&bytes), records);
}

#[test]
fn impossible_records_are_malformed() {
    let endless_varint = [0x80; 12];
    let long_name = [&b"\x80\0\0\0\0\0\0\0\0\x01\x81\x20"[..], &[b'/'; 4097]].concat();
    let long_start = [&[0][..], &endless_varint, &[0, 0]].concat();
    let (too_short, slot, two_offsets) = (b"\x83\x02\0", b"\x01\x08\0\0", b"\x44\0\0\0");
    for mut bytes in [&too_short[..], slot, two_offsets, &long_name, &long_start] {
        assert_eq!(Predictor::default().decode(&mut bytes), Err(Malformed));
    }
}

#[test]
fn what_is_unknown_is_skipped_and_still_predicts_what_follows() {
    // Two events with op 254 that move 5 bytes each, a record with tag 0xff, and a read.
    let bytes = b"\x0a\xfe\x05\x02\x03\x00\x02\x03\xff\x03abc\x02\x01\x02\x03";
    let read = Event { offset: 10, size: 5, result: 5, start: 9, duration: 3, ..Event::new(Op::Read) };
    assert_eq!(decode(bytes), [Record::Unknown, Record::Unknown, Record::Unknown, Record::Event(read)]);
    assert_eq!(Predictor::default().decode_event(&mut &bytes[..]), Err(Malformed));
}

#[test]
fn the_longest_event_fits_its_room_with_a_context() {
    let most = 1 << 63;
    let event = Event {
        op: Op::Read,
        file: 1,
        offset: most,
        size: most + 1,
        result: i64::MIN,
        aux: most,
        start: most,
        duration: most,
    };
    assert_ne!(event.offset, NO_OFFSET);
    let bytes = encode(&[Record::Context(MpiContext { tick: most, within_io: true }), Record::Event(event)]);
    assert_eq!(bytes.len(), (1 + 10) + (1 + 9 + 1 + 6 * 10));
    assert!(bytes.len() <= MAX_EVENT_BYTES);
}

#[test]
fn a_long_path_is_cut() {
    let chunk = encode(&[Record::Name { key: 1, kind: FileKind::Pipe, path: &[b'/'; 5000] }]);
    assert_eq!(decode(&chunk), [Record::Name { key: 1, kind: FileKind::Pipe, path: &LONGEST_PATH }]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn records_come_back(records in vec(record(), 0..80)) {
        let chunk = encode(&records);
        prop_assert_eq!(decode(&chunk), records);
    }

    #[test]
    fn a_cut_chunk_gives_exactly_its_whole_records(records in vec(record(), 1..30), cut: Index) {
        let chunk = encode(&records);
        let cut = cut.index(chunk.len());
        let whole = (1..records.len()).take_while(|&count| encode(&records[..count]).len() <= cut).count();
        prop_assert_eq!(decode(&chunk[..cut]), &records[..whole]);
    }

    #[test]
    fn whatever_damage_leaves_readable_can_be_written_again(
        records in vec(record(), 1..30),
        damage in vec(any::<(Index, u8)>(), 1..8),
    ) {
        let mut chunk = encode(&records);
        for (place, byte) in damage {
            *place.get_mut(&mut chunk) = byte;
        }
        let readable = decode(&chunk);
        let again = encode(&readable);
        prop_assert_eq!(decode(&again), readable);
    }

    #[test]
    fn a_quick_sequential_write_takes_three_bytes(size in 1..1u64 << 40, pause in 0..64u64, duration in 0..128u64) {
        let write = |step: u64| {
            let (offset, start) = (step * size, step * (pause + duration));
            Record::Event(Event { file: 1, offset, size, result: size as i64, start, duration, ..Event::new(Op::Write) })
        };
        let records: Vec<_> = (0..101).map(write).collect();
        prop_assert_eq!(encode(&records).len() - encode(&records[..1]).len(), 300);
    }
}

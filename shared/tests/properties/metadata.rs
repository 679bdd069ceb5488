use ckptrace_shared::metadata::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

// In their documented order.
const SOURCES: [Source; 4] = [Source::Preload, Source::Observer, Source::Strace, Source::Runner];
const ORIGINS: [Origin; 4] = [Origin::Start, Origin::Fork, Origin::Exec, Origin::Restart];
const TIMINGS: [Timing; 4] = [Timing::Full, Timing::StartsOnly, Timing::DurationsOnly, Timing::None];
const STANDINGS: [Standing; 4] = [Standing::None, Standing::Leader, Standing::Passed, Standing::Helper];

fn text() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40)
}

fn counted(text: &[u8]) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text].concat()
}

fn variant(index: usize, fields: &[&[u8]]) -> Vec<u8> {
    [&(index as u32).to_le_bytes()[..], &fields.concat()].concat()
}

#[track_caller]
fn assert_stored_as<'a, T: Metadata<'a> + PartialEq + std::fmt::Debug>(value: T, bytes: &'a [u8], cut: Index) {
    let cut = cut.index(bytes.len());
    assert_eq!(value.to_payload(&mut [0; MAX_METADATA_BYTES]), Some(bytes));
    assert_eq!(value.to_payload(&mut vec![0; cut]), None);
    assert_eq!(T::from_payload(&bytes[..cut]), None);
    assert_eq!(T::from_payload(bytes), Some(value));
}

#[test]
fn the_longest_texts_fit() {
    let text = &[b'x'; MAX_TEXT_BYTES];
    let claim = RankClaim { rank: Some(0), ..RankClaim::default() };
    let process = Process { claim, host: text, program: text, command: text, ..Process::default() };
    assert!(process.to_payload(&mut [0; MAX_METADATA_BYTES]).is_some());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_process_has_the_documented_bytes(
        (stream, predecessor, leader, pid, parent, rank) in any::<(u64, u64, u64, u32, u32, Option<u32>)>(),
        [source, origin, timing, standing] in [0..4usize, 0..4, 0..4, 0..4],
        [host, program, command] in [text(), text(), text()],
        cut: Index,
    ) {
        let bytes = [
            [stream, predecessor].map(u64::to_le_bytes).concat(),
            [source as u32, origin as u32, timing as u32, pid, parent, standing as u32].map(u32::to_le_bytes).concat(),
            rank.map_or(vec![0], |rank| [&[1], &rank.to_le_bytes()[..]].concat()),
            leader.to_le_bytes().into(),
            counted(&host),
            counted(&program),
            counted(&command),
        ];
        let (source, origin, timing) = (SOURCES[source], ORIGINS[origin], TIMINGS[timing]);
        let claim = RankClaim { standing: STANDINGS[standing], rank, leader };
        let (host, program, command) = (&host[..], &program[..], &command[..]);
        let process = Process { stream, predecessor, source, origin, timing, pid, parent, claim, host, program, command };
        let (fields, release) = (bytes.concat(), env!("CARGO_PKG_VERSION").as_bytes());
        let payload = [fields.clone(), counted(release)].concat();
        assert_eq!(process.to_payload(&mut [0; MAX_METADATA_BYTES]), Some(&payload[..]));
        assert_eq!(process.to_payload(&mut vec![0; cut.index(payload.len())]), None);
        assert_eq!(Process::from_payload(&fields[..cut.index(fields.len())]), None);
        assert_eq!((Process::from_payload(&payload), release_of(&payload)), (Some(process), Some(release)));
        // Releases before 0.2.0 wrote the fields alone.
        assert_eq!((Process::from_payload(&fields), release_of(&fields)), (Some(process), None));
    }

    #[test]
    fn an_ending_has_the_documented_bytes(code: u8, cut: Index) {
        assert_stored_as(Ending::Exit(code), &variant(0, &[&[code]]), cut);
        assert_stored_as(Ending::Signal(code), &variant(1, &[&[code]]), cut);
        assert_stored_as(Ending::Exec, &variant(2, &[]), cut);
        assert_stored_as(Ending::Recovered, &variant(3, &[]), cut);
        assert_stored_as(Ending::Detached, &variant(4, &[]), cut);
    }

    #[test]
    fn a_note_has_the_documented_bytes(a in text(), b in text(), count: u64, cut: Index) {
        let (first, second, number) = (&counted(&a), &counted(&b), &count.to_le_bytes());
        assert_stored_as(Note::Unobserved { reason: &a }, &variant(0, &[first]), cut);
        assert_stored_as(Note::Untraceable { program: &a, reason: &b }, &variant(1, &[first, second]), cut);
        assert_stored_as(Note::Filtered { include: &a, exclude: &b }, &variant(2, &[first, second]), cut);
        assert_stored_as(Note::SizeLimit { bytes: count }, &variant(3, &[number]), cut);
        assert_stored_as(Note::SkippedLines { log: &a, count }, &variant(4, &[first, number]), cut);
        assert_stored_as(Note::Warning { text: &a }, &variant(5, &[first]), cut);
        assert_stored_as(Note::Removed, &variant(6, &[]), cut);
    }

    #[test]
    fn a_text_longer_than_its_payload_is_refused(text in text(), length in 40..=u64::MAX) {
        let payload = variant(5, &[&length.to_le_bytes(), &text]);
        prop_assert_eq!(Note::from_payload(&payload), None);
    }

    #[test]
    fn an_unknown_variant_is_refused(index in 7..=u32::MAX as usize, rest in text()) {
        let payload = variant(index, &[&rest]);
        prop_assert_eq!(Note::from_payload(&payload), None);
        prop_assert_eq!(Ending::from_payload(&payload), None);
    }
}

//! Seeded property tests of the line parser.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::clock::{Clock, DAY, Style};
use super::syntax::{Line, SECOND, Shape, Stamp};
use super::values::{self, Arguments, Fd};

/// Data that looks like strace's own punctuation is the likeliest to mislead.
fn data() -> impl Strategy<Value = Vec<u8>> {
    let pieces = ["\"", "\\", ") = 1", ", ", "<", ">", " <0.5>", "[pid 9] ", " <unfinished ...>", "\n", "7", "{"];
    let piece =
        prop_oneof![prop::sample::select(pieces.to_vec()).prop_map(Vec::from), any::<u8>().prop_map(|b| vec![b])];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

/// As strace prints a string, or a path under `-y` if `also` has the angle brackets.
fn escaped(bytes: &[u8], also: &[u8], hex: bool) -> String {
    let escape = |&byte: &u8| match byte {
        _ if hex => format!("\\x{byte:02x}"),
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b'\n' => "\\n".into(),
        b' '..=b'~' if !also.contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    bytes.iter().map(escape).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_call_reads_back_whatever_its_data_holds(
        (pid, bracketed) in (1..4_000_000u32, any::<bool>()),
        (second, microsecond, duration) in (1_000_000_000..2_000_000_000u64, 0..1_000_000u64, prop::option::of(0..1_000_000u64)),
        (path, written, hex) in (data(), data(), any::<bool>()),
        (fd, result) in (0..2000u32, 0..1i64 << 40),
    ) {
        let path = [b"/", &path[..]].concat();
        let who = if bracketed { format!("[pid {pid:5}]") } else { pid.to_string() };
        let (label, string) = (escaped(&path, b"<>", hex), escaped(&written, b"", hex));
        let took = duration.map_or(String::new(), |duration| format!(" <0.{duration:06}>"));
        let text = format!("{who} {second}.{microsecond:06} write({fd}<{label}>, \"{string}\", {result}) = {result}{took}");

        let line = Line::parse(text.as_bytes());
        prop_assert_eq!((line.shape, line.pid, line.duration), (Shape::Finished, Some(pid), duration.map(|d| d * 1000)));
        prop_assert_eq!(line.stamp.unwrap().nanoseconds, second * SECOND + microsecond * 1000);
        prop_assert_eq!(values::result(text[line.result].as_bytes()), Some(result));
        let [descriptor, string, size] = Arguments::of(text[line.arguments].as_bytes()).first();
        let descriptor = Fd::parse(descriptor);
        prop_assert_eq!((descriptor.number, descriptor.label.map(values::unescape)), (Some(fd), Some(path)));
        prop_assert_eq!((values::string(string), values::number(size)), (Some(written), Some(result as u64)));
    }

    #[test]
    fn any_line_gives_ranges_within_itself(start in "(|7 |7 10:00:00 )(|write\\(|<... read resumed>)", rest in data()) {
        let text = [start.as_bytes(), &rest].concat();
        let line = Line::parse(&text);
        prop_assert!(text.get(line.result).is_some());
        prop_assert!(Arguments::of(&text[line.arguments]).count() <= text.len());
    }

    #[test]
    fn times_of_day_go_on_past_midnight(start in 0..DAY, pauses in prop::collection::vec(0..DAY / 2, 1..20)) {
        let (mut clock, mut time) = (Clock::new(Style::OfDay, start), start);
        for pause in pauses {
            time += pause;
            prop_assert_eq!(clock.read(Some(Stamp { nanoseconds: time % DAY, of_day: true, has_fraction: true })), time);
        }
    }
}

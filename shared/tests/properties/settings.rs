use ckptrace_shared::settings::{matches, matches_any, parse_number, parse_size};
use proptest::prelude::*;
use proptest::sample::select;

const UNITS: &[(&str, u128)] = &[
    ("", 1),
    ("B", 1),
    ("K", 1 << 10),
    ("kB", 1_000),
    ("Mi", 1 << 20),
    ("MB", 1_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("T", 1 << 40),
];

/// The rule for one pattern and the text that it must match from the start, by plain recursion.
fn glob(pattern: &[u8], path: &[u8]) -> bool {
    match (pattern, path) {
        ([], [] | [b'/', ..]) => true,
        ([b'*', rest @ ..], _) => (0..=path.len()).any(|taken| glob(rest, &path[taken..])),
        ([wanted, pattern @ ..], [found, path @ ..]) => (wanted == found || *wanted == b'?') && glob(pattern, path),
        _ => false,
    }
}

#[test]
fn what_is_no_size_is_refused() {
    for text in ["", " ", "G", "-1", "1e3", "1,5G", "1.2.3", "1 G B", "1X", "1KiBs", "16777216T", "\u{663}"] {
        assert_eq!(parse_size(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn a_pattern_matches_whole_components() {
    let path = b"/scratch/run1/out.dat";
    for pattern in ["/scratch", "/scratch/", "/", "run?", "*.dat", "run1/out.dat", "/x : /scratch/*/out.dat"] {
        assert!(matches_any(pattern.as_bytes(), path), "{pattern:?}");
    }
    for pattern in ["", ":", "/scr", "/run1", "un1", "*.da", "/scratch/run1/out.dat/more"] {
        assert!(!matches_any(pattern.as_bytes(), path), "{pattern:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_number_reads_as_the_standard_library_reads_it(text in "[0-9]{0,22}|[0-9a-gA-G -]{0,18}", radix in select(&[10, 16])) {
        prop_assert_eq!(parse_number(text.as_bytes(), radix), u64::from_str_radix(&text, radix).ok());
    }

    #[test]
    fn a_size_reads_in_any_case_and_spacing(
        whole in prop_oneof![0..2000u64, any::<u64>()],
        thousandths in proptest::option::of(0..1000u128),
        (unit, multiple) in select(UNITS),
        [before, between, after] in ["[ \t]?", " ?", "[ \r\n]{0,2}"],
    ) {
        let fraction = thousandths.map(|thousandths| format!(".{thousandths:03}")).unwrap_or_default();
        let text = format!("{before}{whole}{fraction}{between}{unit}{after}");
        let expected = u64::try_from((u128::from(whole) * 1000 + thousandths.unwrap_or(0)) * multiple / 1000).ok();
        for text in [text.to_lowercase(), text.to_uppercase(), text] {
            prop_assert_eq!(parse_size(text.as_bytes()), expected);
        }
    }

    #[test]
    fn a_long_fraction_is_refused_or_right(fraction in "[0-9]{1,25}", (unit, multiple) in select(UNITS)) {
        let expected = fraction.parse::<u128>().unwrap() * multiple / 10u128.pow(fraction.len() as u32);
        let size = parse_size(format!("0.{fraction}{unit}").as_bytes());
        prop_assert!(size.is_none_or(|size| u128::from(size) == expected));
    }

    #[test]
    fn matching_agrees_with_plain_recursion(pattern in "/?[ab*?]{1,3}(/[ab*?]{1,2})?", path in "(/[ab]{1,3}){1,3}") {
        let starts = path.match_indices('/').map(|(at, _)| at + 1).filter(|_| !pattern.starts_with('/'));
        let expected = [0].into_iter().chain(starts).any(|start| glob(pattern.as_bytes(), &path.as_bytes()[start..]));
        prop_assert_eq!(matches(pattern.as_bytes(), path.as_bytes()), expected);
    }
}

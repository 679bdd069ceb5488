//! Lengths of time as people type them: `90 min`, `1h30m`, `2.5H`, `01:30:00`.
//! The HTML page has the same rules in `templates/timespan.js`.

const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
const YEAR: f64 = 365.25 * DAY;

/// Seconds, zero or more. It serves as a clap value parser; `allow_hyphen_values` lets `-5s` reach it.
pub fn parse(typed: &str) -> Result<f64, String> {
    let lowered = typed.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_lowercase();
    let text = lowered.strip_prefix('+').unwrap_or(&lowered);
    if text.starts_with(['-', '\u{2212}']) {
        return Err("a time cannot be negative".into());
    }
    let seconds = if text.contains(':') { clock(text) } else { sum_of_terms(text) }?;
    // Within these bounds, no product or ratio of two times leaves the range of a number.
    match seconds {
        _ if seconds > 1e9 * YEAR => Err("a time must be finite, and at most a billion years".into()),
        _ if seconds > 0.0 && seconds < 1e-12 => Err("it is too short: the least is 0.001ns".into()),
        _ => Ok(seconds),
    }
}

/// As [`parse`], but more than zero.
pub fn parse_positive(typed: &str) -> Result<f64, String> {
    parse(typed).and_then(|seconds| if seconds > 0.0 { Ok(seconds) } else { Err("it must be more than zero".into()) })
}

/// `hours:minutes:seconds`, after `days-` as batch systems write it.
fn clock(text: &str) -> Result<f64, String> {
    let (days, rest) = text.split_once('-').unwrap_or(("0", text));
    let field = |digits: &str| digits.parse::<f64>().ok().filter(|_| digits.starts_with(|c: char| c.is_ascii_digit()));
    let fields: Option<Vec<f64>> = [days].into_iter().chain(rest.split(':')).map(field).collect();
    match fields.as_deref() {
        Some(&[days, hours, minutes, seconds]) if minutes < 60.0 && seconds < 60.0 => {
            Ok(days * DAY + hours * HOUR + minutes * MINUTE + seconds)
        }
        Some(&[_, first, second]) => Err(format!("it is ambiguous: write {first}h{second}m or {first}m{second}s")),
        _ => Err("a time with colons is hours:minutes:seconds, as in 01:30:00".into()),
    }
}

fn sum_of_terms(text: &str) -> Result<f64, String> {
    let (mut rest, mut total, mut last_unit) = (text, 0.0, f64::INFINITY);
    loop {
        let (digits, after) = rest.split_at(number_length(rest));
        let value = number(digits, rest)?;
        let after = after.trim_start();
        let (name, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        if name.is_empty() {
            return Err(format!("{digits} needs a unit, as in {digits}s, {digits}min or {digits}h"));
        }
        let unit = unit(name).ok_or_else(|| format!("{name} is not a unit: use ms, s, min, h, d, w, month or y"))?;
        if unit >= last_unit {
            return Err("it is ambiguous: name each unit once, the largest first, as in 1h30m".into());
        }
        (total, last_unit) = (total + value * unit, unit);
        let after = after.strip_prefix('.').filter(|after| !after.starts_with(char::is_numeric)).unwrap_or(after);
        rest = after.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        rest = rest.strip_prefix("and ").unwrap_or(rest).trim_start();
        if rest.is_empty() {
            return Ok(total);
        }
    }
}

fn number_length(text: &str) -> usize {
    let run = |text: &str| text.find(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ',')).unwrap_or(text.len());
    let mantissa = run(text);
    let exponent = text[mantissa..].strip_prefix('e').map(|after| after.strip_prefix(['+', '-']).unwrap_or(after));
    match exponent {
        Some(digits) if run(digits) > 0 => text.len() - digits.len() + run(digits),
        _ => mantissa,
    }
}

/// A comma is a decimal mark, unless it could as well separate thousands.
fn number(digits: &str, rest: &str) -> Result<f64, String> {
    if digits.split_once(',').is_some_and(|(_, after)| after.split([',', '.']).next().unwrap_or("").len() == 3) {
        return Err(format!("the comma in {digits} is ambiguous: leave it out, or write a decimal point"));
    }
    digits.replace(',', ".").parse().map_err(|_| match rest {
        _ if rest.starts_with("inf") || rest.starts_with("nan") => "a time must be finite".into(),
        _ => "expected a number and a unit, as in 45s, 90min, 1h30m or 2.5d".into(),
    })
}

fn unit(name: &str) -> Option<f64> {
    Some(match name {
        "ns" | "nsec" | "nanosecond" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "wk" | "wks" | "week" | "weeks" => 7.0 * DAY,
        "mo" | "month" | "months" => YEAR / 12.0,
        "y" | "yr" | "yrs" | "year" | "years" => YEAR,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_times_as_people_type_them() {
        let ninety_minutes =
            ["90 min", "1h30m", "1H30M", "1.5H", "1,5 h", " 5400s\r\n", "5.4e3s", "01:30:00", "1 hour and 30 minutes"];
        for typed in ninety_minutes.into_iter().chain(["1 hr., 30 min.", "+90\u{a0}Minutes", "\u{feff}0-1:30:00"]) {
            assert_eq!(parse(typed), Ok(5400.0), "{typed}");
        }
        for (typed, seconds) in [("0s", 0.0), ("250ms", 0.25), (".5s", 0.5), ("2-00:00:01", 172801.0), ("1y", YEAR)] {
            assert_eq!(parse(typed), Ok(seconds), "{typed}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        let cases = [
            ("90", "needs a unit"),
            ("1h30", "30 needs a unit"),
            ("1:30", "ambiguous"),
            ("1,000h", "ambiguous"),
            ("5m5m", "ambiguous"),
            ("1:75:00", "hours:minutes:seconds"),
            ("-5s", "negative"),
            ("1h -5m", "expected a number"),
            ("inf", "finite"),
            ("NaNs", "finite"),
            ("1e999h", "finite"),
            ("3 parsecs", "parsecs is not a unit"),
            ("", "expected a number"),
        ];
        for (typed, cause) in cases {
            assert!(parse(typed).is_err_and(|message| message.contains(cause)), "{typed}: {:?}", parse(typed));
        }
        assert!(parse_positive("0s").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_time_or_a_message(typed in "[0-9.,:eE+ µhmsd-]{0,12}|\\PC{0,8}") {
            prop_assert!(parse(&typed).map_or(true, |seconds| seconds.is_finite() && seconds >= 0.0));
        }

        #[test]
        fn terms_add_up(hours in 0..999u32, minutes in 0..60u32, seconds in 0..60u32) {
            let expected = Ok(f64::from(hours * 3600 + minutes * 60 + seconds));
            prop_assert_eq!(&parse(&format!("{hours}H {minutes}min{seconds} s")), &expected);
            prop_assert_eq!(&parse(&format!("{hours}:{minutes:02}:{seconds:02}")), &expected);
        }
    }
}

//! The `CKPTRACE_*` variables, and how their values read.

pub const DIR: &str = "CKPTRACE_DIR";
pub const MAX_SIZE: &str = "CKPTRACE_MAX_SIZE";
pub const RANK_VAR: &str = "CKPTRACE_RANK_VAR";
pub const INCLUDE: &str = "CKPTRACE_INCLUDE";
pub const EXCLUDE: &str = "CKPTRACE_EXCLUDE";
pub const SHM_DIR: &str = "CKPTRACE_SHM_DIR";
/// `monotonic` keeps the tracer off the CPU's counter.
pub const CLOCK: &str = "CKPTRACE_CLOCK";
/// The `ckptrace` binary. `run` sets it, and the tracer then starts `mtcp_restart` through `ckptrace observe`.
pub const OBSERVER: &str = "CKPTRACE_OBSERVER";
/// The folder of the `ckptrace job` that has charge of this process.
pub const JOB: &str = "CKPTRACE_JOB";
/// `job` sets it unless it is to leave DMTCP as slow as it is.
pub const FAST: &str = "CKPTRACE_FAST";
/// What one traced program tells the next. It starts with the sender's stream in hex and a comma.
pub const LINEAGE: &str = "CKPTRACE_LINEAGE";

pub const DEFAULT_DIR: &str = "ckptrace-out";
pub const DEFAULT_SHM_DIR: &str = "/dev/shm";
pub const DEFAULT_MAX_SIZE: u64 = 1 << 30;
pub const LIBRARY_NAME: &str = "libckptrace.so";
/// The modes of what ckptrace creates. A trace holds commands and paths, so it is its owner's alone.
pub const FOLDER_MODE: u32 = 0o700;
pub const FILE_MODE: u32 = 0o600;

/// Digits only; `None` on overflow.
pub fn parse_number(digits: &[u8], radix: u32) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}

/// A size such as `4096`, `500M`, `1.5 GiB` or `2gb`. `KB`, `MB` and so on count in thousands, the others in 1,024s.
pub fn parse_size(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii();
    let number_length = text.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
    let (number, unit) = text.split_at_checked(number_length)?;
    let multiple = match unit.trim_ascii() {
        [] | [b'b' | b'B'] => 1,
        [prefix, rest @ ..] => {
            let power = b"kmgt".iter().position(|letter| *letter == prefix.to_ascii_lowercase())?;
            let base: u64 = match rest {
                [] | [b'i' | b'I'] | [b'i' | b'I', b'b' | b'B'] => 1024,
                [b'b' | b'B'] => 1000,
                _ => return None,
            };
            base.pow(power as u32 + 1)
        }
    };
    let mut parts = number.splitn(2, |&byte| byte == b'.');
    let whole = parse_number(parts.next()?, 10)?.checked_mul(multiple)?;
    let Some(fraction) = parts.next() else { return Some(whole) };
    let scale = 10u64.checked_pow(fraction.len() as u32)?;
    whole.checked_add(parse_number(fraction, 10)?.checked_mul(multiple)?.checked_div(scale)?)
}

/// Whether `path` matches one of the colon-separated `patterns`.
pub fn matches_any(patterns: &[u8], path: &[u8]) -> bool {
    patterns.split(|&byte| byte == b':').any(|pattern| matches(pattern.trim_ascii(), path))
}

/// Whether `pattern` matches `path` or a folder above it. `*` stands for any text and `?` for one byte.
/// A pattern that does not start with `/` may start at any component.
pub fn matches(pattern: &[u8], path: &[u8]) -> bool {
    match pattern {
        [] => false,
        [b'/', ..] => matches_from_start(pattern, path),
        _ => (0..path.len())
            .filter(|&start| start == 0 || path.get(start - 1) == Some(&b'/'))
            .any(|start| path.get(start..).is_some_and(|rest| matches_from_start(pattern, rest))),
    }
}

fn matches_from_start(pattern: &[u8], path: &[u8]) -> bool {
    let pattern = pattern.strip_suffix(b"/").unwrap_or(pattern);
    let (mut in_pattern, mut in_path) = (0, 0);
    let mut last_star = None;
    loop {
        match (pattern.get(in_pattern), path.get(in_path)) {
            (None, None | Some(b'/')) => return true,
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_path));
            }
            (Some(wanted), Some(found)) if wanted == found || *wanted == b'?' => {
                in_pattern += 1;
                in_path += 1;
            }
            _ => match last_star {
                Some((after_star, taken)) if taken < path.len() => {
                    (in_pattern, in_path) = (after_star, taken + 1);
                    last_star = Some((in_pattern, in_path));
                }
                _ => return false,
            },
        }
    }
}

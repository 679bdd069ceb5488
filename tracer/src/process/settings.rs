//! The `CKPTRACE_*` variables, copied at the start because programs overwrite their environment.

use core::ffi::CStr;

use ckptrace_shared::settings::{self as names, parse_size};

use crate::os::cells::SetAtStart;
use crate::os::file;
use crate::os::text::{Text, value_of};
use crate::recorder::warn::{self, Topic};

/// Leaves room for a file's name in the ring's header.
const MAX_DIRECTORY_BYTES: usize = 1800;
const ENTRY_BYTES: usize = 4000;
const OTHERS: [&str; 9] = [
    names::SHM_DIR,
    names::OBSERVER,
    names::RANK_VAR,
    names::MAX_SIZE,
    names::CLOCK,
    names::INCLUDE,
    names::EXCLUDE,
    names::JOB,
    names::FAST,
];

pub struct Settings {
    /// Entries of the form `NAME=value`, each ended by a zero byte. The trace directory is first, and absolute.
    entries: [u8; ENTRY_BYTES],
    pub max_size: u64,
    pub monotonic: bool,
}

static SETTINGS: SetAtStart<Settings> = SetAtStart::new(Settings { entries: [0; _], max_size: 0, monotonic: false });

pub fn get() -> &'static Settings {
    SETTINGS.get()
}

/// # Safety
/// As for [`SetAtStart::change`].
#[inline(never)]
pub unsafe fn load<'a>(variable: &dyn Fn(&[u8]) -> Option<&'a [u8]>) {
    // SAFETY: the caller vouches for it.
    unsafe { SETTINGS.change(|settings| settings.load(variable)) }
}

impl Settings {
    fn load<'a>(&mut self, variable: &dyn Fn(&[u8]) -> Option<&'a [u8]>) {
        let variable = |name: &str| variable(name.as_bytes()).filter(|value| !value.trim_ascii().is_empty());
        let may_complain = !warn::has_told(Topic::Settings).get();
        let complain = |name: &str, problem: &[u8]| {
            warn::has_told(Topic::Settings).set(true);
            if may_complain {
                warn::always(&[name.as_bytes(), problem]);
            }
        };

        self.entries.fill(0);
        let mut text = Text::new(&mut self.entries);
        // A job script with CRLF line ends leaves the CR in each value.
        let given = variable(names::DIR).map(|directory| directory.strip_suffix(b"\r").unwrap_or(directory));
        let usable = given.filter(|directory| directory.len() <= MAX_DIRECTORY_BYTES);
        if given != usable {
            complain(names::DIR, b" is longer than 1800 bytes; using ckptrace-out");
        }
        let directory = usable.unwrap_or(names::DEFAULT_DIR.as_bytes());
        text.push(names::DIR.as_bytes()).push(b"=");
        if !directory.starts_with(b"/") {
            text.fill(file::current_directory);
            text.push(b"/");
        }
        text.push(directory).push(b"\0");

        for name in OTHERS {
            let Some(value) = variable(name).map(<[u8]>::trim_ascii) else { continue };
            if text.bytes().len() + name.len() + value.len() + 3 > ENTRY_BYTES {
                complain(name, b" is too long, and is ignored");
            } else {
                text.push(name.as_bytes()).push(b"=").push(value).push(b"\0");
            }
        }
        self.entries[ENTRY_BYTES - 1] = 0;

        let max_size = self.value(names::MAX_SIZE).map(parse_size);
        if max_size == Some(None) {
            complain(names::MAX_SIZE, b" is not a size such as 500M or 2GiB; using 1GiB");
        }
        self.max_size = max_size.flatten().unwrap_or(names::DEFAULT_MAX_SIZE);
        let clock = self.value(names::CLOCK).map(|clock| clock.eq_ignore_ascii_case(b"monotonic"));
        if clock == Some(false) {
            complain(names::CLOCK, b" can only be monotonic, and is ignored");
        }
        self.monotonic = clock == Some(true);
    }

    pub fn entries(&self) -> impl Iterator<Item = &CStr> {
        let mut rest = &self.entries[..];
        core::iter::from_fn(move || {
            let entry = CStr::from_bytes_until_nul(rest).ok().filter(|entry| !entry.is_empty())?;
            rest = rest.get(entry.count_bytes() + 1..)?;
            Some(entry)
        })
    }

    /// A zero byte follows the value.
    #[inline(never)]
    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.entries().find_map(|entry| value_of(entry.to_bytes(), name.as_bytes()))
    }

    pub fn directory(&self) -> &[u8] {
        self.value(names::DIR).unwrap_or_default()
    }
}

//! The evidence on whether a save was finished: its size beside earlier saves, and how its process went on.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ckptrace_shared::metadata::Ending;

use super::shares::Share;
use crate::model::job::{Job, Member};
use crate::model::report::State;
use crate::model::summary::Sequel;
use crate::paths;
use crate::read::Time;

/// A process that cleans up after an interruption has died by then.
pub const CLEANUP: Time = 10_000_000_000;
/// One that does not clean up has been seen dead by then.
pub const PROMPT: Time = 100_000_000;
/// A launcher that has lost a rank has ended by then. Slurm's takes half a minute.
const LINGERING: Time = 50_000_000_000;
/// A process's own `ckptrace run` is among so many that started before it.
const MOST_RUNNERS: usize = 1024;
pub const SMALLER: &str = "may be unfinished: the save is smaller than those before it";

/// A save's size, beside the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// They follow a rule, and so does it.
    Exact,
    /// They follow a rule, and it falls short.
    Short,
    /// They vary, but not by so much.
    Low,
    Untold,
}

/// Those of `earlier` that have the same kinds of file as `last`.
pub fn alike<'a, 'b>(last: &Share, earlier: &[&'a Share<'b>]) -> Vec<&'a Share<'b>> {
    let names = shapes(last);
    earlier.iter().copied().filter(|share| shapes(share) == names).collect()
}

/// How many files of each kind of name a save has.
fn shapes(share: &Share) -> BTreeMap<String, usize> {
    let mut shapes = BTreeMap::new();
    share.paths().into_iter().for_each(|path| *shapes.entry(paths::pattern(path)).or_default() += 1);
    shapes
}

/// Sizes follow a rule if they stay the same, or change by the same amount.
pub fn fit(earlier: &[u64], bytes: u64) -> Fit {
    let (sizes, bytes) = (Vec::from_iter(earlier.iter().map(|&size| i128::from(size))), i128::from(bytes));
    let Some((&least, &most)) = sizes.iter().min().zip(sizes.iter().max()) else { return Fit::Untold };
    match sizes[..] {
        [.., a, b] if bytes == 2 * b - a => Fit::Exact,
        [.., a, b] if a == b && bytes < b => Fit::Short,
        [.., a, b, c] if b - a == c - b && bytes < 2 * c - b => Fit::Short,
        _ if bytes < least - (most - least).max(least / 8) => Fit::Low,
        _ => Fit::Untold,
    }
}

/// How a process that did not end well went on from its last save.
pub struct Death {
    /// It lived this long afterwards.
    pub after: Time,
    /// Or less by this much, if only its launcher's end tells.
    lingering: Time,
    /// It ended through its own code, which may have closed the file.
    pub may_clean_up: bool,
    /// SIGKILL, which gives no time for that.
    pub is_sudden: bool,
}

impl Death {
    pub fn of(job: &Job, member: &Member, last: &Share, next: Option<&Sequel>) -> Self {
        let is_its = |runner: &&Member| {
            runner.host == member.host
                && (runner.identity.pid == member.identity.pid || member.rank.is_some())
                && (runner.identity.start..runner.fate.end).contains(&member.identity.start)
        };
        let runner = job.runners_before(member.identity.start).rev().take(MOST_RUNNERS).find(is_its);
        let own_ending = runner.filter(|it| it.identity.pid == member.identity.pid).unwrap_or(member).fate.ending;
        let is_sudden = own_ending == Some(Ending::Signal(libc::SIGKILL as u8));
        let has_complained = member.aligned(member.passes().last_stderr_write) >= last.end;
        let now = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_nanos() as Time);
        let lived_until = match member.state {
            // A process may hang for good after its traceback.
            _ if next.is_some_and(|next| next.is_stderr) => member.fate.end,
            State::Running => now(),
            State::Killed => runner.map_or(member.fate.end, |runner| runner.fate.end),
            _ => member.fate.end,
        };
        let is_launchers = lived_until != member.fate.end
            && member.state == State::Killed
            && runner.is_some_and(|it| it.identity.pid != member.identity.pid);
        Self {
            lingering: if is_launchers { LINGERING } else { 0 },
            after: member.aligned(lived_until).saturating_sub(last.end),
            may_clean_up: member.state == State::Exited
                || member.state == State::Killed && has_complained && !is_sudden,
            is_sudden,
        }
    }

    /// It lived too long afterwards to have been dying during the save.
    pub fn has_lasted(&self) -> bool {
        self.after > CLEANUP + self.lingering
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_set_beside_the_earlier_ones() {
        for (earlier, bytes, due) in [
            (&[][..], 1, Fit::Untold),
            (&[80], 80, Fit::Untold),
            (&[80], 30, Fit::Low),
            (&[80, 80], 80, Fit::Exact),
            (&[80, 80], 79, Fit::Short),
            (&[80, 80], 81, Fit::Untold),
            (&[60, 70, 80], 90, Fit::Exact),
            (&[60, 70, 80], 80, Fit::Short),
            (&[80, 70, 60], 50, Fit::Exact),
            (&[83, 78, 80], 75, Fit::Untold),
            (&[83, 78, 80], 60, Fit::Low),
        ] {
            assert_eq!(fit(earlier, bytes), due, "{earlier:?} {bytes}");
        }
    }
}

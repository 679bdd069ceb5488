//! Holds each process's trace against the kernel's counters. `docs/reference/coverage.md` gives the method.
//!
//! The kernel adds a child's counters to its parent's when that waits for it. So the processes are settled from the
//! youngest on, and each hands its parent a [`Balance`] of what is already accounted for.

mod lives;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ckptrace_shared::event::unseen;
use ckptrace_shared::metadata::{Ending, Origin, Source};
use ckptrace_shared::witness::{Counters, unrecorded_step};

use self::lives::Life;
use super::blind_spots::untraced_programs;
use crate::model::job::{Job, Member};
use crate::model::report::{Coverage, Remainder};
use crate::model::summary::{Account, Both, KernelLook, READ, WRITE};
use crate::read::Time;
use crate::{dmtcp, paths};

const KIB: i128 = 1 << 10;
const MIB: i128 = 1 << 20;
/// What the loader and the C library may read and write for one program without a call that can be hooked.
const FLOOR: Both<i128> = [64 * KIB, 4 * KIB];
const MOST_SUSPECTS: usize = 4;

/// What is known of the counters of some processes, and what is not.
#[derive(Clone, Default)]
struct Balance<'a> {
    /// The bytes of the kernel's two kinds of counter that are accounted for.
    moved: Both<i128>,
    stored: Both<i128>,
    /// By how much `moved` may be off.
    tolerance: Both<i128>,
    jumps: i128,
    changes: i128,
    mapped_for_writing: i128,
    /// How many of the processes have a part that is not checked yet.
    open: u64,
    /// Who may have made I/O that is not accounted for: programs without a trace, and those whose trace has no end.
    untraced: Vec<&'a str>,
    unended: Vec<&'a str>,
    /// The programs with asynchronous requests that are not followed.
    asynchronous: Vec<&'a str>,
    /// The last moment at which one of them is known to have lived.
    end: Time,
}

impl<'a> Balance<'a> {
    fn add(&mut self, other: &Self) {
        for way in [READ, WRITE] {
            self.moved[way] += other.moved[way];
            self.stored[way] += other.stored[way];
            self.tolerance[way] += other.tolerance[way];
        }
        (self.jumps, self.changes) = (self.jumps + other.jumps, self.changes + other.changes);
        self.mapped_for_writing += other.mapped_for_writing;
        (self.open, self.end) = (self.open + other.open, self.end.max(other.end));
        let lists = [&mut self.untraced, &mut self.unended, &mut self.asynchronous];
        for (ours, theirs) in lists.into_iter().zip([&other.untraced, &other.unended, &other.asynchronous]) {
            theirs.iter().for_each(|&program| suspect(ours, program));
        }
    }

    fn with(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.add(other);
        both
    }

    /// All that the stream of `member` explains.
    fn of(member: &'a Member, account: &Account) -> Self {
        let has_end = matches!(member.fate.ending, Some(Ending::Exit(_) | Ending::Exec))
            || member.identity.source != Source::Preload;
        let untold =
            if has_end { 0 } else { unrecorded_step(account.in_all.iter().map(|it| it.unsigned_abs() / 2).sum()) * 2 };
        // The last blocks of a stream without an end may have been written by whoever collected its ring.
        let later = if member.identity.source == Source::Preload { account.later_trace_bytes.into() } else { 0 };
        let surely_later = if has_end { later } else { 0 };
        let is_unseen = [unseen::IO_URING, unseen::KERNEL_AIO].iter().any(|way| member.extras().unseen.contains(way));
        let program = |applies: bool| Vec::from_iter(applies.then_some(&*member.identity.program));
        Self {
            moved: [account.in_all[READ].into(), i128::from(account.in_all[WRITE]) + surely_later],
            stored: account.in_files.map(i128::from),
            tolerance: [FLOOR[READ] + i128::from(untold), i128::from(untold) + later - surely_later],
            jumps: account.jumps.into(),
            changes: account.changes.into(),
            mapped_for_writing: account.mapped_for_writing.into(),
            unended: program(!has_end),
            asynchronous: program(is_unseen),
            end: member.fate.end,
            ..Self::default()
        }
    }

    fn count(&mut self, counters: Counters) {
        for way in [READ, WRITE] {
            self.moved[way] += i128::from(counters.moved[way]);
            self.stored[way] += i128::from(counters.stored[way]);
        }
    }

    /// What the kernel's `counters` hold beyond this. It is `None` if they hold less, and so do not count all of it.
    fn remainder(&self, counters: Counters) -> Option<Both<u64>> {
        let mut remainder = [0; 2];
        for way in [READ, WRITE] {
            let (counted, tolerance) = (i128::from(counters.moved[way]), self.tolerance[way] + FLOOR[WRITE]);
            let beyond = counted - self.moved[way];
            // A call that another thread had under way at the look is explained, and not yet counted.
            if beyond < -tolerance - counted / 100 {
                return None;
            }
            let beyond = if beyond > tolerance { beyond } else { 0 };
            let in_pages =
                self.beyond_in_pages(way, i128::from(counters.stored[way]) - self.stored[way] - beyond, beyond);
            remainder[way] = u64::try_from(beyond + in_pages).unwrap_or(u64::MAX);
        }
        Some(remainder)
    }

    /// The part of an `excess` of pages that stands for asynchronous or mapped I/O, which `moved` leaves out.
    ///
    /// A small write counts a whole page, which can have 2 MiB. So without another sign, only an excess counts that no
    /// such rounding can explain. `unseen` bytes may have come in writes of any size.
    fn beyond_in_pages(&self, way: usize, excess: i128, unseen: i128) -> i128 {
        let of_changes = self.changes * 16 * KIB;
        let allowance = match way {
            _ if !self.asynchronous.is_empty() => MIB + of_changes + self.jumps * 8 * KIB,
            // Programs and libraries are paged in too.
            READ => return 0,
            _ if unseen > 0 => i128::MAX,
            _ if !self.untraced.is_empty() => 4 * MIB + of_changes + self.jumps * 2 * MIB,
            _ => 64 * MIB + of_changes + self.jumps * 2 * MIB,
        };
        let mapped = if way == WRITE { excess.min(self.mapped_for_writing) } else { 0 };
        if excess > allowance {
            excess
        } else if mapped > MIB {
            mapped
        } else {
            0
        }
    }
}

fn suspect<'a>(suspects: &mut Vec<&'a str>, program: &'a str) {
    if !suspects.contains(&program) && (suspects.len() < MOST_SUSPECTS || is_ckptrace(program)) {
        suspects.push(program);
    }
}

/// It does not trace itself, and its I/O is not the job's.
fn is_ckptrace(program: &str) -> bool {
    paths::base(program) == "ckptrace"
}

#[derive(Default)]
struct Books<'a> {
    remainders: BTreeMap<Vec<&'a str>, Both<u64>>,
    unchecked: u64,
}

/// `None` if the trace has none of the kernel's counters.
pub fn find(job: &Job) -> Option<Coverage> {
    let accounts = || job.members.iter().filter_map(|member| member.account.as_deref());
    accounts().find(|account| account.look.is_some())?;
    let lives = lives::find(job, &untraced_programs(job));
    let (mut books, mut children) = (Books::default(), vec![Vec::new(); lives.len()]);
    for life in lives.iter().rev() {
        let balance = books.settle(life, children.pop().unwrap_or_default());
        match life.parent {
            Some(parent) => children[parent].push(balance),
            None => books.unchecked += balance.open,
        }
    }
    let remainders = books.remainders.into_iter().map(|(programs, [bytes_read, bytes_written])| Remainder {
        programs: programs.into_iter().map(String::from).collect(),
        bytes_read,
        bytes_written,
    });
    let mut remainders: Vec<_> = remainders.collect();
    remainders.sort_by_key(|it| Reverse(it.bytes_read.saturating_add(it.bytes_written)));
    let explained = |way: usize| accounts().map(|account| account.in_files[way]).fold(0, u64::saturating_add);
    Some(Coverage {
        explained_bytes_read: explained(READ),
        explained_bytes_written: explained(WRITE),
        unexplained_bytes_read: remainders.iter().map(|it| it.bytes_read).fold(0, u64::saturating_add),
        unexplained_bytes_written: remainders.iter().map(|it| it.bytes_written).fold(0, u64::saturating_add),
        unchecked_processes: books.unchecked,
        remainders,
    })
}

impl<'a> Books<'a> {
    /// Checks `life` up to its last look, and returns what its parent must know of it.
    fn settle(&mut self, life: &Life<'a>, children: Vec<Balance<'a>>) -> Balance<'a> {
        let looks =
            life.streams.iter().copied().chain(life.runner).filter_map(|member| Some((member, look_of(member)?)));
        let last = looks.max_by_key(|(_, look)| look.time);
        let (mut own, mut later) = divide(life, last);
        let Some((looker, look)) = last else {
            return children.iter().fold(Balance { open: 1, ..later }, |all, child| all.with(child));
        };
        let is_final = life.runner.is_some() || matches!(looker.fate.ending, Some(Ending::Exit(_)));
        let (mut reaped, mut others) = (Balance::default(), Balance::default());
        children.iter().for_each(|child| if child.end <= look.time { reaped.add(child) } else { others.add(child) });

        // A parent need not wait for its children, and its counters then lack theirs.
        let remainder = match own.with(&reaped).remainder(look.now) {
            Some(remainder) => {
                own.add(&reaped);
                Some(remainder)
            }
            None => {
                others.add(&reaped);
                own.remainder(look.now).filter(|&remainder| remainder == [0; 2])
            }
        };
        let is_checked = match remainder {
            Some([0, 0]) => true,
            Some(_) if own.untraced.iter().any(|program| is_ckptrace(program)) => false,
            Some(remainder) => {
                let is_restart = |first: &&&Member| first.identity.origin == Origin::Restart && remainder[WRITE] == 0;
                let program =
                    life.streams.first().filter(is_restart).map_or(&*looker.identity.program, |_| dmtcp::LOADER);
                let mut suspects = [&own.asynchronous[..], &own.untraced, &own.unended].concat();
                suspects.extend(suspects.is_empty().then_some(program));
                suspects.sort_unstable();
                suspects.dedup();
                let sum = self.remainders.entry(suspects).or_default();
                *sum = [READ, WRITE].map(|way| sum[way].saturating_add(remainder[way]));
                true
            }
            None => false,
        };
        self.unchecked += if is_checked { 0 } else { own.open + u64::from(is_final) };
        later.count(look.now);
        if is_final {
            self.unchecked += others.open;
            return later;
        }
        Balance { open: 1, ..later }.with(&others)
    }
}

fn look_of(member: &Member) -> Option<KernelLook> {
    member.account.as_ref()?.look
}

/// What `life` explains up to its `last` look, and after it.
fn divide<'a>(life: &Life<'a>, last: Option<(&Member, KernelLook)>) -> (Balance<'a>, Balance<'a>) {
    let (mut own, mut later) = (Balance::default(), Balance::default());
    let mut before: Option<&Member> = None;
    for &member in &life.streams {
        let mut whole = member.account.as_ref().map(|account| Balance::of(member, account)).unwrap_or_default();
        later.end = later.end.max(member.fate.end);
        match (last, &member.account) {
            (Some((looker, _)), Some(account)) if std::ptr::eq(looker, member) => {
                let moved = [READ, WRITE].map(|way| whole.moved[way] - i128::from(account.until_look[way]));
                let tolerance = [whole.tolerance[READ] - FLOOR[READ], whole.tolerance[WRITE]];
                let mut after = Balance { moved, tolerance, ..Balance::default() };
                if !whole.unended.is_empty() {
                    after = Balance { moved, stored: [0; 2], ..whole.clone() };
                    after.jumps += whole.stored[WRITE] / MIB;
                }
                later.add(&after);
                (whole.moved, whole.tolerance) = (account.until_look.map(i128::from), [FLOOR[READ], 0]);
                own.add(&whole);
            }
            (Some((_, look)), _) if member.identity.start <= look.time => own.add(&whole),
            _ => later.add(&whole),
        }
        // What came before the tracer, or was done by ckptrace itself, is not the job's.
        let earlier = match before {
            Some(before) => {
                look_of(before).filter(|_| before.exec.as_deref().is_some_and(is_ckptrace)).map(|it| it.now)
            }
            None if life.starter.is_none() && life.runner.is_none() && member.identity.origin != Origin::Restart => {
                Some(Counters::default())
            }
            None => None,
        };
        look_of(member).zip(earlier).into_iter().for_each(|(look, earlier)| own.count(look.start.since(earlier)));
        before = Some(member);
    }
    let is_observed = life.streams.iter().any(|member| member.identity.source == Source::Observer);
    for &program in life.untraced.iter().filter(|program| !(is_observed && paths::base(program) == dmtcp::LOADER)) {
        let becomes_it =
            life.runner.is_none() && life.streams.last().is_some_and(|last| last.exec.as_deref() == Some(program));
        suspect(if becomes_it { &mut later.untraced } else { &mut own.untraced }, program);
    }
    (own, later)
}

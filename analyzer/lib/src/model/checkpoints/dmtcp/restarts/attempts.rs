//! Finds each run of `dmtcp_restart`, and what it and its children did with each image.

use std::collections::BTreeMap;

use ckptrace_shared::metadata::{Ending, Origin, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lists::pushed;
use crate::model::checkpoints::dmtcp::describe::Checkpoints;
use crate::model::job::{Job, Member};
use crate::model::summary::Channel;
use crate::read::{Remark, Time};
use crate::{dmtcp, mana, paths};

/// One `dmtcp_restart` on one host, one rank's `mana_restart`, or one restored process whose restart was not traced.
pub struct Attempt<'a> {
    pub first: &'a Member,
    /// By the image's [`key`]. A node of the map has room for eleven, and MANA's attempts have one each, so they are
    /// boxed.
    pub readings: BTreeMap<&'a str, Box<Reading<'a>>>,
    /// The streams that are `dmtcp_restart` or `mtcp_restart`.
    pub restarters: Vec<&'a Member>,
    pub restored: Vec<&'a Member>,
    /// The place of the checkpoint that it restores; of several, the last.
    pub checkpoint: Option<usize>,
}

/// All that happened to one image in one restart.
#[derive(Default)]
pub struct Reading<'a> {
    pub path: &'a str,
    /// The reads of the file itself.
    pub file: Vec<(&'a Member, &'a Channel)>,
    /// The reads of the pipe that gzip fills from it.
    pub pipe: Vec<(&'a Member, &'a Channel)>,
    /// The `mtcp_restart` that took it over.
    pub loader: Option<&'a Member>,
    pub restored: Option<&'a Member>,
    /// The place of the checkpoint and the path that the restored process says it was written to.
    pub origin: Option<(usize, &'a str)>,
}

/// DMTCP's names are unique, whatever path leads to them. A user's need not be.
fn key(path: &str) -> &str {
    if dmtcp::is_image(path) && dmtcp::process_of_image(path).is_some() { paths::base(path) } else { path }
}

/// Whether `member` is `mtcp_restart`, as the observer or a log saw it.
pub fn is_loader(member: &Member) -> bool {
    member.identity.source == Source::Observer || dmtcp::is_loader(&*member.identity.program)
}

pub fn is_restarter(member: &Member) -> bool {
    let identity = &member.identity;
    identity.source == Source::Observer || (member.kind == ProgramKind::Restarter && identity.source != Source::Runner)
}

/// The attempts, in the order of their starts.
pub fn find<'a>(job: &'a Job, known: &'a Checkpoints) -> Vec<Attempt<'a>> {
    // What a process does once it is restored is no part of the restart, though a log still calls it mtcp_restart.
    let roots = job.furthest_ancestors(|member, before| {
        // The `gzip` on `PATH` may be a script that starts the real one.
        let unpacks = |member: &Member| matches!(member.kind, ProgramKind::Compressor | ProgramKind::Wrapper);
        let is_started = (is_restarter(member) || unpacks(member)) && is_restarter(before) && !is_loader(before);
        let is_passed_on = unpacks(member) && !is_restarter(member) && unpacks(before) && !is_restarter(before);
        (is_started || is_passed_on) && member.identity.origin != Origin::Restart
    });
    let mut families: BTreeMap<usize, Vec<&Member>> = BTreeMap::new();
    for (place, member) in job.processes() {
        let root = &job.members[roots[place]];
        let is_restored = root.identity.origin == Origin::Restart
            || (root.identity.origin == Origin::Fork && root.predecessor.is_some());
        if is_restarter(root) && !is_restored {
            families.entry(roots[place]).or_default().push(member);
        }
    }
    let command_of = |root: &'a Member| match root.predecessor {
        Some(mana_restart) if mana::is_loader(&*root.identity.program) => &job.members[mana_restart],
        _ => root,
    };
    let mut attempts: Vec<_> =
        families.into_iter().map(|(root, all)| Attempt::of(command_of(&job.members[root]), &all)).collect();
    // Such as `dmtcp_restart --help`.
    attempts.retain(|attempt| !attempt.readings.is_empty() || attempt.failure().is_some());
    add_restored(job, known, &mut attempts);
    for attempt in &mut attempts {
        let by_name = attempt.readings.values().filter_map(|reading| known.last_before(reading.path, attempt.start()));
        attempt.checkpoint = attempt.checkpoint.or(by_name.map(|(place, _)| place).max());
    }
    attempts.sort_by_key(Attempt::start);
    attempts
}

/// A restored process has the pid of the process that loaded it, and its first mark names its checkpoint.
fn add_restored<'a>(job: &'a Job, known: &'a Checkpoints, attempts: &mut Vec<Attempt<'a>>) {
    let mut by_pid: FxHashMap<(usize, u32), Vec<(Time, usize)>> = FxHashMap::default();
    for (place, attempt) in attempts.iter().enumerate() {
        for member in attempt.restarters.iter().filter(|member| is_loader(member) || member.exec.is_some()) {
            by_pid.entry((member.host, member.identity.pid)).or_default().push((member.identity.start, place));
        }
    }
    by_pid.values_mut().for_each(|loads| loads.sort_unstable());
    let mut last_restored: FxHashMap<(usize, u32), Time> = FxHashMap::default();
    for (_, member) in job.processes().filter(|(_, member)| member.identity.origin == Origin::Restart) {
        let (process, start) = ((member.host, member.identity.pid), member.identity.start);
        let used_until = last_restored.insert(process, start);
        let loads = by_pid.get(&process).map_or(&[][..], Vec::as_slice);
        let load = loads[..loads.partition_point(|&(time, _)| time <= start)].last();
        let attempt = match load.filter(|&&(time, _)| used_until.is_none_or(|used| time > used)) {
            Some(&(_, place)) => &mut attempts[place],
            None => pushed(attempts, Attempt::of(member, &[])),
        };
        attempt.restored.push(member);
    }
    attempts.iter_mut().for_each(|attempt| attempt.tie_restored(known));
}

impl<'a> Attempt<'a> {
    fn of(first: &'a Member, family: &[&'a Member]) -> Self {
        let restarters = family.iter().copied().filter(|member| is_restarter(member)).collect();
        let mut attempt = Self { first, readings: BTreeMap::new(), restarters, restored: Vec::new(), checkpoint: None };
        let channels = || family.iter().flat_map(|&member| member.dmtcp.reads.iter().map(move |read| (member, read)));
        let is_image = |(member, channel): &(&Member, &Channel)| {
            let is_consumed = channel.transfer.tally.ops > 0 && (is_loader(member) || !is_restarter(member));
            dmtcp::may_be_image(&channel.name)
                || is_consumed && channel.name.starts_with('/') && !paths::is_under(&channel.name, "/proc")
        };
        let images: FxHashSet<_> = channels().filter(is_image).map(|(_, channel)| channel.name.as_str()).collect();
        let carried = channels().filter_map(|(_, pipe)| Some((pipe.name.as_str(), pipe.image.as_deref()?)));
        let carried: FxHashMap<_, _> = carried.filter(|(_, image)| images.contains(image)).collect();
        for (member, channel) in channels() {
            let reading = match carried.get(channel.name.as_str()) {
                Some(image) if channel.transfer.tally.ops > 0 => {
                    let reading = attempt.reading(image);
                    reading.pipe.push((member, channel));
                    reading
                }
                None if images.contains(channel.name.as_str()) => {
                    let reading = attempt.reading(&channel.name);
                    reading.file.push((member, channel));
                    reading
                }
                _ => continue,
            };
            if is_loader(member) {
                reading.loader = Some(member);
            }
        }
        attempt
    }

    /// Finds the image of each restored process: by its loader's pid, or else by the name that it was written under.
    fn tie_restored(&mut self, known: &'a Checkpoints) {
        let loaded = self.readings.iter().filter_map(|(&key, reading)| Some((reading.loader?.identity.pid, key)));
        let loaded: FxHashMap<_, _> = loaded.collect();
        let has_renamed = self.readings.values().any(|reading| dmtcp::process_of_image(reading.path).is_none());
        for member in self.restored.clone() {
            let origin = member.dmtcp.restored_from.and_then(|it| known.labelled(member.identity.predecessor, it));
            self.checkpoint = self.checkpoint.max(origin.map(|(place, _)| place));
            let reading = match (loaded.get(&member.identity.pid), origin) {
                (Some(key), _) => self.readings.get_mut(key).map(Box::as_mut),
                (None, Some((_, path))) if has_renamed => self.readings.get_mut(key(path)).map(Box::as_mut),
                (None, origin) => origin.map(|(_, path)| self.reading(path)),
            };
            if let Some(reading) = reading {
                (reading.restored, reading.origin) = (Some(member), origin);
            }
        }
    }

    fn reading(&mut self, path: &'a str) -> &mut Reading<'a> {
        self.readings.entry(key(path)).or_insert_with(|| Box::new(Reading { path, ..Reading::default() }))
    }

    /// The names that it read the images by, and those that they were written under.
    pub fn image_names(&self) -> impl Iterator<Item = &'a str> {
        let written = self.readings.values().filter_map(|reading| Some(key(reading.origin?.1)));
        self.readings.keys().copied().chain(written)
    }

    pub fn start(&self) -> Time {
        self.first.aligned(self.first.identity.start)
    }

    /// Whether it is one of the many that MANA makes on a host for one restart.
    pub fn is_manas(&self) -> bool {
        self.restarters.iter().any(|member| mana::is_loader(&*member.identity.program))
            || self.readings.keys().any(|name| mana::is_image(name))
    }

    /// The process that failed first.
    pub fn failure(&self) -> Option<&'a Member> {
        self.restarters.iter().copied().filter(|member| has_failed(member)).min_by_key(|member| member.fate.end)
    }

    /// The processes that got their memory back, and failed before DMTCP let them go on.
    pub fn casualties(&self) -> impl Iterator<Item = &'a Member> {
        self.restored.iter().copied().filter(|member| never_ran(member))
    }

    /// Why the observer says that it could not watch.
    pub fn excuse(&self) -> Option<&'a str> {
        self.restarters.iter().find_map(|member| excuse(member))
    }
}

pub fn has_failed(member: &Member) -> bool {
    match member.fate.ending {
        _ if member.dmtcp.restored.is_some() || excuse(member).is_some() => false,
        Some(Ending::Exit(status)) => status != 0 || is_loader(member),
        ending => matches!(ending, Some(Ending::Signal(_))),
    }
}

pub fn never_ran(restored: &Member) -> bool {
    let failed = matches!(restored.fate.ending, Some(Ending::Exit(1..) | Ending::Signal(_)));
    failed && restored.identity.source == Source::Preload && restored.dmtcp.running.is_none()
}

pub fn excuse(member: &Member) -> Option<&str> {
    member.fate.remarks.iter().find_map(|remark| match remark {
        Remark::Unobserved { reason } => Some(reason.as_str()),
        _ => None,
    })
}

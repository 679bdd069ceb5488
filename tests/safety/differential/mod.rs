//! Seeded lists of calls with odd arguments: a program observes the same, traced and untraced.
//!
//! `CKPTRACE_TEST_SEEDS=FIRST..END` plays other lists.

mod lists;
mod referee;

use std::collections::BTreeMap;

use libtest_mimic::Trial;

use self::lists::{Grammar, List, WAYS};
use self::referee::Referee;
use crate::support::hooks::hooked_names;
use crate::support::{needs, seeds, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![every_hook_is_played];
    let can_run = &needs::namespaces().and(needs::programs(&["gcc"]));
    let playing: [(&str, fn()); 2] = [("seeded_lists", seeded_lists), ("lists_that_once_differed", once_differed)];
    trials.extend(playing.map(|(name, test)| trial_if(can_run, format!("safety::differential::{name}"), test)));
    trials
}

/// The player's own sequences make these.
const IN_COMPOUNDS: &str = "aio_read aio_read64 aio_write aio_write64 popen dlopen dlmopen syscall \
                            posix_spawn_file_actions_addopen";
/// `sync` waits for the whole machine's disks, and the children of the others cannot be awaited in the usual way.
/// A later open would wait for a FIFO, and the folder of `mkdtemp` has another name in each run.
const NOT_PLAYED: &str = "sync daemon forkpty __vfork pidfd_spawn pidfd_spawnp mkfifo mkfifoat mkdtemp";

fn every_hook_is_played() {
    let grammar = Grammar::new();
    let others = IN_COMPOUNDS.split(' ').chain(NOT_PLAYED.split(' ')).chain(WAYS);
    let known: Vec<_> = grammar.signatures.iter().map(|signature| signature.name).chain(others).collect();
    let missed: Vec<_> = hooked_names().into_iter().filter(|name| !known.contains(&name.as_str())).collect();
    assert_eq!(missed, [""; 0], "signatures.txt lacks these");
}

fn seeded_lists() {
    let grammar = Grammar::new();
    assert_no_difference(seeds(60).map(|seed| (format!("seed {seed}"), grammar.list(seed))).collect());
}

fn once_differed() {
    let lists = include_str!("once_differed.txt").split("\n\n").skip(1).flat_map(|paragraph| {
        let calls: Vec<_> = paragraph.lines().map(String::from).collect();
        [false, true].map(|is_cleared| ("once_differed.txt".into(), List { is_cleared, calls: calls.clone() }))
    });
    assert_no_difference(lists.collect());
}

fn assert_no_difference(named: Vec<(String, List)>) {
    let (referee, mut differences) = (Referee::new(), BTreeMap::new());
    let (mut listed, mut answered) = (0, 0);
    for batch in named.chunks(200) {
        let lists: Vec<_> = batch.iter().map(|(_, list)| list.clone()).collect();
        for ((name, list), logs) in batch.iter().zip(referee.play(&lists)) {
            assert!(logs.untraced.starts_with("  started") && !logs.untraced.contains("no such word"), "{name}");
            listed += list.calls.len();
            answered += logs.untraced.matches("\n  result ").count();
            if logs.differ() {
                let (least, logs) = referee.shrink(list.clone(), logs);
                let environment = if least.is_cleared { ", in a cleared environment" } else { "" };
                differences.insert(least.calls.join("\n"), format!("{}\n  ({name}{environment})", logs.difference()));
            }
        }
    }
    let told: Vec<_> = differences.iter().map(|(calls, difference)| format!("{calls}\n{difference}")).collect();
    assert!(told.is_empty(), "{} lists differ:\n\n{}", told.len(), told.join("\n\n"));
    // Lists that die early would compare little.
    assert!(answered * 3 > listed, "only {answered} of {listed} calls returned");
}

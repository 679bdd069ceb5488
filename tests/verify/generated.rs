//! Seeded cases: a random job, a random change to its files, and the real restart as the judge of `verify`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use libtest_mimic::Trial;

use super::holdings::Case;
use crate::support::Sandbox;
use crate::support::tools::Dmtcp;

/// Most of a case's time is spent waiting.
const AT_ONCE: usize = 3;

const WITH_FILES: [&str; 17] = [
    "input",
    "log",
    "output",
    "unused-output",
    "header",
    "journal",
    "container",
    "update",
    "tailed",
    "twice",
    "deleted",
    "deleted-output",
    "deleted-input",
    "mapped",
    "shared",
    "deleted-shared",
    "folder",
];
const WITHOUT_FILES: [&str; 6] = ["eventfd", "epoll", "device", "pipe", "sockets", "child"];
/// Only a trace knows of them.
const CLOSED: [&str; 4] = ["closed-input", "closed-counter", "closed-log", "closed-output"];
/// With one of these no checkpoint restarts, so they are rare.
const FATAL: [&str; 7] = ["tmpfile", "nameless", "memfd", "timerfd", "fifo", "shared-memory", "renamed-over"];

const CHANGES: [&str; 14] = [
    ":",
    ":",
    "rm -f $file",
    "rm -r $(dirname $file)",
    "[[ ! -f $file ]] || truncate -s 500 $file",
    "echo $word >>$file",
    "echo $word | dd of=$file bs=1 seek=100 conv=notrunc status=none",
    "echo $word >new; head -c 5000 /dev/zero >>new; mv new $file",
    "touch -c $file",
    "[[ ! -f $file ]] || { cp -p $file new; mv new $file; }",
    "[[ ! -f $file ]] || { cp $file new; mv new $file; }",
    "rm -f $file; mkdir $file",
    "echo $word >unrelated",
    "mv ../job ../moved; cd ../moved",
];

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![verify_agrees_with_the_restart]
}

fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (is_traced, goes_on) = (rng.u8(..4) > 0, rng.u8(..3) > 0);
    let mut kinds: Vec<_> = (0..rng.usize(1..=6))
        .map(|_| match rng.u8(..100) {
            0..4 => rng.choice(FATAL),
            4..25 => rng.choice(WITHOUT_FILES),
            25..40 if is_traced => rng.choice(CLOSED),
            40..43 if is_traced && goes_on => Some("closed-later"),
            _ => rng.choice(WITH_FILES),
        })
        .map(Option::unwrap)
        .collect();
    // The shell would wait for ever to write to a named pipe.
    let targets: Vec<_> = (0..kinds.len()).filter(|&place| kinds[place] != "fifo").collect();
    let (below, target) = (rng.u8(..5) == 0, rng.choice(targets).unwrap_or(kinds.len()));
    let options = match rng.u8(..10) {
        0 => "--gzip",
        // With a folder open, DMTCP would kill the job.
        1 | 2 if !kinds.contains(&"folder") => "--no-gzip --ckpt-open-files",
        3 if !kinds.contains(&"folder") => "--no-gzip --ckpt-open-files --allow-file-overwrite",
        _ => "--no-gzip",
    };
    kinds.splice(..0, below.then_some("chdir"));
    let folder = format!("{}d{target}", if below { "below/" } else { "" });
    let change = format!("mkdir -p {folder}; file={folder}/file; {}", rng.choice(CHANGES).unwrap());
    Case { kinds, options, is_traced, goes_on, change }
}

fn verify_agrees_with_the_restart(dmtcp: &Dmtcp) {
    let sandbox = Sandbox::new();
    sandbox.compile("holdings.c", &[]);
    let seeds = crate::support::seeds(12);
    let (count, pending) = (seeds.clone().count(), Mutex::new(seeds));
    let outcomes: Mutex<BTreeMap<_, Vec<String>>> = Mutex::default();
    let work = || {
        while let Some(seed) = { pending.lock().unwrap().next() } {
            let case = generate(seed);
            let ending = case.play(dmtcp, &sandbox.path("holdings"));
            let outcome = match (ending.is_failed(), ending.is_in_doubt(), ending.harm.is_some()) {
                (true, _, true) => "true failures",
                (true, _, false) => "false failures",
                (false, true, true) => "in doubt, and harmed",
                (false, true, false) => "in doubt, and unharmed",
                (false, false, true) => "false passes",
                (false, false, false) => "true passes",
            };
            let story = format!("seed {seed}: {case:?}\nharm: {:?}\n{}", ending.harm, ending.text);
            outcomes.lock().unwrap().entry(outcome).or_default().push(story);
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(work)));
    let outcomes = outcomes.into_inner().unwrap();
    outcomes.iter().for_each(|(outcome, stories)| println!("{outcome}: {}", stories.len()));
    let [passes, failures] =
        ["false passes", "false failures"].map(|name| outcomes.get(name).cloned().unwrap_or_default());
    println!("{}", failures.join("\n"));
    assert!(passes.is_empty(), "false passes:\n{}", passes.join("\n"));
    assert!(failures.len() <= count / 100, "too many false failures");
}

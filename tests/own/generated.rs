//! Seeded histories of saves, whose counts and sizes are known.

use ckptrace_shared::event::{Event, Op};
use libtest_mimic::Trial;
use serde_json::json;

use super::each;
use crate::support::synthetic::{Actor, MIB, Node};
use crate::support::{Sandbox, list, real, seeds};

pub fn tests() -> Vec<Trial> {
    trials![saves_are_counted_at_any_pace, no_share_exceeds_the_run]
}

fn write(actor: &mut Actor, path: &str, inode: u64, bytes: u64, nanoseconds: u64) {
    let file = actor.open(path, inode, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC);
    let event = Event::new(Op::Write);
    actor.timed_call(Event { file, offset: 0, size: bytes, result: bytes as i64, aux: 3, ..event }, 0, nanoseconds);
    actor.call(Event { op: Op::Close, file, aux: 3, ..event });
}

fn saves_are_counted_at_any_pace() {
    for seed in seeds(40) {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let (ranks, saves, files) = (random.u32(1..4), random.u64(3..9), random.u64(1..6));
        let (step_s, layout) = (f64::from(1 << random.u32(..12)), random.usize(..4));
        let start_s = step_s * f64::from(random.u32(1..50));
        for rank in 0..ranks {
            let mut actor = Node::new(&sandbox.path("trace"), "node").rank(rank);
            for (save, file) in (0..saves).flat_map(|save| (0..files).map(move |file| (save, file))) {
                let path = match layout {
                    0 => format!("/job/sim.{}.{rank}.{file}", 100 * save),
                    1 => format!("/job/{save}/u_{rank}_{file}"),
                    2 => format!("/job/u_{rank}_{file}.bin"),
                    _ => format!("/job/p{rank}/restart_{file}_{}", save % 2),
                };
                actor.at(start_s + step_s * (save as f64 + 0.02 * file as f64 + 0.01 * random.f64()));
                write(&mut actor, &path, 1 + save, MIB, 1_000_000);
            }
            actor.exit();
        }
        let due = vec![u64::from(ranks) * files * MIB; saves as usize];
        assert_eq!(each(&sandbox.report("trace"), "stored_bytes"), json!(due), "seed {seed}");
    }
}

/// Jobs, ranks and restarts overlap at random, and spend most of their time on their files.
fn no_share_exceeds_the_run() {
    for seed in seeds(40) {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let node = Node::new(&sandbox.path("trace"), "node");
        for process in 0..random.u32(1..6) {
            let mut actor = if random.bool() { node.rank(process) } else { node.start("/job/app", 5.0 * random.f64()) };
            let file = actor.open("/job/restart.0.0", 1, libc::O_RDONLY);
            actor.sequence(Op::Read, file, &vec![MIB; random.usize(..500)]);
            for save in 0..random.u64(1..6) {
                write(&mut actor, "/job/table", 1, MIB, random.u64(..1_000_000_000));
                write(&mut actor, &format!("/job/restart.{process}.{save}"), 1, MIB, random.u64(..3_000_000_000));
            }
            actor.exit();
        }
        let arguments = ["report", "trace", "--checkpoint-files", "restart.*"];
        let (text, report) = (sandbox.ckptrace(&arguments).stdout, sandbox.json(&arguments));
        let shares =
            text.split_whitespace().filter_map(|word| word.trim_end_matches([',', '.', ')']).strip_suffix('%'));
        let shares: Vec<f64> = shares.filter_map(|share| share.parse().ok()).collect();
        assert!(!shares.is_empty() && shares.iter().all(|&share| share <= 100.0), "seed {seed}: {text}");
        let pauses = each(&report, "pause_s");
        assert!(list(&pauses).iter().all(|pause| real(pause) <= real(&report["running_s"])), "seed {seed}");
    }
}

//! Seeded sequences of calls, with bytes and offsets checked against strace.

use std::collections::BTreeMap;

use libtest_mimic::Trial;

use crate::support::{Sandbox, witness};

pub fn tests() -> Vec<Trial> {
    trials![bytes_and_offsets_are_the_kernels: ["gcc", "strace"]]
}

/// The offset and bytes of each request on `name`, by process. The program gives the offset in a call that follows.
fn witnessed(sandbox: &Sandbox, name: &str) -> BTreeMap<u32, Vec<(u64, u64)>> {
    let mut requests = BTreeMap::<_, Vec<_>>::new();
    for (pid, log) in witness::logs(sandbox) {
        // In a slow run, the tracer's timed flush can come between the two.
        let lines = || log.lines().filter(|line| !line.contains(sandbox.path("trace").to_str().unwrap()));
        for (line, next) in lines().zip(lines().skip(1)) {
            let Some(offset) = next.strip_prefix("readahead(-1, ") else { continue };
            let (paths, bytes) = witness::transfer(line).unwrap();
            if paths.contains(&sandbox.path(name).to_str()) {
                requests.entry(pid).or_default().push((offset.split(',').next().unwrap().parse().unwrap(), bytes));
            }
        }
    }
    requests
}

fn bytes_and_offsets_are_the_kernels() {
    for seed in 1..=8 {
        let sandbox = Sandbox::new();
        sandbox.compile("random_calls.c", &[]);
        sandbox.trace_with_witness(&format!("./random_calls {seed}"));
        for name in ["f0", "f1", "f2"] {
            let mut traced = BTreeMap::<_, Vec<_>>::new();
            for seen in sandbox.transfers(name).into_iter().filter(|seen| seen.moved > 0) {
                traced.entry(seen.pid).or_default().push((seen.offset.unwrap(), seen.moved));
            }
            assert!(!traced.is_empty());
            assert_eq!(traced, witnessed(&sandbox, name), "seed {seed}, {name}");
        }
    }
}

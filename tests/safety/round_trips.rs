//! On NFS and Lustre, asking for a file's size or times is a round trip to a server, and may flush its data.

use libtest_mimic::Trial;

use crate::support::losses::assert_whole;
use crate::support::{Sandbox, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::namespaces().and(needs::programs(&["gcc", "strace"]));
    vec![trial_if(can_run, "safety::round_trips::the_tracer_adds_none".into(), the_tracer_adds_none)]
}

/// Whether this line of strace's asks for the size, the blocks or a time of a file in `remote`.
fn is_round_trip(line: &str) -> bool {
    let Some((call, rest)) = line.split_once('(') else { return false };
    let arguments = rest.split('{').next().unwrap();
    let has_any = |words: &[&str]| words.iter().any(|word| arguments.contains(word));
    has_any(&["remote/", "/fd/"])
        && match call {
            "statx" => has_any(&["STATX_SIZE", "STATX_BLOCKS", "TIME", "STATX_BASIC_STATS", "STATX_ALL", "FORCE_SYNC"]),
            "lseek" => has_any(&["SEEK_END", "SEEK_DATA", "SEEK_HOLE"]),
            "ioctl" => has_any(&["FIONREAD", "FIOQSIZE"]),
            _ => ["stat", "lstat", "fstat", "newfstatat"].contains(&call),
        }
}

fn the_tracer_adds_none() {
    let sandbox = Sandbox::new();
    sandbox.compile("remote_files.c", &[]);
    // Like a network's file system, ramfs has none of the attributes of a local disk.
    sandbox.job(
        &[],
        r#"witness() {
            mount -t ramfs ramfs remote
            cp /bin/true remote
            strace -ff -qq -y -s 300 -o $1-log -e trace=%%stat,lseek,ioctl "${@:2}" ./remote_files >>remote/output
            cat $1-log.* >$1
        }
        mkdir remote
        witness untraced
        witness traced $(ckptrace env -o trace | sed 's/^export /-E /; s/;$//')"#,
    );
    let [untraced, traced] = ["untraced", "traced"].map(|log| sandbox.read(log));
    let [untraced, traced] = [&untraced, &traced].map(|log| log.lines().filter(|line| is_round_trip(line)));
    let (untraced, traced): (Vec<_>, Vec<_>) = (untraced.collect(), traced.collect());
    assert!(!untraced.is_empty());
    assert_eq!(traced.len(), untraced.len(), "traced:\n{}\nuntraced:\n{}", traced.join("\n"), untraced.join("\n"));

    let report = sandbox.report("trace");
    assert_whole(&report);
    for (name, bytes) in [("data", 40), ("log", 60), ("copy", 10), ("text", 10), ("output", 10)] {
        assert_eq!(sandbox.file(&report, &format!("remote/{name}"))["bytes_written"], bytes, "{name}");
    }
}

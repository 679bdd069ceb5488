//! The descriptors that a process holds at a checkpoint are recorded, and left as they are.

use ckptrace_analyzer::internals::{Options, Trace};
use ckptrace_shared::event::Op;
use libtest_mimic::Trial;

use super::scene::{Scene, assert_nothing_lost};
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![each_is_recorded_and_none_is_touched]
}

/// 300 descriptors fill several listings of the folder. They lie above 255, which bash keeps for its script.
fn each_is_recorded_and_none_is_touched(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "job.sh",
        "exec 50<input; read -r -N 4 <&50
        for fd in $(seq 300 599); do eval \"exec $fd<many\"; done
        exec ./stepper 1",
    );
    scene.play(
        "coordinator
        echo 123456789 | tee input >many
        traced dmtcp_launch --no-gzip bash job.sh
        step 1
        state() { (cd /proc/$(pgrep stepper); ls fd | awk '$1 < 820'; grep -h ^pos fdinfo/50); }
        state >before
        checkpoint 1
        step 2
        state >after
        finish
        report whole",
    );
    assert_eq!(scene.sandbox.read("before"), scene.sandbox.read("after"));
    assert_nothing_lost(&scene.report("whole"));
    let (trace, mut held) = (Trace::open(&[scene.sandbox.path("trace")], &Options::default()).unwrap(), Vec::new());
    let visited = trace.for_each_event(|_, event| {
        if event.op == Op::Held {
            held.push((event.path.map(String::from), event.offset, event.size));
        }
        Ok(())
    });
    visited.unwrap();
    let extents = |name: &str| {
        let of_file = held.iter().filter(|(path, ..)| path.as_deref() == scene.sandbox.path(name).to_str());
        of_file.map(|(_, offset, length)| format!("{} of {length}", offset.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(extents("input"), ["4 of 10"]);
    assert_eq!(extents("many"), ["0 of 10"; 300]);
    assert_eq!(held.len(), 304, "the three standard ones are the rest");
}

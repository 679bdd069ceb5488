//! Restarts: what they read, which checkpoint they restored, and why some are not measured.

use ckptrace_shared::event::{Event, Op};
use ckptrace_shared::metadata::{Ending, Origin, Process, Source};
use serde_json::json;

use super::{assert_seconds, each, one_node};
use crate::support::list;
use crate::support::synthetic::{self, Actor, HEADER_BYTES, MIB, Node};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        each_restart_is_linked_to_the_checkpoint_that_it_restored,
        the_observers_time_is_stated_and_is_not_the_jobs,
        a_restart_without_the_observers_time_is_taken_whole,
        an_unobserved_node_is_named,
        a_failed_restart_keeps_its_status,
        a_process_that_dies_before_it_runs_fails_its_restart,
    ]
}

fn each_restart_is_linked_to_the_checkpoint_that_it_restored() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0), node.rank(1)];
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    let images = synthetic::checkpoint(&mut ranks, 2, 20.0, false);
    ranks.into_iter().for_each(|rank| rank.end(Ending::Recovered));
    for start_s in [30.0, 40.0] {
        let mut restored: Vec<_> = images.iter().map(|image| image.restart(start_s, true)).collect();
        // DMTCP numbers both of these 3.
        synthetic::checkpoint(&mut restored, 3, start_s + 5.0, false);
        restored.into_iter().for_each(Actor::exit);
    }
    let report = sandbox.report("trace");
    assert_eq!(each(&report["checkpoints"], "source"), json!(vec!["dmtcp"; 4]));
    assert_eq!(each(&report["checkpoints"], "dmtcp_generation"), json!([1, 2, 3, 3]));
    assert_eq!(each(&report["checkpoints"][3]["images"], "rank"), json!([0, 1]));
    assert_eq!(each(&report["restarts"], "generation"), json!([2, 2]));
    assert_eq!(each(&report["restarts"], "status"), json!(["restored", "restored"]));
    let (restart, bytes) = (&report["restarts"][0], json!(3 * MIB + 2 * HEADER_BYTES));
    assert_eq!((&restart["bytes_read"], &restart["bytes_written"]), (&bytes, &bytes));
    assert_seconds(&restart["duration_s"], 0.005);
    assert_seconds(&restart["until_running_s"], 0.5);
    assert_eq!(each(&restart["images"][1]["bursts"], "bytes"), json!([4096, 2 * MIB + 4096]));
    let bursts = each(&super::file(&report, &images[0].path)["bursts"], "bytes");
    assert_eq!(list(&bursts)[2..6], [HEADER_BYTES, MIB, 4096, MIB + 4096]);
}

fn the_observers_time_is_stated_and_is_not_the_jobs() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0), node.rank(1)];
    let images = synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    ranks.into_iter().for_each(Actor::exit);
    // Each observer takes 0.25 s to load. Then one adds 1 s, and the other 2 s.
    for (image, added_s) in images.iter().zip([1, 2]) {
        let mut restarter = node.start("/bin/dmtcp_restart", 30.0);
        let file = restarter.open(&image.path, 1, libc::O_RDONLY);
        restarter.sequence(Op::Read, file, &[HEADER_BYTES]);
        let process = Process { source: Source::Observer, ..restarter.successor("/bin/mtcp_restart", Origin::Exec) };
        let mut loader = node.begin(process, node.clock(31.25));
        restarter.at(31.0);
        restarter.end(Ending::Exec);
        let file = loader.name(&image.path, 1);
        loader.at(34.0).timed_call(Event { file, size: MIB, result: MIB as i64, ..Event::new(Op::Read) }, 0, 0);
        loader.call(Event { file, size: 12, aux: added_s * 1_000_000_000, ..Event::new(Op::Restored) });
        loader.end(Ending::Detached);
        image.come_back(process.pid, node.clock(35.0)).exit();
    }
    let restart = &sandbox.report("trace")["restarts"][0];
    assert_seconds(&restart["duration_s"], 4.0);
    assert_seconds(&restart["observer_s"], 2.25);
    assert_seconds(&restart["images"][0]["observer_s"], 1.25);
    assert_eq!(each(&restart["images"], "observer_stops"), json!([12, 12]));
    for format in ["text", "html"] {
        let report = sandbox.ckptrace(&["report", "trace", "--format", format]).stdout;
        assert!(report.contains("an estimated 2.25 s that the observer added"), "{format}");
    }

    let advice = sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1d"]);
    assert_seconds(&advice["restart_s"], 1.75);
    assert!(advice["notes"].to_string().contains("leaves out an estimated 2.25 s"));
    assert!(sandbox.ckptrace(&["compare", "trace", "./trace"]).stdout.contains("1.75 s"));
}

fn a_restart_without_the_observers_time_is_taken_whole() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0)];
    let images = synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    ranks.into_iter().for_each(Actor::exit);
    images[0].restart(30.0, true).exit();
    assert_eq!(sandbox.report("trace")["restarts"][0]["observer_s"], json!(null));
    let advice = sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1d"]);
    assert_seconds(&advice["restart_s"], 0.5);
    assert!(advice["notes"].to_string().contains("does not say what observing added to 1 restart"));
}

fn an_unobserved_node_is_named() {
    let (sandbox, a) = one_node();
    let mut ranks = [a.rank(0), Node::new(&sandbox.path("trace"), "b").rank(1)];
    let images = synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    ranks.into_iter().for_each(Actor::exit);
    images[0].restart(30.0, true).exit();
    images[1].restart(30.1, false).exit();
    let restarts = &sandbox.report("trace")["restarts"];
    assert_eq!((each(restarts, "measured"), each(restarts, "duration_s")), (json!([false]), json!([null])));
    assert_eq!(each(&restarts[0]["images"], "measured"), json!([true, false]));
    assert_eq!(restarts[0]["unobserved_hosts"], json!(["b"]));
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    let line = "dmtcp_coordinator --daemon --exit-on-last; ckptrace run -o trace -- ./dmtcp_restart_script.sh -h ";
    assert!(text.contains("not measured on b") && text.contains(line), "{text}");
}

fn a_failed_restart_keeps_its_status() {
    let (sandbox, node) = one_node();
    node.start("/bin/dmtcp_restart", 0.0).end(Ending::Exit(99));
    let restarts = &sandbox.report("trace")["restarts"];
    assert_eq!((each(restarts, "status"), each(restarts, "exit_status")), (json!(["failed"]), json!([99])));
    assert!(list(&restarts[0]["images"]).is_empty());
}

fn a_process_that_dies_before_it_runs_fails_its_restart() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0)];
    let image = &synthetic::checkpoint(&mut ranks, 1, 10.0, false)[0];
    ranks.into_iter().for_each(Actor::exit);
    image.load(20.0, true).end(Ending::Exit(99));
    image.restart(30.0, true).end(Ending::Exit(99));
    let restarts = &sandbox.report("trace")["restarts"];
    assert_eq!(each(restarts, "status"), json!(["failed", "restored"]));
    assert_eq!((each(restarts, "exit_status"), each(restarts, "measured")), (json!([99, null]), json!([true, true])));
}

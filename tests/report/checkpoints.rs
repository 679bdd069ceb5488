//! Checkpoints: their sizes, times and generations, on one node and on several.

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::{Ending, Standing};
use serde_json::json;

use super::{assert_seconds, cluster_job, each, one_node};
use crate::support::synthetic::{self, Actor, FREE_MEMORY, HEADER_BYTES, MIB};
use crate::support::{list, real};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        a_plain_checkpoint_has_its_sizes_times_and_bursts,
        gzip_keeps_logical_and_stored_bytes_apart,
        files_are_given_by_role_and_by_node,
        clocks_apart_still_give_the_same_checkpoints,
        a_checkpoint_killed_midway_is_incomplete,
        saved_files_and_the_script_count_in_the_total,
        a_forked_checkpoint_belongs_to_its_rank,
        filters_narrow_the_checkpoints,
    ]
}

fn a_plain_checkpoint_has_its_sizes_times_and_bursts() {
    let (sandbox, node) = one_node();
    let mut ranks = [0, 1, 2].map(|rank| node.rank(rank));
    for generation in 1..=3 {
        synthetic::checkpoint(&mut ranks, generation, 10.0 * generation as f64, false);
    }
    ranks.into_iter().for_each(Actor::exit);
    let report = sandbox.report("trace");
    let (checkpoints, bytes) = (&report["checkpoints"], 6 * MIB + 3 * HEADER_BYTES);
    assert_eq!(each(checkpoints, "generation"), json!([1, 2, 3]));
    assert_eq!(each(checkpoints, "complete"), json!([true, true, true]));
    assert_eq!(each(checkpoints, "stored_bytes"), json!([bytes, bytes, bytes]));
    assert_eq!(each(checkpoints, "peak_bytes"), json!([bytes, 2 * bytes, 2 * bytes]));
    let second = &checkpoints[1];
    // An open, two header writes and three of memory; the wait for the barrier is no part of it.
    assert_seconds(&second["duration_s"], 0.006);
    assert_seconds(&second["pause_s"], 1.001);
    assert_seconds(&second["since_previous_s"], 8.999);
    assert!((real(&second["bandwidth"]) - bytes as f64 / 0.006).abs() < 1.0);
    assert_eq!((&second["slowest"]["rank"], &second["synced"]), (&json!(2), &json!(false)));
    let image = &second["images"][2];
    assert_eq!(image["path"], "/job/ckpt_app_a-102-1.dmtcp");
    assert_eq!(each(&image["bursts"], "ops"), json!([2, 3]));
    assert_eq!(each(&image["bursts"], "bytes"), json!([HEADER_BYTES, 3 * MIB]));
}

fn gzip_keeps_logical_and_stored_bytes_apart() {
    let report = cluster_job(0.0, true).report("trace");
    let (checkpoint, image) = (&report["checkpoints"][1], &report["checkpoints"][1]["images"][3]);
    assert_eq!((&image["logical_bytes"], &image["stored_bytes"]), (&json!(4 * MIB + HEADER_BYTES), &json!(MIB)));
    assert_seconds(&image["gzip_wait_s"], 0.006);
    assert_seconds(&image["write_s"], 0.0);
    assert_eq!((&checkpoint["stored_bytes"], &checkpoint["synced"]), (&json!(7 * MIB), &json!(true)));
    assert_eq!(real(&checkpoint["compression_ratio"]), (28 * MIB + 7 * HEADER_BYTES) as f64 / (7 * MIB) as f64);
    // The pipes add nothing to the files.
    assert_eq!(report["totals"]["bytes_written"], 14 * MIB + 400);
}

fn files_are_given_by_role_and_by_node() {
    let report = cluster_job(0.0, false).report("trace");
    let checkpoint = &report["checkpoints"][0];
    assert_eq!(each(&checkpoint["roles"], "role"), json!(["rank", "launcher", "proxy"]));
    assert_eq!(each(&checkpoint["roles"], "files"), json!([4, 1, 2]));
    assert_eq!(each(&checkpoint["images"], "rank"), json!([0, 1, 2, 3, null, null, null]));
    let nodes = &checkpoint["nodes"];
    assert_eq!(each(nodes, "stored_bytes"), json!([14 * MIB + 4 * HEADER_BYTES, 14 * MIB + 3 * HEADER_BYTES]));
    assert_eq!(each(&nodes[1]["roles"], "files"), json!([2, 1]));
    assert_eq!(each(nodes, "memory_available"), json!([FREE_MEMORY, FREE_MEMORY]));
    assert_eq!(each(nodes, "fits_in_memory"), json!([true, true]));
}

fn clocks_apart_still_give_the_same_checkpoints() {
    // At 10 s, one node's first checkpoint seems to fall on the other's second.
    for ahead in [90.0, -90.0, 10.0] {
        let sandbox = cluster_job(ahead, false);
        let report = sandbox.report("trace");
        assert_seconds(&report["hosts"][1]["clock_offset_s"], ahead);
        assert_eq!(list(&report["checkpoints"]).len(), 2);
        for (checkpoint, start) in list(&report["checkpoints"]).iter().zip([10.1, 20.1]) {
            assert_eq!(list(&checkpoint["images"]).len(), 7);
            assert_seconds(&checkpoint["start_s"], start);
            assert_seconds(&checkpoint["duration_s"], 0.010);
        }
        assert_eq!(each(&super::file(&report, "/job/shared.dat")["bursts"], "ops"), json!([4]));
        assert!(sandbox.ckptrace(&["report", "trace"]).stdout.contains(&format!("b was {:.1} s", ahead.abs())));
    }
}

fn a_checkpoint_killed_midway_is_incomplete() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0), node.rank(1)];
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    ranks[0].write_image(2, 20.0, 17, false);
    ranks[1].write_image(2, 20.0, 1, false);
    ranks.into_iter().for_each(|rank| rank.end(Ending::Recovered));
    let report = sandbox.report("trace");
    assert_eq!(each(&report["checkpoints"], "complete"), json!([true, false]));
    assert_eq!(report["checkpoints"][1]["problems"], json!(["2 images did not get the final name"]));
    assert_eq!(report["checkpoints"][1]["nodes"][0]["fits_in_memory"], false);
    assert_eq!(report["incomplete_processes"], 0);
}

fn saved_files_and_the_script_count_in_the_total() {
    let (sandbox, node) = one_node();
    let (mut rank, mut coordinator) = (node.rank(0), node.start("/bin/dmtcp_coordinator", 0.0));
    let image = rank.write_image(1, 10.0, 1, false);
    let saved = rank.create("/job/ckpt_app_a-100-1_files/log_1");
    rank.sequence(Op::Write, saved, &[500]);
    rank.finish_image(&image, 11.0);
    let script = coordinator.at(11.0).create("/job/dmtcp_restart_script_1.sh");
    coordinator.sequence(Op::Write, script, &[4096, 2000]);
    [rank, coordinator].into_iter().for_each(Actor::exit);
    let checkpoint = &sandbox.report("trace")["checkpoints"][0];
    assert_eq!(each(&checkpoint["roles"], "stored_bytes"), json!([MIB + HEADER_BYTES, 500, 6096]));
    assert_eq!(checkpoint["stored_bytes"], MIB + HEADER_BYTES);
    assert_eq!(checkpoint["total_bytes"], MIB + HEADER_BYTES + 6596);
    assert_eq!(checkpoint["restart_script"]["from_disk"], false);
}

fn a_forked_checkpoint_belongs_to_its_rank() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(5);
    rank.at(10.0).mark(Op::Presuspend, 0, 0);
    rank.at(10.1).mark(Op::Precheckpoint, 1, 1);
    let child = rank.child("/job/app", Standing::Helper);
    let mut writer = child.child("/job/app", Standing::Helper);
    rank.at(10.2).mark(Op::Resume, 1, 1);
    let file = writer.at(10.3).create("/job/ckpt_app_1-2-3.dmtcp.temp");
    writer.at(12.0).sequence(Op::Write, file, &[HEADER_BYTES, MIB]);
    writer.rename("/job/ckpt_app_1-2-3.dmtcp.temp", "/job/ckpt_app_1-2-3.dmtcp");
    [rank, child, writer].into_iter().for_each(Actor::exit);
    let checkpoints = &sandbox.report("trace")["checkpoints"];
    assert_eq!((each(checkpoints, "forked"), each(checkpoints, "complete")), (json!([true]), json!([true])));
    assert_eq!(each(&checkpoints[0]["images"], "rank"), json!([5]));
    assert_seconds(&checkpoints[0]["pause_s"], 0.2);
    assert_seconds(&checkpoints[0]["duration_s"], 1.702);
}

fn filters_narrow_the_checkpoints() {
    let sandbox = cluster_job(90.0, false);
    let report = sandbox.json(&["report", "trace", "--rank", "1-2", "--from", "15s"]);
    assert_eq!(each(&report["checkpoints"], "generation"), json!([2]));
    assert_eq!(report["checkpoints"][0]["stored_bytes"], 5 * MIB + 2 * HEADER_BYTES);
    assert_eq!(report["totals"]["bytes_written"], 5 * MIB + 2 * HEADER_BYTES);
}

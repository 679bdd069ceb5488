//! Files: totals, patterns, bursts, names, layers, ranks and filters.

use ckptrace_analyzer::internals::{Options, Trace};
use ckptrace_shared::event::{MpiContext, Op, unseen};
use ckptrace_shared::metadata::{Ending, Standing};
use serde_json::json;

use super::{cluster_job, each, file, one_node};
use crate::support::list;
use crate::support::synthetic::{Actor, Node};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        patterns_are_judged_for_each_process,
        bursts_follow_the_gap_and_classes_the_sizes,
        a_file_has_its_last_name_and_its_generations,
        upper_layers_add_nothing_to_the_totals,
        local_files_of_two_nodes_stay_apart,
        equal_inodes_do_not_join_node_local_files,
        a_helper_is_no_rank_unless_it_calls_mpi,
        filters_keep_paths_ranks_and_times,
        blind_spots_are_named,
        events_stream_with_final_names_and_aligned_times,
    ]
}

fn patterns_are_judged_for_each_process() {
    let (sandbox, node) = one_node();
    let (mut ranks, mut random) = ([node.rank(0), node.rank(1)], fastrand::Rng::with_seed(1));
    for (rank, number) in ranks.iter_mut().zip(0..) {
        let [sequential, strided, scattered, mixed] =
            ["/seq", "/strided", "/random", "/mixed"].map(|path| rank.create(path));
        for step in 0..100 {
            rank.request(Op::Pwrite, sequential, number * 10_000 + step * 100, 100);
            rank.request(Op::Pwrite, strided, step * 200 + number * 100, 100);
            rank.request(Op::Pread, scattered, random.u64(..1 << 30), 100);
            rank.request(Op::Pwrite, mixed, step * 100 * (number + 1), 100);
        }
    }
    ranks.into_iter().for_each(Actor::exit);
    let report = sandbox.report("trace");
    for (path, pattern) in [("/seq", "sequential"), ("/strided", "strided"), ("/random", "random"), ("/mixed", "mixed")]
    {
        assert_eq!((&file(&report, path)["pattern"], &file(&report, path)["ranks"]), (&json!(pattern), &json!([0, 1])));
    }
    assert_eq!(file(&report, "/strided")["write_pattern"]["stride"], 200);
    assert_eq!(file(&report, "/mixed")["write_pattern"]["sequential"], 0.5);
}

fn bursts_follow_the_gap_and_classes_the_sizes() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let output = rank.create("/out");
    for start_s in [1.0, 3.0, 8.0] {
        rank.at(start_s).sequence(Op::Write, output, &[511, 512, 4095, 4096]);
        rank.on_file(Op::Fsync, output);
    }
    rank.exit();
    let report = sandbox.report("trace");
    assert_eq!(each(&file(&report, "/out")["bursts"], "ops"), json!([4, 4, 4]));
    assert_eq!(each(&file(&report, "/out")["bursts"], "bytes"), json!([9214, 9214, 9214]));
    assert_eq!(["small", "medium", "large"].map(|class| &file(&report, "/out")["write_sizes"][class]), [3, 6, 3]);
    let wider = sandbox.json(&["report", "trace", "--gap", "3 sec"]);
    assert_eq!(each(&file(&wider, "/out")["bursts"], "ops"), json!([8, 4]));
}

fn a_file_has_its_last_name_and_its_generations() {
    let (sandbox, node) = one_node();
    let (mut writer, mut mover) = (node.rank(0), node.rank(1));
    for round in [1, 2] {
        let draft = writer.at(round as f64).open("/x.temp", round, libc::O_WRONLY);
        writer.sequence(Op::Write, draft, &[10]);
        mover.at(round as f64 + 0.5).rename("/x.temp", "/x");
    }
    let path = mover.name("/x", 0);
    mover.on_file(Op::Unlink, path);
    [writer, mover].into_iter().for_each(Actor::exit);
    let files = &sandbox.report("trace")["files"];
    assert_eq!(each(files, "path"), json!(["/x"]));
    assert_eq!(["bytes_written", "generations", "deletions"].map(|key| &files[0][key]), [20, 2, 1]);
    assert_eq!((&files[0]["deleted"], &files[0]["ranks"]), (&json!(true), &json!([0])));
}

fn upper_layers_add_nothing_to_the_totals() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let (log, field) = (rank.create("/log"), rank.create("/field"));
    rank.sequence(Op::StdioWrite, log, &[10; 1000]);
    rank.sequence(Op::Write, log, &[4096, 4096]);
    rank.writer.context(MpiContext { tick: 7, within_io: true });
    rank.sequence(Op::Pwrite, field, &[600, 400]);
    rank.sequence(Op::MpiWriteAll, field, &[1000]);
    rank.exit();
    let report = sandbox.report("trace");
    let (log, mpi) = (file(&report, "/log"), &file(&report, "/field")["mpi_io"]);
    assert_eq!([&log["writes"], &log["bytes_written"], &log["stdio"]["writes"]], [2, 8192, 1000]);
    assert_eq!([&mpi["bytes_written"], &mpi["collective_writes"], &mpi["posix"]["writes"]], [1000, 1, 2]);
    assert_eq!(report["totals"]["bytes_written"], 9192);
}

fn local_files_of_two_nodes_stay_apart() {
    let (sandbox, a) = one_node();
    // Both have the same pid too.
    for (node, inode) in [(a, 1), (Node::new(&sandbox.path("trace"), "b"), 2)] {
        let mut rank = node.rank(0);
        let (local, shared) = (rank.open("/local/x", inode, libc::O_WRONLY), rank.create("/shared/x"));
        rank.sequence(Op::Write, local, &[inode]);
        rank.sequence(Op::Write, shared, &[100]);
        rank.exit();
    }
    let files = &sandbox.report("trace")["files"];
    assert_eq!(each(files, "hosts"), json!([["a", "b"], ["b"], ["a"]]));
    assert_eq!((each(files, "bytes_written"), each(files, "processes")), (json!([200, 2, 1]), json!([2, 1, 1])));
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(text.contains("b        /local/x") && text.contains("No checkpoint aligns a, b"), "{text}");
}

/// Every node's tmpfs counts its inodes from the same start, and may have no birth times.
fn equal_inodes_do_not_join_node_local_files() {
    for path in ["/dev/shm/x", "/tmp/x"] {
        let (sandbox, a) = one_node();
        let [b, c] = ["b", "c"].map(|name| Node::new(&sandbox.path("trace"), name));
        for (node, bytes) in [(a, 2000), (b, 1000)] {
            let mut rank = node.rank(0);
            let file = rank.at(1.0).create(path);
            rank.request(Op::Write, file, 0, bytes);
            rank.at(2.0).rename(path, &format!("{path}.old"));
            let mut heir = rank.child("/bin/heir", Standing::Helper);
            let inherited = heir.at(3.0).name(path, 1);
            heir.request(Op::Write, inherited, bytes, 1);
            [rank, heir].into_iter().for_each(Actor::exit);
        }
        let mut looker = c.start("/bin/ls", 4.0);
        let name = looker.name(format!("{path}.old"), 0);
        looker.on_file(Op::Stat, name);
        looker.exit();

        let files = &sandbox.report("trace")["files"];
        assert_eq!(each(files, "hosts"), json!([["a"], ["b"], ["c"]]));
        assert_eq!(each(files, "bytes_written"), json!([2001, 1001, 0]));
        assert_eq!(each(files, "path"), json!(vec![format!("{path}.old"); 3]));
    }
}

fn a_helper_is_no_rank_unless_it_calls_mpi() {
    let (sandbox, node) = one_node();
    let rank = node.rank(3);
    let (mut helper, mut solver) =
        (rank.child("/bin/cp", Standing::Helper), rank.child("/job/solver", Standing::Helper));
    solver.mark(Op::MpiInit, 0, 0);
    for (process, path) in [(&mut helper, "/copy"), (&mut solver, "/result")] {
        let output = process.create(path);
        process.sequence(Op::Write, output, &[1]);
    }
    [rank, helper, solver].into_iter().for_each(Actor::exit);
    let report = sandbox.report("trace");
    assert_eq!((&file(&report, "/copy")["ranks"], &file(&report, "/result")["ranks"]), (&json!([]), &json!([3])));
}

fn filters_keep_paths_ranks_and_times() {
    let sandbox = cluster_job(90.0, false);
    let written =
        |filters: &[&str]| sandbox.json(&[&["report", "trace"], filters].concat())["totals"]["bytes_written"].clone();
    assert_eq!(written(&["--path", "*.dat"]), 400);
    assert_eq!(written(&["--path", "./shared.dat", "--rank", "0, 2-3"]), 300);
    assert_eq!(written(&["--until", "5s"]), 400);
    assert_eq!(written(&["--from", "3s", "--until", "5s"]), 0);
    sandbox.try_ckptrace(&["report", "trace", "--from", "5"]).failed_with("needs a unit");
    sandbox.try_ckptrace(&["report", "trace", "--from", "5s", "--until", "1s"]).failed_with("earlier than");
    sandbox.try_ckptrace(&["report", "trace", "--rank", "3-1"]).failed_with("rising ranges");
}

fn blind_spots_are_named() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let (table, program) = (rank.create("/table"), rank.name("/bin/static", 0));
    rank.on_file(Op::Map, table);
    rank.mark(Op::Unseen, 0, unseen::IO_URING);
    rank.on_file(Op::Exec, program);
    rank.end(Ending::Exec);
    let spots = &sandbox.report("trace")["blind_spots"];
    assert_eq!(each(spots, "kind"), json!(["untraced_program", "mapped_file", "io_uring"]));
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(list(spots).iter().all(|spot| text.contains(spot["description"].as_str().unwrap())), "{text}");
}

fn events_stream_with_final_names_and_aligned_times() {
    let sandbox = cluster_job(90.0, false);
    let trace = Trace::open(&[sandbox.path("trace")], &Options { samples: true, ..Options::default() }).unwrap();
    let mut writes = Vec::new();
    let visited = trace.for_each_event(|process, event| {
        if process.rank == Some(2) && event.moved > 0 {
            writes.push((event.path.unwrap().to_owned(), event.start_ns.unwrap()));
        }
        Ok(())
    });
    visited.unwrap();
    assert_eq!(writes.len(), 11);
    assert_eq!(
        writes[..2],
        [("/job/shared.dat".into(), 2_001_000_000), ("/job/ckpt_app_b-102-1.dmtcp".into(), 10_101_000_000)]
    );
    assert_eq!(trace.report().checkpoints[0].images[2].samples.len(), 5);
}

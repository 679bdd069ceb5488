//! `ckptrace replay`: what it does to the target, and that it leaves nothing there.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::synthetic::{HEADER_BYTES, MIB, Node};
use crate::support::tools::{self, Dmtcp};
use crate::support::{CKPTRACE, Sandbox, list, needs, number, real, trial_if, wait_until};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let mut trials = trials![
        repeats_each_images_requests_in_a_thread_of_its_own: ["strace"],
        estimates_the_reads_without_a_restart,
        a_slower_image_costs_nothing_while_it_waited,
        counts_the_close_and_the_rename_over_the_earlier_image: ["strace"],
        plain_images_are_written_twice_for_a_range: ["strace"],
        keeps_the_time_of_a_rename_that_replaced_no_known_image,
        keeps_the_pace_of_gzip,
        cleans_up_after_a_signal,
        cleans_up_after_a_failed_write,
        bad_input_is_named,
    ];
    trials.push(trial_if(
        needs::namespaces(),
        "replay::checks_the_free_space_first".into(),
        checks_the_free_space_first,
    ));
    trials.push(trial_if(
        needs::namespaces(),
        "replay::does_without_the_earlier_images_if_they_do_not_fit".into(),
        does_without_the_earlier_images_if_they_do_not_fit,
    ));
    trials.extend(tools::with_each_dmtcp("replay::a_real_job", needs::programs(&["gcc", "gzip"]), a_real_job));
    trials
}

/// A `trace` of ranks with this much memory, and a `target` that holds one file of the user's.
fn prepared(mebibytes: &[u64], restarted: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "node");
    for (number, &size) in (0..).zip(mebibytes) {
        let mut rank = node.rank(number);
        let image = rank.write_image(1, 1.0, size, false);
        rank.finish_image(&image, 5.0);
        rank.exit();
        if restarted {
            image.restart(10.0, true).exit();
        }
    }
    fs::create_dir(sandbox.path("target")).unwrap();
    sandbox.write("target/image-0", "mine");
    sandbox
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(sandbox.shell("ls -A target; cat target/image-0").stdout, "image-0\nmine");
}

fn repeats_each_images_requests_in_a_thread_of_its_own() {
    let sandbox = prepared(&[2, 3], true);
    let calls = "write,pread64,fsync,fadvise64";
    sandbox.shell(&format!("strace -ff -ttt -y -s0 -e {calls} -o log ckptrace replay trace --target target"));
    assert_untouched(&sandbox);
    let log = sandbox.shell("grep -H ckptrace-replay- log.* | sed 's/:/ /' | sort -k 2,2").stdout;
    let mut writers = BTreeMap::new();
    for (image, mebibytes) in [2, 3].into_iter().enumerate() {
        let on_image = log.lines().filter(|line| line.contains(&format!("/image-{image}>")));
        let seen = on_image.map(|line| {
            let words: Vec<_> = line.split([' ', '(']).collect();
            writers.extend((words[2] == "write").then_some((words[0], image)));
            (words[2], words.last().unwrap().parse::<u64>().unwrap())
        });
        let expected = [
            vec![("write", HEADER_BYTES / 2); 2],
            vec![("write", MIB); mebibytes],
            vec![("fsync", 0), ("fadvise64", 0)],
            vec![("pread64", HEADER_BYTES / 2)],
        ];
        let mut seen: Vec<_> = seen.collect();
        // The order within the burst of memory is not kept.
        let memory_burst = seen.len() - 2;
        seen[memory_burst..].sort();
        let reads = vec![("pread64", HEADER_BYTES / 2), ("pread64", mebibytes as u64 * MIB)];
        assert_eq!(seen, [expected.concat(), reads].concat());
    }
    assert_eq!(writers.len(), 2);
}

fn estimates_the_reads_without_a_restart() {
    let sandbox = prepared(&[2, 3], false);
    let replay = sandbox.json(&["replay", "trace", "--target", "target"]);
    assert_eq!([&replay["write"]["bytes"], &replay["read"]["bytes"]], [5 * MIB + 2 * HEADER_BYTES; 2]);
    assert!(replay["reads_measured"] == false && real(&replay["synced_s"]) >= real(&replay["write"]["duration_s"]));
    let shown = sandbox.ckptrace(&["replay", "trace", "--target", "target"]).stdout;
    assert!(shown.contains("reads (estimated)"), "{shown}");
    assert_untouched(&sandbox);
}

/// Two checkpoints of 3 MiB and then 2 MiB. Each rename takes 30 s, and all else in the pause 1 s.
fn with_slow_renames() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "node").rank(0);
    for (generation, start_s, mebibytes) in [(1, 1.0, 3), (2, 100.0, 2)] {
        let image = rank.write_image(generation, start_s, mebibytes, false);
        rank.finish_image_slowly(&image, start_s + 1.0, 30_000_000_000);
    }
    rank.exit();
    fs::create_dir(sandbox.path("target")).unwrap();
    sandbox
}

fn counts_the_close_and_the_rename_over_the_earlier_image() {
    let sandbox = with_slow_renames();
    let slowed = "strace -fqqy -s0 -o log -e write,close,/^rename -e inject=close:delay_exit=50ms -e inject=/^rename:delay_exit=1s";
    let printed = sandbox.shell(&format!("{slowed} ckptrace replay trace --target target --format json")).stdout;
    let replay: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let [write_s, close_s, rename_s] = ["write", "open_close", "rename"].map(|step| real(&replay[step]["storage_s"]));
    assert!(close_s >= 0.05 && rename_s >= 1.0 && replay["rename"]["traced_storage_s"] == 30.0, "{replay:#}");
    // The trace gives a millisecond to the open and to each of four writes.
    let due_s = 1.0 - 0.005 + write_s + close_s + rename_s;
    assert!(list(&replay["estimated_pause_range_s"]).iter().any(|end| (real(end) - due_s).abs() < 1e-6), "{replay:#}");

    let log = fs::read_to_string(sandbox.path("log")).unwrap();
    let written = |name: &str| -> u64 {
        let before_rename = log.lines().take_while(|line| !line.contains(" rename"));
        let writes = before_rename.filter(|line| line.contains(" write(") && line.contains(name));
        writes.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    assert_eq!(["/image-0>", "/image-0.temp>"].map(written), [3, 2].map(|mebibytes| mebibytes * MIB + HEADER_BYTES));
    assert_eq!(sandbox.shell("ls -A target").stdout, "");
}

fn plain_images_are_written_twice_for_a_range() {
    let sandbox = prepared(&[16], false);
    let watched = "strace -fqqy -s0 -o log -e write,/^unlink ckptrace replay trace --target target --format json";
    let replay: serde_json::Value = serde_json::from_str(&sandbox.shell(watched).stdout).unwrap();
    let log = sandbox.read("log");
    let (first, second) = log.split_once(" unlink").unwrap();
    let sizes = |log: &str| -> Vec<u64> {
        let writes = log.lines().filter(|line| line.contains(" write(") && line.contains("/image-0"));
        writes.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    };
    assert_eq!((sizes(second), sizes(first).iter().sum()), (sizes(first), 16 * MIB + HEADER_BYTES));
    assert_eq!(replay["write_again"]["bytes"], 16 * MIB + HEADER_BYTES);
    assert_untouched(&sandbox);

    let [least, most] = [0, 1].map(|end| real(&replay["estimated_pause_range_s"][end]));
    assert!(least < most && (real(&replay["estimated_pause_s"]) - least.midpoint(most)).abs() < 1e-9, "{replay:#}");
    let shown = sandbox.ckptrace(&["replay", "trace", "--target", "target"]).stdout;
    assert!(shown.contains("writes again"), "{shown}");
}

/// The earlier image may be in another trace.
fn keeps_the_time_of_a_rename_that_replaced_no_known_image() {
    let replay = with_slow_renames().json(&["replay", "trace", "--target", "target", "--generation", "1"]);
    assert!(replay["rename"].is_null() && real(&replay["estimated_pause_s"]) >= 30.9, "{replay:#}");
}

fn does_without_the_earlier_images_if_they_do_not_fit() {
    let script = "mount -t tmpfs -o size=4m tmpfs target; ckptrace replay trace --target target --format json";
    let replay: serde_json::Value = serde_json::from_str(&with_slow_renames().job(&[], script).stdout).unwrap();
    assert!(replay["rename"].is_null() && real(&replay["estimated_pause_s"]) >= 30.9, "{replay:#}");
    assert!(replay["notes"].to_string().contains("no room for the earlier 3.0 MiB"), "{replay:#}");
}

fn keeps_the_pace_of_gzip() {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "node").rank(0);
    // Each MiB waits a millisecond for gzip.
    let image = rank.write_image(1, 1.0, 200, true);
    rank.finish_image(&image, 5.0);
    rank.exit();
    let paced = sandbox.json(&["replay", "trace", "--target", "."]);
    assert!(paced["paced"] == true && real(&paced["synced_s"]) - real(&paced["write"]["storage_s"]) >= 0.2, "{paced}");
    assert_eq!(paced["write"]["bytes"], 50 * MIB);
    assert!(paced["write_again"].is_null() && paced["estimated_pause_range_s"].is_null(), "{paced}");
    assert_eq!(sandbox.json(&["replay", "trace", "--target", ".", "--full-speed"])["paced"], false);
}

fn cleans_up_after_a_signal() {
    let sandbox = prepared(&[512, 512], true);
    let has_begun = |entry: fs::DirEntry| entry.path().join("image-1").metadata().is_ok_and(|file| file.len() > 0);
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut command = sandbox.command(CKPTRACE);
        let replay = command.args(["replay", "trace", "--target", "target"]).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("it writes", || fs::read_dir(sandbox.path("target")).unwrap().flatten().any(has_begun));
        kill(Pid::from_raw(replay.id() as i32), signal).unwrap();
        let ended = replay.wait_with_output().unwrap();
        assert_eq!((ended.status.signal(), ended.stdout.len()), (Some(signal as i32), 0));
        assert_untouched(&sandbox);
    }
}

fn cleans_up_after_a_failed_write() {
    let sandbox = prepared(&[2, 3], true);
    sandbox.try_shell("ulimit -f 1024; ckptrace replay trace --target target").failed_with("File too large");
    assert_untouched(&sandbox);
}

fn checks_the_free_space_first() {
    let sandbox = prepared(&[2, 3], true);
    let script = "mount -t tmpfs -o size=4m tmpfs target; touch -d @0 target
        ckptrace replay trace --target target || { stat -c %Y target; exit 1; }";
    let outcome = sandbox.try_job(&[], script).failed_with("not enough free space");
    assert!(outcome.stderr.contains("there is 4 MiB") && outcome.stdout == "0\n", "{outcome:?}");
}

fn bad_input_is_named() {
    let sandbox = prepared(&[1], false);
    Node::new(&sandbox.path("idle"), "node").rank(0).exit();
    let cases = [
        ("trace --target nowhere", "nowhere: No such file"),
        ("trace --target target/image-0", "not a directory"),
        ("trace --target target --generation 2", "no complete checkpoint 2"),
        ("trace --target target --host other", "the hosts include node"),
        ("idle --target target", "no checkpoint"),
    ];
    for (arguments, cause) in cases {
        sandbox.try_shell(&format!("ckptrace replay {arguments}")).failed_with(cause);
    }
    assert_untouched(&sandbox);
}

fn a_real_job(dmtcp: &Dmtcp) {
    for way in ["gzip", "no-gzip"] {
        let sandbox = Sandbox::new();
        sandbox.compile("holder.c", &[]);
        let script = format!(
            "coordinator
             ckptrace run -o trace -- dmtcp_launch --{way} ./holder -a 8 &
             await test -e ready.0; checkpoint 1; kill_job; wait
             ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp &
             await running 1; kill_job; wait; mv ckpt_*.dmtcp image"
        );
        sandbox.job(&[&dmtcp.bin], &script);
        let (replay, report) = (sandbox.json(&["replay", "trace", "--target", "."]), sandbox.report("trace"));
        let [written, read] = ["checkpoints", "restarts"].map(|phases| &list(&report[phases])[0]["images"][0]);
        assert_eq!(replay["write"]["bytes"], sandbox.size("image"));
        assert_eq!(
            [&replay["write"]["ops"], &replay["read"]["bytes"]].map(number),
            [&written["stored_writes"], &read["bytes_read"]].map(number)
        );
        assert!(replay["reads_measured"] == true && real(&replay["estimated_pause_s"]) > 0.0, "{replay}");
    }
}

/// Rank 0 writes 32 MiB and waits a minute for rank 1, whose image is only a header.
fn a_slower_image_costs_nothing_while_it_waited() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "node");
    for (mut rank, mebibytes, delay_s) in [(node.rank(0), 32, 0.0), (node.rank(1), 0, 60.0)] {
        let image = rank.write_image(1, 1.0 + delay_s, mebibytes, false);
        rank.finish_image(&image, 62.0);
        rank.exit();
    }
    let replay = sandbox.json(&["replay", "trace", "--target", "."]);
    let change_s = real(&replay["estimated_pause_s"]) - real(&replay["traced_pause_s"]);
    // The trace gives each call a millisecond. Only the four of rank 1 are on the way to the barrier.
    let slowest_s = real(&replay["write"]["storage_s"]).max(real(&replay["write_again"]["storage_s"]));
    assert!((-0.004..=slowest_s).contains(&change_s), "{replay:#}");
    assert!(replay["notes"][0].as_str().unwrap().contains("No storage shortens the other"), "{replay:#}");
}

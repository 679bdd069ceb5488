//! Checkpoints that catch threads anywhere in a hook, and restarts that resume them there.

use libtest_mimic::Trial;

use super::scene::{Scene, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{list, number};

const THREADS: u64 = 8;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![fifty_checkpoints_and_ten_restarts_harm_no_writer]
}

fn fifty_checkpoints_and_ten_restarts_harm_no_writer(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("busy_writers.c", &[]);
    scene.play(
        "keep_output() {
            ckptrace report trace-$1 --format json >$1.json
            mkdir output-$1
            mv issued busy-? output-$1
        }
        # DMTCP deadlocks if a checkpoint begins while a thread has yet to wake from the one before.
        has_grown() { (($(stat -c %s $1) > $2)); }
        await_every_thread() {
            touch ping
            for file in busy-?; do await has_grown $file $(stat -c %s $file); done
            await test ! -e ping
        }
        coordinator
        in_background ckptrace run -q -o trace-0 -- nice -n 19 dmtcp_launch --no-gzip ./busy_writers
        for thread in $(seq 0 7); do await test -s busy-$thread; done
        for round in $(seq 50); do
            await_every_thread
            checkpoint 1
            measure $round
            ((round % 5)) || cp ckpt_*.dmtcp image-$((round / 5))
        done
        touch stop
        wait $job
        keep_output 0

        image=$(ls ckpt_*.dmtcp)
        for restart in $(seq 10); do
            await peers 0
            mv image-$restart $image
            # Blank files show which bytes the restored threads write.
            for file in output-0/busy-?; do truncate --reference $file ${file#*/}; done
            ckptrace run -q -o trace-$restart -- dmtcp_restart $image
            keep_output $restart
        done",
    );
    let launch = scene.report("0");
    for (checkpoint, round) in exactly::<50>(&launch["checkpoints"]).iter().zip(1..) {
        scene.assert_written(checkpoint, &round.to_string());
    }
    assert_eq!(kept_and_lost(&scene, 0), bytes_checked(&scene, 0));

    for run in 1..=10 {
        assert_eq!(exactly::<1>(&scene.report(&run.to_string())["restarts"])[0]["status"], "restored");
        // A thread that the checkpoint caught between a request and its record accounts for it after the restart.
        let (counted, issued) = (kept_and_lost(&scene, run), bytes_checked(&scene, run));
        assert!((issued..=issued + THREADS).contains(&counted), "restart {run}: {counted} of {issued}");
        assert!(number(&scene.report(&run.to_string())["lost_events"]) <= THREADS);
    }
}

fn kept_and_lost(scene: &Scene, run: u32) -> u64 {
    let report = scene.report(&run.to_string());
    assert_eq!(report["incomplete_processes"], 0);
    let files = list(&report["files"]).iter().filter(|file| file["path"].as_str().unwrap().contains("/busy-"));
    let kept = files.inspect(|file| assert_eq!(file["pattern"], "sequential")).map(|file| number(&file["writes"]));
    kept.sum::<u64>() + number(&report["lost_events"])
}

/// Checks that each thread wrote the right bytes, from where it began to its own count. Returns how many they are.
fn bytes_checked(scene: &Scene, run: u32) -> u64 {
    let issued = scene.sandbox.read(&format!("output-{run}/issued"));
    assert_eq!(issued.lines().count() as u64, THREADS);
    let of_thread = |(thread, count): (usize, &str)| {
        let bytes = std::fs::read(scene.sandbox.path(&format!("output-{run}/busy-{thread}"))).unwrap();
        let written = bytes.iter().position(|&byte| byte != 0).unwrap()..count.parse().unwrap();
        let expected = |index: usize| if written.contains(&index) { 1 + (index % 251) as u8 } else { 0 };
        assert!((0..bytes.len()).map(expected).eq(bytes.iter().copied()), "thread {thread} of run {run}");
        assert!(written.end <= bytes.len() && (run > 0 || written.start == 0));
        written.len() as u64
    };
    issued.lines().enumerate().map(of_thread).sum()
}

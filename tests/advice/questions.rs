//! What DMTCP's users ask, answered for real jobs under each installed DMTCP.

use serde_json::Value;

use super::{assert_near, finding};
use crate::support::needs::{self, Needs};
use crate::support::synthetic::MIB;
use crate::support::tools::{self, Dmtcp, Mpi};
use crate::support::{Sandbox, list, number, real};

type Question = fn(&Dmtcp);

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let can_run = &needs::programs(&["gcc", "gzip"]);
    let questions: [(&str, Needs, Question); 6] = [
        ("why_do_the_last_images_take_so_long", needs::mpich(), why_do_the_last_images_take_so_long),
        ("is_gzip_what_makes_it_slow", needs::NONE, is_gzip_what_makes_it_slow),
        ("what_does_a_restart_cost", needs::NONE, what_does_a_restart_cost),
        ("what_if_a_checkpoint_outlasts_the_interval", needs::NONE, what_if_a_checkpoint_outlasts_the_interval),
        ("why_is_a_small_image_slow", needs::NONE, why_is_a_small_image_slow),
        ("did_it_finish_before_the_kill", needs::NONE, did_it_finish_before_the_kill),
    ];
    let trials =
        |(name, ready, test)| tools::with_each_dmtcp(&format!("advice::questions::{name}"), can_run.and(ready), test);
    questions.into_iter().flat_map(trials).collect()
}

/// Runs `script` beside a coordinator, with `./holder` built.
fn job(dmtcp: &Dmtcp, script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("holder.c", &[]);
    let bins: Vec<_> = [&*dmtcp.bin].into_iter().chain(Mpi::mpich().map(|mpi| &*mpi.bin)).collect();
    sandbox.job(&bins, &format!("coordinator\n{script}"));
    sandbox
}

/// What `command` prints, as a number.
fn figure(sandbox: &Sandbox, command: &str) -> u64 {
    sandbox.shell(command).stdout.trim().parse().unwrap()
}

#[track_caller]
fn only(phases: &Value) -> &Value {
    let [phase] = list(phases) else { panic!("not one: {phases}") };
    phase
}

fn why_do_the_last_images_take_so_long(dmtcp: &Dmtcp) {
    let sandbox = job(
        dmtcp,
        "ckptrace run -o trace -- dmtcp_launch mpiexec -n 4 ./holder -r 2 -l 128 &
         for rank in 0 1 2 3; do await test -e ready.$rank; done
         checkpoint 6; kill_job; wait",
    );
    let report = sandbox.report("trace");
    let checkpoint = only(&report["checkpoints"]);
    let ranks: Vec<_> = list(&checkpoint["images"]).iter().filter(|image| image["role"] == "rank").collect();
    assert_eq!(ranks.iter().map(|image| number(&image["rank"])).collect::<Vec<_>>(), [0, 1, 2, 3]);
    // All were renamed together, after the last write of rank 2.
    for other in [ranks[0], ranks[1], ranks[3]] {
        assert!(real(&other["duration_s"]) > 0.0 && real(&other["end_s"]) < real(&ranks[2]["end_s"]), "{checkpoint}");
    }
    assert_eq!(checkpoint["slowest"]["rank"], 2);
    let straggler = finding(&report, "straggler").unwrap();
    assert_eq!(straggler["title"], "Rank 2 holds up the checkpoint");
    let explained = sandbox.shell(straggler["command"].as_str().unwrap()).stdout;
    assert!(explained.lines().any(|line| line.contains("malloc block") && line.contains("128.0 MiB")), "{explained}");
}

fn is_gzip_what_makes_it_slow(dmtcp: &Dmtcp) {
    // The images go to memory, so that the storage is fast wherever the test runs.
    let sandbox = job(
        dmtcp,
        "home=$PWD
         for way in gzip no-gzip; do
             mkdir /dev/shm/$way; cd /dev/shm/$way
             ckptrace run -o $home/$way -- dmtcp_launch --$way --ckptdir $PWD $home/holder -a 64 &
             await test -e ready.0
             for _ in 1 2 3 4 5; do checkpoint 1; done
             kill_job; wait; mv ckpt_*.dmtcp $home/$way.dmtcp
         done",
    );
    let comparison = sandbox.json(&["compare", "gzip", "no-gzip", "--mtbf", "1h"]);
    let [(gzip, gzip_s), (plain, plain_s)] = [(0, "gzip"), (1, "no-gzip")].map(|(run, way)| {
        let report = sandbox.report(way);
        let checkpoints = list(&report["checkpoints"]);
        assert_eq!(checkpoints.len(), 5);
        let image = only(&checkpoints[4]["images"]).clone();
        assert_eq!(image["stored_bytes"], sandbox.size(&format!("{way}.dmtcp")));
        assert_eq!(image["logical_bytes"], figure(&sandbox, &format!("zcat -f {way}.dmtcp | wc -c")));
        assert_eq!(finding(&report, "gzip_time").is_some(), way == "gzip", "{}", report["findings"]);
        let pause_s = checkpoints.iter().map(|checkpoint| real(&checkpoint["pause_s"])).sum::<f64>() / 5.0;
        assert_near(&comparison["runs"][run]["checkpoint"]["mean_s"], pause_s, 1e-9);
        (image, pause_s)
    });
    assert!(number(&gzip["logical_bytes"]) > 64 * MIB && number(&gzip["stored_bytes"]) < 48 * MIB, "{gzip}");
    assert!(gzip["write_s"] == 0.0 && real(&gzip["gzip_wait_s"]) > real(&gzip["gzip_write_s"]), "{gzip}");
    assert!(plain["gzip_wait_s"] == 0.0 && real(&plain["write_s"]) > 0.0, "{plain}");

    assert!(plain_s < gzip_s && comparison["leader"] == "no-gzip", "{comparison}");
    // On a busy machine the spread may leave it unproven.
    assert!(comparison["winner"] == "no-gzip" || comparison["verdict"] == "too_close", "{comparison}");
    assert!(real(&comparison["gzip_pays_below"]) < real(&comparison["runs"][1]["bandwidth"]), "{comparison}");
}

fn what_does_a_restart_cost(dmtcp: &Dmtcp) {
    let sandbox = job(
        dmtcp,
        r#"ckptrace run -o trace -- dmtcp_launch --no-gzip ./holder -a 32 &
         await test -e ready.0; checkpoint 1; kill_job; wait
         before=${EPOCHREALTIME/./}
         ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp &
         await running 1; echo $((${EPOCHREALTIME/./} - before)) >microseconds
         kill_job; wait
         (eval "$(ckptrace env -o trace)"; exec dmtcp_restart ckpt_*.dmtcp) &
         await running 1; kill_job; wait; ckptrace collect trace"#,
    );
    let report = sandbox.report("trace");
    let [observed, bare] = list(&report["restarts"]) else { panic!("{}", report["restarts"]) };
    assert!(observed["measured"] == true && observed["generation"] == 1, "{observed}");
    // DMTCP probes the format before it reads the image.
    let stored = figure(&sandbox, "stat -c %s ckpt_*.dmtcp");
    assert!((stored..=stored + 4097).contains(&number(&observed["bytes_read"])), "{observed}");
    let seen_s = figure(&sandbox, "cat microseconds") as f64 / 1e6;
    assert!((1e-3..seen_s).contains(&real(&observed["duration_s"])), "{seen_s} s: {observed}");
    assert!(bare["measured"] == false && bare["duration_s"].is_null(), "{bare}");
    let advice = sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1h"]);
    let unobserved_s = real(&observed["duration_s"]) - real(&observed["observer_s"]);
    assert!(real(&advice["measured"]["restart"]["max_s"]) >= unobserved_s - 1e-9, "{advice}");
}

fn what_if_a_checkpoint_outlasts_the_interval(dmtcp: &Dmtcp) {
    let sandbox = job(dmtcp, "ckptrace run -o trace -- dmtcp_launch -i 1 ./holder -a 96 -p 3 >pauses");
    let report = sandbox.report("trace");
    // As the program itself saw them: the start and the length.
    let pair = |line: &str| line.split_once(' ').map(|(start, length)| [start, length].map(|n| n.parse().unwrap()));
    let pauses: Vec<[f64; 2]> = sandbox.read("pauses").lines().filter_map(pair).collect();
    let checkpoints: Vec<_> = list(&report["checkpoints"]).iter().filter(|c| c["complete"] == true).collect();
    // A slow start can add one, before the program watches the clock.
    let [.., first, second, third] = checkpoints[..] else { panic!("{}", report["checkpoints"]) };
    assert_eq!(figure(&sandbox, "ls ckpt_*.dmtcp | wc -l"), 1);
    for (checkpoint, [start, length]) in [first, second, third].into_iter().zip(&pauses) {
        assert_near(&checkpoint["pause_start_s"], start - real(&report["started_at"]), 0.25);
        assert_near(&checkpoint["pause_s"], *length, 0.25);
    }
    let computing_s = pauses[2][0] - pauses[1][0] - pauses[1][1];
    // The timer starts when a checkpoint ends, so the period is the pause and then the interval.
    assert!(computing_s > 0.5, "{pauses:?}");
    assert_near(&third["since_previous_s"], computing_s, 0.25);
    let advice = sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1h"]);
    assert_near(&advice["current"]["interval_s"], computing_s, 0.5);
    assert_near(&advice["launch_interval_s"], real(&advice["exact_s"]), 1.0);
    assert!(finding(&report, "too_frequent").is_some(), "{}", report["findings"]);
}

fn why_is_a_small_image_slow(dmtcp: &Dmtcp) {
    let sandbox = job(
        dmtcp,
        "ckptrace run -o trace -- dmtcp_launch --no-gzip ./holder -u 1024 &
         await test -e ready.0; checkpoint 1; kill_job; wait",
    );
    let report = sandbox.report("trace");
    let image = only(&only(&report["checkpoints"])["images"]);
    assert_eq!(image["stored_bytes"], figure(&sandbox, "stat -c %s ckpt_*.dmtcp"));
    assert!(number(&image["stored_bytes"]) < 64 * MIB, "{image}");
    assert!(real(&image["write_s"]) > 0.0 && real(&image["write_s"]) < real(&image["duration_s"]), "{image}");
    let anatomy = sandbox.json(&["image", "."]);
    assert!(number(&anatomy[0]["by_category"]["anonymous"]["omitted_bytes"]) > 1000 * MIB, "{anatomy}");
}

fn did_it_finish_before_the_kill(dmtcp: &Dmtcp) {
    let sandbox = job(
        dmtcp,
        r#"ckptrace run -o trace -- dmtcp_launch --ckpt-open-files ./holder -a 96 -o results.dat &
         await test -e ready.0; checkpoint 1
         stat -c %s ckpt_*_files/results.dat* >saved
         midway() { [[ -n $(find . -name 'ckpt_*.dmtcp.temp' -size +1024k) ]]; }
         dmtcp_command --checkpoint; await midway
         kill -KILL "$(pgrep --oldest --parent $!)"; wait"#,
    );
    let report = sandbox.report("trace");
    let [whole, cut] = list(&report["checkpoints"]) else { panic!("{}", report["checkpoints"]) };
    assert!(whole["complete"] == true && cut["complete"] == false, "{cut}");
    let saved = list(&whole["saved_files"]).iter().find(|file| file["path"].as_str().unwrap().contains("results.dat"));
    assert_eq!([number(&saved.unwrap()["bytes"]), figure(&sandbox, "cat saved")], [MIB; 2]);
    assert!(number(&whole["total_bytes"]) >= number(&whole["stored_bytes"]) + MIB, "{whole}");
    assert_eq!(finding(&report, "incomplete_checkpoint").unwrap()["title"], "Checkpoint 2 is incomplete");
    assert_eq!(sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1h"])["cost_s"], whole["pause_s"]);
    sandbox.try_shell("ckptrace image ckpt_*.dmtcp.temp").failed_with("cut short");
}

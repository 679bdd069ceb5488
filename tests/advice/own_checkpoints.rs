//! Checkpoints that a program writes itself, in each layout that codes use.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::{assert_near, finding};
use crate::dmtcp::scene::{Scene, exactly};
use crate::support::tools::{Dmtcp, Mpi, with_each_dmtcp};
use crate::support::{Sandbox, list, needs, number, real, trial_if};

const STEP_S: f64 = 0.15;
const RUN: &str = "mpiexec -n 3 ./own_checkpoints";

/// Each with its glob, and the files of one checkpoint.
pub const LAYOUTS: [(&str, &str, usize); 10] = [
    ("numbered", "restart.*", 1),
    ("ranks", "restart.*.*", 3),
    ("skewed", "restart.*.*", 3),
    ("shared", "restart.all", 1),
    ("turns", "restart.[ab]", 1),
    ("renamed", "restart.new", 1),
    ("folders", "restart_*/*", 6),
    ("moved", "restart_*/", 6),
    ("open", "restart.*", 3),
    ("truncated", "restart.*", 3),
];

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::mpich();
    let trial =
        |name: &str, test: Box<dyn Fn() + Send>| trial_if(can_run, format!("advice::own_checkpoints::{name}"), test);
    let layouts =
        LAYOUTS.map(|layout| trial(&format!("layout::{}", layout.0), Box::new(move || each_is_found(layout))));
    let others = [
        trial("one_that_is_cut_off_is_incomplete", Box::new(one_that_is_cut_off_is_incomplete)),
        trial("every_command_takes_them", Box::new(every_command_takes_them)),
        trial("a_wrong_glob_is_named_with_the_right_one", Box::new(a_wrong_glob_is_named_with_the_right_one)),
    ];
    let both = with_each_dmtcp(
        "advice::own_checkpoints::both_kinds_stand_side_by_side",
        can_run,
        both_kinds_stand_side_by_side,
    );
    layouts.into_iter().chain(others).chain(both).collect()
}

fn after(script: &str) -> Sandbox {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich().unwrap());
    mpi.compile(&sandbox, "own_checkpoints.c", &[]);
    sandbox.job(&[&mpi.bin], script);
    sandbox
}

fn sizes(sandbox: &Sandbox) -> Value {
    sandbox.read("sizes").lines().map(|line| line.parse::<u64>().unwrap()).collect()
}

fn each(entries: &Value, key: &str) -> Value {
    list(entries).iter().map(|entry| entry[key].clone()).collect()
}

fn each_is_found((layout, glob, files): (&str, &str, usize)) {
    let sandbox = after(&format!(
        "ckptrace run -o trace -- {RUN} {layout} 4
        ckptrace run -o trace -- cat $(find . -type f -path './restart*') >/dev/null
        ckptrace run -o trace -- {RUN} {layout} 4 restart"
    ));
    let report = sandbox.json(&["report", "trace", "--checkpoint-files", glob]);
    let checkpoints = exactly::<5>(&report["checkpoints"]);
    assert_eq!(each(&report["checkpoints"], "stored_bytes"), sizes(&sandbox));
    for (checkpoint, generation) in checkpoints.iter().zip(1..) {
        assert_eq!((&checkpoint["source"], &checkpoint["complete"]), (&json!("application"), &json!(true)));
        assert_eq!(list(&checkpoint["images"]).len(), files);
        let (pause_s, since_s) = (real(&checkpoint["pause_s"]), checkpoint["since_previous_s"].as_f64());
        assert_near(
            &checkpoint["pause_s"],
            list(&checkpoint["phases"]).iter().map(|it| real(&it["seconds"])).sum(),
            1e-6,
        );
        assert!(
            real(&checkpoint["in_calls_s"]) <= pause_s && real(&checkpoint["duration_s"]) <= pause_s + 1e-9,
            "{checkpoint}"
        );
        // No step of the program lies within a pause, and a whole one lies between two.
        assert_eq!(
            since_s.map(|since_s| since_s >= STEP_S),
            (2..5).contains(&generation).then_some(true),
            "{checkpoint}"
        );
        assert!(layout != "skewed" || pause_s >= STEP_S / 2.0);
    }
    let [restart] = exactly(&report["restarts"]);
    assert_eq!((&restart["generation"], &restart["status"]), (&json!(4), &json!("restored")));
    assert_eq!([&restart["bytes_read"], &restart["bytes_written"]], [&sizes(&sandbox)[3]; 2]);

    let unaided = sandbox.report("trace");
    assert_eq!(each(&unaided["checkpoints"], "stored_bytes"), sizes(&sandbox), "{}", unaided["recognition"]);
}

fn one_that_is_cut_off_is_incomplete() {
    for (layout, glob, _) in LAYOUTS.into_iter().filter(|(layout, ..)| !["shared", "skewed"].contains(layout)) {
        let sandbox =
            after(&format!("ckptrace run -o trace --checkpoint-files '{glob}' -- {RUN} {layout} 2 die || true"));
        assert_eq!(each(&sandbox.report("trace")["checkpoints"], "complete"), json!([true, true, false]), "{layout}");
        let status = sandbox.json(&["status", "trace"]);
        assert_eq!([&status["last_checkpoint"]["generation"], &status["failed_checkpoint"]["generation"]], [2, 3]);
    }
}

fn every_command_takes_them() {
    let sandbox = after(&format!(
        "ckptrace run -o trace --checkpoint-files 'restart.*' -- {RUN} ranks 3
        ckptrace run -o other -- {RUN} ranks 3
        ckptrace summarize trace -o shards"
    ));
    let (report, size) = (sandbox.report("trace"), &sizes(&sandbox)[0]);
    assert_eq!(sandbox.report("shards")["checkpoints"], report["checkpoints"]);
    sandbox
        .try_ckptrace(&["report", "shards", "--checkpoint-files", "x"])
        .failed_with("summarize --checkpoint-files x");
    assert_eq!(
        sandbox.json(&["report", "trace", "--rank", "1"])["checkpoints"][0]["stored_bytes"],
        sandbox.size("restart.100.1")
    );
    assert_eq!(sandbox.file(&report, "restart.100.1")["class"], "checkpoint");

    let advice = sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1d"]);
    assert_near(
        &advice["cost_s"],
        list(&report["checkpoints"]).iter().map(|it| real(&it["pause_s"])).sum::<f64>() / 3.0,
        1e-9,
    );
    assert_near(&advice["period_factor"], real(&advice["exact_s"]) / real(&advice["current"]["interval_s"]), 1e-9);
    assert_eq!(&sandbox.json(&["status", "trace", "--max-age", "1h"])["last_checkpoint"]["stored_bytes"], size);
    assert_eq!(&sandbox.json(&["replay", "trace", "--target", "."])["write"]["bytes"], size);
    let compared =
        sandbox.json(&["compare", "trace", "other", "--checkpoint-files", "restart.*", "--fail-on", "stored_bytes=1"]);
    assert_eq!(each(&compared["runs"], "stored_bytes"), json!([size, size]));

    for command in [
        "report trace --all",
        "status trace",
        "interval --trace trace --mtbf 1d",
        "replay trace --target .",
        "compare trace other --checkpoint-files 'restart.*' --mtbf 1d",
        "export trace --checkpoint-files 'restart.*'",
    ] {
        let shown = sandbox.shell(&format!("ckptrace {command}")).stdout.to_lowercase();
        assert!(shown.contains("checkpoint") || command.starts_with("export"), "{shown}");
        assert!(!shown.contains("dmtcp") && !shown.contains("gzip"), "{command}: {shown}");
    }
    assert!(!sandbox.ckptrace(&["report", "trace", "--format", "html"]).stdout.contains("dmtcp_launch"));
}

fn a_wrong_glob_is_named_with_the_right_one() {
    let sandbox = after(&format!(
        "ckptrace run -o trace -- {RUN} numbered 2; ckptrace run -o logs -- sh -c 'seq 99999 >a.log; seq 99999 >a.log'"
    ));
    for command in [
        "report trace",
        "status trace",
        "export trace",
        "compare trace trace",
        "replay trace --target .",
        "interval --mtbf 1d --trace trace",
    ] {
        let outcome = sandbox.try_shell(&format!("ckptrace {command} --checkpoint-files 'Restrat*'"));
        outcome
            .failed_with("'Restrat*' matches no file that the job wrote or read; the nearest that does is 'restart.*'");
    }
    let with_last = sandbox.json(&["report", "trace", "--checkpoint-files", "{restart.*,last}"]);
    assert_eq!(
        each(&with_last["checkpoints"], "stored_bytes"),
        json!(["restart.100", "restart.200", "last"].map(|name| sandbox.size(name)))
    );
    sandbox.try_ckptrace(&["report", "trace", "--checkpoint-files", "a[1"]).failed_with("unclosed character class");
    sandbox
        .try_ckptrace(&["interval", "--trace", "logs", "--mtbf", "1d"])
        .failed_with("name them with --checkpoint-files");
    let partly = sandbox.json(&["report", "trace", "--checkpoint-files", "restart.*", "--checkpoint-files", "nothing"]);
    assert_eq!([&partly["checkpoints"], &partly["warnings"]].map(|entries| list(entries).len()), [2, 1]);
    assert_eq!(finding(&sandbox.report("logs"), "looks_like_checkpoints"), None);
}

/// Each step of the stepper adds to `out-0`, which serves as its checkpoint.
fn both_kinds_stand_side_by_side(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        in_background ckptrace run -o trace --checkpoint-files 'out-*' -- dmtcp_launch ./stepper 8
        step 1
        checkpoint 1
        measure images
        step 2
        crash
        rm done-2
        traced dmtcp_restart ckpt_*.dmtcp
        step 2
        finish
        report whole",
    );
    let report = scene.report("whole");
    assert_eq!(each(&report["checkpoints"], "source"), json!(["application", "dmtcp", "application", "application"]));
    scene.assert_written(&report["checkpoints"][1], "images");
    assert_eq!(exactly::<1>(&report["restarts"])[0]["generation"], 2);
    assert!(finding(&report, "smaller_own_checkpoint").is_some());
    let count = |source| {
        number(
            &scene.sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1d", "--source", source])["measured"]["checkpoint"]
                ["count"],
        )
    };
    assert_eq!([count("dmtcp"), count("application")], [1, 3]);
}

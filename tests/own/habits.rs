//! Each way of saving that real programs have shown, imitated so that it is tested on any machine.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::{each, has_finding};
use crate::support::{Sandbox, in_repository, list, real};

const MIB: u64 = 1 << 20;

pub fn tests() -> Vec<Trial> {
    trials![
        a_save_may_take_its_time: ["python3"],
        a_job_that_goes_on_is_not_paused: ["python3"],
        a_writer_that_is_awaited_is_a_pause: ["python3"],
        a_rename_that_passes_no_hook_is_followed: ["python3"],
        staging_is_part_of_the_pause: ["python3"],
        only_a_save_in_place_endangers_the_only_copy: ["python3"],
        the_syncs_of_other_files_are_syncs: ["python3"],
        an_update_stores_what_it_writes: ["python3"],
        a_check_of_a_save_is_no_restart: ["python3"],
        a_mapped_save_has_a_size_and_no_time: ["python3"],
        ranks_that_drift_stop_only_for_themselves: ["python3"],
        two_jobs_in_one_trace_stay_two: ["python3"],
        other_output_is_no_checkpoint: ["python3"],
        doubt_only_suggests: ["python3"],
        the_choice_is_shown_and_can_be_changed: ["python3"],
    ]
}

fn command(habit: &str) -> String {
    format!("python3 '{}' {habit}", in_repository("tests/programs/saving_habits.py").display())
}

fn traced(script: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    sandbox.shell(script);
    let report = sandbox.report("trace");
    (sandbox, report)
}

/// Traces `habit`, which saves so many `bytes` four times.
#[track_caller]
fn saved(habit: &str, bytes: u64) -> (Sandbox, Value) {
    let (sandbox, report) = traced(&format!("truncate -s 100M state.chk; ckptrace run -o trace -- {}", command(habit)));
    assert_eq!(each(&report, "stored_bytes"), json!([bytes, bytes, bytes, bytes]), "{habit}");
    assert_eq!(
        [each(&report, "recognised"), each(&report, "complete")],
        [(); 2].map(|()| json!([true, true, true, true]))
    );
    assert_eq!(sandbox.json(&["status", "trace", "--max-age", "1h"])["whole_checkpoint"]["generation"], 4, "{habit}");
    (sandbox, report)
}

fn pauses(report: &Value) -> Vec<f64> {
    list(&each(report, "pause_s")).iter().map(real).collect()
}

fn a_save_may_take_its_time() {
    for (habit, files, least_s) in [("five_files", 5, 0.2), ("slow_parts", 3, 0.3), ("one_slow_file", 1, 0.4)] {
        assert!(pauses(&saved(habit, files * MIB).1).iter().all(|&pause| pause >= least_s), "{habit}");
    }
}

fn a_job_that_goes_on_is_not_paused() {
    for habit in ["in_a_thread", "in_a_child"] {
        let (sandbox, report) = saved(habit, MIB);
        assert_eq!(each(&report, "background"), json!([true, true, true, true]), "{habit}");
        let interval = sandbox.try_ckptrace(&["interval", "--trace", "trace", "--mtbf", "1d"]);
        if habit == "in_a_child" {
            assert!(real(&report["checkpoints"][0]["pause_s"]) < real(&report["checkpoints"][0]["duration_s"]));
            interval.succeeded();
        } else {
            assert!(
                each(&report, "pause_s") == json!([null, null, null, null]) && !has_finding(&report, "too_frequent")
            );
            interval.failed_with("give that as --cost");
        }
    }
}

fn a_writer_that_is_awaited_is_a_pause() {
    for habit in ["in_a_joined_thread", "in_an_awaited_child"] {
        let (_, report) = saved(habit, MIB);
        assert_eq!(each(&report, "background"), json!([false, false, false, false]), "{habit}");
        assert!(pauses(&report).iter().all(|&pause| pause >= 0.2), "{habit}");
    }
}

fn a_rename_that_passes_no_hook_is_followed() {
    for (habit, name, is_in_trace) in [
        ("renamed_unseen_while_open", "field_4.bin", true),
        ("renamed_unseen_when_closed", "field_4.bin", false),
        ("renamed_unseen_over_the_last", "field.bin", false),
    ] {
        let (sandbox, mut report) = saved(habit, MIB);
        if is_in_trace {
            sandbox.shell("rm field*");
            report = sandbox.report("trace");
        }
        assert_eq!(report["checkpoints"][3]["images"][0]["path"], sandbox.path(name).to_str().unwrap());
        assert_eq!(sandbox.file(&report, name)["class"], "checkpoint", "{habit}");
    }
}

fn staging_is_part_of_the_pause() {
    let (_, report) = saved("staged", MIB);
    assert!(pauses(&report).iter().all(|&pause| pause >= 0.1));
    let finding = list(&report["findings"]).iter().find(|finding| finding["kind"] == "staged_copy").unwrap();
    assert!(finding["command"].as_str().unwrap().starts_with("export TMPDIR="));
    let (_, cured) = traced(&format!("TMPDIR=$PWD ckptrace run -o trace -- {}", command("staged")));
    assert!(list(&cured["checkpoints"]).len() == 4 && !has_finding(&cured, "staged_copy"));
}

fn only_a_save_in_place_endangers_the_only_copy() {
    for (habit, files, on_disk) in [
        ("overwritten", 1, ["replaced", "replaced", "replaced", "whole"]),
        ("rotated", 1, ["replaced", "replaced", "whole", "whole"]),
        ("with_a_second_name", 2, ["whole"; 4]),
    ] {
        let (_, report) = saved(habit, files * MIB);
        assert_eq!(each(&report, "on_disk"), json!(on_disk), "{habit}");
        assert_eq!(has_finding(&report, "overwrites_only_copy"), habit == "overwritten");
    }
}

fn the_syncs_of_other_files_are_syncs() {
    let (sandbox, report) = saved("synced_with_its_log", MIB);
    let (last, log_s) = (&report["checkpoints"][3], real(&sandbox.file(&report, "run.log")["sync_s"]));
    let phases = list(&report["checkpoints"]).iter().flat_map(|checkpoint| list(&checkpoint["phases"]));
    assert!(phases.filter(|phase| phase["name"] == "sync").map(|phase| real(&phase["seconds"])).sum::<f64>() > log_s);
    assert!(real(&last["bandwidth"]) < MIB as f64 / real(&last["images"][0]["fsync_s"]));
}

fn an_update_stores_what_it_writes() {
    assert_eq!(each(&saved("updated", MIB).1, "on_disk"), json!(["replaced", "replaced", "replaced", "whole"]));
}

fn a_check_of_a_save_is_no_restart() {
    assert_eq!(saved("read_back", MIB).1["restarts"], json!([]));
}

fn a_mapped_save_has_a_size_and_no_time() {
    let (sandbox, report) = saved("mapped", MIB);
    let last = &report["checkpoints"][3];
    assert_eq!([&last["mapped"], &last["pause_s"], &last["bandwidth"]], [&json!(true), &Value::Null, &Value::Null]);
    let load = "import mmap; file = open('field_4.bin'); mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[:]";
    sandbox.shell(&format!("ckptrace run -o trace -- python3 -c \"{load}\""));
    let restart = &sandbox.report("trace")["restarts"][0];
    assert_eq!(
        [&restart["generation"], &restart["mapped_bytes"], &restart["bandwidth"]],
        [&json!(4), &json!(MIB), &Value::Null]
    );
}

fn ranks_that_drift_stop_only_for_themselves() {
    let rank = command("drifting");
    let (_, report) = traced(&format!("for n in 0 1; do PMI_RANK=$n ckptrace run -o trace -- {rank} & done; wait"));
    assert_eq!(each(&report, "stored_bytes"), json!([MIB / 8, MIB / 8, MIB / 8, MIB / 8]));
    let last = &report["checkpoints"][3];
    assert!(real(&last["pause_s"]) < real(&last["duration_s"]) / 2.0, "{last}");
}

fn two_jobs_in_one_trace_stay_two() {
    let job = command("one_slow_file");
    let (sandbox, report) =
        traced(&format!("for n in a b; do mkdir $n; (cd $n; ckptrace run -o ../trace -- {job}) & done; wait"));
    assert_eq!(each(&report, "stored_bytes"), json!(vec![MIB; 8]));
    assert!(sandbox.ckptrace(&["report", "trace"]).stdout.contains("Several jobs ran at once"));
}

fn other_output_is_no_checkpoint() {
    for habit in ["frames", "trajectory", "scratch"] {
        let (_, report) = traced(&format!("ckptrace run -o trace -- {}", command(habit)));
        assert_eq!([&report["checkpoints"], &report["recognition"]], [&json!([]), &Value::Null], "{habit}");
    }
}

fn doubt_only_suggests() {
    let (sandbox, report) = traced(&format!("ckptrace run -o trace -- {}", command("rivals")));
    assert_eq!([&report["checkpoints"], &report["recognition"]["doubt"]], [&json!([]), &json!("rivals")]);
    let line = report["findings"][0]["command"].as_str().unwrap();
    let named: Value = serde_json::from_str(&sandbox.shell(&format!("{line} --format json")).stdout).unwrap();
    assert_eq!(each(&named, "recognised"), json!([false, false, false, false]));
}

fn the_choice_is_shown_and_can_be_changed() {
    let (sandbox, report) = saved("overwritten", MIB);
    for command in ["report", "status"] {
        let shown = sandbox.ckptrace(&[command, "trace"]).stdout;
        assert!(shown.contains("Recognised: field.bin, as they are written at intervals"), "{shown}");
        assert!(shown.contains("--checkpoint-files none"), "{shown}");
    }
    let off = sandbox.json(&["report", "trace", "--checkpoint-files", "none"]);
    assert_eq!([&off["checkpoints"], &off["warnings"]], [&json!([]); 2]);
    sandbox.shell("ckptrace summarize trace -o shards");
    assert_eq!(sandbox.report("shards")["checkpoints"], report["checkpoints"]);
    let wrong = sandbox.try_ckptrace(&["report", "trace", "--checkpoint-files", "zzz"]);
    wrong.failed_with("the files that look like checkpoints are field.bin");
}

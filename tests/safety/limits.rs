//! Bad arguments, bad settings, and resources that run out.

use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::{Outcome, Sandbox, number};

pub fn tests() -> Vec<Trial> {
    trials![
        bad_arguments_fail_as_they_do_untraced: ["gcc"],
        a_kernel_without_statx_is_traced_exactly: ["gcc"],
        a_bad_setting_gets_one_line_and_a_default,
        settings_are_read_as_people_type_them,
        past_the_size_limit_every_output_shows_the_loss,
        without_a_free_descriptor_the_loss_is_counted: ["gcc"],
        the_highest_descriptor_is_followed: ["gcc"],
        a_file_size_limit_does_not_kill_the_job,
        the_monotonic_clock_and_the_counter_both_tell_the_time,
    ]
}

fn bad_arguments_fail_as_they_do_untraced() {
    let case = Case::whole("hazards", "bad_arguments");
    case.assert_written_as_on_disk("data");
    assert_eq!(case.outcome.stdout, case.sandbox.shell("rm data; ./hazards bad_arguments").stdout);
}

fn a_kernel_without_statx_is_traced_exactly() {
    let case = Case::whole("refused_calls", "without_statx");
    assert_eq!([case.count("data", "bytes_written"), case.count("data", "bytes_read")], [8, 8]);
    case.assert_written_as_on_disk("copy");
}

/// Makes 20,000 writes to `data`, from a shell, under a bare preload.
fn write_with(variables: &str) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    let dd = "dd if=/dev/zero of=data bs=1 count=20000 status=none";
    let outcome = sandbox.shell(&format!(r#"eval "$(ckptrace env -o trace)"; {variables} sh -c '{dd}; true'"#));
    assert_eq!(sandbox.size("data"), 20_000);
    (sandbox, outcome)
}

fn a_bad_setting_gets_one_line_and_a_default() {
    for (name, value) in
        [("MAX_SIZE", "lots"), ("MAX_SIZE", "-1"), ("CLOCK", "sundial"), ("SHM_DIR", "/no/such/folder")]
    {
        let (sandbox, outcome) = write_with(&format!("CKPTRACE_{name}={value}"));
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
        assert!(outcome.stderr.contains(name) || outcome.stderr.contains(value), "{}", outcome.stderr);
        assert_eq!(sandbox.file(&sandbox.report("trace"), "data")["writes"], 20_000);
    }
}

fn settings_are_read_as_people_type_them() {
    let (sandbox, outcome) =
        write_with(r"CKPTRACE_DIR=$'trace\r' CKPTRACE_MAX_SIZE=$' 1.5 gib\r' CKPTRACE_CLOCK=Monotonic");
    assert_eq!(outcome.stderr, "");
    assert_eq!(sandbox.file(&sandbox.report("trace"), "data")["writes"], 20_000);
}

fn past_the_size_limit_every_output_shows_the_loss() {
    let issued = number(&write_with("").0.report("trace")["events"]);
    let (sandbox, _) = write_with("CKPTRACE_MAX_SIZE=20k");
    let report = sandbox.report("trace");
    let lost = number(&report["lost_events"]);
    assert!(lost > 30_000);
    assert_eq!(number(&report["events"]) + lost, issued);
    for (command, format) in [("report", "text"), ("report", "html"), ("export", "csv")] {
        let outcome = sandbox.ckptrace(&[command, "trace", "--format", format]);
        assert!((outcome.stdout + &outcome.stderr).replace(',', "").contains(&format!("{lost} events")), "{format}");
    }
}

fn without_a_free_descriptor_the_loss_is_counted() {
    let case = Case::try_run("hazards", "no_free_descriptor", &[]);
    assert!(case.outcome.status.success() && case.lost() > 0, "{:?}", case.outcome);
    assert_eq!(case.outcome.stderr.matches("too many open files").count(), 1);
    // The open is lost with the first writes.
    assert_eq!(case.count("data", "writes") + case.lost(), 300_001 + 1);
}

fn the_highest_descriptor_is_followed() {
    assert_eq!(Case::whole("hazards", "high_descriptor").sandbox.places("data"), [(0, 5), (5, 6)]);
}

fn a_file_size_limit_does_not_kill_the_job() {
    let (sandbox, outcome) = write_with("ulimit -f 30;");
    assert!(outcome.stderr.contains("file size limit"), "{}", outcome.stderr);
    sandbox.report("trace");
}

fn the_monotonic_clock_and_the_counter_both_tell_the_time() {
    for variables in ["", "CKPTRACE_CLOCK=monotonic"] {
        let sandbox = Sandbox::new();
        let started = std::time::Instant::now();
        sandbox.shell(&format!("{variables} ckptrace run -o trace -- bash -c 'echo >data; sleep 1.5; echo >>data'"));
        let (elapsed, report) = (started.elapsed().as_secs_f64(), sandbox.report("trace"));
        let starts: Vec<_> =
            [0, 1].map(|burst| sandbox.file(&report, "data")["bursts"][burst]["start_s"].as_f64().unwrap()).into();
        assert!((1.5..elapsed).contains(&(starts[1] - starts[0])), "{starts:?} in {elapsed} s");
    }
}

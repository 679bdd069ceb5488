//! One program, logged by the real strace in each of the ways that people use.

use serde_json::Value;

use super::import;
use crate::support::{Sandbox, list, needs, number, trial_if};

#[derive(Clone, Copy, PartialEq)]
enum Times {
    Neither,
    Starts,
    Durations,
    Both,
}

/// A name, a script that leaves `log*`, and the times that it records.
const VARIETIES: &[(&str, &str, Times)] = &[
    ("advised", "strace -f -ttt -T -y -o log ./tangle", Times::Both),
    ("no_times", "strace -f -o log ./tangle", Times::Neither),
    ("only_durations", "strace -f -T -o log ./tangle", Times::Durations),
    ("seconds", "strace -f -t -o log ./tangle", Times::Starts),
    ("time_of_day", "strace -f -tt -T -o log ./tangle", Times::Both),
    ("relative", "strace -f -r -o log ./tangle", Times::Starts),
    ("relative_and_absolute", "strace -f -r -tt -o log ./tangle", Times::Starts),
    ("all_labels", "strace -f -ttt -yy -o log ./tangle", Times::Starts),
    ("hex", "strace -f -x -o log ./tangle", Times::Neither),
    ("all_hex", "strace -f -xx -y -o log ./tangle", Times::Neither),
    ("verbose", "strace -f -v -s 5000 -i -C -e write=all -o log ./tangle", Times::Neither),
    ("no_strings", "strace -f -s 0 -y -o log ./tangle", Times::Neither),
    ("quiet", "strace -f -qq -o log ./tangle", Times::Neither),
    ("raw_constants", "strace -f -X raw -o log ./tangle", Times::Neither),
    ("explained_constants", "strace -f -X verbose -o log ./tangle", Times::Neither),
    ("chosen_calls", "strace -f -y -e trace=%file,%desc,%process -o log ./tangle", Times::Neither),
    ("file_each", "strace -ff -ttt -T -o log ./tangle", Times::Both),
    ("file_each_time_of_day", "strace -ff -tt -y -o log ./tangle", Times::Starts),
    ("file_each_only_starts", "strace -ff -ttt -o log ./tangle", Times::Starts),
    ("file_each_no_times", "strace -ff -o log ./tangle", Times::Neither),
    ("file_each_gzip", "strace -ff -ttt -T -o log ./tangle; gzip log.*", Times::Both),
    ("mixed_with_output", "strace -f ./tangle 2>&1 | cat >log", Times::Neither),
    ("mixed_with_output_timed", "strace -f -tt -T -y ./tangle 2>&1 | cat >log", Times::Both),
    ("mixed_with_output_quiet", "strace -f -qq -r ./tangle 2>&1 | cat >log", Times::Starts),
    ("gzip", "strace -f -ttt -o '|gzip >log.gz' ./tangle", Times::Starts),
    ("crlf", r"strace -f -ttt -T -o raw ./tangle; sed 's/$/\r/' raw >log", Times::Both),
    ("edited", r"strace -f -tt -o raw ./tangle; { printf '\xef\xbb\xbfMy run\n\n'; sed G raw; } >log", Times::Starts),
];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let can_run = &needs::programs(&["strace", "gcc", "gzip"]);
    let trial = |&(name, script, times): &(&str, &'static str, Times)| {
        trial_if(can_run, format!("import::varieties::{name}"), move || gives_the_programs_figures(script, times))
    };
    let gaps = trial_if(can_run, "import::varieties::what_a_log_lacks_is_named".into(), what_a_log_lacks_is_named);
    VARIETIES.iter().map(trial).chain([gaps]).collect()
}

fn what_a_log_lacks_is_named() {
    for (options, cure) in [("-s 0", "give strace -y"), ("-y -e trace=%file,%desc", "add %process")] {
        let sandbox = Sandbox::new();
        sandbox.compile("tangle.c", &[]);
        sandbox.shell(&format!("strace -f {options} -o log ./tangle"));
        let (report, said) = import(&sandbox, "log");
        assert!(said.contains(cure), "{said}");
        assert_eq!(totals(sandbox.file(&report, "inherited")), [5, 315, 0, 0]);
    }
}

fn totals(file: &Value) -> [u64; 4] {
    ["writes", "bytes_written", "reads", "bytes_read"].map(|key| number(&file[key]))
}

fn gives_the_programs_figures(script: &str, times: Times) {
    let sandbox = Sandbox::new();
    sandbox.compile("tangle.c", &[]);
    sandbox.shell(script);
    let (report, _) = import(&sandbox, "log*");

    let file = |name| sandbox.file(&report, name);
    for (name, expected) in [
        ("inherited", [5, 315, 0, 0]),
        ("sub/piped", [4, 4000, 0, 0]),
        ("left", [50, 3200, 0, 0]),
        ("right", [50, 3200, 0, 0]),
        ("odd \"a\", <b>) = 1 \\ é", [1, 8, 1, 6]),
        ("strided", [20, 200, 1, 960]),
        ("copy", [1, 960, 0, 0]),
    ] {
        assert_eq!(totals(file(name)), expected, "{name}");
    }
    for name in ["inherited", "sub/piped", "strided", "copy"] {
        assert_eq!(file(name)["extent"], sandbox.size(name), "{name}");
    }
    assert_eq!(file("strided")["write_pattern"]["stride"], 50);
    assert!(list(&report["pipes"]).iter().any(|pipe| totals(pipe) == [4, 4000, 5, 4000]), "{}", report["pipes"]);

    assert_eq!(report["ranks"], serde_json::json!([]));
    assert_eq!(report["incomplete_processes"], 0);
    assert_eq!(report["duration_s"].is_number(), matches!(times, Times::Starts | Times::Both));
    assert_eq!(file("left")["write_s"].is_number(), matches!(times, Times::Durations | Times::Both));
}

//! Saves that a program makes through child processes.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::verdicts::{each, judged};
use crate::support::tools::Mpi;
use crate::support::{Sandbox, list, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = trials![
        the_children_of_ranks_make_one_checkpoint,
        a_filter_that_outlives_the_program_finishes_no_save: ["python3"],
    ];
    let name = "status::children::a_rank_that_goes_on_vouches_for_the_others".into();
    trials.push(trial_if(needs::mpich(), name, a_rank_that_goes_on_vouches_for_the_others));
    trials
}

/// Three ranks start a process for each file. They save in turn, and the last dies before it writes `doomed`.
fn the_children_of_ranks_make_one_checkpoint() {
    for (doomed, files, on_disk) in [
        ("none", json!([6, 6, 6]), json!(["whole", "whole", "whole"])),
        ("a.3.2", json!([6, 6, 4]), json!(["whole", "whole", "damaged"])),
        ("b.3.2", json!([6, 6, 5]), json!(["whole", "whole", "damaged"])),
        ("a.1.2", json!([4]), json!(["unknown"])),
    ] {
        let sandbox = Sandbox::new();
        let rank = format!(
            "sleep 0.$PMI_RANK
            for step in 1 2 3; do
                sleep 1.5
                for name in a.$step.$PMI_RANK b.$step.$PMI_RANK; do
                    [ $name != {doomed} ] || exit 1
                    seq 9999 >$name.ckpt
                done
                [ $step = 3 ] || [ {doomed} != a.1.2 ] || exit 1
            done"
        );
        sandbox.write("rank", rank);
        sandbox.write("job", "for rank in 0 1 2; do PMI_RANK=$rank sh rank & done; wait");
        sandbox.shell("ckptrace run -o trace --checkpoint-files '*.ckpt' -- sh job");
        let counts: Value = list(&each(&sandbox, "trace", "images")).iter().map(|images| list(images).len()).collect();
        assert_eq!((counts, each(&sandbox, "trace", "on_disk")), (files, on_disk), "{doomed}");
    }
}

/// The program pipes four saves into gzip, and dies when it has sent `share` of the last.
fn a_filter_that_outlives_the_program_finishes_no_save() {
    for (share, is_ok) in [(0.3, false), (0.97, false), (1.0, true)] {
        let sandbox = Sandbox::new();
        let program = format!(
            r#"import os, random, subprocess, time
for step, size in enumerate([900_000, 1_000_000, 930_000, 980_000]):
    time.sleep(0.2)
    gzip = subprocess.Popen("gzip >last.ckpt", shell=True, stdin=subprocess.PIPE, bufsize=0)
    share = {share} if step == 3 else 1
    gzip.stdin.write(random.Random(step).randbytes(int(size * share)))
    if share == 1:
        gzip.communicate()
        with open("log", "a") as log:
            print("saved", file=log)
os.kill(os.getpid(), 9)
"#
        );
        sandbox.write("program.py", program);
        sandbox.try_shell("ckptrace run -o trace --checkpoint-files '*.ckpt' -- python3 program.py 2>&1 | cat");
        let status = judged(&sandbox, "trace");
        assert_eq!(status["ok"], is_ok, "{share}: {status:#}");
        assert_eq!(status["last_checkpoint"]["generation"], 4, "{share}: {status:#}");
    }
}

fn a_rank_that_goes_on_vouches_for_the_others() {
    let mpi = Mpi::mpich().unwrap();
    for (percent, is_ok) in [(97, false), (100, true)] {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, "piped_saver.c", &[]);
        let script = format!(
            "ckptrace run -o trace --checkpoint-files '*.ckpt' -- mpiexec -n 2 ./piped_saver {percent} >&2 || true
            ckptrace status trace --max-age 1h --format json || true"
        );
        let status: Value = serde_json::from_str(&sandbox.job(&[&mpi.bin], &script).stdout).unwrap();
        assert_eq!(status["ok"], is_ok, "{percent}: {status:#}");
    }
}

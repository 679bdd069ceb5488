//! Who counts as a rank, with no MPI library to ask.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Sandbox, list, needs, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![each_launchers_variable_gives_the_rank, a_job_that_is_typed_in_slurms_shell_is_no_rank: ["gcc"], a_wrapper_passes_the_rank_on_and_a_helper_has_none: ["awk"]];
    tests.push(trial_if(needs::namespaces(), "coverage::ranks::equal_pids_stay_apart".into(), equal_pids_stay_apart));
    tests
}

const DD: &str = "dd if=/dev/zero of=data count=1 status=none";

fn ranks_of(variables: &str, command: &str, file: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("{variables} ckptrace run -o trace -- {command}"));
    sandbox.file(&sandbox.report("trace"), file)["ranks"].clone()
}

fn each_launchers_variable_gives_the_rank() {
    for variables in [
        "PMI_RANK=7",
        "PMIX_RANK=7",
        "OMPI_COMM_WORLD_RANK=7",
        "SLURM_PROCID=7",
        "SLURM_PROCID=2 PMI_RANK=7",
        "CKPTRACE_RANK_VAR=TASK TASK=7 PMI_RANK=2",
        // What `srun --pty` has left in the shell that the job was launched from.
        "PMI_RANK=0 OMPI_COMM_WORLD_RANK=7 PMIX_RANK=7",
        "PMI_RANK=0 PMIX_RANK=7",
        "TORCHELASTIC_RUN_ID=none RANK=7 SLURM_PROCID=2 OMPI_COMM_WORLD_RANK=2",
        "RANK=7 LOCAL_RANK=1 WORLD_SIZE=8",
        "PMIX_RANK=0 PMI_RANK=7",
        "PMI_RANK=0 PMI_JOBID=5.0 SLURM_JOB_ID=5 SLURM_STEP_ID=1 SLURM_PROCID=7",
    ] {
        assert_eq!(ranks_of(variables, DD, "data"), json!([7]), "{variables}");
    }
    // What `srun` has given the proxy of another launcher.
    for variables in
        ["PMI_RANK=2 OMPI_COMM_WORLD_RANK=0", "PMIX_RANK=2 MPI_LOCALRANKID=0 PMI_RANK=0", "SLURM_PROCID=2 PMI_RANK=0"]
    {
        assert_eq!(ranks_of(variables, DD, "data"), json!([0]), "{variables}");
    }
    // A launcher within a batch script, which is task 0 itself.
    for variable in ["PMIX_RANK", "FLUX_TASK_RANK", "PALS_RANKID"] {
        assert_eq!(
            ranks_of(&format!("SLURM_JOB_ID=1 SLURM_PROCID=0 {variable}=0"), DD, "data"),
            json!([0]),
            "{variable}"
        );
    }
    for variables in ["", "RANK=7", "PMI_RANK=seven", "SLURM_JOB_ID=1 SLURM_PROCID=0"] {
        assert_eq!(ranks_of(variables, DD, "data"), json!([]), "{variables}");
    }
}

fn a_job_that_is_typed_in_slurms_shell_is_no_rank() {
    for step in
        ["SLURM_STEP_ID=4294967290", "SLURM_STEP_ID=0 SLURM_PTY_PORT=9", "SLURM_STEP_ID=0 SLURM_PTY_PORT=9 PMI_RANK=0"]
    {
        let sandbox = Sandbox::new();
        sandbox.compile("write_then.c", &[]);
        sandbox.write("job.sh", "./write_then data 10 kill; true");
        let variables = format!("SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_TASK_PID=$$ {step}");
        let outcome = sandbox.shell(&format!("{variables} ckptrace run -o trace -- sh job.sh; true"));
        assert!(
            outcome.stderr.contains("ckptrace: traced") && sandbox.rings().is_empty(),
            "{step}: {}",
            outcome.stderr
        );
        assert_eq!(sandbox.report("trace")["ranks"], json!([]), "{step}");
    }
    let sandbox = Sandbox::new();
    let task = "SLURM_JOB_ID=5 SLURM_STEP_ID=1 SLURM_PTY_PORT=9 SLURM_PROCID=0 SLURM_TASK_PID=$$";
    assert_eq!(sandbox.shell(&format!("{task} exec ckptrace run -o trace -- {DD}")).stderr, "");
    assert_eq!(sandbox.report("trace")["ranks"], json!([0]));
}

fn a_wrapper_passes_the_rank_on_and_a_helper_has_none() {
    let application = format!(r#"awk 'BEGIN {{ print 1 > \"own\"; system(\"{DD}\") }}'"#);
    let script = format!(r#"sh -c "{application}; true""#);
    assert_eq!(ranks_of("PMI_RANK=7", &script, "own"), json!([7]));
    assert_eq!(ranks_of("PMI_RANK=7", &script, "data"), json!([]));
}

fn equal_pids_stay_apart() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        sandbox.job(&[], &format!("echo 500 >/proc/sys/kernel/ns_last_pid; PMI_RANK=0 ckptrace run -o trace -- {DD}"));
    }
    let report = sandbox.report("trace");
    let pids: Vec<_> = list(&report["processes"]).iter().map(|process| number(&process["pid"])).collect();
    assert_eq!(pids, [pids[0]; 2]);
    assert_eq!(sandbox.file(&report, "data")["bytes_written"], 2 * 512);
}

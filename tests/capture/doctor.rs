//! `ckptrace doctor` finds each fault, and gives its cure.

use libtest_mimic::Trial;

use crate::support::tools::{Dmtcp, Mpi, with_each_dmtcp};
use crate::support::{Outcome, Sandbox, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![
        a_sound_machine_passes_and_nothing_is_run,
        faults_of_the_machine_have_cures: ["gcc"],
        programs_that_no_preload_enters_have_cures: ["gcc"],
    ];
    let name = "capture::doctor::a_launcher_that_escapes_dmtcp_is_warned_of";
    trials.push(trial_if(needs::mpich(), name.into(), a_launcher_that_escapes_dmtcp_is_warned_of));
    trials.extend(with_each_dmtcp("capture::doctor::names_the_version", needs::NONE, names_the_version));
    trials
}

/// Checks that the line on `subject` has this verdict and mentions `found`, and that a cure follows unless it is "ok".
#[track_caller]
fn assert_says(outcome: &Outcome, verdict: &str, subject: &str, found: &str) {
    let mut lines = outcome.stdout.lines().skip_while(|line| !line.starts_with(&format!("{verdict:<6}{subject}")));
    assert!(lines.next().is_some_and(|line| line.contains(found)), "{}{}", outcome.stdout, outcome.stderr);
    assert_eq!(lines.next().is_some_and(|line| line.contains("cure: ")), verdict != "ok", "{}", outcome.stdout);
    assert_eq!(outcome.status.success(), verdict != "FAIL", "{}", outcome.stdout);
}

fn a_sound_machine_passes_and_nothing_is_run() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.ckptrace(&["doctor", "--", "touch", "started"]);
    for (subject, found) in [("library", "records"), ("ptrace", "allowed"), ("program", "touch can be traced")] {
        assert_says(&outcome, "ok", subject, found);
    }
    assert_eq!(sandbox.shell("ls -A").stdout, "");
}

fn faults_of_the_machine_have_cures() {
    let sandbox = Sandbox::new();
    sandbox.compile("without_ptrace.c", &[]);
    for (script, subject, found) in [
        ("./without_ptrace ckptrace doctor", "ptrace", "seccomp"),
        ("CKPTRACE_SHM_DIR=$PWD/absent ckptrace doctor", "shared memory", "absent"),
        ("ckptrace doctor -o without_ptrace/trace", "trace directory", "without_ptrace"),
    ] {
        assert_says(&sandbox.try_shell(script), "FAIL", subject, found);
    }
}

fn programs_that_no_preload_enters_have_cures() {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &["-static"]);
    let doctor = |command| sandbox.try_shell(&format!("ckptrace doctor {command}"));
    assert_says(&doctor("nice -n 4 ./write_then"), "FAIL", "program", "statically linked");
    sandbox.compile("skipping_plugin.c", &["-shared", "-fPIC", "-o", "plugin.so"]);
    assert_says(&doctor("env --with-plugin ./plugin.so true"), "ok", "program", "true can be traced");
    assert_says(&doctor("./absent"), "FAIL", "program", "cannot run ./absent");
    // Only root can give a file away.
    if sandbox.try_shell("cp /bin/true setuid; chown 65534 setuid; chmod u+s setuid").status.success() {
        assert_says(&doctor("./setuid"), "FAIL", "program", "setuid");
    }
}

fn a_launcher_that_escapes_dmtcp_is_warned_of() {
    let (sandbox, mpich) = (Sandbox::new(), Mpi::mpich().unwrap());
    // The doctor only asks it for its version.
    sandbox.shell("ln -s /bin/true dmtcp_launch");
    let doctor = |variables: &str, command: &str| {
        sandbox.shell(&format!("PATH=$PWD:{}:$PATH {variables} ckptrace doctor {command}", mpich.bin.display()))
    };
    let outside_slurm = doctor("", "dmtcp_launch mpiexec -n 4 true");
    assert_says(&outside_slurm, "ok", "MPI", &mpich.version);
    assert!(!outside_slurm.stdout.contains("Slurm"));
    for (variables, command, verdict) in [
        ("SLURM_JOB_ID=7", "dmtcp_launch mpiexec -n 4 true", "warn"),
        ("SLURM_JOB_ID=7", "", "warn"),
        ("", "dmtcp_launch srun true", "warn"),
        ("SLURM_JOB_ID=7", "dmtcp_launch mpiexec -launcher ssh true", "ok"),
        ("SLURM_JOB_ID=7 HYDRA_LAUNCHER=fork", "dmtcp_launch mpiexec true", "ok"),
        ("SLURM_JOB_ID=7", "mpiexec mana_launch true", "ok"),
    ] {
        assert_says(&doctor(variables, command), verdict, "Slurm", "outside DMTCP");
    }
    let new_slurm = "SLURM_JOB_ID=7 HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher";
    assert_says(&doctor(new_slurm, "dmtcp_launch mpiexec -launcher ssh true"), "warn", "Slurm", "which ssh refuses");
}

fn names_the_version(dmtcp: &Dmtcp) {
    let outcome = Sandbox::new().job(&[&dmtcp.bin], "ckptrace doctor");
    let line = outcome.stdout.lines().find(|line| line.contains("DMTCP")).unwrap();
    assert!(line.contains(&format!("{} in {}", dmtcp.version, dmtcp.bin.display())), "{line}");
}

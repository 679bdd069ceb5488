//! The batch script of `scripts/`, under a real Slurm.

use libtest_mimic::Trial;

use crate::dmtcp::scene::{Scene, assert_nothing_lost, assert_roles, exactly};
use crate::support::job::can_make_hosts;
use crate::support::tools::{Dmtcp, Mpi, all_installed, with_each_dmtcp};

const SLURM: &str = include_str!("slurm.sh");

pub fn tests() -> Vec<Trial> {
    let can_run = can_make_hosts() && Mpi::mpich().is_some() && all_installed(&["sbatch", "slurmctld", "slurmd"]);
    [
        with_each_dmtcp("cluster::batch::a_job_goes_on_in_the_next", can_run, a_job_goes_on_in_the_next),
        with_each_dmtcp("cluster::batch::a_failing_job_is_not_requeued", can_run, a_failing_job_is_not_requeued),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Slurm looks at time limits every 30 s, so the warning comes within that.
fn a_job_goes_on_in_the_next(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm
        touch step-1
        sbatch --ntasks 2 --time 10 --signal B:USR1@590 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        await grep -qs ^restarting slurm-1.out
        measure images job-1
        step 2
        touch stop
        await has_ended 1
        test -e verified
        scontrol show job 1 >job.txt
        ckptrace report job-1/trace --format json >whole.json
        rings >rings.txt"#
    ));
    let (report, job) = (scene.report("whole"), scene.sandbox.read("job.txt"));
    assert!(job.contains("JobState=COMPLETED") && job.contains("Restarts=1"), "{job}");
    assert_eq!(scene.sandbox.read("rings.txt"), "");
    assert_nothing_lost(&report);
    assert_eq!(report["ranks"], serde_json::json!([0, 1]));
    scene.assert_steps(&report, 2, 2);
    let ([checkpoint], [restart]) = (exactly(&report["checkpoints"]), exactly(&report["restarts"]));
    scene.assert_written(checkpoint, "images");
    scene.assert_restored(restart, "images");
    assert_roles(checkpoint, 2);
    assert!(checkpoint["pause_s"].is_f64());
}

fn a_failing_job_is_not_requeued(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm
        sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c 'exit 7'
        JOB_DIR='my job' sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        await has_ended 1,2
        scontrol show job 1 >job.txt"#
    ));
    let job = scene.sandbox.read("job.txt");
    assert!(job.contains("ExitCode=7:0") && job.contains("Restarts=0"), "{job}");
    assert!(scene.sandbox.read("slurm-2.out").contains("set JOB_DIR to another folder"));
}

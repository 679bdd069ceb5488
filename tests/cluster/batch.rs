//! `ckptrace job` under a real Slurm, by the batch script of `scripts/` and without it.

use libtest_mimic::Trial;

use super::hosts::mpich;
use crate::dmtcp::scene::{Scene, assert_nothing_lost, assert_roles, by_path, exactly};
use crate::job::assert_in_order;
use crate::support::needs::{self, Group};
use crate::support::tools::{Dmtcp, Mpi};

const SLURM: &str = include_str!("slurm.sh");

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::hosts().and(needs::mpich()).and(Group::Slurm.programs(&["sbatch", "slurmctld", "slurmd"]));
    dmtcp_trials![
        a_job_goes_on_in_the_next if can_run,
        the_interval_outlasts_a_cancel if can_run,
        a_failing_job_is_not_requeued if can_run,
        a_job_of_three_nodes_goes_on_and_passes_on_its_status if can_run,
        only_its_own_task_of_an_array_is_requeued if can_run,
        a_time_limit_requeues_with_or_without_notice if can_run,
        a_preemption_requeues_with_or_without_grace if can_run,
        a_lost_node_costs_only_the_work_since_the_checkpoint if can_run,
        a_job_without_progress_is_not_requeued_for_ever if can_run,
    ]
}

#[track_caller]
fn assert_job(scene: &Scene, file: &str, fields: &[&str]) {
    let job = scene.sandbox.read(file);
    assert!(fields.iter().all(|field| job.contains(field)), "{fields:?}: {job}");
}

/// Slurm looks at time limits every 30 s, so the warning comes within that.
fn a_job_goes_on_in_the_next(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        touch step-1
        sbatch --ntasks 2 --time 10 --signal B:USR1@590 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        restarted 1
        measure images job-1/checkpoint-1
        step 2
        finish_job 1
        ckptrace report job-1/trace --format json >whole.json
        rings >rings.txt"#
    ));
    let report = scene.report("whole");
    assert_job(&scene, "job.txt", &["JobState=COMPLETED", "Restarts=1"]);
    assert_eq!(scene.sandbox.read("rings.txt"), "");
    assert_nothing_lost(&report);
    assert_eq!(report["ranks"], serde_json::json!([0, 1]));
    scene.assert_steps(&report, 2, 2);
    let ([checkpoint], [restart]) = (exactly(&report["checkpoints"]), exactly(&report["restarts"]));
    assert_eq!(checkpoint["complete"], true);
    scene.assert_restored(restart, "images");
    assert_roles(checkpoint, 2);
}

/// The second job is submitted anew, by someone who names only the folder.
fn the_interval_outlasts_a_cancel(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        export JOB_DIR="$PWD/my job"
        submit() {{ sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" ./stepper 1; }}
        DMTCP_CHECKPOINT_INTERVAL=4 submit
        await grep -qs 'is sound' slurm-1.out
        step 1
        scancel 1
        await has_ended 1
        scontrol show job 1 >cancelled.txt
        VERIFY=No submit
        await grep -qs 'is synced' slurm-2.out
        stat -c %a "$JOB_DIR" "$JOB_DIR/trace" >modes.txt
        finish_job 2"#
    ));
    assert_job(&scene, "cancelled.txt", &["JobState=CANCELLED", "Restarts=0"]);
    assert_in_order(&scene.sandbox.read("slurm-2.out"), &["restarted", "the interval is 4.00 s", "has ended"]);
    assert_eq!(scene.sandbox.read("modes.txt"), "700\n700\n");
    assert_eq!(scene.sandbox.size("out-0"), 1000);
}

fn a_failing_job_is_not_requeued(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c 'sleep 1; exit 7'
        await has_ended 1
        scontrol show job 1 >job.txt"#
    ));
    assert_job(&scene, "job.txt", &["ExitCode=7:0", "Restarts=0"]);
}

fn a_job_of_three_nodes_goes_on_and_passes_on_its_status(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 3
        echo mine >dmtcp_restart_script.sh
        export HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher HYDRA_BOOTSTRAP=slurm
        sbatch --nodes 3 --ntasks 3 --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c './stepper 1; exit 7'
        step 1
        scancel --batch --signal USR1 1
        restarted 1
        measure images job-1/checkpoint-1
        step 2
        finish_job 1
        ckptrace report job-1/trace --format json >whole.json"#
    ));
    let report = scene.report("whole");
    assert_job(&scene, "job.txt", &["ExitCode=7:0", "Restarts=1"]);
    assert_eq!(scene.sandbox.read("dmtcp_restart_script.sh"), "mine\n");
    assert_eq!(report["incomplete_processes"], 0);
    scene.assert_steps(&report, 3, 2);
    let ([checkpoint], [restart]) = (exactly(&report["checkpoints"]), exactly(&report["restarts"]));
    scene.assert_restored(restart, "images");
    let host = |image: &serde_json::Value| image["host"].clone();
    assert_eq!(
        (by_path(restart, host), &restart["hosts"]),
        (by_path(checkpoint, host), &serde_json::json!(["node1", "node2", "node3"]))
    );
}

/// The last task has the id of the array itself.
fn only_its_own_task_of_an_array_is_requeued(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        sbatch --array 1-2 --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c 'touch began-$SLURM_ARRAY_TASK_ID; exec ./stepper 1'
        await test -e began-1 -a -e began-2
        scancel --batch --signal USR1 1_2
        restarted 1_2
        finish_job 1
        for task in 1 2; do scontrol show job 1_$task >task-$task.txt; done"#
    ));
    assert_job(&scene, "task-1.txt", &["JobState=COMPLETED", "Restarts=0"]);
    assert_job(&scene, "task-2.txt", &["JobState=COMPLETED", "Restarts=1"]);
}

/// No signal is asked for. The second limit is brought forward behind the job's back, so Slurm ends all its processes.
fn a_time_limit_requeues_with_or_without_notice(dmtcp: &Dmtcp) {
    let scene = Scene::single_on_hosts(dmtcp, 1);
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        sbatch --time 1 --open-mode append --wrap 'exec ckptrace job -- ./stepper 1'
        step 1
        restarted 1
        step 2
        scontrol update job 1 EndTime=now+1
        pkill -STOP -x ckptrace
        await grep -qs 'DUE TO TIME LIMIT' slurm-1.out
        pkill -CONT -x ckptrace
        await said 1 requeueing 2
        scontrol update job 1 TimeLimit=10
        restarted 1 2
        await test -e done-2
        finish_job 1"#
    ));
    assert_job(&scene, "job.txt", &["JobState=COMPLETED", "ExitCode=0:0", "Restarts=2"]);
    let said = scene.sandbox.read("slurm-1.out");
    assert_in_order(&said, &["time is up in", "all work saved", "requeueing", "TIME LIMIT", "requeueing", "has ended"]);
    assert_eq!(scene.sandbox.size("out-0"), 2000);
}

/// In both partitions Slurm would only cancel the job.
fn a_preemption_requeues_with_or_without_grace(dmtcp: &Dmtcp) {
    for (partition, words) in [("graceful", "all work saved"), ("abrupt", "no last checkpoint")] {
        let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
        scene.play(&format!(
            r#"{SLURM}
            start_slurm 1
            DMTCP_CHECKPOINT_INTERVAL=5 sbatch --partition {partition} --ntasks 2 --time 60 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
            await grep -qs 'is sound' slurm-1.out
            step 1
            sbatch --exclusive --wrap true
            restarted 1
            step 2
            finish_job 1"#
        ));
        assert_job(&scene, "job.txt", &["JobState=COMPLETED", "ExitCode=0:0", "Restarts=1"]);
        assert_in_order(&scene.sandbox.read("slurm-1.out"), &[words, "requeueing", "has ended"]);
        assert_eq!([0, 1].map(|rank| scene.sandbox.size(&format!("out-{rank}"))), [2000; 2]);
    }
}

/// First a node falls silent. Then one dies before Slurm notices, and then the one with the supervisor.
fn a_lost_node_costs_only_the_work_since_the_checkpoint(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(6));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 6
        sbatch --exclude node1 --nodes 2 --ntasks 2 --time 60 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        step 1
        scancel --batch --signal USR1 1
        restarted 1
        for round in 2 3 4; do
            step $round
            mapfile -t nodes < <(scontrol show hostnames "$(squeue --noheader --jobs 1 --format %N)")
            case $round in
            2) lose ${{nodes[1]}} STOP ;;
            3) lose ${{nodes[1]}} KILL ;;
            4) lose ${{nodes[0]}} KILL ;;
            esac
            restarted 1 $round
            await test -e done-$round
        done
        finish_job 1"#
    ));
    assert_job(&scene, "job.txt", &["JobState=COMPLETED", "ExitCode=0:0"]);
    assert_in_order(&scene.sandbox.read("slurm-1.out"), &["is out of reach", "requeueing", "has ended"]);
    assert_eq!([0, 1].map(|rank| scene.sandbox.size(&format!("out-{rank}"))), [4000; 2]);
}

/// No checkpoint of a program that holds a file without a name is sound.
fn a_job_without_progress_is_not_requeued_for_ever(dmtcp: &Dmtcp) {
    let scene = Scene::single_on_hosts(dmtcp, 1);
    scene.sandbox.write(
        "hold.py",
        "import os, tempfile, time
file = tempfile.TemporaryFile(dir='.')
os.write(file.fileno(), b'state')
os.system('scancel --batch --signal USR1 1')
time.sleep(600)",
    );
    scene.play(&format!(
        "{SLURM}
        start_slurm 1
        sbatch --time 60 --open-mode append --wrap 'exec ckptrace job -- python3 hold.py'
        await has_ended 1
        scontrol show job 1 >job.txt"
    ));
    assert_job(&scene, "job.txt", &["ExitCode=76:0", "Restarts=2"]);
    assert!(scene.sandbox.read("slurm-1.out").contains("3 runs in a row have made no checkpoint"));
}

//! The batch script of `scripts/`, under a real Slurm.

use libtest_mimic::Trial;

use super::hosts::mpich;
use crate::dmtcp::scene::{Scene, assert_nothing_lost, assert_roles, by_path, exactly};
use crate::support::job::can_make_hosts;
use crate::support::tools::{Dmtcp, Mpi, all_installed, with_each_dmtcp};
use crate::support::{Named, list, number};

const SLURM: &str = include_str!("slurm.sh");

pub fn tests() -> Vec<Trial> {
    let can_run = can_make_hosts() && Mpi::mpich().is_some() && all_installed(&["sbatch", "slurmctld", "slurmd"]);
    let tests: [Named<Dmtcp>; _] = [
        ("a_job_goes_on_in_the_next", a_job_goes_on_in_the_next),
        ("the_interval_outlasts_a_restart", the_interval_outlasts_a_restart),
        ("a_failing_job_is_not_requeued", a_failing_job_is_not_requeued),
        (
            "a_job_of_three_nodes_goes_on_and_passes_on_its_status",
            a_job_of_three_nodes_goes_on_and_passes_on_its_status,
        ),
        ("only_its_own_task_of_an_array_is_requeued", only_its_own_task_of_an_array_is_requeued),
        ("a_bad_checkpoint_gives_way_to_the_previous", a_bad_checkpoint_gives_way_to_the_previous),
        ("a_job_that_ignores_its_kill_is_requeued", a_job_that_ignores_its_kill_is_requeued),
    ];
    let trials = |(name, test)| with_each_dmtcp(&format!("cluster::batch::{name}"), can_run, test);
    tests.into_iter().flat_map(trials).collect()
}

/// Slurm looks at time limits every 30 s, so the warning comes within that.
fn a_job_goes_on_in_the_next(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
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

/// The second job is the first one requeued. The third is submitted anew, by someone who names only the folder.
fn the_interval_outlasts_a_restart(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        export JOB_DIR=$PWD/kept
        submit() {{ sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" ./stepper 1; }}
        checkpoints_unasked() {{
            step $1
            touch since
            await test kept/dmtcp_restart_script.sh -nt since
        }}
        DMTCP_CHECKPOINT_INTERVAL=4 submit
        checkpoints_unasked 1
        scancel --batch --signal USR1 1
        await grep -qs ^restarting slurm-1.out
        checkpoints_unasked 2
        scancel 1
        await has_ended 1
        submit
        checkpoints_unasked 3
        DMTCP_COORD_PORT=$(<kept/port) dmtcp_command --status >status.txt
        stat -c %a kept kept/trace >modes.txt
        scancel 2
        await has_ended 2"#
    ));
    assert!(scene.sandbox.read("status.txt").contains("CKPT_INTERVAL=4\n"), "{}", scene.sandbox.read("status.txt"));
    assert!(scene.sandbox.read("slurm-2.out").contains("restarting"));
    assert_eq!(scene.sandbox.read("modes.txt"), "700\n700\n");
}

fn a_failing_job_is_not_requeued(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c 'exit 7'
        JOB_DIR='my job' sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        await has_ended 1,2
        scontrol show job 1 >job.txt"#
    ));
    let job = scene.sandbox.read("job.txt");
    assert!(job.contains("ExitCode=7:0") && job.contains("Restarts=0"), "{job}");
    assert!(scene.sandbox.read("slurm-2.out").contains("set JOB_DIR to another folder"));
}

fn a_job_of_three_nodes_goes_on_and_passes_on_its_status(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 3
        echo mine >dmtcp_restart_script.sh
        export HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher
        sbatch --nodes 3 --ntasks 3 --time 10 "$SCRIPTS/checkpointed.sbatch" sh -c './stepper 1; exit 7'
        step 1
        scancel --batch --signal USR1 1
        await grep -qs ^restarting slurm-1.out
        measure images job-1
        step 2
        touch stop
        await has_ended 1
        test -e verified
        scontrol show job 1 >job.txt
        ckptrace report job-1/trace --format json >whole.json"#
    ));
    let (report, job) = (scene.report("whole"), scene.sandbox.read("job.txt"));
    assert!(job.contains("ExitCode=7:0") && job.contains("Restarts=1"), "{job}");
    assert_eq!(scene.sandbox.read("dmtcp_restart_script.sh"), "mine\n");
    // The kill can catch the script's shell as it notes mpiexec's end, and that call then counts as lost.
    for process in list(&report["processes"]) {
        assert!(number(&process["lost_events"]) <= u64::from(process["command"][4] == "mpiexec"), "{process}");
    }
    assert_eq!(report["incomplete_processes"], 0);
    scene.assert_steps(&report, 3, 2);
    let ([checkpoint], [restart]) = (exactly(&report["checkpoints"]), exactly(&report["restarts"]));
    scene.assert_written(checkpoint, "images");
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
        sleep 1
        scancel --batch --signal USR1 1_2
        await grep -qs ^restarting slurm-1_2.out
        touch stop
        await has_ended 1
        for task in 1 2; do scontrol show job 1_$task >task-$task.txt; done"#
    ));
    for (task, restarts) in [(1, 0), (2, 1)] {
        let task = scene.sandbox.read(&format!("task-{task}.txt"));
        assert!(task.contains("JobState=COMPLETED") && task.contains(&format!("Restarts={restarts}")), "{task}");
    }
}

/// The job also finds every file's time cut to whole seconds.
fn a_job_that_ignores_its_kill_is_requeued(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.sandbox.write(
        "dmtcp_command",
        format!(
            r#"#!/bin/sh
            [ $1 = --kill ] && exit
            '{}/dmtcp_command' "$@" || exit
            [ $1 = --checkpoint ] || exit 0
            asked=$(date +%s)
            until [ -e job-1/dmtcp_restart_script.sh ]; do sleep 0.1; done
            touch -d @$asked job-1/dmtcp_restart_script.sh"#,
            dmtcp.bin.display()
        ),
    );
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        chmod +x dmtcp_command
        PATH=$PWD:$PATH sbatch --time 10 "$SCRIPTS/checkpointed.sbatch" ./stepper 1
        step 1
        scancel --batch --signal USR1 1
        await grep -qs ^restarting slurm-1.out
        step 2
        touch stop
        await has_ended 1
        test -e verified"#
    ));
    assert_eq!(scene.sandbox.size("out-0"), 2000);
}

/// The first job is cancelled after two checkpoints, of which the second is damaged. The next lacks a file too.
/// MPICH's file in `/tmp` is wiped between them.
fn a_bad_checkpoint_gives_way_to_the_previous(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, Mpi::mpich().unwrap(), Some(1));
    scene.play(&format!(
        r#"{SLURM}
        start_slurm 1
        export JOB_DIR=$PWD/kept
        submit() {{ sbatch --ntasks 2 --time 10 "$SCRIPTS/checkpointed.sbatch" bash -c 'exec ./stepper 1 50<input'; }}
        echo data >input
        is_kept() {{ for image in kept/ckpt_*.dmtcp; do [[ $image -ef kept/previous/${{image##*/}} ]] || return; done; }}
        submit
        step 1
        DMTCP_COORD_PORT=$(<kept/port) checkpoint 4
        await is_kept
        cp -a kept/previous first
        step 2
        DMTCP_COORD_PORT=$(<kept/port) checkpoint 4
        await is_kept
        scancel 1
        await has_ended 1
        rm -r kept/previous step-2 done-2
        mv first kept/previous
        truncate -s 10000 kept/ckpt_stepper_*.dmtcp
        topology=$(basename kept/previous/ckpt_*_files/hydra_hwloc_*)
        rm -f "/tmp/${{topology%_*}}"

        mv input away
        submit
        await has_ended 2
        mv away input
        submit
        await grep -qs ^restarting slurm-3.out
        step 2
        touch stop
        await has_ended 3
        test -e verified -a ! -e kept/previous -a -e kept/failed-*/dmtcp_restart_script.sh"#
    ));
    let refused = scene.sandbox.read("slurm-2.out");
    for words in ["cut short", "put the previous one back", "input", "no sound checkpoint"] {
        assert!(refused.contains(words), "{words}: {refused}");
    }
    assert_eq!(scene.sandbox.size("out-0"), 3000, "step 2 is made twice");
}

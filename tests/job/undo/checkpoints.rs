//! Under real DMTCP and MANA, a job that is killed after a checkpoint, undone and restarted ends as if undisturbed.

use libtest_mimic::Trial;

use super::scene::{Scene, steps};
use crate::support::tools::{Dmtcp, Mana, with_each_dmtcp};
use crate::support::{in_repository, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let has_h5py = needs::python("h5py");
    let trials = |kind: &'static str| {
        let name = format!("job::undo::checkpoints::a_killed_job_ends_as_an_undisturbed_one::{kind}");
        let can_run = if kind == "hdf5" { has_h5py.clone() } else { needs::programs(&["python3"]) };
        with_each_dmtcp(&name, can_run, move |dmtcp| a_killed_job_ends_as_an_undisturbed_one(dmtcp, kind))
    };
    let name = "job::undo::checkpoints::each_checkpoint_of_mana_has_its_folder";
    let mana = trial_if(needs::mana(), name.into(), each_checkpoint_of_mana_has_its_folder);
    ["closed", "held", "mapped", "database", "hdf5"].into_iter().flat_map(trials).chain([mana]).collect()
}

/// The second kill comes after a restart and before any further checkpoint.
fn a_killed_job_ends_as_an_undisturbed_one(dmtcp: &Dmtcp, kind: &str) {
    let scene = Scene::new();
    let script = format!(
        r#"{steps}
        # DMTCP hangs on the threads that OpenBLAS starts as it loads.
        export OPENBLAS_NUM_THREADS=1
        program=(python3 -B '{program}' {kind})
        mkdir -p plain/tree; (cd plain; touch go-{{0..5}}; cd tree; "${{program[@]}}")
        top=$PWD
        start() {{ begin_journal; (cd tree; CKPTRACE_JOB=$top/job ckptrace run -q -o ../trace -- "$@") & }}
        advance() {{ for step in $(seq $1 $2); do touch go-$step; done; await test -e at-$(($2 + 1)); }}
        crash() {{ kill_job; wait || true; rm go-*; undo 1; ckptrace verify job/images-1 --trace trace >&2; }}
        coordinator
        start dmtcp_launch --no-gzip "${{program[@]}}"
        advance 0 1
        begin_journal; checkpoint 1
        advance 2 3
        crash
        start dmtcp_restart "$top"/job/images-1/ckpt_*.dmtcp
        advance 2 4
        crash
        start dmtcp_restart "$top"/job/images-1/ckpt_*.dmtcp
        touch go-{{2..5}}
        await test -s tree/result"#,
        steps = steps(),
        program = in_repository("tests/programs/keeper.py").display(),
    );
    assert_eq!(scene.sandbox.job(&[&dmtcp.bin], &script).stdout, "whole: true, shared: 0\n".repeat(2));
    assert_eq!(scene.read("result"), scene.sandbox.read("plain/tree/result"));
}

fn each_checkpoint_of_mana_has_its_folder() {
    let (scene, mana) = (Scene::new(), Mana::find().unwrap());
    mana.mpi.compile(&scene.sandbox, "restless_ranks.c", &[]);
    let script = format!(
        r#"{}{}
        launch=(env CKPTRACE_JOB=$PWD/job ckptrace run -q -o $PWD/trace -- mpiexec -n 2)
        begin_journal
        start "${{launch[@]}}" mana_launch ./restless_ranks
        advance 0
        # `mana_restart` looks for the ranks' folders here too.
        mkdir ckpt_rank_{{0,1}}
        begin_journal; checkpoint_and_crash; undo 1; begin_journal
        start "${{launch[@]}}" mana_restart --restartdir job/images-1
        advance 1
        begin_journal; checkpoint_and_crash; undo 3; begin_journal
        start "${{launch[@]}}" mana_restart --restartdir job/images-3
        advance 2
        touch stop
        wait $job
        dirname $(find . -name 'ckpt_*.dmtcp' -o -name header.mana) | sort | uniq -c | tr -s ' '"#,
        steps(),
        crate::mana::STEPS,
    );
    let folders =
        [(1, 0), (1, 1), (3, 0), (3, 1)].map(|(number, rank)| format!(" 2 ./job/images-{number}/ckpt_rank_{rank}\n"));
    let outcome = scene.sandbox.job(&[&mana.bin, &mana.mpi.bin], &script);
    assert!(outcome.stdout.ends_with(&folders.concat()), "{outcome:?}");
    assert_eq!(outcome.stdout.matches("whole: true, shared: 0\n").count(), 2);
    let rounds: u64 = scene.sandbox.read("result").split(' ').next().unwrap().parse().unwrap();
    assert_eq!(scene.sandbox.size("log-1"), 8 * rounds);
}

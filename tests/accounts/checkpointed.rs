//! The kernel's counters and the libraries' hooks go on through real checkpoints and restarts.

use libtest_mimic::Trial;

use super::{assert_all_explained, program};
use crate::dmtcp::scene::Scene;
use crate::support::tools::{Dmtcp, Mana, with_each_dmtcp};
use crate::support::{list, needs, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let name = |name: &str| format!("accounts::checkpointed::{name}");
    let has_hdf5 = needs::programs(&["h5cc"]);
    let mut trials =
        with_each_dmtcp(&name("a_restarted_job_is_explained"), needs::mpich(), a_restarted_job_is_explained);
    trials.extend(with_each_dmtcp(&name("a_dataset_goes_on"), &has_hdf5, a_dataset_goes_on));
    trials.push(trial_if(needs::mana().and(&has_hdf5), name("a_dataset_goes_on::mana"), under_mana));
    trials
}

fn a_restarted_job_is_explained(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(
        "coordinator
        traced dmtcp_launch mpiexec -n 2 ./stepper 8; step 0; step 1; checkpoint 4; crash
        traced dmtcp_restart ckpt_*.dmtcp; step 2; checkpoint 4; finish; report whole",
    );
    let report = scene.report("whole");
    assert_all_explained(&report);
    let stored: u64 = list(&report["checkpoints"]).iter().map(|it| number(&it["stored_bytes"])).sum();
    assert!(
        list(&report["checkpoints"]).len() == 2 && number(&report["coverage"]["explained_bytes_written"]) >= stored
    );
}

/// Links the stepper with `hdf5/steps.c` in place of its habits.
fn build(scene: &Scene, compiler: &str) {
    let sources = ["stepper.c", "hdf5/steps.c"].map(program).join(" ");
    scene.play(&format!("MPICH_CC=gcc {compiler} {sources} -o stepper $(pkg-config --cflags --libs hdf5-serial)"));
}

#[track_caller]
fn assert_written(scene: &Scene, steps: u64) {
    let report = scene.report("whole");
    let datasets = list(&scene.sandbox.file(&report, "steps-0.h5")["hdf5"]["datasets"]);
    assert!(datasets.len() == 1 && datasets[0]["name"] == "/u", "{datasets:?}");
    assert_eq!([&datasets[0]["writes"], &datasets[0]["bytes_written"]], [steps, steps * 800_000]);
    assert_eq!(report["restarts"][0]["status"], "restored");
    assert_eq!(report["coverage"]["unexplained_bytes_written"], 0, "{}", report["coverage"]);
}

fn a_dataset_goes_on(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    build(&scene, "gcc");
    scene.play(
        "coordinator
        traced dmtcp_launch ./stepper 1; step 0; step 1; checkpoint 1; crash
        traced dmtcp_restart ckpt_*.dmtcp; step 2; step 3; finish; report whole",
    );
    assert_written(&scene, 3);
}

fn under_mana() {
    let mana = Mana::find().unwrap();
    let scene = Scene::under(&mana);
    build(&scene, "mpicc -DWITH_MPI");
    scene.play(&format!(
        "{}
        start ckptrace run -o trace -- mpiexec -n 2 mana_launch ./stepper 1; advance 0; advance 1; checkpoint_and_crash
        start ckptrace run -o trace -- mpiexec -n 2 mana_restart; advance 2; advance 3
        touch stop; wait $job; report whole",
        crate::mana::STEPS
    ));
    assert_written(&scene, 3);
}

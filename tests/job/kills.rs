//! Jobs are stopped and killed at seeded moments, and must end with the files of an undisturbed run.

use libtest_mimic::Trial;

use super::play;
use crate::dmtcp::scene::Scene;
use crate::support::tools::{Dmtcp, nas_binary, with_each_dmtcp};
use crate::support::{needs, seeds};

const KILLS: &str = include_str!("kills.sh");
const KINDS: [&str; 4] = ["update", "log", "hdf5", "bt"];

pub fn tests() -> Vec<Trial> {
    let (has_h5py, has_bt) = (needs::python("h5py"), needs::nas("bt.W.x"));
    let trials = |seed| {
        let kind = KINDS[seed as usize % KINDS.len()];
        let (name, can_run) =
            (format!("job::kills::seed_{seed}_{kind}"), if kind == "bt" { &has_bt } else { &has_h5py });
        with_each_dmtcp(&name, can_run, move |dmtcp| ends_with_the_right_files(dmtcp, seed, kind))
    };
    seeds(KINDS.len() as u64).flat_map(trials).collect()
}

fn ends_with_the_right_files(dmtcp: &Dmtcp, seed: u64, kind: &str) {
    let (scene, script) = match nas_binary("bt.W.x").filter(|_| kind == "bt") {
        Some(bt) => (
            Scene::parallel(dmtcp),
            format!(
                r#"command=(sh -c "for run in 1 2; do mpiexec -n 4 '{}' || exit; done >out")
                undisturbed "${{command[@]}}"
                run_disturbed {seed} ^bt "${{command[@]}}"
                grep -q 'Verification *= *SUCCESSFUL' work/out
                sed -i '/Time in seconds\|Mop/d' due/out work/out"#,
                bt.display()
            ),
        ),
        None => (
            Scene::single(dmtcp),
            format!(
                r#"undisturbed python3 "$worker" {kind} 300
                run_disturbed {seed} python python3 "$worker" {kind} 300"#
            ),
        ),
    };
    let said = play(&scene, &format!("{KILLS}\n{script}\nhas_right_files\nno_rings"));
    assert!(said.contains("has ended"), "{said}");
    print!("{}", scene.sandbox.read("disturbances"));
    said.split("ckptrace: ").filter(|it| it.starts_with("warning")).for_each(|it| print!("seed {seed}: {it}"));
}

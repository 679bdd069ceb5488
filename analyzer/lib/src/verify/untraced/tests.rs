//! Folders as programs leave them, and the checkpoints that a user sees there.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use super::checkpoints;
use crate::checkpoint_files::CheckpointFiles;

const GZIP: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0";

/// `files` are written a second apart, as whole npy or gzip files. After a name, `!` cuts it, `?` gives it an unknown
/// format and `/` makes it a folder. The result has `+` for sound, `-` for not, and `~` for in doubt, and counts
/// several files.
fn judged(files: &str, glob: Option<&str>) -> String {
    let root = tempfile::tempdir().unwrap();
    let top = root.path().canonicalize().unwrap().join("work");
    for (second, name) in files.split(' ').enumerate() {
        let path = top.join(name.trim_end_matches(['!', '?']));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match name.chars().last().unwrap() {
            '/' => fs::create_dir(&path),
            '!' => fs::write(&path, &GZIP[..15]),
            '?' => fs::write(&path, "text"),
            _ if name.ends_with(".gz") => fs::write(&path, GZIP),
            _ => fs::write(&path, b"\x93NUMPY\x01\0\x30\0{'descr':'|u1','fortran_order':False,'shape':()}x"),
        }
        .unwrap();
        fs::File::open(&path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(second as u64)).unwrap();
    }
    let globs = CheckpointFiles::new(glob.map(String::from)).unwrap();
    let found = checkpoints(std::slice::from_ref(&top), &globs, false).unwrap();
    let shown = found.iter().map(|(checkpoint, checks)| {
        let mark = if checkpoint.ok {
            '+'
        } else if checks.has_failure() {
            '-'
        } else {
            '~'
        };
        let count = if checkpoint.images == 1 { String::new() } else { format!("({})", checkpoint.images) };
        format!("{mark}{}{count}", &checkpoint.path[top.as_os_str().len() + 1..])
    });
    shown.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_judged(cases: &[(&str, &str)]) {
    let wrong = cases.iter().map(|&(files, right)| (files, right, judged(files, None))).filter(|it| it.1 != it.2);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn a_folder_for_each_step() {
    assert_judged(&[
        ("step_10/a.h5 step_10/b.h5 step_9/a.h5 step_9/b.h5", "+step_10(2) +step_9(2)"),
        ("c/100/d/a.npy c/200/d/a.npy!", "-c/200 +c/100"),
        ("checkpoint-5/rng_0.pt checkpoint-5/rng_1.pt checkpoint-5/a.json?", "+checkpoint-5(3)"),
        ("step_1/rank_0/a.pt step_1/rank_1/a.pt", "+step_1(2)"),
        (
            "rank0/step_1/a.pt rank1/step_1/a.pt rank0/step_2/a.pt rank1/step_2/a.pt!",
            "-rank0/step_2/a.pt(2) +rank0/step_1/a.pt(2)",
        ),
        ("10/ckpt_0.h5 10/ckpt_1.h5 20/ckpt_0.h5 20/ckpt_1.h5", "+20(2) +10(2)"),
        ("4711/ckpt_10.h5 4711/ckpt_20.h5", "+4711/ckpt_20.h5 +4711/ckpt_10.h5"),
        ("run_1/step_1/a.pt run_1/step_2/a.pt", "+run_1/step_2 +run_1/step_1"),
        ("epoch_1/step_1.pt epoch_1/step_2.pt", "+epoch_1/step_2.pt +epoch_1/step_1.pt"),
    ]);
}

#[test]
fn steps_and_ranks_in_names() {
    assert_judged(&[
        ("ckpt_100.pt ckpt_20.pt! ckpt_3.pt", "+ckpt_100.pt -ckpt_20.pt +ckpt_3.pt"),
        ("chk_10_0.h5 chk_10_1.h5 chk_20_0.h5 chk_20_1.h5!", "-chk_20_0.h5(2) +chk_10_0.h5(2)"),
        ("u_0_1.h5 u_1_1.h5 u_0_2.h5 u_1_2.h5!", "-u_0_2.h5(2) +u_0_1.h5(2)"),
        ("u_0_0.h5 u_1_0.h5 u_0_1.h5 u_1_1.h5!", "-u_0_1.h5(2) +u_0_0.h5(2)"),
        ("u_0_0.h5 u_0_1.h5 u_1_0.h5 u_1_1.h5!", "-u_1_0.h5(2) +u_0_0.h5(2)"),
        ("ckpt_50_0.h5 ckpt_50_1.h5!", "-ckpt_50_0.h5(2)"),
        ("ckpt_0_rank0.pt ckpt_1_rank0.pt", "+ckpt_1_rank0.pt +ckpt_0_rank0.pt"),
        ("restart.1 restart.0 restart.2!", "-restart.0(3)"),
        ("restart.0 restart.1 restart.2!", "-restart.2 +restart.1 +restart.0"),
        ("model_5.pt optim_5.pt model_6.pt optim_6.pt", "+model_6.pt(2) +model_5.pt(2)"),
        ("epoch=0-loss=0.9.ckpt epoch=1-loss=0.1.ckpt", "+epoch=1-loss=0.1.ckpt +epoch=0-loss=0.9.ckpt"),
        (
            "rst_2026-01-01_01 rst_2026-01-02_00 rst_2026-01-01_00",
            "+rst_2026-01-02_00 +rst_2026-01-01_01 +rst_2026-01-01_00",
        ),
    ]);
}

#[test]
fn without_steps_the_time_decides() {
    assert_judged(&[
        ("state_prev.cpt state.cpt!", "-state.cpt +state_prev.cpt"),
        ("restart.2 restart.1", "+restart.1 +restart.2"),
        ("model.pt optimizer.pt! best_model.pt", "+best_model.pt -model.pt(2)"),
        ("state.cpt state_prev.cpt", "+state.cpt +state_prev.cpt"),
        ("md1/restart_old.h5 md1/restart.h5! md2/restart.h5", "+md2/restart.h5 -md1/restart.h5 +md1/restart_old.h5"),
        ("ckpt/u.npy ckpt/v.npy! ckpt.old/u.npy ckpt.old/v.npy", "-ckpt(2) +ckpt.old(2)"),
        ("last/model.pt last.tmp/model.pt", "-last.tmp +last"),
        ("checkpoints/u.npy checkpoints/v.npy!", "-checkpoints/u.npy(2)"),
    ]);
}

#[test]
fn an_unfinished_save_is_not_sound() {
    assert_judged(&[
        ("step_1/a.pt step_1/b.json? step_2/a.pt", "-step_2 +step_1(2)"),
        ("step_1/a.pt step_2/b.json? step_3/", "-step_3(0) -step_2 +step_1"),
        ("chk_10_0.h5 chk_10_1.h5 chk_20_0.h5", "-chk_20_0.h5 +chk_10_0.h5(2)"),
        ("ckpt_1.pt ckpt_2.pt.tmp", "-ckpt_2.pt.tmp +ckpt_1.pt"),
        ("last.pt last.pt.part", "-last.pt.part +last.pt"),
        ("model.safetensors .tmpAb12Cd", "-.tmpAb12Cd +model.safetensors"),
        ("5/a.npy 6.orbax-checkpoint-tmp/a.npy", "-6.orbax-checkpoint-tmp +5"),
        ("checkpoint-5/a.pt tmp-checkpoint-6/a.pt", "-tmp-checkpoint-6 +checkpoint-5"),
        ("saved/__0_0.distcp", "-saved"),
        ("model-01-of-03.safetensors model-03-of-03.safetensors", "-model-01-of-03.safetensors(2)"),
        ("step_1/rank0.pt step_1/rank2.pt", "~step_1(2)"),
        ("step_1/r1.pt step_2/r0.pt step_2/r1.pt", "+step_2(2) ~step_1"),
        ("step_1/r0.pt step_1/r1.pt step_2/r0.pt step_3/r0.pt step_4/r0.pt", "+step_4 ~step_3 -step_2 +step_1(2)"),
        ("step_1/a.pt step_1/run.log? step_1/0123456789abcdef01? step_2/a.pt", "+step_2 +step_1(3)"),
    ]);
}

#[test]
fn what_merely_lies_there_is_no_checkpoint() {
    assert_judged(&[
        ("restart_1.h5! input.h5 model.h5 out_7.h5 restart.log.gz src.tar.gz notes?", "-restart_1.h5"),
        ("mesh.h5 run.log.1.gz inputs/a_1.npy checkpoint.py? .venv/ckpt.pt", ""),
        ("field.h5", "~field.h5"),
        ("logs/version_0/checkpoints/epoch=1.ckpt logs/a_1.npy", "+logs/version_0/checkpoints/epoch=1.ckpt"),
    ]);
    assert_eq!(judged("mesh.h5 ckpt.pt mesh.h5.tmp", Some("*.h5")), "-mesh.h5.tmp +mesh.h5");
}

#[test]
fn what_cannot_be_checked_is_never_sound() {
    assert_judged(&[
        ("restart.10? restart.20?", "~restart.20 ~restart.10"),
        ("step_1/a.bin? step_1/b.json?", "~step_1(2)"),
        ("step_1/u.0 step_1/u.1?", "~step_1(2)"),
    ]);
}

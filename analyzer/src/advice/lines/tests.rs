use super::*;
use crate::advice::examples::{MIB, checkpoint, history};

fn command(typed: &str) -> Command {
    let words = shlex::split(typed).unwrap();
    let place = words.iter().position(|word| word.ends_with("_launch") || word.ends_with("_restart")).unwrap();
    let (wrapper, program, arguments) = (words[..place].into(), words[place].clone(), words[place + 1..].into());
    Command { wrapper, program, arguments, ..Command::default() }
}

fn launched(typed: &str, compressed: bool) -> Checkpoint {
    let commands = Commands { launch: Some(command(typed)), run_options: Some(Vec::new()), ..Commands::default() };
    let checkpointer = if typed.contains("mana") { Checkpointer::Mana } else { Checkpointer::Dmtcp };
    Checkpoint { launch: commands.into(), compressed, checkpointer, ..checkpoint(&[(MIB, 1.0)]) }
}

fn advised(checkpoint: Checkpoint, change: Change) -> String {
    Lines::of(&history([checkpoint])).launch_command(change).strip_prefix("ckptrace run -- ").unwrap().into()
}

const EVERY_MINUTE: Change = Change { gzip: None, folder: None, interval_s: Some(60), several_nodes: false };

#[test]
fn the_users_other_options_and_arguments_stay() {
    let change = Change { gzip: Some(false), ..EVERY_MINUTE };
    assert_eq!(
        advised(launched("/sw/dmtcp_launch --gzip -p 77 --interval 5 -i7 mpiexec -n 2 ./app -i 'a b'", true), change),
        "/sw/dmtcp_launch --no-gzip -i 60 -p 77 mpiexec -n 2 ./app -i 'a b'"
    );
    assert_eq!(
        advised(launched("mpirun -n 2 mana_launch --gdb -i 5 ./app", false), change),
        "mpirun -n 2 mana_launch -i 60 --gdb ./app"
    );
    assert_eq!(Lines::default().launch_command(change), "dmtcp_launch --no-gzip -i 60 YOUR_COMMAND");
}

#[test]
fn gzip_stays_as_the_images_show_it() {
    let plain = |typed| advised(launched(typed, false), EVERY_MINUTE);
    assert_eq!(plain("dmtcp_launch app"), "dmtcp_launch --no-gzip -i 60 app");
    assert_eq!(plain("env DMTCP_GZIP=0 dmtcp_launch app"), "env 'DMTCP_GZIP=0' dmtcp_launch -i 60 app");
    assert_eq!(advised(launched("dmtcp_launch app", true), EVERY_MINUTE), "dmtcp_launch -i 60 app");
}

#[test]
fn any_mix_of_options_loses_only_its_intervals() {
    let others = "-q|-j|--join|-p7|-p 7|--port 7|--coord-port 7|-h a|--host -i|--coord-host a|--port-file -i5|-c ck|\
                  --ckptdir -i|-t tmp|--tmpdir tmp|--ckpt-signal 12|--with-plugin a.so|--coord-logfile log|--pathvirt";
    let all: Vec<_> = others.split('|').chain(["-i 3000", "--interval 9", "-i5"]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let options: Vec<_> = (0..random.usize(..7)).map(|_| all[random.usize(..all.len())]).collect();
        let kept = options.iter().filter(|option| others.split('|').any(|other| other == **option));
        let kept: String = kept.map(|option| format!("{option} ")).collect();
        let typed = format!("dmtcp_launch {} app -i 1", options.join(" "));
        assert_eq!(advised(launched(&typed, true), EVERY_MINUTE), format!("dmtcp_launch -i 60 {kept}app -i 1"));
    }
}

#[test]
fn a_restart_keeps_the_interval_and_takes_no_image_of_another_job() {
    let folder = tempfile::tempdir().unwrap();
    let shown = text::from_path(folder.path());
    let mut latest = launched("nice /sw/dmtcp_launch --no-gzip -p 7 --with-plugin a.so -i3000 app", false);
    latest.images[0].path = format!("{shown}/ckpt_app_1.dmtcp");
    let report = history([latest]);
    let resumed = |change| Lines::of(&report).resume(change).map(|line| line.command);
    assert_eq!(resumed(EVERY_MINUTE), None, "the image is gone");

    fs::write(folder.path().join("ckpt_app_1.dmtcp"), "").unwrap();
    let line = |options, images| Some(format!("ckptrace run -- nice /sw/dmtcp_restart {options} {shown}/{images}"));
    let moved = Change { folder: Some("/new"), ..Change::default() };
    assert_eq!(resumed(moved), line("--ckptdir /new -i 3000 -p 7", "ckpt_*.dmtcp"));
    assert_eq!(resumed(Change { gzip: Some(true), ..moved }), None);
    fs::write(folder.path().join("ckpt_app_2.dmtcp"), "").unwrap();
    assert_eq!(resumed(EVERY_MINUTE), line("-i 60 -p 7", "ckpt_app_1.dmtcp"));
}

use super::*;
use crate::advice::examples::{MIB, checkpoint, history};
use crate::model::Checkpointer;
use crate::model::supervision::tests::record;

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
    Lines::of(&history([checkpoint])).launch(change).unwrap().command.strip_prefix("ckptrace run -- ").unwrap().into()
}

const EVERY_MINUTE: Change = Change {
    gzip: None,
    folder: None,
    interval_s: Some(60),
    mtbf_s: None,
    variables: "",
    speed_ups: false,
    several_nodes: false,
};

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
    assert_eq!(Lines::default().launch(change).unwrap().command, "dmtcp_launch --no-gzip -i 60 YOUR_COMMAND");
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

fn converted(typed: &str, compressed: bool) -> Option<String> {
    let mut latest = launched(typed, compressed);
    latest.launch = Commands { is_one_launch: true, ..(*latest.launch).clone() }.into();
    latest.images[0].path = text::from_path(&std::env::current_dir().unwrap().join("ckpt_app_1.dmtcp"));
    Lines::of(&history([latest])).with_speed_ups().map(|line| line.command)
}

#[test]
fn a_launch_becomes_a_job_that_means_the_same() {
    for (typed, compressed, due) in [
        ("dmtcp_launch -j -p 7 -q ./app -i 'a b'", true, "ckptrace job -- ./app -i 'a b'"),
        ("dmtcp_launch -i60 mpiexec -n 2 app", false, "ckptrace job --no-gzip --every 60s -- mpiexec -n 2 app"),
        (
            "env A=1 DMTCP_GZIP=0 DMTCP_CHECKPOINT_INTERVAL=9 LD_PRELOAD=a.so dmtcp_launch app",
            false,
            "env 'LD_PRELOAD=a.so' ckptrace job --no-gzip --every 9s -- env 'A=1' app",
        ),
        (
            "nice -n 5 '/my sw/dmtcp_launch' --with-plugin /x/libckptrace-nodes.so:/a.so --disable-dl-plugin app",
            true,
            "PATH='/my sw':$PATH nice -n 5 env 'DMTCP_PLUGIN=/a.so' 'DMTCP_DL_PLUGIN=0' ckptrace job -- app",
        ),
        (
            "srun -n 2 mana_launch -i 5 -p 7 --gdb app",
            false,
            "ckptrace job --every 5s -- srun -n 2 mana_launch --gdb app",
        ),
    ] {
        assert_eq!(converted(typed, compressed).as_deref(), Some(due));
    }
    for typed in [
        "mpirun -n 2 dmtcp_launch -j app",
        "nice srun dmtcp_launch app",
        "timeout 5 dmtcp_launch app",
        "dmtcp_launch --pathvirt app",
        "dmtcp_launch --with-plugin /lib/libdmtcp_unique-ckpt.so app",
    ] {
        assert_eq!(converted(typed, true), None, "{typed}");
    }
    assert_eq!(Lines::of(&history([launched("dmtcp_launch -j app", true)])).with_speed_ups(), None, "one of several");
}

#[test]
fn a_converted_launch_gets_a_free_folder_beside_its_images() {
    let folder = tempfile::tempdir().unwrap();
    let (shown, mut latest) = (text::from_path(folder.path()), launched("dmtcp_launch -c ck app", true));
    latest.launch = Commands { is_one_launch: true, ..(*latest.launch).clone() }.into();
    latest.images[0].path = format!("{shown}/ckpt_app_1.dmtcp");
    let report = history([latest]);
    for name in ["ckptrace-job", "ckptrace-job.2", "ckptrace-job.3"] {
        assert_eq!(
            Lines::of(&report).with_speed_ups().unwrap().command,
            format!("ckptrace job --dir {shown}/{name} -- app")
        );
        fs::create_dir(folder.path().join(name)).unwrap();
    }
}

/// The options of the lines that resume and launch a job that ran with these `options`, with the `change`.
fn of_job(options: &str, compressed: bool, change: Change) -> [Option<String>; 2] {
    let job = Supervision::of(vec![record(0.0, "/", options, &["1+"])]).map(Into::into);
    let report = Report { job, ..history([Checkpoint { compressed, ..checkpoint(&[(MIB, 1.0)]) }]) };
    let options = |line: Line| line.command.strip_suffix(" -- ./app 'a b'").unwrap().replace("ckptrace job", "job");
    [Lines::of(&report).resume(change), Lines::of(&report).launch(change)].map(|line| line.map(options))
}

#[test]
fn a_jobs_own_line_changes_in_one_thing() {
    let both = |resume: Option<&str>, launch: &str| [resume.map(String::from), Some(launch.to_owned())];
    let (same, gzip) = (Change::default(), |on| Change { gzip: Some(on), ..Change::default() });
    assert_eq!(
        of_job("--every=5s --patience 1h", true, Change { mtbf_s: Some(9.0), ..EVERY_MINUTE }),
        both(Some("job --patience 1h --every 60s"), "job --patience 1h --every 60s --dir ckptrace-job.2")
    );
    assert_eq!(of_job("", true, gzip(false)), both(None, "job --no-gzip --dir ckptrace-job.2"));
    assert_eq!(of_job("--no-gzip", false, gzip(true)), both(None, "job --dir ckptrace-job.2"));
    assert_eq!(of_job("", false, gzip(true)), both(None, "DMTCP_GZIP=1 job --dir ckptrace-job.2"));
    assert_eq!(of_job("", false, same), both(Some("job"), "job --no-gzip --dir ckptrace-job.2"));
    assert_eq!(
        of_job("--dir ckptrace-job --retry", true, Change { folder: Some("/no where"), ..same }),
        both(None, "job --dir '/no where/ckptrace-job'")
    );
}

#[test]
fn a_job_that_chooses_its_interval_is_told_only_the_mtbf() {
    let resumed = |mtbf_s| of_job("", true, Change { mtbf_s, ..EVERY_MINUTE })[0].clone().unwrap();
    assert_eq!([Some(86400.0), Some(7200.0), None].map(resumed), ["job", "job --mtbf 2h", "job --every 60s"]);
}

#[test]
fn a_new_job_gets_the_interval_that_only_the_old_ones_folder_remembers() {
    let mut later = record(1.0, "/", "", &["1+"]);
    (later.standings[0].every_s, later.start.directory) = (Some(1800.0), "/no where".into());
    let report = Report { job: Supervision::of(vec![later]).map(Into::into), ..Report::default() };
    assert_eq!(
        Lines::of(&report).launch(Change { variables: "A=1 ", ..Change::default() }).unwrap().command,
        "cd '/no where' && A=1 ckptrace job --every 30min --dir ckptrace-job.2 -- ./app 'a b'"
    );
}

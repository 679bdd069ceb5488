//! What a journal leaves out, what it does when it runs out of room, and that the job does not notice it.

use std::fs;

use libtest_mimic::Trial;

use super::scene::{AMPLE, Scene, assert_same, steps};
use crate::support::{list, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        past_the_limit_a_file_is_stuck_until_it_is_given_up,
        an_older_copy_brings_back_a_stuck_file,
        a_stuck_file_is_not_cut_for_an_older_append,
        a_renamed_file_comes_back_without_a_copy,
        what_is_not_the_jobs_is_left_alone,
        the_traces_filters_and_limit_do_not_matter,
        a_copy_does_not_end_the_jobs_lock: ["python3"],
        a_number_is_never_used_twice,
    ];
    let isolated: [(_, fn()); 2] = [
        ("a_full_disk_costs_only_the_undo", a_full_disk_costs_only_the_undo),
        ("another_nodes_own_files_are_only_put_where_none_is", another_nodes_own_files_are_only_put_where_none_is),
    ];
    tests
        .extend(isolated.map(|(name, test)| trial_if(needs::namespaces(), format!("job::undo::limits::{name}"), test)));
    tests
}

const BIG: &str = "head -c 100000 /dev/urandom > big; echo small > small; touch -d '-1 hour' big small";
const LITTLE_ROOM: u64 = 64 << 10;

/// Where copies are reflinks they are free, and no limit holds them back.
fn has_reflinks(scene: &Scene) -> bool {
    scene.sandbox.try_shell("echo > probe; cp --reflink=always probe probe-2").status.success()
}

fn past_the_limit_a_file_is_stuck_until_it_is_given_up() {
    let scene = Scene::new();
    scene.outside(BIG);
    let before = scene.tree();
    scene.begin(LITTLE_ROOM);
    scene.run("exec 3<>big; cat <&3 >/dev/null; echo more >&3; echo other > small");
    let undone = scene.undo(0);
    assert_eq!(undone.restored, [scene.path("small")]);
    if !has_reflinks(&scene) {
        let [stuck] = &undone.stuck[..] else { panic!("{undone:?}") };
        assert!(stuck.path == scene.path("big") && stuck.may_be_read && stuck.cause.contains("limit"), "{stuck:?}");
        assert_eq!(scene.sandbox.size("tree/big"), 100_005);
        assert_eq!(scene.journals.give_up(0).unwrap().cut, [scene.path("big")]);
    }
    assert_same(&scene.tree(), &before, "");
    assert!(scene.kept().iter().any(|(path, node)| path.ends_with("big.from-100000") && node.bytes == b"more\n"));
}

fn an_older_copy_brings_back_a_stuck_file() {
    let scene = Scene::new();
    scene.outside(BIG);
    let before = scene.tree();
    for (limit, text) in [(AMPLE, "one"), (0, "two")] {
        scene.begin(limit);
        scene.run(&format!("echo {text} 1<>big"));
    }
    assert!(scene.undo(0).stuck.is_empty());
    assert_same(&scene.tree(), &before, "");
}

fn a_stuck_file_is_not_cut_for_an_older_append() {
    let scene = Scene::new();
    scene.outside(BIG);
    for script in ["echo one >> big", "echo two 1<>big"] {
        scene.begin(0);
        scene.run(script);
    }
    let due = if has_reflinks(&scene) { (0, 100_000) } else { (1, 100_004) };
    assert_eq!((scene.undo(0).stuck.len(), scene.sandbox.size("tree/big")), due);
}

fn a_renamed_file_comes_back_without_a_copy() {
    let scene = Scene::new();
    scene.outside(BIG);
    let before = scene.tree();
    scene.begin(0);
    scene.run("mkdir old; mv big old/; echo more >> old/big; echo new > big; mv old older");
    assert!(scene.undo(0).stuck.is_empty());
    assert_same(&scene.tree(), &before, "");
}

fn what_is_not_the_jobs_is_left_alone() {
    let scene = Scene::new();
    scene.outside("echo one | tee output input > lock; mkfifo pipe");
    scene.journals.activate(scene.journals.prepare(&[scene.path("output")]).unwrap(), "images", AMPLE).unwrap();
    scene.run(
        "cat input >> output; (set -C; echo > lock) 2>/dev/null || true; rm -f missing; echo > ../job/dmtcp.log; echo > /dev/null
        cat pipe >/dev/null & echo through > pipe; wait; mkdir results",
    );
    assert_eq!(Vec::from_iter(scene.journals.paths(0).unwrap()), [scene.path("results")]);
    scene.outside("echo theirs > results/other");
    let before = scene.tree();
    assert_eq!(scene.undo(0).kept, None);
    assert_same(&scene.tree(), &before, "");
}

fn the_traces_filters_and_limit_do_not_matter() {
    for options in [&[][..], &["--exclude", "tree"], &["--max-size", "1"]] {
        let scene = Scene::new();
        scene.outside(BIG);
        let before = scene.tree();
        scene.begin(AMPLE);
        scene.run_with(options, "dd if=/dev/zero of=big bs=1 count=30000 status=none; echo more >> small");
        scene.journals.sync(scene.begin(AMPLE)).unwrap();
        scene.undo(0);
        assert_same(&scene.tree(), &before, &format!("{options:?}"));
        let report = scene.sandbox.report("trace");
        let files = list(&report["files"]).iter();
        assert!(files.clone().all(|file| !file["path"].as_str().unwrap().contains("/job/")));
        assert!(files.filter(|file| file["path"].as_str().unwrap().ends_with("/big")).all(|it| it["bytes_read"] == 0));
    }
}

fn a_copy_does_not_end_the_jobs_lock() {
    let scene = Scene::new();
    scene.outside(BIG);
    scene.sandbox.write(
        "locker.py",
        "import fcntl, os
for name, mode, kind in [('big', 'rb', fcntl.LOCK_SH), ('small', 'ab', fcntl.LOCK_EX)]:
    held = open(name, mode)
    fcntl.lockf(held, kind)
    os.truncate(name, 2)
    if os.fork() == 0:
        try:
            fcntl.lockf(open(name, 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            print('locked', flush=True)
        os._exit(0)
    os.wait()
",
    );
    scene.begin(AMPLE);
    assert_eq!(scene.run("python3 -B ../locker.py").stdout, "locked\nlocked\n");
    let undone = scene.undo(0);
    assert_eq!(undone.restored, [scene.path("big")]);
    assert!(matches!(&undone.stuck[..], [stuck] if stuck.cause.contains("lock")), "{undone:?}");
}

fn a_number_is_never_used_twice() {
    let scene = Scene::new();
    assert_eq!([scene.begin(0), scene.begin(0)], [0, 1]);
    scene.journals.discard_before(2).unwrap();
    assert_eq!(fs::read_dir(scene.sandbox.path("job/undo")).unwrap().count(), 2);
    assert_eq!(scene.begin(0), 2);
}

const AS_JOB: &str = "job() { CKPTRACE_JOB=$PWD/job ckptrace run -q -o trace -- bash -euc \"$1\"; }\n";

fn a_full_disk_costs_only_the_undo() {
    let scene = Scene::new();
    scene.outside(BIG);
    let script = r#"
        mount -t tmpfs -o size=1m,nr_inodes=40 tmpfs job
        begin_journal
        job 'echo one 1<>tree/big; echo more >> tree/small'
        head -c 2M /dev/zero > job/filler 2>/dev/null || true
        undo 0 2>/dev/null || echo "refused with $(wc -l < tree/small) lines"
        rm job/filler
        job 'for name in $(seq 50); do echo $name > tree/new-$name; done'
        cat tree/new-* | wc -l
        mount -o remount,nr_inodes=400 job
        undo 0; undo 0"#;
    let outcome = scene.sandbox.job(&[], &format!("{}{AS_JOB}{script}", steps()));
    let undone = "whole: false, shared: 0\nstuck: no copy was taken, since the disk had too little room\n";
    assert_eq!(outcome.stdout, format!("refused with 2 lines\n50\n{undone}{undone}"));
    assert_eq!(scene.read("small"), "small\n");
}

fn another_nodes_own_files_are_only_put_where_none_is() {
    let script = r#"
        cd /dev/shm; echo theirs | tee changed > missing; cd "$OLDPWD"
        begin_journal
        job 'cd /dev/shm; echo later | tee changed missing > made'
        hostname other
        cd /dev/shm; rm changed missing made; echo ours | tee changed > made; cd "$OLDPWD"
        undo 0
        cat /dev/shm/{changed,missing,made}"#;
    let outcome = Scene::new().sandbox.job(&[], &format!("{}{AS_JOB}{script}", steps()));
    assert_eq!(outcome.stdout, "whole: true, shared: 0\nours\ntheirs\nours\n");
}

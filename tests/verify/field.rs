//! Cases that users have met. Each sets `verify`'s words against the real restart.

use libtest_mimic::Trial;

use self::Due::*;
use super::checks;
use super::holdings::{Case, Ending};
use crate::dmtcp::scene::Scene;
use crate::support::tools::{Dmtcp, with_each_dmtcp};
use crate::support::{Sandbox, needs};

pub fn tests() -> Vec<Trial> {
    let mut all: Vec<_> = dmtcp_trials![
        a_restart_that_takes_the_users_file,
        files_that_changed_after_the_checkpoint,
        descriptors_that_do_not_come_back,
        folders_that_are_gone_or_moved,
        another_kernel,
        the_printed_line_keeps_the_interval
    ];
    all.extend(with_each_dmtcp("verify::field::no_locks", needs::programs(&["strace"]), no_locks));
    all.extend(with_each_dmtcp("verify::field::an_open_hdf5_file", needs::python("h5py"), an_open_hdf5_file));
    all
}

/// With words of the first screen.
#[derive(Clone, Copy, Debug)]
enum Due {
    Sound(&'static str),
    /// The restart does harm.
    Failure(&'static str),
    /// Likewise, and nothing can show that.
    Doubt(&'static str),
}

const OVERWRITE: &str = "--no-gzip --ckpt-open-files --allow-file-overwrite";
const NEW_FILE: &str = "echo $word >new; head -c 5000 /dev/zero >>new; mv new d0/file";

fn case(kinds: &[&'static str], change: &str) -> Case {
    Case { kinds: kinds.into(), options: "--no-gzip", is_traced: true, goes_on: false, change: change.into() }
}

fn untraced(case: Case) -> Case {
    Case { is_traced: false, ..case }
}

fn going_on(case: Case) -> Case {
    Case { goes_on: true, ..case }
}

fn assert_all(dmtcp: &Dmtcp, table: &[(Case, Due)]) -> Vec<Ending> {
    let sandbox = Sandbox::new();
    sandbox.compile("holdings.c", &[]);
    let play = |(case, due): &(Case, Due)| {
        let ending = case.play(dmtcp, &sandbox.path("holdings"));
        let (headline, is_harmed, words) = match *due {
            Sound(words) => ("Sound", false, words),
            Failure(words) => ("Not sound", true, words),
            Doubt(words) => ("In doubt", true, words),
        };
        let screen = ending.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let holds = screen.starts_with(headline) && screen.contains(words) && ending.harm.is_some() == is_harmed;
        assert!(holds, "{case:?}: {due:?} is due. Harm: {:?}\n{}", ending.harm, ending.text);
        ending
    };
    table.iter().map(play).collect()
}

fn a_restart_that_takes_the_users_file(dmtcp: &Dmtcp) {
    let table = [
        (untraced(case(&["deleted-output"], NEW_FILE)), Failure("The restart would delete this one")),
        (untraced(case(&["renamed-over"], ":")), Failure("The restart would delete this one")),
        (untraced(case(&["deleted-shared"], NEW_FILE)), Failure("Move it away")),
        (untraced(case(&["deleted-output"], ":")), Sound("")),
        (going_on(case(&["log"], "echo $word >>d0/file")), Failure("The restart will cut it back")),
        (going_on(case(&["log"], ":")), Sound("Will be cut")),
    ];
    let endings = assert_all(dmtcp, &table);
    assert_eq!(checks(&endings[0].verdict, "fail").next().unwrap()["effect"], "delete");
}

fn files_that_changed_after_the_checkpoint(dmtcp: &Dmtcp) {
    let table = [
        (going_on(case(&["update"], ":")), Failure("a state that it was never in")),
        (untraced(going_on(case(&["update"], ":"))), Failure("a state that it was never in")),
        (going_on(case(&["container"], ":")), Failure("a state that it was never in")),
        (untraced(going_on(case(&["container"], ":"))), Doubt("cut it back from 2,000 bytes to 1,000")),
        (Case { options: OVERWRITE, ..case(&["tailed"], ":") }, Failure("open more than once")),
        (Case { options: OVERWRITE, ..case(&["tailed"], "rm d0/file") }, Sound("Will be made")),
        (case(&["closed-input"], "rm d0/file"), Failure("d0/file")),
        (case(&["closed-input"], "rm d0/file; mkdir d0/file"), Failure("now it is a folder")),
        (case(&["closed-input"], ":"), Sound("")),
    ];
    assert_all(dmtcp, &table);
}

fn descriptors_that_do_not_come_back(dmtcp: &Dmtcp) {
    let table = [
        (case(&["tmpfile"], ":"), Failure("escriptor")),
        (case(&["timerfd"], ":"), Failure("timerfd")),
        (untraced(case(&["tmpfile"], ":")), Failure("escriptor")),
        (untraced(case(&["input", "timerfd"], ":")), Doubt("such as a timerfd")),
        (untraced(Case { options: "--gzip", ..case(&["timerfd", "input"], ":") }), Doubt("such as a timerfd")),
        (untraced(Case { options: "--gzip", ..case(&["input"], ":") }), Sound("")),
        (untraced(case(&["fifo"], ":")), Failure("named pipe")),
        (untraced(case(&["nameless"], ":")), Failure("DMTCP cannot restart that, with any flag")),
    ];
    assert_all(dmtcp, &table);
}

fn folders_that_are_gone_or_moved(dmtcp: &Dmtcp) {
    // Earlier releases look for an open file only where it was.
    let moved = if dmtcp.version.as_str() >= "4.1" { Sound("") } else { Failure("it is gone") };
    let table = [
        (untraced(case(&["chdir", "input"], "mv below/d0 d0")), Failure("it is gone")),
        (case(&["chdir", "input"], "mv ../job ../moved; cd ../moved"), moved),
        (case(&["folder"], "rmdir d0"), Failure("Make it again")),
        (untraced(case(&["folder"], "rmdir d0")), Failure("Make it again")),
    ];
    let endings = assert_all(dmtcp, &table);
    assert!(!endings[2].text.contains("--ckpt-open-files") && !endings[3].text.contains("--ckpt-open-files"));
}

fn another_kernel(dmtcp: &Dmtcp) {
    // Only since release 4 does the header hold the offsets of the vDSO's functions.
    let (change, due) = match dmtcp.version.as_str() >= "4" {
        true => (r"printf '\1' | dd of=$(echo ckpt_*.dmtcp) bs=1 seek=136 conv=notrunc", Failure("the vDSO differs")),
        false => (":", Sound("a like kernel")),
    };
    assert_all(dmtcp, &[(untraced(case(&["input"], change)), due)]);
}

fn no_locks(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play("coordinator; in_background dmtcp_launch sleep 600; sleep 1; checkpoint 1; crash");
    // Only `verify`'s own locks fail, as on a Lustre that was mounted without them.
    let said = scene.play(
        "strace -o calls -e trace=fcntl ckptrace verify . >/dev/null
        lock=$(grep -n -m 1 F_SETLK calls | cut -d : -f 1)
        ! strace -o calls -e trace=fcntl -e inject=fcntl:error=ENOSYS:when=$lock ckptrace verify .",
    );
    assert!(said.stdout.contains("DMTCP locks a file here"), "{}", said.stdout);
}

fn the_printed_line_keeps_the_interval(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let said = scene.play(
        r#"coordinator
        in_background dmtcp_launch -i 3000 sleep 600
        sleep 1
        checkpoint 1
        crash
        dmtcp_command --quit >/dev/null
        is_running() { dmtcp_command --status | grep -q RUNNING=yes; }
        for script in kept removed; do
            [[ $script == kept ]] || chmod -x dmtcp_restart_script_*
            coordinator
            in_background bash -c "$(ckptrace verify . | sed -n '$s/^ *\$ //p')"
            await is_running
            dmtcp_command --status
            dmtcp_command --quit >/dev/null
        done"#,
    );
    assert_eq!(said.stdout.matches("CKPT_INTERVAL=3000").count(), 2, "{}", said.stdout);
}

fn an_open_hdf5_file(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "datasets.py",
        "import h5py, os, time
file = h5py.File('results.h5', 'w', locking=False)
for step in (1, 2):
    while not os.path.exists(f'go-{step}'): time.sleep(0.01)
    for place in range(20): file[f'{step}-{place}'] = range(1000)
    file.flush()
    os.mkdir(f'went-{step}')
while not os.path.exists('end'): time.sleep(0.01)
os.mkdir('restarted')
time.sleep(600)",
    );
    let said = scene.play(
        r#"coordinator
        traced env OPENBLAS_NUM_THREADS=1 dmtcp_launch --no-gzip python3 datasets.py
        touch go-1; await test -e went-1
        checkpoint 1
        touch go-2; await test -e went-2
        crash
        ckptrace verify . --format json >traced.json || true
        ckptrace verify . --no-trace
        opens() { python3 -c 'import h5py; h5py.File("results.h5", locking=False)' 2>/dev/null; }
        opens
        rm go-2
        in_background dmtcp_restart ckpt_*.dmtcp
        is_ruined() { ! opens; }
        await is_ruined"#,
    );
    let verdict = scene.report("traced");
    let failed: Vec<_> = checks(&verdict, "fail").collect();
    assert!(
        matches!(failed[..], [it] if it["effect"] == "cut" && it["path"].as_str().unwrap().ends_with("results.h5"))
    );
    assert!(said.stdout.contains("In doubt") && said.stdout.contains("Not checked: results.h5"), "{}", said.stdout);
    assert!(said.stdout.contains("will cut it back"), "{}", said.stdout);
}

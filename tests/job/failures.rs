//! DMTCP hangs, the disk fills, or a checkpoint or a file is not as it should be.

use libtest_mimic::Trial;

use super::{assert_in_order, play};
use crate::dmtcp::scene::Scene;
use crate::support::needs;
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        a_hung_checkpoint_gives_way_to_the_last_sound_one,
        a_restart_that_always_hangs_is_given_up,
        a_full_disk_costs_only_the_new_checkpoint,
        a_checkpoint_that_would_not_restart_displaces_none,
        a_damaged_checkpoint_stops_the_job_and_changes_nothing,
        a_child_that_dmtcp_has_ended_is_not_passed_over,
        a_script_that_fails_just_after_a_checkpoint_ends,
        a_file_without_a_copy_is_named,
        a_file_that_the_restart_would_cut_is_kept,
        a_killed_rank_is_no_end_but_a_failing_one_is if needs::mpich(),
    ]
}

fn a_hung_checkpoint_gives_way_to_the_last_sound_one(dmtcp: &Dmtcp) {
    let said = play(
        &Scene::single(dmtcp),
        r#"undisturbed python3 "$worker" log 400
        start --every 1s --patience 5s -- python3 "$worker" log 400
        says 'is sound'
        pkill -STOP -P $job python
        ends_with 0
        has_right_files"#,
    );
    assert_in_order(&said, &["is sound", "DMTCP hangs in a checkpoint", "restarting from checkpoint", "has ended"]);
}

fn a_restart_that_always_hangs_is_given_up(dmtcp: &Dmtcp) {
    let said = play(
        &Scene::single(dmtcp),
        "start -- ../stepper 1
        await test -e work/done-0
        stop
        DMTCP_RESTART_PAUSE=1 start --patience 1s -- ../stepper 1
        ends_with 1
        pgrep mtcp_restart && false
        touch work/stop
        start -- ../stepper 1
        ends_with 0
        test -e work/verified",
    );
    assert_in_order(&said, &["hangs in a restart", "hangs in a restart", "Giving up after 3 failures", "has ended"]);
}

/// First the disk is seen to be too full. Then the images grow past what it has, as they would past a quota.
fn a_full_disk_costs_only_the_new_checkpoint(dmtcp: &Dmtcp) {
    for options in ["", "--no-gzip", "--stock"] {
        let scene = Scene::single(dmtcp);
        scene.sandbox.write(
            "grow.py",
            "import os, time
while not os.path.exists('grow'): time.sleep(0.02)
noise = os.urandom(120 << 20)
while not os.path.exists('stop'): time.sleep(0.02)
open('verified', 'w')",
        );
        let said = play(
            &scene,
            &format!(
                "mkdir job
                mount -t tmpfs -o size=120m tmpfs job
                start --every 1s {options} -- python3 ../grow.py
                says 'is sound'
                fill() {{ fallocate -l $(($(df --output=avail -k job | tail -n 1) - 2000))k job/filler-$RANDOM; }}
                until grep -q 'left out' now; do fill 2>/dev/null || sleep 0.1; done
                touch work/grow
                sleep 1
                rm job/filler-*
                await awk '/left out/ {{ was_full = 1 }} was_full && /is dropped/ {{ found = 1 }} END {{ exit !found }}' now
                ckptrace verify $(ls -d job/checkpoint-* | head -n 1)
                touch work/stop
                ends_with 0
                test -e work/verified"
            ),
        );
        assert_in_order(&said, &["is sound", "left out, and the job goes on", "is dropped", "has ended"]);
        assert!(!said.contains("restarting"), "{said}");
    }
}

fn a_checkpoint_that_would_not_restart_displaces_none(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "hold.py",
        "import os, tempfile, time
def wait(name):
    while not os.path.exists(name): time.sleep(0.02)
open('ready', 'w').close()
wait('hold')
with tempfile.TemporaryFile(dir='.') as file:
    os.write(file.fileno(), b'state')
    open('holding', 'w').close()
    wait('stop')",
    );
    let said = play(
        &scene,
        "start -- python3 ../hold.py
        await test -e work/ready
        stop
        touch work/hold
        start -- python3 ../hold.py
        await test -e work/holding
        kill -USR1 $job
        ends_with 76
        touch work/stop
        start -- python3 ../hold.py
        ends_with 0",
    );
    assert_in_order(&said, &["checkpoint 2 is dropped", "TemporaryFile", "goes on from checkpoint 1", "has ended"]);
}

fn a_damaged_checkpoint_stops_the_job_and_changes_nothing(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let said = play(
        &scene,
        r#"start -- ../stepper 1
        await test -e work/done-0
        stop
        start -- ../stepper 1
        (cd work && step 1)
        crash
        ckptrace verify --strict job
        image=$(echo job/checkpoint-1/*.dmtcp)
        cp -p "$image" copy
        truncate -s -100 "$image"
        start -- ../stepper 1
        ends_with 1
        test -e work/out-0 -a -e "$image"
        mv copy "$image"
        touch work/stop
        start -- ../stepper 1
        ends_with 0"#,
    );
    assert_in_order(
        &said,
        &["no checkpoint in", "is sound", "cut short", "brought 2 files back to checkpoint 1", "has ended"],
    );
    assert_eq!(scene.sandbox.size("work/out-0"), 1000);
}

/// DMTCP ends a program that finds its coordinator's socket closed. The script goes on regardless.
fn a_child_that_dmtcp_has_ended_is_not_passed_over(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "fatal.c",
        "#include <sys/socket.h>\n#include <unistd.h>\nint main(void) { shutdown(821, SHUT_RD); sleep(60); }\n",
    );
    let said = play(
        &scene,
        "cc fatal.c -o fatal
        line=(-- sh -c 'mkdir once; test -e ../mended || ../fatal; exit 0')
        start \"${line[@]}\"
        ends_with 1
        touch mended
        start \"${line[@]}\"
        ends_with 0",
    );
    assert_in_order(&said, &["DMTCP has ended a process", "DMTCP says", "Giving up", "the program has ended"]);
}

/// It asks for the checkpoint itself, so each try comes to the same point.
fn a_script_that_fails_just_after_a_checkpoint_ends(dmtcp: &Dmtcp) {
    // The child sleeps first, since DMTCP may end one that becomes `dmtcp_command` at once.
    let said = play(
        &Scene::single(dmtcp),
        "start -- sh -c '(sleep 0.2; exec dmtcp_command --coord-port $(cat ../job/port) --checkpoint); sleep 1; exit 7'
        ends_with 7",
    );
    assert_in_order(&said, &["just after a checkpoint", "starting the job", "has ended with status 7"]);
}

fn a_file_without_a_copy_is_named(dmtcp: &Dmtcp) {
    let said = play(
        &Scene::single(dmtcp),
        r#"inputs work
        head -c 3000000 /dev/zero >work/held
        line=(--max-copies 1MiB -- python3 "$worker" update 300)
        start "${line[@]}"
        says starting
        stop
        start "${line[@]}"
        says restarted
        sleep 0.3
        crash
        cp work/held before
        ckptrace verify --all job >verdict && false
        grep -A 2 reopened verdict | grep -q "first brings it back"
        start "${line[@]}"
        ends_with 1
        cmp work/held before
        start --force "${line[@]}"
        ends_with 0"#,
    );
    assert_in_order(
        &said,
        &["cannot go on from checkpoint 1", "work/held has changed", "--force", "in spite of", "has ended"],
    );
}

fn a_file_that_the_restart_would_cut_is_kept(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    play(
        &scene,
        "line=(-- sh -c 'exec 7>>notes; echo first >&7; ../stepper 1')
        start \"${line[@]}\"
        await test -e work/done-0
        stop
        echo 'by hand' >>work/notes
        touch work/stop
        start --force \"${line[@]}\"
        ends_with 0
        grep -rq 'by hand' job/kept",
    );
    assert_eq!(scene.sandbox.read("work/notes"), "first\n");
}

/// If Hydra loses the signal of the second, that counts as a kill too.
fn a_killed_rank_is_no_end_but_a_failing_one_is(dmtcp: &Dmtcp) {
    let said = play(
        &Scene::parallel(dmtcp),
        "for signal in KILL SEGV; do
            start -- mpiexec -n 2 ../stepper 1
            says starting
            await test -e work/done-0
            pkill -$signal -n stepper
            wait $job || echo $? >>statuses
            rm work/done-0
        done
        [[ $(xargs <statuses) == '76 '@(11|139|76) ]]",
    );
    assert_in_order(&said, &["the job was killed", "starts it anew", "starting the job"]);
}

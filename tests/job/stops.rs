//! A job is stopped, and the same line takes it on.

use libtest_mimic::Trial;

use super::{assert_in_order, play};
use crate::dmtcp::scene::{Scene, exactly};
use crate::support::tools::{Dmtcp, Mana};
use crate::support::{list, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<_> = dmtcp_trials![
        no_step_follows_the_last_checkpoint,
        an_ended_job_gives_its_status_again,
        input_from_a_file_goes_on_where_it_was,
        the_interval_follows_the_pause_and_outlasts_a_restart,
        plain_dmtcp_restarts_the_images,
        the_job_may_work_in_its_own_folder,
        checkpoints_leave_a_stream_of_children_unharmed if needs::programs(&["python3"]),
        children_that_had_ended_keep_their_statuses_and_pids if needs::programs(&["python3"]),
        an_exec_loses_none_of_the_new_program if needs::programs(&["python3", "setarch"]),
        the_heap_grows_after_any_number_of_restarts,
        numpy_may_start_a_child if needs::python("numpy"),
        a_folder_of_the_earlier_batch_script_goes_on if needs::mpich(),
    ];
    let name = "job::stops::a_mana_job_is_stopped_and_resumed_twice".into();
    trials.push(trial_if(needs::mana(), name, a_mana_job_is_stopped_and_resumed_twice));
    trials
}

fn no_step_follows_the_last_checkpoint(dmtcp: &Dmtcp) {
    let said = play(
        &Scene::single(dmtcp),
        r#"undisturbed python3 "$worker" update 300
        for signal in USR1 TERM INT; do
            start -- python3 "$worker" update 300
            says 'starting the\|restarted'
            sleep 0.2
            stop $signal
        done
        start -- python3 "$worker" update 300
        ends_with 0
        has_right_files
        test ! -e job/kept -a "$(stat -c %a job)" = 700
        [[ $(echo job/checkpoint-*) == job/checkpoint-3 ]]"#,
    );
    let saved = "stopped with all work saved";
    assert_in_order(
        &said,
        &["checkpoint 1 is sound", saved, "from checkpoint 1", saved, saved, "3 checkpoints", "3 restarts"],
    );
    assert!(!said.contains("warning") && !said.contains("brought"), "{said}");
}

fn an_ended_job_gives_its_status_again(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let said = play(
        &scene,
        r#"line=(-- sh -c '../stepper 1; echo ran >>runs; test -e ../mended || exit 7')
        start "${line[@]}"
        await test -e work/done-0
        ckptrace job --dir job "${line[@]}" 2>>said && false
        stop
        touch work/stop
        for _ in 1 2; do
            start "${line[@]}"
            ends_with 7
        done
        start -- ../stepper 1
        ends_with 1
        touch mended
        for _ in 1 2; do
            start --retry "${line[@]}"
            ends_with 0
        done"#,
    );
    assert_in_order(
        &said,
        &[
            "a job is running in",
            "has ended with status 7",
            "has ended already, with status 7",
            "belongs to another command",
            "moved away",
            "the program has ended\n",
            "has ended already, with status 0",
        ],
    );
    assert_eq!(scene.sandbox.read("work/runs"), "ran\n");
}

fn input_from_a_file_goes_on_where_it_was(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let said = play(
        &scene,
        r#"printf '%s\n' one two >input
        line=(-- sh -c 'read -r first; ../stepper 1; read -r second; echo $first $second >read')
        start "${line[@]}" <input
        await test -e work/done-0
        stop
        touch work/stop
        start "${line[@]}" <input
        ends_with 0"#,
    );
    assert_eq!(scene.sandbox.read("work/read"), "one two\n");
    assert!(!said.contains("warning"), "{said}");
}

fn the_interval_follows_the_pause_and_outlasts_a_restart(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let said = play(
        &scene,
        "start --mtbf 10s -- ../stepper 1
        says 'checkpoint 1 is sound'
        cp job/job.json first.json
        stop
        start -- ../stepper 1
        says 'is sound'
        stop
        start --every '90 min' -- ../stepper 1
        says restarted
        DMTCP_COORD_PORT=$(<job/port) dmtcp_command --checkpoint
        says 'is sound'
        stop",
    );
    let pause_s = scene.report("first")["pauses_s"][0].as_f64().unwrap();
    let advice = scene.sandbox.json(&["interval", "--cost", &format!("{pause_s}s"), "--mtbf", "10s"]);
    let due = ckptrace_analyzer::internals::seconds(advice["daly_s"].as_f64().unwrap().max(1.0));
    assert_in_order(
        &said,
        &[&format!("the interval is {due}\n"), "restarted", "the interval is", "restarted", "interval is 1.50 h"],
    );
}

fn plain_dmtcp_restarts_the_images(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    play(
        &scene,
        "start -- ../stepper 30
        await test -e work/done-0
        stop
        gzip --test job/checkpoint-1/*.dmtcp
        cp -R job/checkpoint-1 copy
        ckptrace report job/trace --format json >report.json
        coordinator
        (cd work && touch stop && dmtcp_restart ../copy/*.dmtcp)
        await test -e work/verified",
    );
    let report = scene.report("report");
    let [checkpoint] = exactly(&report["checkpoints"]);
    assert_eq!((&checkpoint["complete"], &checkpoint["on_disk"]), (&true.into(), &"whole".into()));
}

/// Where the kernel puts a new heap is chance, and half of all places end the program unless it is cured.
fn the_heap_grows_after_any_number_of_restarts(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile_with(scene.sandbox.compiler_for("grower.c"), "grower.c", &[]);
    let said = play(
        &scene,
        "for number in {0..9}; do
            start -- ../grower
            says 'starting the\\|restarted'
            touch work/step-$number
            until [[ -e work/done-$number ]] || is_over; do sleep 0.02; done
            stop
        done",
    );
    assert!(said.contains("9 restarts"), "{said}");
}

fn children_that_had_ended_keep_their_statuses_and_pids(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "parent.py",
        "import os, subprocess, time
children = []
for turn, ends in enumerate([['exit 3', 'kill -TERM $$', 'exit 0'], [], ['ulimit -c 0; kill -SEGV $$', 'exit 255'], ['exit 7']]):
    children += [subprocess.Popen(['sh', '-c', end]) for end in ends]
    time.sleep(0.5)
    open(f'ready-{turn}', 'w').close()
    while turn < 3 and not os.path.exists(f'../go-{turn}'): time.sleep(0.05)
with open('statuses', 'w') as file:
    print(*(child.wait() for child in children), len({child.pid for child in children}), file=file)",
    );
    let said = play(
        &scene,
        "for turn in 0 1 2; do
            start -- python3 ../parent.py
            await test -e work/ready-$turn
            stop USR1
            touch go-$turn
        done
        start -- python3 ../parent.py
        ends_with 0",
    );
    assert_eq!(scene.sandbox.read("work/statuses"), "3 -15 0 -11 255 7 6\n", "{said}");
}

/// Without random addresses, the new program lies where DMTCP 4 had its restore buffer.
fn an_exec_loses_none_of_the_new_program(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write("app.py", "open('ran', 'w').write('yes')");
    play(&scene, "(cd work && setarch -R ckptrace job -- sh -c 'exec python3 ../app.py') 2>now");
    assert_eq!(scene.sandbox.read("work/ran"), "yes");
}

fn checkpoints_leave_a_stream_of_children_unharmed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.write(
        "parent.py",
        "import os, subprocess
while not os.path.exists('stop'):
    with open('statuses', 'a') as file: print(subprocess.run(['sh', '-c', 'exit 3']).returncode, file=file)",
    );
    let said = play(
        &scene,
        "start --no-gzip --no-verify --patience 20s -- python3 ../parent.py
        await test -s work/statuses
        ask() { dmtcp_command --coord-port $(cat job/port) --checkpoint; }
        for _ in {1..60}; do
            await ask &>/dev/null
            sleep 0.1
        done
        has_outlived_doubts() { (($(ls -d job/checkpoint-* | wc -l) == 1)); }
        await has_outlived_doubts
        touch work/stop
        ends_with 0",
    );
    let statuses = scene.sandbox.read("work/statuses");
    assert_eq!(statuses.lines().find(|&status| status != "3"), None, "{said}");
}

fn the_job_may_work_in_its_own_folder(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    play(
        &scene,
        "rmdir work && mkdir job && ln -s job work
        start -- ../stepper 1
        await test -e work/done-0
        stop
        start -- ../stepper 1
        (cd work && step 1)
        crash
        touch work/stop
        start -- ../stepper 1
        ends_with 0",
    );
    assert_eq!(scene.sandbox.size("job/out-0"), 1000);
}

fn numpy_may_start_a_child(dmtcp: &Dmtcp) {
    let program = "import numpy, subprocess; numpy.ones((300, 300)) @ numpy.ones((300, 300)); subprocess.run([\"touch\", \"ran\"])";
    let scene = Scene::single(dmtcp);
    scene.play(&format!("OPENBLAS_NUM_THREADS=2 timeout -s KILL 120 ckptrace job -- python3 -c '{program}'"));
    assert!(scene.sandbox.path("ran").exists());
}

/// The folder is made as that script made it. Its newest checkpoint is damaged, and the restart script must not be run.
fn a_folder_of_the_earlier_batch_script_goes_on(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    let said = play(
        &scene,
        r#"mkdir -p job/previous
        cd job
        DMTCP_CHECKPOINT_DIR=$PWD coordinator -i 3600
        cd ../work
        DMTCP_CHECKPOINT_DIR=$top/job in_background ckptrace run -o ../job/trace --several-nodes -- \
            dmtcp_launch --join-coordinator mpiexec -launcher fork -n 2 ../stepper 1
        step 1
        cd ../job
        checkpoint 4
        await test -e dmtcp_restart_script.sh
        ln ckpt_*.dmtcp previous
        cp -a ckpt_*_files dmtcp_restart_script* previous
        sed -i --follow-symlinks "2i touch '$top/was-run'" previous/dmtcp_restart_script.sh
        checkpoint 4
        kill_job
        wait $job || true
        truncate -s 10000 ckpt_stepper_*.dmtcp
        cd ..
        start -- mpiexec -n 2 ../stepper 1
        says restarted
        (cd work && step 2)
        stop
        start --every 1s -- mpiexec -n 2 ../stepper 1
        says 'restarting from checkpoint 3'
        touch work/stop
        ends_with 0
        test -e work/verified -a ! -e was-run -a ! -e job/previous -a -e job/failed-*/dmtcp_restart_script.sh
        compgen -G 'job/ckpt_*' && false"#,
    );
    assert_in_order(
        &said,
        &["put the previous one back", "cut short", "restarting from checkpoint 1", "checkpoint 2 is sound"],
    );
    assert_eq!(scene.sandbox.size("work/out-0"), 2000);
}

fn a_mana_job_is_stopped_and_resumed_twice() {
    let mana = Mana::find().unwrap();
    let scene = Scene::under(&mana);
    let said = play(
        &scene,
        "for number in 1 2; do
            start -- mpirun -n 2 mana_launch ../stepper 1
            (cd work && step $number)
            stop
        done
        start --every 1s -- mpirun -n 2 mana_launch ../stepper 1
        says 'is sound'
        (cd work && step 3)
        crash
        start --every 1h -- mpirun -n 2 mana_launch ../stepper 1
        says restarted
        await test -e work/done-3
        touch work/stop
        ends_with 0
        test -e work/verified
        ckptrace report job/trace --format json >report.json",
    );
    assert_in_order(
        &said,
        &["all work saved", "from checkpoint 1", "all work saved", "from checkpoint 2", "has ended"],
    );
    assert_eq!([0, 1].map(|rank| scene.sandbox.size(&format!("work/out-{rank}"))), [3000; 2]);
    assert!(list(&scene.report("report")["restarts"]).iter().all(|restart| restart["status"] == "restored"));
}

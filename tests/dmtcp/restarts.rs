//! Restarts that the observer cannot take for granted. Whatever becomes of the observer, the job must live.

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{STEPS, Scene, assert_nothing_lost, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{CKPTRACE, in_repository, list, needs, number, real};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        an_ordinary_user_is_observed if needs::programs(&["setpriv"]),
        images_made_without_ckptrace_are_measured,
        each_read_is_recorded_without_a_stop if needs::programs(&["strace"]),
        each_read_is_recorded_where_no_probe_can_ring if needs::programs(&["strace"]),
        signals_take_their_course,
        a_killed_restart_keeps_its_reads,
        nothing_stays_on_the_job_wherever_its_observer_dies,
        the_job_outlives_its_observer,
        forbidden_ptrace_is_explained,
        a_restart_that_waits_for_a_debugger_is_left_to_one if needs::programs(&["strace"]),
        a_bare_preload_is_told_what_to_type,
        a_missing_image_fails_as_it_does_untraced,
        an_image_cut_in_its_header_fails_as_it_does_untraced,
        an_image_cut_in_its_memory_is_reported_as_failed,
    ]
}

/// Leaves the image of a killed stepper, measured as `images`.
const CHECKPOINTED: &str = "coordinator
    traced dmtcp_launch ./stepper 8
    step 1
    checkpoint 1
    measure images
    crash
";

const RESTARTED: &str = "traced dmtcp_restart ckpt_*.dmtcp
    step 2
    finish
    report whole
";

fn only_restart(scene: &Scene) -> Value {
    exactly::<1>(&scene.report("whole")["restarts"])[0].clone()
}

/// Checks for a restart that worked unobserved, and whose job was traced on. Returns it.
#[track_caller]
fn assert_unmeasured(scene: &Scene, reason: &str) -> Value {
    let restart = only_restart(scene);
    let [image] = exactly(&restart["images"]);
    assert_eq!((&restart["measured"], &image["measured"]), (&false.into(), &false.into()));
    assert_eq!((&restart["status"], &restart["duration_s"]), (&"restored".into(), &Value::Null));
    assert!(restart["reason"].as_str().unwrap().contains(reason), "{}", restart["reason"]);
    scene.assert_steps(&scene.report("whole"), 1, 2);
    restart
}

fn an_ordinary_user_is_observed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    // That user may not be let into the checkout.
    std::fs::copy(CKPTRACE, scene.sandbox.path("ckptrace")).unwrap();
    std::fs::copy(in_repository("scripts/job.sh"), scene.sandbox.path("job.sh")).unwrap();
    let check = "grep -q 'CapEff:.0*$' /proc/self/status";
    scene.sandbox.write("user.sh", format!(". ./job.sh\n{STEPS}\n{check}\n{CHECKPOINTED}{RESTARTED}"));
    // A user namespace has only root, who is an ordinary user once its capabilities are gone.
    scene.play(
        r#"become=(setpriv --reuid 65534 --regid 65534 --clear-groups)
        if "${become[@]}" test -x "$(command -v dmtcp_launch)"; then
            chown -R 65534:65534 ..
        else
            become=(setpriv --bounding-set -all --inh-caps -all)
        fi
        PATH=$PWD:$PATH "${become[@]}" bash -euo pipefail user.sh"#,
    );
    scene.assert_restored(&only_restart(&scene), "images");
    scene.assert_steps(&scene.report("whole"), 1, 2);
}

fn images_made_without_ckptrace_are_measured(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{}{RESTARTED}", CHECKPOINTED.replace("traced", "in_background")));
    let (report, restart) = (scene.report("whole"), only_restart(&scene));
    assert_nothing_lost(&report);
    scene.assert_restored(&restart, "images");
    assert!(list(&report["checkpoints"]).is_empty());
    assert_eq!((&restart["generation"], &restart["bytes_written"]), (&Value::Null, &Value::Null));
}

/// Restarts a plain image with the signals `blocked`, and checks each read against strace. Returns the observer's
/// stops and the reads.
#[track_caller]
fn assert_reads_as_strace(dmtcp: &Dmtcp, blocked: &str) -> (u64, u64) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{}
        in_background strace -qq -y -s 0 -e trace=read,lseek,execve -o strace.log dmtcp_restart ckpt_*.dmtcp
        await running 1
        crash
        began=$EPOCHREALTIME
        traced env --block-signal={blocked} dmtcp_restart ckpt_*.dmtcp
        step 2
        echo $began $EPOCHREALTIME >times.txt
        all_of ShdPnd >pending.txt
        finish
        report whole
        ckptrace export trace --format csv >events.csv",
        CHECKPOINTED.replace("traced dmtcp_launch", "in_background dmtcp_launch --no-gzip")
    ));
    assert!(scene.sandbox.read("pending.txt").lines().all(|set| {
        u64::from_str_radix(set, 16).unwrap() & (1 << (libc::SIGURG - 1) | 1 << (libc::SIGWINCH - 1)) == 0
    }));

    // From lines such as `read(3</a/ckpt_b.dmtcp>, ""..., 4096) = 4096`. The last read ends where the file does.
    let log = scene.sandbox.read("strace.log");
    let calls = log.split_once("/mtcp_restart\"").unwrap().1.lines().filter(|line| line.contains(".dmtcp>"));
    let sizes = |line: &str| {
        let (call, result) = line.strip_prefix("read(").unwrap().rsplit_once(')').unwrap();
        [call, result].map(|part| part.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
    };
    let calls: Vec<_> = calls.map(sizes).collect();
    let size = scene.sizes("images").into_values().next().unwrap().stored;
    let mut offset = size - calls.iter().map(|[_, moved]| moved).sum::<u64>();
    let placed = |&[asked, moved]: &[u64; 2]| {
        offset += moved;
        [offset - moved, asked, moved]
    };
    let expected: Vec<_> = calls.iter().map(placed).collect();

    let mut events = csv::Reader::from_path(scene.sandbox.path("events.csv")).unwrap();
    let rows = events.deserialize::<std::collections::HashMap<String, String>>().map(Result::unwrap);
    let reads: Vec<_> = rows.filter(|row| row["op"] == "read" && row["program"].ends_with("/mtcp_restart")).collect();
    let seen: Vec<_> =
        reads.iter().map(|row| ["offset", "requested", "size"].map(|key| row[key].parse::<u64>().unwrap())).collect();
    assert_eq!(seen, expected);

    // The trace begins with this restart, so its reads lie in order between zero and the job's next step.
    let mut end = 0.0;
    for row in &reads {
        let [start, duration] = ["start_s", "duration_s"].map(|key| row[key].parse::<f64>().unwrap());
        assert!(start > end && duration > 0.0, "{row:?} after {end}");
        end = start + duration;
    }
    let times: Vec<f64> = scene.sandbox.read("times.txt").split_whitespace().map(|at| at.parse().unwrap()).collect();
    let restart = only_restart(&scene);
    assert!(end < times[1] - times[0]);
    assert!((f64::MIN_POSITIVE..end).contains(&real(&restart["observer_s"])), "{restart:#}");
    (number(&restart["images"][0]["observer_stops"]), reads.len() as u64)
}

fn each_read_is_recorded_without_a_stop(dmtcp: &Dmtcp) {
    for blocked in ["USR1", "URG"] {
        let (stops, reads) = assert_reads_as_strace(dmtcp, blocked);
        assert!(stops < 30 && reads > 100, "{stops} stops for {reads} reads");
    }
}

fn each_read_is_recorded_where_no_probe_can_ring(dmtcp: &Dmtcp) {
    let (stops, reads) = assert_reads_as_strace(dmtcp, "URG,WINCH");
    assert!(stops > 2 * reads, "{stops} stops for {reads} reads");
}

/// Leaves a restart that has read all that it was given, 1 MiB, and its pid in `$loader`.
const HELD: &str = r#"slow_gzip
    traced dmtcp_restart ckpt_*.dmtcp
    await test -e held
    loader_is() { loader=$(pgrep -x -r "$1" mtcp_restart); }
    await loader_is S
"#;

fn signals_take_their_course(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{CHECKPOINTED}{HELD}
        kill -URG $loader
        kill -STOP $loader
        await loader_is t
        touch release
        sleep 0.3
        await loader_is t
        kill -CONT $loader
        step 2
        finish
        report whole"
    ));
    let restart = only_restart(&scene);
    assert_eq!(restart["status"], "restored");
    assert_eq!(restart["logical_bytes"], scene.sizes("images").into_values().next().unwrap().logical);
}

fn a_killed_restart_keeps_its_reads(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{CHECKPOINTED}{HELD}
        kill -KILL $loader
        touch release
        wait $job || true
        report whole"
    ));
    let restart = only_restart(&scene);
    assert_eq!((&restart["status"], number(&restart["signal"])), (&"failed".into(), libc::SIGKILL as u64));
    assert_eq!(restart["logical_bytes"], 1 << 20);
}

/// The observer is killed before its first step, then before its second, and so on until it gets through.
fn nothing_stays_on_the_job_wherever_its_observer_dies(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("mortal_observer.c", &["-shared", "-fPIC"]);
    scene.play(&format!(
        r#"{}
        state() {{
            local process=/proc/$(pgrep stepper)
            grep -E '^(Sig[PBIC]|ShdPnd|TracerPid|Seccomp|NoNewPrivs|Cpus_allowed|Threads)' $process/status
            grep -E ' /dev/zero|mtcp_restart' $process/maps | cut -d ' ' -f 1,2
            ls $process/fd
            readlink $process/exe
            cat $process/task/*/children
        }}
        # The job may be caught with a file open.
        has_settled() {{ state >$1 && sleep 0.1 && state | cmp -s - $1; }}
        restart() {{
            rm -f step-2 done-2 died
            "$@" dmtcp_restart ckpt_*.dmtcp
            step 2
        }}
        restart in_background
        await has_settled untraced.txt
        finish
        touch died
        for ((steps = 0; ; steps++)); do
            [[ -e died ]] || break
            OBSERVER_STEPS=$steps LD_PRELOAD=$PWD/mortal_observer restart traced
            await has_settled traced.txt
            diff untraced.txt traced.txt
            finish
        done
        echo $steps >steps.txt"#,
        CHECKPOINTED.replace("traced dmtcp_launch", "in_background dmtcp_launch --no-gzip")
    ));
    // It attaches, plants two probes, sets up the log and detaches.
    assert!(scene.sandbox.read("steps.txt").trim().parse::<u32>().unwrap() > 12);
    assert!(scene.sandbox.read("untraced.txt").contains("---s"));
}

fn the_job_outlives_its_observer(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{CHECKPOINTED}
        slow_gzip
        traced dmtcp_restart ckpt_*.dmtcp
        await test -e held
        kill -KILL $(all_of TracerPid | grep -vx 0)
        touch release
        step 2
        finish
        report whole"
    ));
    assert_unmeasured(&scene, "ends before");
}

/// strace stands in for gdb. The first level pauses before the image is read.
fn a_restart_that_waits_for_a_debugger_is_left_to_one(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{CHECKPOINTED}
        DMTCP_RESTART_PAUSE=1 traced dmtcp_restart ckpt_*.dmtcp
        await pgrep -x mtcp_restart >paused
        timeout 1 strace -p $(tail -n 1 paused) 2>attached.txt || true
        report whole"
    ));
    assert!(scene.sandbox.read("attached.txt").contains("attached"), "{}", scene.sandbox.read("attached.txt"));
    assert!(only_restart(&scene)["reason"].as_str().unwrap().contains("left to a debugger"));
}

fn forbidden_ptrace_is_explained(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("without_ptrace.c", &[]);
    let restarted = RESTARTED.replace("traced", "in_background ./without_ptrace ckptrace run -o trace --");
    scene.play(&format!("{CHECKPOINTED}{restarted}"));
    assert_unmeasured(&scene, "ptrace is forbidden");
}

fn a_bare_preload_is_told_what_to_type(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let bare = r#"in_background bash -c 'eval "$(ckptrace env -o trace)"; exec "$@"' -"#;
    scene.play(&format!("{CHECKPOINTED}{}", RESTARTED.replace("traced", bare)));
    let restart = assert_unmeasured(&scene, "ckptrace run");
    assert_eq!(restart["command"], "ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp");
}

#[track_caller]
fn assert_fails_as_untraced(scene: &Scene, preparation: &str, image: &str) {
    scene.play(&format!(
        "{preparation}
        dmtcp_restart {image} || echo $? >untraced.txt
        ckptrace run -o trace -- dmtcp_restart {image} || echo $? >traced.txt
        report whole"
    ));
    let (restart, status) = (only_restart(scene), scene.sandbox.read("untraced.txt"));
    assert_eq!(scene.sandbox.read("traced.txt"), status);
    assert_eq!(restart["status"], "failed");
    let reported = restart["exit_status"].as_u64().unwrap_or_else(|| 128 + number(&restart["signal"]));
    assert_eq!(reported.to_string(), status.trim());
}

fn a_missing_image_fails_as_it_does_untraced(dmtcp: &Dmtcp) {
    assert_fails_as_untraced(&Scene::single(dmtcp), "coordinator", "ckpt_gone_1-40000-1.dmtcp");
}

fn an_image_cut_in_its_header_fails_as_it_does_untraced(dmtcp: &Dmtcp) {
    let cut = format!("{CHECKPOINTED} truncate -s 20 ckpt_*.dmtcp");
    assert_fails_as_untraced(&Scene::single(dmtcp), &cut, "ckpt_*.dmtcp");
}

/// By where the cut falls, `mtcp_restart` crashes or spins for ever.
fn an_image_cut_in_its_memory_is_reported_as_failed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{}
        truncate -s 4M ckpt_*.dmtcp
        traced dmtcp_restart ckpt_*.dmtcp
        tells_of_it() {{ report early && grep -q 'cut short' early.json; }}
        await tells_of_it
        kill -TERM $job || true
        wait $job || echo $? >status.txt
        du -sb trace | cut -f 1 >trace-bytes.txt
        report whole",
        CHECKPOINTED.replace("dmtcp_launch", "dmtcp_launch --no-gzip")
    ));
    let restart = only_restart(&scene);
    assert_eq!(restart["status"], "failed");
    let reported = restart["exit_status"].as_u64().unwrap_or_else(|| 128 + number(&restart["signal"]));
    assert_eq!(reported.to_string(), scene.sandbox.read("status.txt").trim());
    assert!((4 << 20..=(4 << 20) + 4097).contains(&number(&restart["bytes_read"])));
    assert!(scene.sandbox.read("trace-bytes.txt").trim().parse::<u64>().unwrap() < 1 << 20);
}

//! What the commands say of a trace that `ckptrace job` made, and the lines that lead to `job`.

use serde_json::{Value, json};

use super::finding;
use crate::dmtcp::scene::Scene;
use crate::support::synthetic::Node;
use crate::support::tools::{Dmtcp, Mana, with_each_dmtcp};
use crate::support::{Named, Sandbox, list, needs, trial_if};

/// `ask NAME ARGUMENT...` keeps ckptrace's answer in NAME.json. `follow NAME KEY` runs the line that this has under that
/// key, or for that kind of finding, and adds it to "lines". `sound N` waits until the job has said so N times.
const STEPS: &str = r#"ask() { ckptrace "${@:2}" --format json >"$1.json"; }
    start() { : >said; "$@" 2>>said <&0 & job=$!; }
    follow() {
        python3 -c 'import json, sys; answer = json.load(sys.stdin)
kinds = {finding["kind"]: finding["command"] for finding in answer.get("findings", [])}
print({**answer, **(answer.get("job") or {}), **kinds}[sys.argv[1]])' "$2" <"$1.json" >line
        cat line >>lines
        start bash -c "$(<line)"
    }
    has_said() { (($(grep -c "$1" said) >= $2)) || ! kill -0 "$job"; }
    says() { await has_said "$1" "${2:-1}"; grep -q "$1" said || { cat said >&2 && false; }; }
    sound() { says 'is sound' "$1"; }
    stop() {
        local status=0
        pid=$(awk '{ print $2 }' "$1/job.lock"); kill -TERM "$pid"
        wait "$job" || status=$?
        ((status == 75)) || { cat said >&2 && false; }
    }
    slow_gzip() {
        mkdir slow; printf '#!/bin/sh\nsleep 1\nexec %s "$@"' "$(command -v gzip)" >slow/gzip; chmod +x slow/gzip
        PATH=$PWD/slow:$PATH
    }"#;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let tests: [Named<Dmtcp>; _] = [
        ("a_stopped_job_reads_rightly_and_goes_on", a_stopped_job_reads_rightly_and_goes_on),
        ("a_stock_jobs_lines_start_new_jobs", a_stock_jobs_lines_start_new_jobs),
        ("a_launch_by_hand_is_offered_job", a_launch_by_hand_is_offered_job),
        ("joined_launches_are_not", joined_launches_are_not),
    ];
    let has_python = needs::programs(&["python3"]);
    let trials = |(name, test)| with_each_dmtcp(&format!("advice::job::{name}"), &has_python, test);
    let mana = trial_if(has_python.and(needs::mana()), "advice::job::manas_lines_run".into(), manas_lines_run);
    tests.into_iter().flat_map(trials).chain([mana]).chain(trials![the_record_decides_and_is_in_the_shards]).collect()
}

fn played<'a>(dmtcp: &'a Dmtcp, script: &str) -> Scene<'a> {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{STEPS}\n{script}"));
    scene
}

fn each(report: &Value, key: &str) -> Vec<Value> {
    list(&report["checkpoints"]).iter().map(|checkpoint| checkpoint[key].clone()).collect()
}

fn lines(scene: &Scene) -> Vec<String> {
    scene.sandbox.read("lines").lines().map(String::from).collect()
}

/// The rank was killed between its last image and the rename, which `job` then did.
fn the_record_decides_and_is_in_the_shards() {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "node").rank(0);
    rank.write_image(1, 1.0, 1, false);
    rank.exit();
    assert_eq!(each(&sandbox.report("trace"), "complete"), [false]);

    let start = json!({"options": ["--stock"], "command": ["<mine>"], "directory": "/", "folder": "/", "named": "."});
    let passed = format!("{start}\n{}", json!({"kept": [{"name": "job", "has_passed": true}]}));
    sandbox.write("trace/1.job", &passed);
    let report = sandbox.report("trace");
    assert_eq!(report["command"], json!(["ckptrace", "job", "--stock", "--", "<mine>"]));
    let facts = ["complete", "synced", "synced_by_job", "custody"].map(|key| report["checkpoints"][0][key].clone());
    assert_eq!(json!(facts), json!([true, false, true, "kept"]));
    let page = sandbox.ckptrace(&["report", "trace", "--format", "html"]).stdout;
    assert!(page.contains("ckptrace job --stock -- ") && !page.contains("<mine>"));
    sandbox.ckptrace(&["summarize", "trace", "-o", "shards"]);
    let summed = sandbox.report("shards");
    for key in ["command", "job", "checkpoints"] {
        assert_eq!(summed[key], report[key], "{key}");
    }

    sandbox.write("trace/1.job", format!("{passed}\n{{}}"));
    let dropped = sandbox.report("trace");
    assert_eq!((each(&dropped, "custody"), each(&dropped, "on_disk")), (vec!["dropped".into()], vec!["gone".into()]));
    let status = sandbox.json(&["status", "trace"]);
    assert!(status["whole_checkpoint"].is_null() && status["work_at_risk_s"].as_f64() > Some(1.0), "{status}");
}

fn a_stopped_job_reads_rightly_and_goes_on(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"start ckptrace job --dir 'my job' --every 1s -- ./stepper 1
        step 1; sound 2; ask running status 'my job/trace'; stop 'my job'
        ask stopped status 'my job/trace'; ask report report 'my job/trace'
        ask interval interval --trace 'my job/trace' --mtbf 1y
        follow interval resume_command; says restarted; step 2; stop 'my job'
        (cd / && ask "$OLDPWD/verdict" verify "$OLDPWD/my job")
        follow verdict command; says restarted; step 3; stop 'my job'
        ask again status 'my job/trace'
        follow again resume_command; says restarted; touch stop; wait "$job"; test -e verified
        ask ended status 'my job/trace'; ask whole report 'my job/trace'"#,
    );
    let typed = "ckptrace job --dir 'my job' --every 1s -- ./stepper 1";
    let (running, stopped, ended) = (scene.report("running"), scene.report("stopped"), scene.report("ended"));
    assert_eq!((&running["running"], &running["job"]["resume_command"]), (&true.into(), &Value::Null));
    assert_eq!(stopped["job"], json!({"exit_status": null, "all_saved": true, "resume_command": typed}));
    assert_eq!((&stopped["running"], &stopped["work_at_risk_s"]), (&false.into(), &0.0.into()));
    assert_eq!(ended["job"], json!({"exit_status": 0, "all_saved": false, "resume_command": null}));
    assert!(ended["work_at_risk_s"].as_f64() > Some(0.0), "{ended}");

    let report = scene.report("report");
    assert_eq!(report["command"], json!(shlex::split(typed)));
    let (last, older) = list(&report["checkpoints"]).split_last().unwrap();
    assert_eq!(json!([last["custody"], last["on_disk"], last["pause_s"]]), json!(["kept", "whole", null]));
    assert!(older.len() >= 2 && older.iter().all(|it| it["custody"] == "removed" && it["on_disk"] == "replaced"));
    assert!(each(&report, "synced_by_job").iter().all(|synced| synced == true));
    for kind in ["never_synced", "images_gone", "incomplete_checkpoint", "job_would_save"] {
        assert_eq!(finding(&report, kind), None);
    }

    let every_s = scene.report("interval")["launch_interval_s"].clone();
    let changed = typed.replace("1s", &format!("{every_s}s"));
    let lines = lines(&scene);
    assert!(lines[1].starts_with("cd ") && lines[1].ends_with(&format!(" && {changed}")), "{}", lines[1]);
    assert_eq!([&lines[0], &lines[2]], [&changed; 2]);
    assert!(!scene.report("verdict").to_string().contains("restart script"));
    let whole = scene.report("whole");
    assert_eq!((whole["job"]["every_s"].as_f64(), list(&whole["restarts"]).len()), (every_s.as_f64(), 3));
}

fn a_stock_jobs_lines_start_new_jobs(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"slow_gzip; mkdir far
        start ckptrace job --stock --mtbf 1s -- ./stepper 1
        step 0; sound 1; stop ckptrace-job
        trace=ckptrace-job/trace
        try() { rm done-0; follow "$1" "$2"; says 'starting the job'; step 0; stop "$3"; ask "$2" report "$3/trace"; }
        ask answer report $trace; try answer gzip_time ckptrace-job.2
        ask answer report $trace; try answer job_would_save ckptrace-job.3
        ask answer interval --trace $trace --mtbf 2h; try answer command ckptrace-job.4
        ask answer replay $trace --target far; try answer command far/ckptrace-job"#,
    );
    let far = scene.sandbox.path("far/ckptrace-job");
    let due = [
        "--stock --mtbf 1s --no-gzip --dir ckptrace-job.2".into(),
        "--mtbf 1s --dir ckptrace-job.3".into(),
        "--stock --mtbf 2h --dir ckptrace-job.4".into(),
        format!("--stock --mtbf 1s --dir {}", far.display()),
    ];
    assert_eq!(lines(&scene), due.map(|options: String| format!("ckptrace job {options} -- ./stepper 1")));
    assert_eq!(list(&scene.report("gzip_time")["checkpoints"]).last().unwrap()["compressed"], false);
    assert_eq!(scene.report("job_would_save")["job"]["stock"], false);
}

fn a_launch_by_hand_is_offered_job(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"slow_gzip; mkdir ck; coordinator
        traced env 'MINE=a b' dmtcp_launch -q -c ck --port 7779 --disable-dl-plugin -i 3000 \
            sh -c 'echo "$MINE|$1|$DMTCP_DL_PLUGIN" >>told; exec ./stepper 1' - "it's"
        step 0; checkpoint 1; crash; rm done-0; ask answer report trace
        follow answer job_would_save; step 1; stop ck/ckptrace-job
        follow answer job_would_save; says restarted; touch stop; wait "$job"; test -e verified
        ask whole report ck/ckptrace-job/trace"#,
    );
    assert_eq!(scene.sandbox.read("told"), "a b|it's|0\n".repeat(2));
    let whole = scene.report("whole");
    assert_eq!((&whole["job"]["every_s"], each(&whole, "compressed")), (&3000.0.into(), vec![true.into()]));
}

fn joined_launches_are_not(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"slow_gzip; coordinator
        traced sh -c 'dmtcp_launch -j sleep 600 & dmtcp_launch -j ./stepper 1; wait'
        step 0; checkpoint 2; crash; report joined; rm -r trace done-0 ckpt_*
        traced dmtcp_launch -j sh -c './stepper 1 & exec sleep 600'
        step 0; checkpoint 2; crash; report one"#,
    );
    assert_eq!(finding(&scene.report("joined"), "job_would_save"), None);
    assert!(finding(&scene.report("one"), "job_would_save").is_some());
}

fn manas_lines_run() {
    let mana = Mana::find().unwrap();
    let scene = Scene::under(&mana);
    scene.play(&format!(
        r#"{}
        start ckptrace run -q -o trace -- mpiexec -n 2 mana_launch -i 3000 ./stepper 1
        advance 0; checkpoint 2; checkpoint 2; checkpoint_and_crash; rm done-0
        {STEPS}
        ask answer report trace
        follow answer job_would_save; step 1; stop ckptrace-job
        ask verdict verify ckptrace-job; ask stopped status ckptrace-job/trace
        follow verdict command; says restarted; step 2; touch stop; wait "$job"; test -e verified"#,
        crate::mana::STEPS
    ));
    assert_eq!(lines(&scene), ["ckptrace job --every 3000s -- mpiexec -n 2 mana_launch ./stepper 1"; 2]);
    let stopped = scene.report("stopped");
    assert_eq!((&stopped["whole_checkpoint"]["images"], &stopped["work_at_risk_s"]), (&2.into(), &0.0.into()));
}

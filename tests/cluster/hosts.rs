//! One `ckptrace run` on the first of three hosts traces them all.

use std::collections::BTreeMap;
use std::fs;

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, FILE_HEADER_BYTES};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::dmtcp::scene::{Scene, assert_nothing_lost, by_path, exactly};
use crate::support::tools::{Dmtcp, Mpi, with_each_dmtcp};
use crate::support::{Sandbox, list, needs, number, real, trial_if};

pub const MPIEXEC: &str = "mpiexec -launcher ssh -hosts node1,node2,node3 -n 3";

/// MPICH 3 where there is one, since the other suites use the first.
pub fn mpich() -> Option<&'static Mpi> {
    Mpi::find(|mpi| mpi.is_mpich && mpi.version.starts_with("3.")).or_else(Mpi::mpich)
}

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::hosts().and(needs::mpich());
    let plain = |name: &str, test: fn()| trial_if(can_run, format!("cluster::hosts::{name}"), test);
    let mut trials = vec![
        plain("equal_pids_and_local_paths_stay_apart", equal_pids_and_local_paths_stay_apart),
        plain("each_host_collects_its_own_rings", each_host_collects_its_own_rings),
        plain("other_launchers_proxies_are_followed", other_launchers_proxies_are_followed),
    ];
    trials.extend(with_each_dmtcp("cluster::hosts::every_host_is_measured", can_run, every_host_is_measured));
    trials.extend(with_each_dmtcp("cluster::hosts::verify_gives_a_line_that_restarts", can_run, verify_gives_a_line));
    trials
}

/// `/dev/shm` is each host's own. The directory's name must get through ssh as it is.
fn equal_pids_and_local_paths_stay_apart() {
    let sandbox = Sandbox::new();
    let trace = "it's a $trace; really";
    sandbox.write(
        "rank.sh",
        "echo $$ >pid-$PMI_RANK
        exec dd if=/dev/zero of=/dev/shm/scratch bs=1000 count=$((PMI_RANK + 1)) status=none",
    );
    sandbox.write("name", trace);
    sandbox.job_on_hosts(
        3,
        &[&mpich().unwrap().bin],
        &format!(r#"ckptrace run -o "$(<name)" -- {MPIEXEC} sh rank.sh"#),
    );

    let report = sandbox.report(trace);
    assert_nothing_lost(&report);
    let running = |program: &str| {
        let processes = list(&report["processes"]).iter();
        let chosen = processes.filter(|process| process["program"].as_str().unwrap().ends_with(program));
        chosen.map(|process| (process["host"].as_str().unwrap(), process)).collect::<BTreeMap<_, _>>()
    };
    assert_eq!(running("/hydra_pmi_proxy").len(), 3);
    let ranks = running("/dd");
    assert_eq!(ranks.values().map(|process| number(&process["rank"])).collect::<Vec<_>>(), [0, 1, 2]);
    for (rank, process) in ranks.values().enumerate() {
        assert_eq!(process["pid"].to_string(), sandbox.read(&format!("pid-{rank}")).trim());
    }
    assert_eq!(ranks["node2"]["pid"], ranks["node3"]["pid"]);

    let scratch = list(&report["files"]).iter().filter(|file| file["path"] == "/dev/shm/scratch");
    let sizes: Vec<_> = scratch.map(|file| json!([file["ranks"], file["bytes_written"]])).collect();
    assert_eq!(sizes, [json!([[2], 3000]), json!([[1], 2000]), json!([[0], 1000])]);
}

fn each_host_collects_its_own_rings() {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &[]);
    sandbox.write("rank.sh", "./write_then out-$PMI_RANK 1000 kill || true");
    let script = format!(
        "ckptrace run -o trace -- {MPIEXEC} sh rank.sh
        ckptrace report trace --format json >before.json
        {MPIEXEC} ckptrace collect trace
        {MPIEXEC} find /dev/shm -name 'ckptrace-*' >rings.txt"
    );
    sandbox.job_on_hosts(3, &[&mpich().unwrap().bin], &script);
    let (before, after): (Value, _) =
        (serde_json::from_str(&sandbox.read("before.json")).unwrap(), sandbox.report("trace"));
    assert_eq!((number(&before["incomplete_processes"]), sandbox.read("rings.txt").as_str()), (2, ""));
    assert_nothing_lost(&after);
    for rank in 0..3 {
        assert_eq!(sandbox.file(&after, &format!("out-{rank}"))["writes"], 1000);
    }
}

/// The proxies are copies of `dd`, started as Intel MPI and MVAPICH start theirs.
fn other_launchers_proxies_are_followed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "launch.sh",
        r#"dd="if=/dev/zero count=1 status=none"
        ssh -q -x node2 $PWD/hydra_bstrap_proxy $dd of=$PWD/intel
        ssh -q node3 "cd $PWD; /usr/bin/env MPISPAWN_ARGV_0=\"./a b\" MPISPAWN_ID=0 $PWD/mpispawn $dd of=mvapich"
        ssh node2 /usr/bin/env NAME=x dd $dd of=$PWD/other"#,
    );
    sandbox.job_on_hosts(
        3,
        &[],
        "cp /bin/dd mpispawn; cp /bin/dd hydra_bstrap_proxy; ckptrace run -o trace -- sh launch.sh",
    );
    let report = sandbox.report("trace");
    assert_eq!(["intel", "mvapich"].map(|name| &sandbox.file(&report, name)["bytes_written"]), [512, 512]);
    assert!(sandbox.size("other") == 512 && !report["files"].to_string().contains("/other"));
}

fn every_host_is_measured(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        r#"coordinator
        in_background ckptrace run -o trace -- dmtcp_launch {MPIEXEC} ./stepper 1
        step 1
        checkpoint 11
        measure images
        step 2
        crash
        {MPIEXEC} ckptrace collect trace
        report launch
        cp -R trace shifted

        rm done-2
        traced ./dmtcp_restart_script.sh
        step 3
        finish
        report restart"#
    ));
    let launch = scene.report("launch");
    assert_nothing_lost(&launch);
    let [checkpoint] = exactly(&launch["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_files_by_node(checkpoint);
    assert_eq!(launch["blind_spots"], json!([]));
    assert_a_shifted_clock_changes_nothing(&scene, checkpoint);

    let report = scene.report("restart");
    let [restart] = exactly(&report["restarts"]);
    assert_nothing_lost(&report);
    scene.assert_restored(restart, "images");
    // The second step is made twice.
    scene.assert_steps(&report, 3, 4);
    assert_eq!((&restart["hosts"], &restart["unobserved_hosts"]), (&json!(["node1", "node2", "node3"]), &json!([])));
    let place = |image: &Value| json!([image["host"], image["role"], image["rank"]]);
    assert_eq!(by_path(restart, place), by_path(checkpoint, place));
}

/// The coordinator of the launch has ended, and had a port that nothing names any more.
fn verify_gives_a_line(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        r#"export DMTCP_COORD_PORT=7800
        coordinator
        traced dmtcp_launch {MPIEXEC} ./stepper 1
        step 1
        checkpoint 11
        crash
        dmtcp_command --quit
        unset DMTCP_COORD_PORT
        ckptrace verify . --strict --format json >verdict.json
        line=$(ckptrace verify . | sed -n 's/^ *\$ //p')
        in_background bash -c "$line"
        step 2
        touch stop
        await test -e verified"#
    ));
    assert_eq!(scene.report("verdict")["checkpoints"][0]["doubts"], 0);
    assert_eq!(["out-0", "out-1", "out-2"].map(|name| scene.sandbox.size(name)), [2000; 3]);
}

#[track_caller]
fn assert_files_by_node(checkpoint: &Value) {
    let files = |node: &Value| {
        let roles = list(&node["roles"]).iter().filter(|role| role["role"] != "restart_script");
        Value::from_iter(roles.map(|role| (role["role"].as_str().unwrap(), role["files"].clone())))
    };
    let nodes =
        Value::from_iter(list(&checkpoint["nodes"]).iter().map(|node| (node["host"].as_str().unwrap(), files(node))));
    let remote = json!({"rank": 1, "proxy": 1, "sshd": 1});
    assert_eq!(
        nodes,
        json!({"node1": {"rank": 1, "launcher": 1, "proxy": 1, "ssh": 2}, "node2": remote, "node3": remote})
    );
    for image in list(&checkpoint["images"]) {
        let (role, path) = (image["role"].as_str().unwrap(), image["path"].as_str().unwrap());
        assert_eq!(role.starts_with("ssh"), path.contains(&format!("/ckpt_dmtcp_{role}_")), "{role}: {path}");
        assert!(role != "rank" || image["host"] == format!("node{}", number(&image["rank"]) + 1));
    }
}

fn assert_a_shifted_clock_changes_nothing(scene: &Scene, checkpoint: &Value) {
    let files = fs::read_dir(scene.sandbox.path("shifted")).unwrap().map(Result::unwrap);
    for file in files.filter(|file| file.file_name().to_str().unwrap().starts_with("node2-")) {
        fs::write(file.path(), later_by(90, fs::read(file.path()).unwrap())).unwrap();
    }
    let report = scene.sandbox.report("shifted");
    let [shifted] = exactly(&report["checkpoints"]);
    scene.assert_written(shifted, "images");
    assert!((real(&shifted["duration_s"]) - real(&checkpoint["duration_s"])).abs() < 1.0);
    for (host, offset) in exactly::<3>(&report["hosts"]).iter().zip([0.0, 90.0, 0.0]) {
        assert!((real(&host["clock_offset_s"]) - offset).abs() < 1.0, "{host}");
    }
}

/// A trace file as a host whose clock is `seconds` ahead would have written it.
fn later_by(seconds: u64, mut file: Vec<u8>) -> Vec<u8> {
    let mut place = FILE_HEADER_BYTES;
    while place < file.len() {
        let mut header = BlockHeader::decode(&file[place..]).unwrap();
        header.anchor.nanoseconds += seconds * 1_000_000_000;
        file[place..][..BLOCK_HEADER_BYTES].copy_from_slice(&header.encode());
        place += BLOCK_HEADER_BYTES + header.length as usize;
    }
    file
}

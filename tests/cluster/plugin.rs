//! The cures for several nodes: where they load, and what `--several-nodes` refuses.

use libtest_mimic::Trial;

use super::hosts::{MPIEXEC, mpich};
use crate::dmtcp::scene::{Scene, exactly};
use crate::support::Sandbox;
use crate::support::needs::{self, Needs};
use crate::support::tools::{Dmtcp, with_each_dmtcp};

const RUN: &str = "ckptrace run -q -o trace --";
const INSIST: &str = "ckptrace run -q -o trace --several-nodes --";

type Test = fn(&Dmtcp);

pub fn tests() -> Vec<Trial> {
    let has_hosts = &needs::hosts().and(needs::mpich());
    let with_dmtcp: [(&str, &Needs, Test); _] = [
        ("gzip_means_the_same_on_every_node", has_hosts, gzip_means_the_same_on_every_node),
        (
            "a_job_restarts_with_a_coordinator_called_localhost",
            has_hosts,
            a_job_restarts_with_a_coordinator_called_localhost,
        ),
        ("a_job_with_a_process_that_lacks_it_checkpoints", has_hosts, a_job_with_a_process_that_lacks_it_checkpoints),
        ("a_node_that_has_drained_waits_for_the_others", has_hosts, a_node_that_has_drained_waits_for_the_others),
        (
            "it_is_loaded_beside_the_users_own_where_needed",
            &needs::NONE,
            it_is_loaded_beside_the_users_own_where_needed,
        ),
        ("unknown_internals_are_refused_at_launch", &needs::NONE, unknown_internals_are_refused_at_launch),
    ];
    let mut trials = trials![a_launch_that_spans_nodes_is_cured_or_warned_of, an_unknown_version_and_mana_are_refused];
    for (name, can_run, test) in with_dmtcp {
        trials.extend(with_each_dmtcp(&format!("cluster::plugin::{name}"), can_run, test));
    }
    trials
}

fn gzip_means_the_same_on_every_node(dmtcp: &Dmtcp) {
    for (option, compresses) in [("--gzip", true), ("--no-gzip", false)] {
        let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
        scene.play(&format!(
            "coordinator
            in_background {RUN} dmtcp_launch {option} {MPIEXEC} ./stepper 1
            step 1
            checkpoint 11
            finish
            measure images"
        ));
        let sizes = scene.sizes("images");
        assert_eq!(
            sizes.values().filter(|size| (size.stored < size.logical) == compresses).count(),
            11,
            "{option}: {sizes:#?}"
        );
    }
}

fn a_job_restarts_with_a_coordinator_called_localhost(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        "export DMTCP_COORD_HOST=localhost
        coordinator
        in_background {RUN} dmtcp_launch --no-gzip {MPIEXEC} ./stepper 1
        step 1
        checkpoint 11
        measure images
        crash
        in_background {RUN} ./dmtcp_restart_script.sh
        step 2
        finish
        report whole"
    ));
    scene.assert_restored(&exactly::<1>(&scene.report("whole")["restarts"])[0], "images");
}

/// The stranger joins the coordinator by itself. It restarts, too.
fn a_job_with_a_process_that_lacks_it_checkpoints(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    scene.play(&format!(
        "coordinator
        in_background {RUN} dmtcp_launch --no-gzip {MPIEXEC} ./stepper 1
        step 1
        dmtcp_launch --join-coordinator --no-gzip sleep 1000 &
        checkpoint 12
        step 2
        checkpoint 12
        crash
        in_background {RUN} ./dmtcp_restart_script.sh
        step 3
        touch stop
        await test -e verified
        await peers 1"
    ));
}

/// DMTCP's drain ends only on a timer, so with this many checkpoints one node is all but sure to be ahead in some.
fn a_node_that_has_drained_waits_for_the_others(dmtcp: &Dmtcp) {
    Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3)).play(&format!(
        "coordinator
        in_background {RUN} dmtcp_launch --no-gzip {MPIEXEC} ./stepper 1
        for round in $(seq 8); do
            step $round
            checkpoint 11
        done
        finish"
    ));
}

fn it_is_loaded_beside_the_users_own_where_needed(dmtcp: &Dmtcp) {
    let sandbox = Sandbox::new();
    sandbox.compile("stand_ins.c", &["-shared", "-o", "own.so"]);
    let (maps, launch) = ("cat /proc/self/maps", "dmtcp_launch --with-plugin $PWD/own.so");
    sandbox.write("script", format!("#!/bin/sh\n{maps}"));
    for (command, has_plugin) in [
        (format!("{INSIST} {launch} {maps}"), true),
        (format!("DMTCP_PLUGIN=$PWD/own.so {INSIST} dmtcp_launch {maps}"), true),
        (format!("{INSIST} env DMTCP_PLUGIN=$PWD/own.so dmtcp_launch {maps}"), true),
        (format!("ckptrace run -o own.so/no --several-nodes -- {launch} {maps}"), true),
        (format!("{RUN} sh -c '{launch} {maps}'"), true),
        (format!("chmod +x script; {RUN} {launch} ./script"), true),
        (format!("{RUN} {launch} --join-coordinator {maps}"), true),
        (format!("SLURM_JOB_ID=1 {RUN} {launch} {maps}"), true),
        (format!("PBS_JOBID=1.server {RUN} {launch} {maps}"), true),
        (format!(r#"export DMTCP_PLUGIN=$PWD/own.so; eval "$(ckptrace env)"; dmtcp_launch {maps}"#), true),
        (format!("{RUN} {launch} {maps}"), false),
    ] {
        let loaded = sandbox.job(&[&dmtcp.bin], &format!("coordinator; {command}")).stdout;
        assert_eq!(
            (loaded.contains("/own.so"), loaded.contains("/libckptrace-nodes.so")),
            (true, has_plugin),
            "{command}"
        );
    }
}

fn unknown_internals_are_refused_at_launch(dmtcp: &Dmtcp) {
    let sandbox = Sandbox::new();
    let prefix = dmtcp.bin.parent().unwrap().display();
    sandbox.shell(&format!(
        "mkdir other; cp -R '{prefix}'/{{bin,lib}} other; sed -i s/Socket::Drain/Socket::Empty/ other/lib/dmtcp/*.so"
    ));
    let job = |script: &str| sandbox.try_job(&[&sandbox.path("other/bin")], &format!("coordinator; {script}"));
    for launch in ["dmtcp_launch touch started", "sh -c 'dmtcp_launch touch started'"] {
        job(&format!("{INSIST} {launch}")).failed_with("its libraries lack Socket::Drain");
        assert!(!sandbox.path("started").exists());
    }
    assert!(job("ckptrace doctor --several-nodes").stdout.contains("FAIL  several nodes"));
    job("SLURM_JOB_ID=1 ckptrace run -o trace -- dmtcp_launch touch started").succeeded();

    // Out of sight of `run`, the plugin stands aside, and the job forks and checkpoints as ever.
    sandbox.write("job.sh", "dmtcp_launch sh -c 'cat /proc/self/maps >maps; exec sleep 100'");
    job(&format!("{RUN} sh job.sh & await test -s maps; checkpoint 1; kill_job")).succeeded();
    assert!(sandbox.read("maps").contains("/libckptrace-nodes.so"));
}

/// With a `dmtcp_launch` that only names a version, and otherwise puts its plugins in "started".
fn with_launcher(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "dmtcp_launch",
        format!("#!/bin/sh\n[ $1 = --version ] && echo DMTCP {version} || echo $DMTCP_PLUGIN >started"),
    );
    sandbox.shell("chmod +x dmtcp_launch");
    sandbox
}

fn a_launch_that_spans_nodes_is_cured_or_warned_of() {
    let sandbox = with_launcher("$VERSION");
    let own = sandbox.shell("uname -n").stdout;
    sandbox.write("here", format!("\u{feff}# my hosts\r\n\r\n{}:4\r\nLOCALHOST slots=2\r\n", own.trim()));
    sandbox.write("there", format!("{own}other.example:4\n"));
    for (variables, options, spans) in [
        ("", "-hosts one,two", true),
        ("", "-host one:4", true),
        ("", "-f there", true),
        ("PBS_NODEFILE=there", "", true),
        ("SLURM_JOB_NUM_NODES=2", "", true),
        ("", "", false),
        ("", "-hosts localhost:2,localhost:2", false),
        ("SLURM_JOB_NUM_NODES=2", "--hostfile here", false),
        ("SLURM_JOB_NUM_NODES=2", "-launcher fork", false),
    ] {
        let command = format!("./dmtcp_launch mpiexec {options} true");
        let warns = |(version, way): (&str, &str)| {
            let outcome = sandbox.try_shell(&format!("VERSION={version} {variables} ckptrace {way} -- {command}"));
            (outcome.stdout + &outcome.stderr).contains("images do not restart")
        };
        let found = [("2.6.0", "run -q"), ("2.6.0", "doctor"), ("4.2.0", "doctor"), ("4.2.0", "run -q")].map(warns);
        assert_eq!(found, [spans, spans, false, false], "{variables} {command}");
        assert_eq!(sandbox.read("started").contains("/libckptrace-nodes.so"), spans, "{variables} {command}");
    }
}

fn an_unknown_version_and_mana_are_refused() {
    let sandbox = with_launcher("2.6.0");
    sandbox.try_shell(&format!("{INSIST} ./dmtcp_launch true")).failed_with("does not recognise DMTCP 2.6.0");
    sandbox.try_shell(&format!("{INSIST} mpirun mana_launch true")).failed_with("MANA spans nodes without it");
    assert!(!sandbox.path("started").exists());
}

//! `run --several-nodes`, and the warning without it.

use libtest_mimic::Trial;

use super::hosts::{MPIEXEC, mpich};
use crate::dmtcp::scene::{Scene, exactly};
use crate::support::Sandbox;
use crate::support::job::can_make_hosts;
use crate::support::tools::{Dmtcp, with_each_dmtcp};

const RUN: &str = "ckptrace run -q -o trace --several-nodes --";

type Test = fn(&Dmtcp);

pub fn tests() -> Vec<Trial> {
    let has_hosts = can_make_hosts() && mpich().is_some();
    let with_dmtcp: [(&str, bool, Test); _] = [
        ("gzip_means_the_same_on_every_node", has_hosts, gzip_means_the_same_on_every_node),
        (
            "a_job_restarts_with_a_coordinator_called_localhost",
            has_hosts,
            a_job_restarts_with_a_coordinator_called_localhost,
        ),
        (
            "it_is_loaded_beside_the_users_own_and_only_if_asked_for",
            true,
            it_is_loaded_beside_the_users_own_and_only_if_asked_for,
        ),
        ("unknown_internals_are_refused_at_launch", true, unknown_internals_are_refused_at_launch),
    ];
    let mut trials = trials![a_launch_that_spans_nodes_is_warned_of, an_unknown_version_and_mana_are_refused];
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

fn it_is_loaded_beside_the_users_own_and_only_if_asked_for(dmtcp: &Dmtcp) {
    let sandbox = Sandbox::new();
    sandbox.compile("stand_ins.c", &["-shared", "-o", "own.so"]);
    let maps = "cat /proc/self/maps";
    for (command, has_plugin) in [
        (format!("{RUN} dmtcp_launch --with-plugin $PWD/own.so {maps}"), true),
        (format!("DMTCP_PLUGIN=$PWD/own.so {RUN} dmtcp_launch {maps}"), true),
        (format!("{RUN} sh -c 'dmtcp_launch --with-plugin $PWD/own.so {maps}'"), true),
        (format!("ckptrace run -o own.so/no --several-nodes -- dmtcp_launch --with-plugin $PWD/own.so {maps}"), true),
        (format!("ckptrace run -o trace -- dmtcp_launch --with-plugin $PWD/own.so {maps}"), false),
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
        job(&format!("{RUN} {launch}")).failed_with("its libraries lack Socket::Drain");
        assert!(!sandbox.path("started").exists());
    }
    assert!(job("ckptrace doctor --several-nodes").stdout.contains("FAIL  several nodes"));
    job("ckptrace run -o trace -- dmtcp_launch touch started").succeeded();
}

/// With a `dmtcp_launch` that only names a version, and creates "started" otherwise.
fn with_launcher(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("dmtcp_launch", format!("#!/bin/sh\n[ $1 = --version ] && echo DMTCP {version} || touch started"));
    sandbox.shell("chmod +x dmtcp_launch");
    sandbox
}

fn a_launch_that_spans_nodes_is_warned_of() {
    let sandbox = with_launcher("4.2.0");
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
        let warns = |way: &str| {
            let outcome = sandbox.shell(&format!("{variables} ckptrace {way} -- {command}"));
            (outcome.stdout + &outcome.stderr).contains("images do not restart")
        };
        let found = ["run -q", "doctor", "run -q --several-nodes", "doctor --several-nodes"].map(warns);
        assert_eq!(found, [spans, spans, false, false], "{variables} {command}");
    }
}

fn an_unknown_version_and_mana_are_refused() {
    let sandbox = with_launcher("2.6.0");
    sandbox.try_shell(&format!("{RUN} ./dmtcp_launch true")).failed_with("does not recognise DMTCP 2.6.0");
    sandbox.try_shell(&format!("{RUN} mpirun mana_launch true")).failed_with("MANA spans nodes without it");
    assert!(!sandbox.path("started").exists());
}

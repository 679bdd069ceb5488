//! Who reaches the coordinator of `ckptrace job`.

use libtest_mimic::Trial;

use super::hosts::mpich;
use crate::dmtcp::scene::Scene;
use crate::job::play;
use crate::support::needs::{self, Group};
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    // Only root can give the test hosts a second user.
    let can_run = &needs::hosts().and(needs::mpich()).and(Group::Root.need("root", nix::unistd::geteuid().is_root()));
    dmtcp_trials![only_the_jobs_user_on_its_nodes_is_admitted if can_run]
}

fn only_the_jobs_user_on_its_nodes_is_admitted(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    let said = play(
        &scene,
        r#"line=(-- mpiexec -launcher ssh -hosts node1,node2 -n 2 ../stepper 1)
        start "${line[@]}"
        (cd work && step 1)
        ask="DMTCP_TMPDIR=/dev/shm $(command -v dmtcp_command) --coord-host node1 --coord-port $(<job/port) --status"
        answer() { echo "$1 $("${@:2}" 2>&1 | grep -c NUM_PEERS)" >>answers; }
        for node in node1 node2 node3; do
            answer "user@$node" ssh -n $node "$ask"
            answer "other@$node" bash "$SCRIPTS/hosts.sh" --as-other $node "$ask"
        done
        ss --no-header --listening --tcp --processes >listening
        # Nothing of a crashed job lives on, on any node.
        crash
        no_stepper() { ! pgrep stepper; }
        await no_stepper
        start "${line[@]}"
        says starting
        (cd work && step 2)
        stop
        touch work/stop
        start "${line[@]}"
        ends_with 0
        test -e work/verified"#,
    );
    let due = "user@node1 1\nother@node1 0\nuser@node2 1\nother@node2 0\nuser@node3 0\nother@node3 0\n";
    assert_eq!(scene.sandbox.read("answers"), due, "{said}");
    for who in ["user 65534 on this node", "user 65534 on node2", "192.0.2.3, which is no node of this job"] {
        assert!(said.contains(&format!("turned away {who}")), "{said}");
    }
    assert!(!said.contains("bring back"), "{said}");
    assert!(!scene.sandbox.read("listening").contains("dmtcp_coord"));
    assert_eq!([0, 1].map(|rank| scene.sandbox.size(&format!("work/out-{rank}"))), [2000; 2]);
}

//! What `job` will not start.

use libtest_mimic::Trial;

use crate::dmtcp::scene::Scene;
use crate::support::Sandbox;
use crate::support::tools::{Dmtcp, Mpi};

pub fn tests() -> Vec<Trial> {
    let with_dmtcp: Vec<_> = dmtcp_trials![what_cannot_restart_is_named_at_the_launch if Mpi::open_mpi().is_some()];
    let plain: Vec<_> = trials![without_dmtcp_it_says_where_to_get_it, a_mistaken_line_makes_no_folder];
    plain.into_iter().chain(with_dmtcp).collect()
}

fn without_dmtcp_it_says_where_to_get_it() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.try_shell("ckptrace=$(command -v ckptrace); PATH=$PWD $ckptrace job -- /bin/true");
    outcome.failed_with("https://github.com/dmtcp/dmtcp/blob/main/INSTALL.md");
    assert!(!sandbox.path("ckptrace-job").exists());
}

fn a_mistaken_line_makes_no_folder() {
    let sandbox = Sandbox::new();
    for (line, status, cause) in [
        ("-- ./no-such-program", 127, "cannot run ./no-such-program"),
        ("-- env dmtcp_launch ./app", 1, "job runs dmtcp_launch itself"),
        ("--every 0s -- true", 2, "more than zero"),
        ("--every 1h --mtbf 1h -- true", 2, "cannot be used with"),
    ] {
        let outcome = sandbox.try_shell(&format!("ckptrace job {line}"));
        assert!(outcome.status.code() == Some(status) && outcome.stderr.contains(cause), "{line}: {outcome:?}");
    }
    assert!(!sandbox.path("ckptrace-job").exists());
}

fn what_cannot_restart_is_named_at_the_launch(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("write_then.c", &["-static"]);
    let mpiexec = Mpi::open_mpi().unwrap().bin.join("mpiexec");
    for (line, cause) in [
        ("./write_then out 1 exit".into(), "statically linked"),
        ("env srun ./stepper 1".into(), "srun starts the ranks outside DMTCP"),
        (format!("'{}' -n 1 ./stepper 1", mpiexec.display()), "Open MPI"),
    ] {
        let said = scene.play(&format!("ckptrace job -- {line} && false; test ! -e out -a ! -e done-0")).stderr;
        assert!(said.contains("this job could not restart") && said.contains(cause), "{said}");
    }
    // The folder has come to belong to none of them.
    scene.play("ckptrace job -- true");
}

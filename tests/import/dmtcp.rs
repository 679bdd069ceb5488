//! A checkpoint and a restart under each installed DMTCP, logged by strace.

use super::import;
use crate::support::tools::{self, Dmtcp};
use crate::support::{Sandbox, list, needs, number};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let can_run = &needs::programs(&["strace", "gzip"]);
    let ways = [("plain", "-f -y", "--no-gzip"), ("gzip_file_each", "-ff -ttt -T", "--gzip")];
    let trials = ways.map(|(name, strace, launch)| {
        let test = move |dmtcp: &Dmtcp| images_have_their_sizes(dmtcp, strace, launch);
        tools::with_each_dmtcp(&format!("import::dmtcp::{name}"), can_run, test)
    });
    let hidden = tools::with_each_dmtcp("import::dmtcp::hidden_pipes", can_run, hidden_pipes_are_refused);
    trials.into_iter().flatten().chain(hidden).collect()
}

fn hidden_pipes_are_refused(dmtcp: &Dmtcp) {
    let sandbox = logged_job(dmtcp, "-f -s 0", "--gzip");
    for log in ["launch.log", "restart.log"] {
        sandbox.try_shell(&format!("ckptrace import strace {log} -o trace")).failed_with("does not show the pipes");
    }
}

fn logged_job(dmtcp: &Dmtcp, strace: &str, launch: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "coordinator
         strace {strace} -o launch.log dmtcp_launch {launch} sleep 500 &
         await grep -qr --include='launch.log*' nanosleep
         checkpoint 1; kill_job; wait
         strace {strace} -o restart.log dmtcp_restart ckpt_*.dmtcp &
         await running 1; kill_job; wait"
    );
    sandbox.job(&[&dmtcp.bin], &script);
    sandbox
}

fn images_have_their_sizes(dmtcp: &Dmtcp, strace: &str, launch: &str) {
    let sandbox = logged_job(dmtcp, strace, launch);
    let size = |command: &str| sandbox.shell(command).stdout.trim().parse::<u64>().unwrap();
    let (stored, logical) = (size("stat -c %s ckpt_*.dmtcp"), size("zcat -f ckpt_*.dmtcp | wc -c"));

    let (report, _) = import(&sandbox, "launch.log* restart.log*");
    let ([checkpoint], [restart]) = (list(&report["checkpoints"]), list(&report["restarts"])) else {
        panic!("{report}")
    };
    let image = &checkpoint["images"][0];
    assert_eq!([&image["stored_bytes"], &image["logical_bytes"]], [stored, logical]);
    assert!(
        checkpoint["complete"] == true && restart["status"] == "restored" && restart["generation"] == 1,
        "{report}"
    );
    // DMTCP probes the format before it reads the image.
    assert!([1, 4096, 4097].contains(&(number(&restart["bytes_read"]) - stored)), "{restart}");
}

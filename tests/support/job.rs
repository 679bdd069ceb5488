//! Runs coordinators and MPI jobs where they can reach nothing and outlive nothing.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::{Outcome, Sandbox, in_repository};

/// Whether this machine lets tests make their own namespaces.
pub fn can_isolate() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let mut probe = Command::new("bash");
        probe.arg(in_repository("scripts/isolate.sh")).args(["30", "true"]);
        probe.output().is_ok_and(|output| output.status.success())
    });
    *CAN
}

impl Sandbox {
    /// Runs a bash `script` under `scripts/isolate.sh`, with the functions of `scripts/job.sh`, and with `bins`
    /// first on its `PATH`. Rings go to the job's own `/dev/shm`, which is gone afterwards, as are its processes.
    pub fn try_job(&self, bins: &[&Path], script: &str) -> Outcome {
        let prefix: String = bins.iter().map(|bin| format!("{}:", bin.display())).collect();
        let mut command = self.command("bash");
        command.env_remove("CKPTRACE_SHM_DIR").env("JOB_PATH", prefix).env("JOB_SH", in_repository("scripts/job.sh"));
        command.arg(in_repository("scripts/isolate.sh")).args(["600", "bash", "-euo", "pipefail", "-c"]);
        Outcome::of(command.arg(format!("PATH=$JOB_PATH$PATH; . \"$JOB_SH\"\n{script}")))
    }

    #[track_caller]
    pub fn job(&self, bins: &[&Path], script: &str) -> Outcome {
        self.try_job(bins, script).succeeded()
    }
}

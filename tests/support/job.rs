//! Runs coordinators and MPI jobs where they can reach nothing and outlive nothing.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::{Outcome, Sandbox, in_repository};

/// Whether this machine lets tests make their own namespaces.
pub fn can_isolate() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| works_isolated(&["true"]));
    *CAN
}

/// Whether it also has what test hosts need: sshd, bridges and user namespaces.
pub fn can_make_hosts() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let probe = "ip link add probe type bridge && ip link add type veth && unshare --map-user 1000 which ssh sshd";
        works_isolated(&["sh", "-c", probe])
    });
    *CAN
}

fn works_isolated(command: &[&str]) -> bool {
    let mut probe = Command::new("bash");
    probe.arg(in_repository("scripts/isolate.sh")).arg("30").args(command);
    probe.output().is_ok_and(|output| output.status.success())
}

impl Sandbox {
    /// Runs a bash `script` under `scripts/isolate.sh`, with the functions of `scripts/job.sh`, and with `bins`
    /// first on its `PATH`. Rings go to the job's own `/dev/shm`, which is gone afterwards, as are its processes.
    pub fn try_job(&self, bins: &[&Path], script: &str) -> Outcome {
        self.isolated(&[], bins, script)
    }

    #[track_caller]
    pub fn job(&self, bins: &[&Path], script: &str) -> Outcome {
        self.try_job(bins, script).succeeded()
    }

    /// As [`Self::job`], on the first of the test hosts of `scripts/hosts.sh`.
    #[track_caller]
    pub fn job_on_hosts(&self, hosts: u32, bins: &[&Path], script: &str) -> Outcome {
        let wrapper = ["bash".into(), in_repository("scripts/hosts.sh").into(), hosts.to_string().into()];
        self.isolated(&wrapper, bins, script).succeeded()
    }

    fn isolated(&self, wrapper: &[OsString], bins: &[&Path], script: &str) -> Outcome {
        let mut command = self.command("bash");
        let (_, usual) = command.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let path = bins.iter().map(|bin| bin.to_path_buf()).chain(std::env::split_paths(usual.unwrap()));
        let path = std::env::join_paths(path).unwrap();
        command.env_remove("CKPTRACE_SHM_DIR").env("PATH", path).env("SCRIPTS", in_repository("scripts"));
        // Open MPI names its folder after the host and a pid, which are the same in every job.
        command.env("PRTE_MCA_prte_tmpdir_base", "/dev/shm").env("OMPI_MCA_orte_tmpdir_base", "/dev/shm");
        command.arg(in_repository("scripts/isolate.sh")).arg("600").args(wrapper);
        // MPICH's mpiexec can die of SIGPIPE when it passes the end of its input on to a rank that has exited.
        let (input, _kept_open) = std::io::pipe().unwrap();
        command.stdin(input);
        Outcome::of(command.args(["bash", "-euo", "pipefail", "-c", &format!(". \"$SCRIPTS/job.sh\"\n{script}")]))
    }
}

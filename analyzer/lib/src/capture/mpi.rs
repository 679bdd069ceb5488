//! The MPI that a command uses.

use std::ffi::OsString;

use super::installed::Installed;

pub const LAUNCHERS: &str = "mpiexec mpirun mpiexec.hydra mpiexec.mpich mpirun.mpich orterun prterun";
/// They tell Hydra how to start its proxies.
pub const LAUNCHER_VARIABLES: [&str; 3] = ["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"];
/// Slurm 23.11 and later put an option of `srun` in these, and Hydra hands them to whatever starts its proxies.
pub const LAUNCHER_OPTIONS: [&str; 2] = ["HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"];

pub struct Mpi {
    pub launcher: Installed,
    pub family: Family,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// MPICH, and those that share its launcher.
    Hydra,
    OpenMpi,
    Other,
}

impl Mpi {
    pub fn find(command: &[OsString]) -> Option<Self> {
        let launcher = Installed::find(command, LAUNCHERS)?;
        let mentions = |marks: [&str; 2]| marks.iter().any(|mark| launcher.says.contains(mark));
        let family = match (mentions(["HYDRA", "Intel(R) MPI"]), mentions(["Open MPI", "OpenRTE"])) {
            (true, _) => Family::Hydra,
            (_, true) => Family::OpenMpi,
            _ => Family::Other,
        };
        Some(Self { launcher, family })
    }

    pub fn uses_ucx(&self) -> bool {
        self.launcher.says.contains("--with-device=ch4:ucx")
    }
}

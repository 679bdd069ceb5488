//! The checks of DMTCP, MPI and the batch system.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ckptrace_shared::programs::{base_name, is_among};

use super::Diagnosis;
use crate::capture::environment::variable;
use crate::dmtcp::{LAUNCH, RESTART};
use crate::text;

/// The DMTCP releases that the tests run against.
const TESTED_DMTCP: [&str; 2] = ["3.2.", "4.2."];
const MPI_LAUNCHERS: &str = "mpiexec mpirun mpiexec.hydra mpiexec.mpich mpirun.mpich orterun prterun";

/// Where in `command` the first of the space-separated `names` stands.
fn position(command: &[OsString], names: &str) -> Option<usize> {
    command.iter().position(|word| is_among(base_name(word.as_bytes()), names))
}

/// A program, and what it says of its version.
struct Installed {
    path: PathBuf,
    says: String,
}

impl Installed {
    /// The one of `names` that `command` uses, else the first that is on `PATH`.
    fn find(command: &[OsString], names: &str) -> Option<Self> {
        let path = match position(command, names) {
            Some(index) => which::which(&command[index]).ok()?,
            None => names.split(' ').find_map(|name| which::which(name).ok())?,
        };
        let output = Command::new(&path).arg("--version").output().ok()?;
        Some(Self { path, says: text::from_bytes(&[output.stdout, output.stderr].concat()) })
    }

    fn version(&self) -> &str {
        let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
        self.says.split_whitespace().find(is_version).unwrap_or("an unknown version")
    }

    fn described(&self) -> String {
        format!("{} in {}", self.version(), text::path(self.path.parent().unwrap_or(Path::new("/"))))
    }
}

pub fn dmtcp(command: &[OsString]) -> Diagnosis {
    match Installed::find(command, &format!("{LAUNCH} {RESTART}")) {
        Some(dmtcp) if TESTED_DMTCP.iter().any(|tested| dmtcp.version().starts_with(tested)) => {
            Diagnosis::good(dmtcp.described())
        }
        Some(dmtcp) => Diagnosis::warning(
            format!("{}; ckptrace is tested with 3.2 and 4.2", dmtcp.described()),
            "try a checkpoint and a restart on a short job first",
        ),
        None => Diagnosis::warning(
            format!("{LAUNCH} not found; plain I/O can still be traced"),
            "to checkpoint, put DMTCP 3.2 or 4.2 on PATH",
        ),
    }
}

pub struct Mpi {
    launcher: Installed,
    family: Family,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// MPICH, and those that share its launcher.
    Hydra,
    OpenMpi,
    Other,
}

impl Mpi {
    pub fn find(command: &[OsString]) -> Option<Self> {
        let launcher = Installed::find(command, MPI_LAUNCHERS)?;
        let mentions = |marks: [&str; 2]| marks.iter().any(|mark| launcher.says.contains(mark));
        let family = match (mentions(["HYDRA", "Intel(R) MPI"]), mentions(["Open MPI", "OpenRTE"])) {
            (true, _) => Family::Hydra,
            (_, true) => Family::OpenMpi,
            _ => Family::Other,
        };
        Some(Self { launcher, family })
    }
}

pub fn mpi(mpi: Option<&Mpi>) -> Diagnosis {
    let Some(Mpi { launcher, family }) = mpi else {
        return Diagnosis::warning(
            "mpiexec not found; other programs can still be traced",
            "for MPI jobs, put it on PATH",
        );
    };
    let name = match family {
        Family::Hydra => "Hydra (MPICH)",
        Family::OpenMpi => "Open MPI",
        Family::Other => "mpiexec",
    };
    let found = format!("{name} {}", launcher.described());
    if launcher.says.contains("--with-device=ch4:ucx") {
        let cure = "to checkpoint, use an MPICH that is built without UCX";
        return Diagnosis::warning(format!("{found} uses UCX, with which DMTCP can hang, traced or not"), cure);
    }
    Diagnosis::good(found)
}

/// Slurm's daemon is the parent of what `srun` starts, so a `dmtcp_launch` above `srun` never reaches the ranks.
pub fn slurm(mpi: Option<&Mpi>, command: &[OsString]) -> Option<Diagnosis> {
    let escape = |how: &str, cure: &str| Diagnosis::warning(format!("{how}, which puts the ranks outside DMTCP"), cure);
    let (launch, srun) = (position(command, LAUNCH), position(command, "srun"));
    if launch.zip(srun).is_some_and(|(launch, srun)| launch < srun) {
        let cure = format!("use `{LAUNCH} mpiexec -launcher ssh ...`, or put {LAUNCH} after srun");
        return Some(escape(&format!("{LAUNCH} runs srun"), &cure));
    }
    variable("SLURM_JOB_ID").or_else(|| variable("SLURM_JOBID"))?;
    let (options, variables, cure) = match mpi?.family {
        Family::Hydra => (
            "-launcher --launcher -bootstrap --bootstrap",
            ["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"].as_slice(),
            "use `mpiexec -launcher ssh`, or `-launcher fork` on one node",
        ),
        Family::OpenMpi => ("plm", ["PRTE_MCA_plm", "OMPI_MCA_plm"].as_slice(), "use `mpiexec --mca plm ^slurm`"),
        Family::Other => return None,
    };
    let mpiexec = position(command, MPI_LAUNCHERS);
    let wraps_each_rank = launch.zip(mpiexec).is_some_and(|(launch, mpiexec)| mpiexec < launch);
    let chosen = position(command, options).and_then(|option| command.get(option + 1).cloned());
    let chosen = chosen.or_else(|| variables.iter().find_map(|name| variable(name)));
    let avoids_srun = chosen.is_some_and(|launcher| !launcher.eq_ignore_ascii_case("slurm"));
    Some(if avoids_srun || wraps_each_rank || (srun.is_some() && mpiexec.is_none()) {
        Diagnosis::good("nothing puts the ranks outside DMTCP")
    } else {
        escape("in this job mpiexec would start its proxies with srun", cure)
    })
}

/// Both releases can stall in such a checkpoint, and tell each restored process to look for its peers on its own node.
pub fn several_nodes(command: &[OsString]) -> Option<Diagnosis> {
    position(command, LAUNCH)?;
    let listed = position(command, "-hosts --hosts -host --host -H").and_then(|option| command.get(option + 1));
    let in_slurm = || variable("SLURM_JOB_NUM_NODES").is_some_and(|nodes| nodes != "1");
    listed.map_or_else(in_slurm, |hosts| hosts.as_bytes().contains(&b',')).then(|| {
        Diagnosis::warning(
            "traced or not, DMTCP 3.2 and 4.2 can stall in a checkpoint of several nodes, and fail to restart from it",
            "see docs/clusters.md, and try a checkpoint and a restart on a short job first",
        )
    })
}

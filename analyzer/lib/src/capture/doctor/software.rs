//! The checks of DMTCP, MPI and the batch system.

use std::ffi::OsString;

use super::Diagnosis;
use crate::capture::environment::variable;
use crate::capture::installed::Installed;
use crate::capture::mpi::{Family, LAUNCHER_OPTIONS, LAUNCHER_VARIABLES, LAUNCHERS, Mpi};
use crate::capture::several_nodes::Plan;
use crate::capture::target::{position, value_of};
use crate::dmtcp::{LAUNCH, RESTART};
use crate::{mana, text};

/// The versions of DMTCP that the tests run against.
const TESTED_DMTCP: [&str; 3] = ["3.2", "4.2", "5.0"];

pub fn dmtcp(command: &[OsString]) -> Diagnosis {
    match Installed::find(command, &format!("{LAUNCH} {RESTART}")) {
        Some(dmtcp) if TESTED_DMTCP.iter().any(|tested| dmtcp.version().split('.').take(2).eq(tested.split('.'))) => {
            Diagnosis::good(dmtcp.described())
        }
        Some(dmtcp) => Diagnosis::warning(
            format!("{}; ckptrace is tested with {}", dmtcp.described(), TESTED_DMTCP.join(", ")),
            "try a checkpoint and a restart on a short job first",
        ),
        None => Diagnosis::warning(
            format!("{LAUNCH} not found; plain I/O can still be traced"),
            "to checkpoint, put DMTCP 3.2 or 4.2 on PATH",
        ),
    }
}

pub fn mana(command: &[OsString]) -> Option<Diagnosis> {
    let found = Installed::locate(command, &mana::commands())?;
    Some(Diagnosis::good(format!("in {}", text::path(found.parent()?))))
}

pub fn mpi(mpi: Option<&Mpi>) -> Diagnosis {
    let Some(mpi @ Mpi { launcher, family }) = mpi else {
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
    if mpi.uses_ucx() {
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
            LAUNCHER_VARIABLES.as_slice(),
            "use `mpiexec -launcher ssh`, or `-launcher fork` on one node",
        ),
        Family::OpenMpi => ("plm", ["PRTE_MCA_plm", "OMPI_MCA_plm"].as_slice(), "use `mpiexec --mca plm ^slurm`"),
        Family::Other => return None,
    };
    let mpiexec = position(command, LAUNCHERS);
    let wraps_each_rank =
        launch.or(position(command, &mana::commands())).zip(mpiexec).is_some_and(|(launch, mpiexec)| mpiexec < launch);
    let chosen = value_of(command, options).cloned();
    let chosen = chosen.or_else(|| variables.iter().find_map(|name| variable(name)));
    let is_for_srun =
        |name: &&str| variable(name).is_some_and(|options| options.to_string_lossy().contains("--external-launcher"));
    if let Some(name) = LAUNCHER_OPTIONS.into_iter().find(is_for_srun)
        && let Some(shell) =
            chosen.as_ref().and_then(|chosen| chosen.to_str()).filter(|way| ["ssh", "rsh"].contains(way))
    {
        return Some(Diagnosis::warning(
            format!("{name} holds an option of srun, which {shell} refuses"),
            format!("unset {name}"),
        ));
    }
    let avoids_srun = chosen.is_some_and(|launcher| !launcher.eq_ignore_ascii_case("slurm"));
    Some(if avoids_srun || wraps_each_rank || (srun.is_some() && mpiexec.is_none()) {
        Diagnosis::good("nothing puts the ranks outside DMTCP")
    } else {
        escape("in this job mpiexec would start its proxies with srun", cure)
    })
}

/// `required` says whether the job will refuse to start without the plugin.
pub fn several_nodes(command: &[OsString], required: bool) -> Option<Diagnosis> {
    let launch = [OsString::from(LAUNCH)];
    let cure = "use DMTCP 3.2, 4.2 or 5.0";
    match Plan::of(if command.is_empty() && required { &launch } else { command }, required) {
        Ok(Plan::Load) if required || position(command, LAUNCH).is_some() => {
            Some(Diagnosis::good("the plugin will be loaded"))
        }
        Ok(Plan::Load | Plan::LeaveOut) => None,
        Ok(Plan::Warn(risk)) => Some(Diagnosis::warning(risk, cure)),
        Err(reason) => Some(Diagnosis::failure(reason.to_string(), format!("leave the option out, or {cure}"))),
    }
}

//! Finds the checkpointer for a command, and names what is known to keep its job from restarting.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ckptrace_shared::programs::{MANA_LOADER, ProgramKind};

use super::nodes::Nodes;
use crate::capture::hosts::is_batch_job;
use crate::capture::installed::Installed;
use crate::capture::mpi::{Family, Mpi};
use crate::capture::target::{self, Obstacle, kind_of, position, value_of};
use crate::{dmtcp, mana, paths, text};

const INSTALL_PAGE: &str = "https://github.com/dmtcp/dmtcp/blob/main/INSTALL.md";

/// The DMTCP that runs the job: plain, or MANA's own.
pub struct Installation {
    bin: PathBuf,
    version: String,
    /// Where `mana_launch` stands in the command.
    pub mana: Option<usize>,
}

impl Installation {
    pub fn find(command: &[OsString]) -> Result<Self> {
        if let Some(place) = position(command, &format!("{} {} {}", dmtcp::LAUNCH, dmtcp::RESTART, mana::RESTART)) {
            let word = text::path(command[place].as_ref());
            bail!("job runs {word} itself; give it the program's own command, to start the job and to resume it");
        }
        ensure!(
            !target::is_under_dmtcp(),
            "this process is under DMTCP already; put `ckptrace job` in place of {}",
            dmtcp::LAUNCH
        );
        let mana = position(command, mana::LAUNCH);
        let launch = match mana {
            Some(place) => {
                let found = which::which(&command[place]).ok().and_then(|path| path.canonicalize().ok());
                found.with_context(|| format!("cannot find {}", mana::LAUNCH))?.with_file_name(dmtcp::LAUNCH)
            }
            None => which::which(dmtcp::LAUNCH).ok().with_context(|| {
                format!("job needs DMTCP, and {} is not on PATH; try `module load dmtcp`, or install it, which takes no root: {INSTALL_PAGE}", dmtcp::LAUNCH)
            })?,
        };
        let found = Installed::find(&[launch.clone().into()], dmtcp::LAUNCH);
        let found = found.with_context(|| format!("cannot run {}", text::path(&launch)))?;
        let is_known = found.version().split('.').next().is_some_and(|major| dmtcp::KNOWN_VERSIONS.contains(&major));
        ensure!(is_known, "job needs DMTCP 3, 4 or 5, and found {}; see {INSTALL_PAGE}", found.described());
        Ok(Self { bin: std::path::absolute(launch.with_file_name(""))?, version: found.version().into(), mana })
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    pub fn manas_loader(&self) -> PathBuf {
        self.program(MANA_LOADER)
    }
}

#[derive(Debug, PartialEq)]
pub enum Risk {
    /// No checkpoint of this job would restart.
    Certain(String),
    Possible(String),
}

/// What is known of a job before it starts.
#[derive(Default)]
struct Facts<'a> {
    dmtcp: &'a str,
    is_mana: bool,
    is_aarch64: bool,
    is_batch_job: bool,
    spans_nodes: bool,
    folder: &'a str,
    uses_srun: bool,
    asks_mana_for_gzip: bool,
    mpi: Option<(Family, &'a str)>,
    uses_ucx: bool,
    obstacle: Option<(Obstacle, String)>,
    calls_mpi_io: bool,
}

pub fn risks(command: &[OsString], installation: &Installation, nodes: &Nodes, folder: &Path) -> Vec<Risk> {
    let has_launcher = command
        .iter()
        .any(|word| kind_of(word) == ProgramKind::Launcher && position(std::slice::from_ref(word), "srun").is_none());
    let mpi = has_launcher.then(|| Mpi::find(command)).flatten();
    let program = target::application(command);
    let options = installation.mana.map(|place| &command[place + 1..]).unwrap_or_default();
    let options: Vec<_> = options.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let gzip = dmtcp::options::last(&options, dmtcp::options::Setting::Gzip);
    let launcher = value_of(command, "-launcher --launcher -bootstrap --bootstrap").filter(|_| has_launcher);
    Facts {
        dmtcp: &installation.version,
        is_mana: installation.mana.is_some(),
        is_aarch64: cfg!(target_arch = "aarch64"),
        is_batch_job: is_batch_job(),
        spans_nodes: !nodes.others.is_empty(),
        folder: &text::from_path(folder),
        uses_srun: position(command, "srun").is_some() || launcher.is_some_and(|it| it.eq_ignore_ascii_case("slurm")),
        asks_mana_for_gzip: gzip.is_some_and(|given| given.words[0] == "--gzip"),
        mpi: mpi.as_ref().map(|mpi| (mpi.family, mpi.launcher.version())),
        uses_ucx: mpi.as_ref().is_some_and(Mpi::uses_ucx),
        obstacle: program.as_ref().and_then(|program| Some((Obstacle::of(program)?, text::path(program)))),
        calls_mpi_io: installation.mana.is_some() && program.is_some_and(|program| calls_mpi_io(&program)),
    }
    .risks()
}

#[allow(unsafe_code)]
fn calls_mpi_io(program: &Path) -> bool {
    // SAFETY: the bytes are only searched, and a program that is about to run is not being cut short.
    let bytes = File::open(program).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let names = [&b"\0MPI_File_open\0"[..], b"\0mpi_file_open_\0"];
    bytes.is_ok_and(|bytes| names.iter().any(|name| memchr::memmem::find(&bytes, name).is_some()))
}

impl Facts<'_> {
    fn risks(&self) -> Vec<Risk> {
        let (is_plain, is_local) = (!self.is_mana, paths::is_node_local(self.folder));
        let (family, mpi_version) = self.mpi.filter(|_| is_plain).unzip();
        let is_newer_mpich = family == Some(Family::Hydra) && mpi_version.is_some_and(|it| it.starts_with("4."));
        let certain = [
            (is_plain && self.uses_srun, "srun starts the ranks outside DMTCP; use MPICH's mpiexec, or MANA"),
            (is_plain && self.uses_ucx, "this MPICH uses UCX, with which DMTCP hangs; use one without it, or MANA"),
            (self.asks_mana_for_gzip, "MANA crashes with --gzip; leave that out"),
        ];
        let possible = [
            (family == Some(Family::OpenMpi), "Open MPI has been seen to die under DMTCP; MPICH and MANA are tested"),
            (
                is_newer_mpich && self.spans_nodes,
                "on several nodes a restarted MPICH 4 job fails in MPI_Finalize; write the results before that, or use \
                 MPICH 3.3.2 or MANA",
            ),
            (
                family.is_some() && self.dmtcp.starts_with("5."),
                "DMTCP 5.0 often hangs when it checkpoints an MPI job that it has restarted; use 4.2.0",
            ),
            (
                self.calls_mpi_io,
                "the program can call MPI_File_open, and MANA 1.4 cannot restart a job that has done so",
            ),
            (self.is_aarch64, "no restart has been seen to work on aarch64; stop and resume a short job first"),
            (
                is_local && (self.is_batch_job || self.spans_nodes),
                "the job's folder is on this node's own storage, which other nodes do not see; name a shared one with --dir",
            ),
        ];
        let obstacle = self.obstacle.iter().map(|(obstacle, program)| {
            Risk::Certain(format!("{program} is {}, so DMTCP cannot enter it", obstacle.reason()))
        });
        let those = |rules: &[(bool, &str)], risk: fn(String) -> Risk| -> Vec<_> {
            rules.iter().filter(|(applies, _)| *applies).map(|&(_, words)| risk(words.into())).collect()
        };
        obstacle.chain(those(&certain, Risk::Certain)).chain(those(&possible, Risk::Possible)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_known_failure_is_named_and_mana_is_spared_those_of_plain_dmtcp() {
        let usual =
            || Facts { dmtcp: "4.2.0", folder: "/work/job", mpi: Some((Family::Hydra, "4.1.2")), ..Facts::default() };
        assert_eq!(usual().risks(), []);
        for (facts, is_certain, words, holds_for_mana) in [
            (Facts { uses_srun: true, ..usual() }, true, "srun", false),
            (Facts { uses_ucx: true, ..usual() }, true, "UCX", false),
            (Facts { mpi: Some((Family::OpenMpi, "5.0")), ..usual() }, false, "Open MPI", false),
            (Facts { obstacle: Some((Obstacle::Static, "app".into())), ..usual() }, true, "statically", true),
            (Facts { spans_nodes: true, ..usual() }, false, "MPI_Finalize", false),
            (Facts { dmtcp: "5.0.0", ..usual() }, false, "4.2.0", false),
            (Facts { folder: "/tmp/job", is_batch_job: true, ..usual() }, false, "--dir", true),
        ] {
            match &facts.risks()[..] {
                [Risk::Certain(said)] => assert!(is_certain && said.contains(words), "{said}"),
                [Risk::Possible(said)] => assert!(!is_certain && said.contains(words), "{said}"),
                others => panic!("{words}: {others:?}"),
            }
            assert_eq!(Facts { is_mana: true, ..facts }.risks().len(), usize::from(holds_for_mana), "{words}");
        }
    }
}

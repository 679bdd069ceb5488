//! Finds the outside programs that tests need: DMTCP, MANA, MPI and the NAS benchmarks.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;

use super::needs::{self, Group, Needs};
use super::{Outcome, Sandbox, job, trial_if};

pub fn all_installed(programs: &[&str]) -> bool {
    programs.iter().all(|program| which::which(program).is_ok())
}

/// The `bin` folders that hold `program`: those of the prefixes in `variable`, then the one on `PATH`.
fn installations(variable: &str, program: &str) -> Vec<PathBuf> {
    let prefixes = std::env::var_os(variable).unwrap_or_default();
    let listed = std::env::split_paths(&prefixes).map(|prefix| prefix.join("bin"));
    let on_path = which::which(program).ok().and_then(|path| Some(path.parent()?.to_owned()));
    listed.chain(on_path).filter(|bin| bin.join(program).exists()).collect()
}

fn version_text(program: &Path) -> String {
    let outcome = Outcome::of(Command::new(program).arg("--version"));
    outcome.stdout + &outcome.stderr
}

fn version_in(text: &str) -> String {
    let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
    text.split_whitespace().find(is_version).unwrap_or("unknown").to_owned()
}

#[derive(Clone)]
pub struct Dmtcp {
    pub bin: PathBuf,
    pub version: String,
}

impl Dmtcp {
    /// One of each version in `DMTCP_ROOTS` or on `PATH`.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Dmtcp>> = LazyLock::new(|| {
            let found = installations("DMTCP_ROOTS", "dmtcp_launch").into_iter();
            let mut all: Vec<_> =
                found.map(|bin| Dmtcp { version: version_in(&version_text(&bin.join("dmtcp_launch"))), bin }).collect();
            all.sort_by(|a, b| a.version.cmp(&b.version));
            all.dedup_by(|a, b| a.version == b.version);
            all
        });
        &ALL
    }
}

/// A trial of `test` for each DMTCP, or one that cannot run where there is none.
pub fn with_each_dmtcp(
    name: &str,
    other_needs: impl Into<Needs>,
    test: impl Fn(&Dmtcp) + Clone + Send + 'static,
) -> Vec<Trial> {
    let dmtcp = Group::Dmtcp.need("DMTCP in DMTCP_ROOTS or on PATH", !Dmtcp::all().is_empty());
    let needs = dmtcp.and(needs::namespaces()).and(other_needs);
    if Dmtcp::all().is_empty() {
        return vec![trial_if(needs, name.into(), || unreachable!())];
    }
    let trial = |dmtcp: &'static Dmtcp| {
        let test = test.clone();
        trial_if(&needs, format!("{name}::dmtcp_{}", dmtcp.version), move || test(dmtcp))
    };
    Dmtcp::all().iter().map(trial).collect()
}

#[derive(Clone)]
pub struct Mpi {
    pub bin: PathBuf,
    pub is_mpich: bool,
    pub version: String,
}

impl Mpi {
    /// The first in `MPI_ROOTS` or on `PATH` that is `wanted`, and works.
    pub fn find(wanted: impl Fn(&Self) -> bool) -> Option<&'static Self> {
        static ALL: LazyLock<Vec<Mpi>> = LazyLock::new(|| {
            let describe = |bin: PathBuf| {
                let text = version_text(&bin.join("mpiexec"));
                Mpi { is_mpich: text.contains("HYDRA"), version: version_in(&text), bin }
            };
            installations("MPI_ROOTS", "mpiexec").into_iter().map(describe).filter(Mpi::works).collect()
        });
        ALL.iter().find(|mpi| wanted(mpi))
    }

    /// Whether it builds a program, and runs it where tests do. A distribution may have installed only its launcher.
    fn works(&self) -> bool {
        let program = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n";
        self.builds("probe.c", program).is_some_and(|sandbox| {
            job::can_isolate()
                && sandbox.try_job(&[&self.bin], "timeout -s KILL 60 mpiexec -n 2 ./a.out").status.success()
        })
    }

    pub fn has_fortran(&self) -> bool {
        self.builds("probe.f90", "use mpi\ncall MPI_Init(i)\nend\n").is_some()
    }

    /// A sandbox with its `a.out`.
    fn builds(&self, source: &str, text: &str) -> Option<Sandbox> {
        let sandbox = Sandbox::new();
        sandbox.write(source, text);
        let built = self.compiler_for(&sandbox, source).arg(source).output();
        built.is_ok_and(|output| output.status.success()).then_some(sandbox)
    }

    pub fn mpich() -> Option<&'static Self> {
        Self::find(|mpi| mpi.is_mpich)
    }

    pub fn open_mpi() -> Option<&'static Self> {
        Self::find(|mpi| !mpi.is_mpich)
    }

    /// As [`Sandbox::compile`], for a C or Fortran program that uses this MPI.
    pub fn compile(&self, sandbox: &Sandbox, source: &str, flags: &[&str]) {
        sandbox.compile_with(self.compiler_for(sandbox, source), source, flags);
    }

    fn compiler_for(&self, sandbox: &Sandbox, source: &str) -> Command {
        let mut wrapper = sandbox.command(self.bin.join(if source.ends_with(".f90") { "mpif90" } else { "mpicc" }));
        wrapper.envs([("MPICH_CC", "gcc"), ("MPICH_FC", "gfortran"), ("OMPI_CC", "gcc"), ("OMPI_FC", "gfortran")]);
        wrapper
    }
}

pub struct Mana {
    pub bin: PathBuf,
    pub mpi: &'static Mpi,
}

impl Mana {
    /// The one in `MANA_ROOT`, which must be built with [`Mpi::mpich`].
    pub fn find() -> Option<Self> {
        let bin = PathBuf::from(std::env::var_os("MANA_ROOT")?).join("bin");
        bin.join("lower-half").exists().then_some(Self { bin, mpi: Mpi::mpich()? })
    }
}

/// A NAS benchmark such as `bt.A.x`, from the folder `NPB_BIN`, built with [`Mpi::mpich`].
pub fn nas_binary(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("NPB_BIN")?).join(name)).filter(|path| path.exists())
}

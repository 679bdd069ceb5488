//! What a test needs from the machine, and what becomes of the test when some of that is missing.
//!
//! Each need belongs to a [`Group`]. A test that lacks one is reported as ignored, unless `CKPTRACE_TEST_REQUIRE` names
//! its group: then the test fails, and says what is missing.

use std::fmt::Display;
use std::process::Command;
use std::sync::LazyLock;

use clap::ValueEnum;
use libtest_mimic::Trial;

use super::tools::{Mana, Mpi, all_installed, nas_binary};
use super::{job, python};

pub const VARIABLE: &str = "CKPTRACE_TEST_REQUIRE";

/// `docs/reference/development.md` says what each one stands for.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Group {
    Programs,
    Python,
    Browser,
    Mpi,
    Slurm,
    Glibc,
    Packages,
    Install,
    Namespaces,
    Hosts,
    Emulation,
    IoUring,
    Sanitizers,
    Root,
    Dmtcp,
    Mana,
    Mpich3,
    Nas,
    RealPrograms,
    StraceLogs,
    Other,
}

impl Group {
    pub fn name(self) -> String {
        self.to_possible_value().unwrap().get_name().into()
    }

    /// A need of this group for `what`, which the machine has if `is_met`.
    pub fn need(self, what: impl Display, is_met: bool) -> Needs {
        Needs { missing: if is_met { Vec::new() } else { vec![(self, what.to_string())] } }
    }

    /// A need of this group for each of these programs on `PATH`.
    pub fn programs(self, names: &[&str]) -> Needs {
        names.iter().fold(NONE, |needs, name| needs.and(self.need(format!("{name} on PATH"), all_installed(&[name]))))
    }
}

/// The needs of a test. Only those that are not met are kept.
#[derive(Clone)]
pub struct Needs {
    missing: Vec<(Group, String)>,
}

pub const NONE: Needs = Needs { missing: Vec::new() };

impl Needs {
    pub fn and(&self, more: impl Into<Self>) -> Self {
        let new = more.into().missing.into_iter().filter(|need| !self.missing.contains(need));
        Self { missing: self.missing.iter().cloned().chain(new).collect() }
    }

    /// A trial that runs `test` only if every need is met.
    pub fn trial(self, name: String, test: impl FnOnce() + Send + 'static) -> Trial {
        if self.missing.is_empty() {
            return Trial::test(name, || {
                test();
                Ok(())
            });
        }
        let is_required = |group: &Group| required().is_ok_and(|groups| groups.contains(group));
        let is_fatal = self.missing.iter().any(|(group, _)| is_required(group));
        let line = |(group, what): &(Group, String)| {
            let demand = if is_required(group) { format!(", which {VARIABLE} names") } else { String::new() };
            format!("missing: {what} (group {}{demand})", group.name())
        };
        let message = self.missing.iter().map(line).collect::<Vec<_>>().join("\n");
        // An ignored trial fails too when `--ignored` runs it, and so tells why it was ignored.
        Trial::test(name, || Err(message.into())).with_ignored_flag(!is_fatal)
    }
}

impl From<&Needs> for Needs {
    fn from(needs: &Needs) -> Self {
        needs.clone()
    }
}

/// A bare condition cannot say what is missing, so prefer [`Group::need`].
impl From<bool> for Needs {
    fn from(is_met: bool) -> Self {
        Group::Other.need("what the suite's `tests` function checks for", is_met)
    }
}

/// The groups in `CKPTRACE_TEST_REQUIRE`, or what is wrong with that variable.
pub fn required() -> Result<&'static [Group], &'static String> {
    static REQUIRED: LazyLock<Result<Vec<Group>, String>> =
        LazyLock::new(|| parse(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy()));
    REQUIRED.as_deref()
}

fn parse(names: &str) -> Result<Vec<Group>, String> {
    let mut groups = Vec::new();
    for name in names.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty()) {
        match Group::from_str(name, false) {
            Ok(group) => groups.push(group),
            Err(_) if name == "all" => groups.extend(Group::value_variants()),
            Err(_) => {
                let known: Vec<_> = Group::value_variants().iter().map(|group| group.name()).collect();
                return Err(format!(
                    "{VARIABLE} has the unknown group {name:?}; choose from all, {}",
                    known.join(", ")
                ));
            }
        }
    }
    Ok(groups)
}

pub fn programs(names: &[&str]) -> Needs {
    Group::Programs.programs(names)
}

pub fn python(package: &str) -> Needs {
    Group::Python.need(format!("the Python package {package}"), python::has(package))
}

/// A C header, and with it the library.
pub fn header(name: &str) -> Needs {
    let found = Command::new("gcc").args(["-E", "-include", name, "-xc", "/dev/null"]).output();
    Group::Programs.need(name, found.is_ok_and(|output| output.status.success()))
}

/// Many containers refuse it.
pub fn io_uring() -> Needs {
    let mut parameters = [0u64; 15];
    // SAFETY: the kernel writes no more than `struct io_uring_params`, and the descriptor is this function's own.
    let works = unsafe {
        let ring = libc::syscall(libc::SYS_io_uring_setup, 4, parameters.as_mut_ptr());
        ring >= 0 && libc::close(ring as i32) == 0
    };
    Group::IoUring.need("io_uring", works)
}

pub fn namespaces() -> Needs {
    Group::Namespaces.need("namespaces for scripts/isolate.sh", job::can_isolate())
}

pub fn hosts() -> Needs {
    Group::Hosts.need("ssh, sshd, bridges and user namespaces for scripts/hosts.sh", job::can_make_hosts())
}

/// MPI jobs always run in namespaces, so no MPI counts as working without those.
pub fn mpich() -> Needs {
    namespaces().and(Group::Mpi.need("a working MPICH in MPI_ROOTS or on PATH", Mpi::mpich().is_some()))
}

pub fn open_mpi() -> Needs {
    namespaces().and(Group::Mpi.need("a working Open MPI in MPI_ROOTS or on PATH", Mpi::open_mpi().is_some()))
}

/// MPICH and Open MPI, each with its name in tests' names and the need for it.
pub fn each_mpi() -> [(&'static str, Option<&'static Mpi>, Needs); 2] {
    [("mpich", Mpi::mpich(), mpich()), ("open_mpi", Mpi::open_mpi(), open_mpi())]
}

pub fn mana() -> Needs {
    mpich().and(Group::Mana.need("MANA in MANA_ROOT, with its MPICH", Mana::find().is_some()))
}

pub fn nas(benchmark: &str) -> Needs {
    mpich().and(Group::Nas.need(format!("{benchmark} in NPB_BIN"), nas_binary(benchmark).is_some()))
}

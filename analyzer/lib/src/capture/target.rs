//! What a command will run, and whether a preload can enter it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ckptrace_shared::programs::{ProgramKind, base_name, is_among};
use goblin::container::Ctx;
use goblin::elf::{Elf, ProgramHeader, header, program_header};
use nix::unistd::{getgid, getuid};

use crate::dmtcp;

/// Linkers put the program headers at the front of the file.
const HEADER_BYTES: u64 = 16 << 10;

#[cfg(target_arch = "aarch64")]
const NATIVE: (&str, u16) = ("aarch64", header::EM_AARCH64);
#[cfg(target_arch = "x86_64")]
const NATIVE: (&str, u16) = ("x86-64", header::EM_X86_64);
pub const NATIVE_CPU: &str = NATIVE.0;
pub const NATIVE_MACHINE: u16 = NATIVE.1;

/// Why the loader will not preload the tracer into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Static,
    SetId,
    OtherArchitecture,
}

impl Obstacle {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Static => "statically linked",
            Self::SetId => "setuid or setgid",
            Self::OtherArchitecture if NATIVE_MACHINE == header::EM_X86_64 => "not built for x86-64",
            Self::OtherArchitecture => "not built for aarch64",
        }
    }

    pub fn cure(self) -> &'static str {
        match self {
            Self::Static => "link it without -static, or log it with strace and use `ckptrace import strace`",
            Self::SetId => "trace a copy of it, which will not have that bit",
            Self::OtherArchitecture => "build it for this CPU, or log it with strace and use `ckptrace import strace`",
        }
    }

    pub fn of(program: &Path) -> Option<Self> {
        let mut front = Vec::new();
        let was_read = File::open(program).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut front)).is_ok();
        // The kernel ignores a script's setuid bit.
        if was_read && !front.starts_with(header::ELFMAG) {
            return None;
        }
        let file = program.metadata().ok()?;
        let changes_user = file.mode() & libc::S_ISUID != 0 && file.uid() != getuid().as_raw();
        let changes_group = file.mode() & libc::S_ISGID != 0 && file.gid() != getgid().as_raw();
        if changes_user || changes_group {
            return Some(Self::SetId);
        }
        let elf = Elf::parse_header(&front).ok()?;
        let layout = Ctx::new(elf.container().ok()?, elf.endianness().ok()?);
        if elf.e_machine != NATIVE_MACHINE || !layout.is_big() {
            return Some(Self::OtherArchitecture);
        }
        let segments = ProgramHeader::parse(&front, elf.e_phoff as usize, elf.e_phnum.into(), layout).ok()?;
        let is_loader = base_name(program.canonicalize().ok()?.as_os_str().as_bytes()).starts_with(b"ld-");
        let has_loader = segments.iter().any(|segment| segment.p_type == program_header::PT_INTERP);
        (!is_loader && !has_loader).then_some(Self::Static)
    }
}

pub fn kind_of(word: &OsStr) -> ProgramKind {
    ProgramKind::of(word.as_bytes())
}

/// Where in `command` the first of the space-separated `names` stands.
pub fn position(command: &[OsString], names: &str) -> Option<usize> {
    command.iter().position(|word| is_among(base_name(word.as_bytes()), names))
}

/// The word after the first of the space-separated `options`.
pub fn value_of<'a>(command: &'a [OsString], options: &str) -> Option<&'a OsString> {
    command.get(command.iter().position(|word| is_among(word.as_bytes(), options))? + 1)
}

/// The program that `command` is about: the first that is no launcher or wrapper.
pub fn application(command: &[OsString]) -> Option<PathBuf> {
    let (first, rest) = command.split_first()?;
    if !matches!(kind_of(first), ProgramKind::Wrapper | ProgramKind::Launcher) {
        return which::which(first).ok();
    }
    // The linker makes a library executable too, and one follows `--with-plugin`.
    let is_library = |word: &OsStr| base_name(word.as_bytes()).split(|&byte| byte == b'.').any(|part| part == b"so");
    let mut candidates = rest.iter().filter(|word| kind_of(word) == ProgramKind::Application && !is_library(word));
    candidates.find_map(|word| which::which(word).ok())
}

/// Whether `program` starts a job, and so is no rank even where a rank's variables are set.
pub fn starts_a_job(program: &OsStr) -> bool {
    kind_of(program).is_infrastructure() || dmtcp::is_command(program.as_bytes())
}

/// Whether DMTCP would checkpoint this process.
pub fn is_under_dmtcp() -> bool {
    std::fs::read("/proc/self/maps").is_ok_and(|maps| memchr::memmem::find(&maps, b"/libdmtcp.so").is_some())
}

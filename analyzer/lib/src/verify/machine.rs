//! Checks what a restart needs of this machine.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use goblin::elf::Elf;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

use super::check::{CheckName, Checks, Judgement, fail};
use super::sets::Set;

/// In the order of an image's header.
const VDSO_FUNCTIONS: [&str; 4] = ["__vdso_clock_gettime", "__vdso_getcpu", "__vdso_gettimeofday", "__vdso_time"];

pub fn check(set: &Set, checks: &mut Checks) {
    let ours = vdso_offsets();
    let theirs = set.images.iter().filter(|image| image.needs().is_some());
    let differs = |theirs: &Option<[u64; 4]>| theirs.zip(ours).is_some_and(|(theirs, ours)| theirs != ours);
    for image in
        theirs.filter(|it| it.identity().is_some_and(|it| differs(&it.vdso_offsets)) && set.tool().compares_vdso)
    {
        let detail = "It was written under another build of the kernel than this machine runs, and DMTCP refuses it \
                      here: the vDSO differs. Restart on a node with the job's kernel, and verify there.";
        checks.judge(CheckName::Machine, &image.path, fail(detail));
    }
    if set.images.iter().any(|image| image.inspection.compressed) && which::which("gzip").is_err() {
        let detail = "DMTCP runs gzip to read these images, and there is none on PATH.";
        checks.judge(CheckName::Machine, &set.folder, fail(detail));
    }
    let named = ["DMTCP_TMPDIR", "TMPDIR"].into_iter().find_map(std::env::var_os).filter(|name| !name.is_empty());
    let scratch = named.map_or_else(|| "/tmp".into(), PathBuf::from);
    judge_scratch(&scratch).into_iter().for_each(|it| checks.judge(CheckName::Machine, &scratch, it));
    let rest =
        "The restart also needs the same DMTCP, a like kernel and CPU, and whatever the job spoke to outside itself.";
    checks.not_checked(CheckName::Machine, &set.folder, rest);
}

/// DMTCP makes a folder in `scratch`, and locks a file there.
fn judge_scratch(scratch: &Path) -> Option<Judgement> {
    let cure = "The restart would fail. Set DMTCP_TMPDIR to a folder on a local disk.";
    // It makes the last part of the path itself.
    let folder = if scratch.exists() {
        scratch
    } else {
        scratch.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."))
    };
    let file = match tempfile::tempfile_in(folder) {
        Ok(file) => file,
        Err(error) => {
            return Some(fail(format!("DMTCP keeps files here, and none can be made: {}. {cure}", error.kind())));
        }
    };
    let whole = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    let error: Errno = fcntl(&file, FcntlArg::F_SETLK(&whole)).err()?;
    Some(fail(format!("DMTCP locks a file here, and this file system refuses: {}. {cure}", error.desc())))
}

/// As DMTCP finds them, with all ones for a function that the kernel lacks.
fn vdso_offsets() -> Option<[u64; 4]> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let (start, rest) = maps.lines().find(|line| line.ends_with("[vdso]"))?.split_once('-')?;
    let [start, end] = [start, rest.split(' ').next()?].map(|address| u64::from_str_radix(address, 16).ok());
    let mut bytes = vec![0; (end? - start?) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start?).ok()?;
    let elf = Elf::parse(&bytes).ok()?;
    // Old kernels link it for a fixed address.
    let base = elf.program_headers.iter().find(|it| it.p_type == goblin::elf::program_header::PT_LOAD)?.p_vaddr;
    let find = |name| elf.dynsyms.iter().find(|symbol| elf.dynstrtab.get_at(symbol.st_name) == Some(name));
    Some(VDSO_FUNCTIONS.map(|name| find(name).map_or(u64::MAX, |symbol| symbol.st_value.wrapping_sub(base))))
}

//! Tells the user's files from the system's, by their paths.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use ckptrace_shared::programs;

use crate::dmtcp;
use crate::model::report::FileClass;
use crate::paths::{base, is_node_local, is_under};

const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
const SOFTWARE_FOLDERS: [&str; 19] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib64",
    "/run",
    "/sbin",
    "/usr/bin",
    "/usr/etc",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/etc",
    "/usr/local/lib",
    "/usr/local/share",
    "/usr/sbin",
    "/usr/share",
    "/var/cache",
    "/var/run",
];
const SOFTWARE_PARTS: [&str; 15] = [
    "/lib/python",
    "/site-packages/",
    "/__pycache__/",
    "/share/locale/",
    "/share/openmpi/",
    "/share/pmix/",
    "/share/prte/",
    "/etc/openmpi",
    "/etc/pmix",
    "/etc/prte",
    "/etc/libnl/",
    "/libfabric.conf",
    "mca-params.conf",
    "/ucx.conf",
    "/etc/libibverbs",
];
static ANY_SOFTWARE_PART: LazyLock<AhoCorasick> = LazyLock::new(|| searcher(SOFTWARE_PARTS));
/// All that a path holds if its name is special in any way. Most hold none, which one pass over them shows.
static ANY_MARK: LazyLock<AhoCorasick> = LazyLock::new(|| {
    searcher(
        SOFTWARE_PARTS.into_iter().chain(programs::MPI_SCRATCH.split(' ')).chain(dmtcp::MARKS_IN_PATHS).chain([".so"]),
    )
});
/// Other MPI libraries size their shared memory with a write or two. More than this is a user's data.
const SHARED_MEMORY_SETUP_BYTES: u64 = 4096;

/// Whether `path` is a file that another node would lack. MPI's own count, since DMTCP opens those again too.
pub fn is_local_data(path: &str) -> bool {
    ["/tmp", "/var/tmp", "/run/user", "/dev/shm"].iter().any(|folder| path != *folder && is_under(path, folder))
        && !dmtcp::is_scratch(path)
}

/// The class that `path` alone speaks for.
pub fn likely_class(path: &str) -> FileClass {
    if path.starts_with('/') { class_of(path, false, false, u64::MAX, 0) } else { FileClass::System }
}

/// `is_program`: some process of the job ran it.
pub fn class_of(path: &str, is_device: bool, is_program: bool, bytes_read: u64, bytes_written: u64) -> FileClass {
    let has_mark = ANY_MARK.is_match(path);
    if has_mark && dmtcp::may_be_image(path) {
        return FileClass::Image;
    }
    if has_mark && dmtcp::belongs_to_checkpoint(path) {
        return FileClass::Checkpoint;
    }
    let is_library = || base(path).split('.').skip(1).any(|extension| extension == "so");
    let is_software = || {
        is_program
            || SOFTWARE_FOLDERS.iter().any(|folder| is_under(path, folder))
            || has_mark && (is_library() || ANY_SOFTWARE_PART.is_match(path))
    };
    let is_system = match is_under(path, "/dev/shm") {
        true => path.starts_with("/dev/shm/sem.") || bytes_read + bytes_written <= SHARED_MEMORY_SETUP_BYTES,
        false => KERNEL_FOLDERS.iter().any(|folder| is_under(path, folder)) || bytes_written == 0 && is_software(),
    };
    let is_scratch = || dmtcp::is_scratch(path) || is_node_local(path) && programs::is_mpi_scratch(path.as_bytes());
    if is_system || is_device || has_mark && is_scratch() { FileClass::System } else { FileClass::Data }
}

fn searcher<'a>(patterns: impl IntoIterator<Item = &'a str>) -> AhoCorasick {
    // Only this kind of match lets it search by SIMD.
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(patterns);
    searcher.expect("a few short patterns are within its limits")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_files_are_not_taken_for_the_systems() {
        for path in ["/usr/workspace/out", "/library/data", "/home/a/x.solution", "/dev/shm/big", "/home/a/ompi.log"] {
            assert_eq!(class_of(path, false, false, 1 << 20, 0), FileClass::Data, "{path}");
        }
        for path in [
            "/sw/libmpi.so.12",
            "/proc/1/maps",
            "/etc/hosts",
            "/sw/mpi/etc/prte-mca-params.conf",
            "/dev/shm/sem.OMPIO_out",
            "/tmp/dmtcp-ann@node1/area",
            "/dev/shm/mpich_shar_tmpX8BO0Y",
        ] {
            assert_eq!(class_of(path, false, false, 1 << 20, 0), FileClass::System, "{path}");
        }
    }
}

//! What the name of a program or a file says about its part in a job, and how a rank is passed on.

use crate::metadata::{RankClaim, Standing};
pub use crate::ranks::rank_in_environment;
use crate::settings::parse_number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProgramKind {
    #[default]
    Application,
    /// Runs another program on its caller's behalf: a shell, `env`, `numactl`.
    Wrapper,
    Launcher,
    Proxy,
    Ssh,
    Sshd,
    Compressor,
    /// `dmtcp_restart` or `mtcp_restart`.
    Restarter,
    Coordinator,
}

const KINDS: [(ProgramKind, &str); 8] = [
    (
        ProgramKind::Wrapper,
        "sh bash dash zsh ksh csh tcsh busybox env time timeout nice ionice nohup setsid stdbuf taskset numactl \
         chrt hwloc-bind likwid-pin perf strace singularity apptainer dmtcp_launch mana_launch ckptrace",
    ),
    (
        ProgramKind::Launcher,
        "mpiexec mpirun mpiexec.hydra mpiexec.mpich mpirun.mpich orterun prterun prte srun mpirun_rsh",
    ),
    (ProgramKind::Proxy, "hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy mpispawn orted prted slurmstepd"),
    (ProgramKind::Ssh, "ssh rsh dmtcp_ssh"),
    (ProgramKind::Sshd, "sshd dmtcp_sshd"),
    (ProgramKind::Compressor, "gzip pigz unpigz igzip ckptrace-gzip"),
    (ProgramKind::Restarter, "dmtcp_restart mtcp_restart"),
    (ProgramKind::Coordinator, "dmtcp_coordinator dmtcp_command"),
];

impl ProgramKind {
    pub fn of(program: &[u8]) -> Self {
        let name = base_name(program);
        KINDS.iter().find(|(_, names)| is_among(name, names)).map_or(Self::Application, |&(kind, _)| kind)
    }

    /// Starts or connects ranks, and is never one itself.
    pub const fn is_infrastructure(self) -> bool {
        !matches!(self, Self::Application | Self::Wrapper | Self::Compressor)
    }
}

/// Whether `word` is one of the space-separated `words`.
pub fn is_among(word: &[u8], words: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b' ').any(|candidate| candidate == word)
}

pub fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Whether `path` is `folder`, or lies in it.
pub fn is_under(path: &[u8], folder: &[u8]) -> bool {
    matches!(path.get(folder.len()), None | Some(b'/')) && path.starts_with(folder)
}

/// Whether every node has its own file at `path`, on any cluster.
pub fn is_node_local(path: &[u8]) -> bool {
    ["/proc", "/sys", "/dev", "/tmp", "/var/tmp", "/run"].iter().any(|folder| is_under(path, folder.as_bytes()))
}

/// Whether `path` lies in DMTCP's temporary folder, `dmtcp-USER@HOST`.
pub fn is_dmtcp_scratch(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').any(|part| part.starts_with(b"dmtcp-") && part.contains(&b'@'))
}

/// Whether a node-local `path` is named as the files and folders are through which MPI's processes talk to each other.
pub fn is_mpi_scratch(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/')
        .any(|part| MPI_SCRATCH.as_bytes().split(|&byte| byte == b' ').any(|start| part.starts_with(start)))
}

/// How those names start, joined by spaces.
pub const MPI_SCRATCH: &str = "mpich_shar_tmp hydra_hwloc_xmlfile_ vader_segment. sm_segment. ucx_shm_posix_ psm2_shm. \
                               psm3_shm. ompi. prte. pmix_";

/// Whether `path` is a DMTCP image, finished or not.
pub fn is_image(path: &[u8]) -> bool {
    let name = base_name(path);
    name.starts_with(b"ckpt_") && name.strip_suffix(b".temp").unwrap_or(name).ends_with(b".dmtcp")
}

/// Under this name the `ckptrace` binary is the gzip of an image.
pub const GZIP_STAND_IN: &core::ffi::CStr = c"ckptrace-gzip";

/// The program that every rank is under MANA, and that reads its image at a restart.
pub const MANA_LOADER: &str = "lower-half";

/// Whether `program` with these `arguments` restores a rank under MANA.
pub fn restores_under_mana<'a>(program: &[u8], mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    base_name(program) == MANA_LOADER.as_bytes() && arguments.any(|argument| argument == b"--restore")
}

/// Whether `path` is an image, a restart script, a file that MANA keeps beside an image, or lies in a folder of DMTCP's
/// such as `ckpt_*_files`.
pub fn belongs_to_checkpoint(path: &[u8]) -> bool {
    is_image(path)
        || base_name(path).starts_with(b"dmtcp_restart_script")
        || (path.ends_with(b".mana") && rank_of_folder(path).is_some())
        || path.split(|&byte| byte == b'/').any(|part| part.starts_with(b"ckpt_") && part.ends_with(b"_files"))
}

/// The rank in the name of the folder that holds `path`, if that is MANA's `ckpt_rank_N`.
#[inline(never)]
pub fn rank_of_folder(path: &[u8]) -> Option<u32> {
    let folder = path.rsplit(|&byte| byte == b'/').skip(1).find(|part| !part.is_empty())?;
    parse_number(folder.strip_prefix(b"ckpt_rank_")?, 10)?.try_into().ok()
}

/// The nearest traced program that a new one descends from.
#[derive(Clone, Copy, Debug)]
pub struct Ancestor {
    pub claim: RankClaim,
    pub kind: ProgramKind,
    /// It ran in the same process, and was replaced by `exec`.
    pub same_process: bool,
}

/// The claim of a program of `kind`, whose stream is `stream` and whose environment states `rank`.
pub fn claim_rank(stream: u64, kind: ProgramKind, rank: Option<u32>, ancestor: Option<Ancestor>) -> RankClaim {
    let inherited = ancestor.filter(|ancestor| {
        let claim = ancestor.claim;
        !ancestor.kind.is_infrastructure() && claim.rank.is_some() && (rank.is_none() || rank == claim.rank)
    });
    let Some(Ancestor { claim, kind: ancestor_kind, same_process }) = inherited else {
        let standing = if rank.is_some() && !kind.is_infrastructure() { Standing::Leader } else { Standing::None };
        return RankClaim { standing, rank, leader: stream };
    };
    let standing = match claim.standing {
        _ if kind.is_infrastructure() => Standing::None,
        Standing::Leader if same_process => Standing::Leader,
        Standing::Leader | Standing::Passed
            if kind != ProgramKind::Compressor && (same_process || ancestor_kind == ProgramKind::Wrapper) =>
        {
            Standing::Passed
        }
        _ => Standing::Helper,
    };
    RankClaim { standing, ..claim }
}

/// How a byte of a host's name appears in the name of a trace file.
pub const fn file_name_byte(byte: u8) -> u8 {
    if byte.is_ascii_alphanumeric() || byte == b'-' { byte } else { b'_' }
}

//! What the name of a program or a file says about its part in a job, and the rule for ranks.

use crate::metadata::{RankClaim, Standing};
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
         chrt hwloc-bind likwid-pin perf strace singularity apptainer dmtcp_launch ckptrace",
    ),
    (ProgramKind::Launcher, "mpiexec mpirun mpiexec.hydra mpiexec.mpich mpirun.mpich orterun prterun prte srun"),
    (ProgramKind::Proxy, "hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy orted prted slurmstepd"),
    (ProgramKind::Ssh, "ssh rsh dmtcp_ssh"),
    (ProgramKind::Sshd, "sshd dmtcp_sshd"),
    (ProgramKind::Compressor, "gzip pigz"),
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

/// Whether `path` is a DMTCP image, finished or not.
pub fn is_image(path: &[u8]) -> bool {
    let name = base_name(path);
    name.starts_with(b"ckpt_") && name.strip_suffix(b".temp").unwrap_or(name).ends_with(b".dmtcp")
}

/// Whether `path` is an image, a restart script, or lies in a folder of DMTCP's such as `ckpt_*_files`.
pub fn belongs_to_checkpoint(path: &[u8]) -> bool {
    is_image(path)
        || base_name(path).starts_with(b"dmtcp_restart_script")
        || path.split(|&byte| byte == b'/').any(|part| part.starts_with(b"ckpt_") && part.ends_with(b"_files"))
}

const LAUNCHER_RANK_VARIABLES: &str =
    "PMI_RANK PMIX_RANK OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK PMI_ID PALS_RANKID ALPS_APP_PE FLUX_TASK_RANK";

/// The rank that the environment states, given a way to read a variable and the user's own choice of one.
pub fn rank_in_environment<'a>(variable: impl Fn(&[u8]) -> Option<&'a [u8]>, chosen: Option<&[u8]>) -> Option<u32> {
    let number = |name: &[u8]| u32::try_from(parse_number(variable(name)?.trim_ascii(), 10)?).ok();
    let launchers = LAUNCHER_RANK_VARIABLES.as_bytes().split(|&byte| byte == b' ');
    chosen.into_iter().chain(launchers).find_map(number).or_else(|| {
        // Slurm gives the batch script a SLURM_PROCID too, but only the tasks of `srun` a step.
        let batch_script = variable(b"SLURM_JOB_ID").is_some()
            && variable(b"SLURM_STEP_ID").is_none()
            && variable(b"SLURM_STEPID").is_none();
        number(b"SLURM_PROCID").filter(|&rank| rank > 0 || !batch_script)
    })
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

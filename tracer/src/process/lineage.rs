//! Who this process is, and what it tells the programs that it starts.

use ckptrace_shared::block::hash;
use ckptrace_shared::metadata::{RankClaim, Standing};
use ckptrace_shared::programs::{Ancestor, ProgramKind};
use ckptrace_shared::settings::{LINEAGE, parse_number};

use super::settings;
use crate::os::cells::SetAtStart;
use crate::os::task;
use crate::os::text::Text;
use crate::recorder::{FileName, restorable, warn};

#[derive(Clone, Copy)]
pub struct Identity {
    pub stream: u64,
    pub pid: u32,
    pub claim: RankClaim,
    pub kind: ProgramKind,
    /// All its I/O is part of a checkpoint or a restart, as gzip's is, and no filter or limit applies.
    pub serves_checkpoint: bool,
    /// An application forked or started it, perhaps to write a checkpoint while that goes on.
    pub may_serve_parent: bool,
    /// torchrun started it, or one of its ancestors.
    pub is_under_torchrun: bool,
    /// Its parent had cleared the variables that turn tracing on, so it must not see them.
    pub hides_variables: bool,
    /// The first stream among its ancestors.
    pub job: u64,
    /// The trace file that it appends to, and so may its successors.
    pub file: Option<FileName>,
}

impl Identity {
    pub const NONE: Self = Self {
        stream: 0,
        pid: 0,
        claim: RankClaim { standing: Standing::None, rank: None, leader: 0 },
        kind: ProgramKind::Application,
        serves_checkpoint: false,
        may_serve_parent: false,
        is_under_torchrun: false,
        hides_variables: false,
        job: 0,
        file: None,
    };
}

pub static IDENTITY: SetAtStart<Identity> = SetAtStart::new(Identity::NONE);

/// The value of [`LINEAGE`]: numbers in hex. The tracer in an old checkpoint knows only the first four.
pub struct Lineage {
    pub stream: u64,
    pub ancestor: Ancestor,
    pub serves_checkpoint: bool,
    pub hides_variables: bool,
    pub is_under_torchrun: bool,
    pub warnings_told: u64,
    pub job: u64,
    /// As `mana::errand_address` gives it.
    pub errand_address: usize,
    file_stream: u64,
    /// The pid in the file's name, under a hash of its host and directory.
    file_pid: u64,
}

const NUMBERS: usize = 8;
pub const ENTRY_BYTES: usize = LINEAGE.len() + NUMBERS * 17 + 1;

const STANDINGS: [Standing; 4] = [Standing::None, Standing::Leader, Standing::Passed, Standing::Helper];
/// The rule for ranks tells only these apart in an ancestor.
const KINDS: [ProgramKind; 4] =
    [ProgramKind::Application, ProgramKind::Wrapper, ProgramKind::Launcher, ProgramKind::Compressor];

/// Stands for this host and its trace directory, in the high half of a word.
#[inline(never)]
fn place() -> u64 {
    hash(settings::get().directory(), hash(&task::host_name(), 0)) << 32
}

impl Lineage {
    pub fn parse(value: &[u8]) -> Option<Self> {
        let mut numbers = [0; NUMBERS];
        for (number, digits) in numbers.iter_mut().zip(value.split(|&byte| byte == b',')) {
            *number = parse_number(digits, 16)?;
        }
        let [stream, leader, rank, bits, job, file_stream, file_pid, errand_address] = numbers;
        let claim = RankClaim { standing: STANDINGS[bits as usize & 3], rank: u32::try_from(rank).ok(), leader };
        let same_process = (bits >> 32) as u32 == task::process_id();
        (leader != 0).then_some(Self {
            stream,
            ancestor: Ancestor { claim, kind: KINDS[bits as usize >> 2 & 3], same_process },
            serves_checkpoint: bits >> 4 & 1 == 1,
            hides_variables: bits >> 5 & 1 == 1,
            is_under_torchrun: bits >> 6 & 1 == 1,
            warnings_told: bits >> 8 & 0xff,
            job,
            errand_address: errand_address as usize,
            file_stream,
            file_pid,
        })
    }

    /// The ancestor's file, if this process can append to it. NFS does not keep the appends of two hosts apart.
    pub fn file(&self) -> Option<FileName> {
        let pid = u32::try_from(self.file_pid ^ place()).ok()?;
        (self.file_stream != 0).then_some(FileName { pid, stream: self.file_stream })
    }
}

/// Writes the whole `NAME=value` entry. `heir` is this process's id if the reader will replace it, else 0.
#[inline(never)]
pub fn write_entry(text: &mut Text, heir: u32, hides_variables: bool, errand_address: usize) {
    let identity = IDENTITY.get();
    let standing = STANDINGS.iter().position(|&standing| standing == identity.claim.standing).unwrap_or(0);
    let kind = KINDS.iter().position(|&kind| kind == identity.kind).unwrap_or(2);
    let serves_checkpoint = restorable::is_restorable() || identity.serves_checkpoint;
    let flags = standing | kind << 2 | usize::from(serves_checkpoint) << 4 | usize::from(hides_variables) << 5;
    let flags = flags | usize::from(identity.is_under_torchrun) << 6;
    let bits = flags as u64 | warn::told() << 8 | u64::from(heir) << 32;
    let (rank, file) =
        (identity.claim.rank.map_or(u64::MAX, u64::from), identity.file.unwrap_or(FileName { pid: 0, stream: 0 }));
    text.push(LINEAGE.as_bytes()).push(b"=").hex(identity.stream);
    let file_pid = place() | u64::from(file.pid);
    for number in &[identity.claim.leader, rank, bits, identity.job, file.stream, file_pid, errand_address as u64] {
        text.push(b",").hex(*number);
    }
}

//! Who this process is, and what it tells the programs that it starts.

use ckptrace_shared::metadata::{RankClaim, Standing};
use ckptrace_shared::programs::{Ancestor, ProgramKind};
use ckptrace_shared::settings::{self, parse_number};

use crate::live::SetAtStart;
use crate::text::Text;
use crate::{dmtcp, sys, warn};

#[derive(Clone, Copy)]
pub struct Identity {
    pub stream: u64,
    pub claim: RankClaim,
    pub kind: ProgramKind,
    /// All its I/O is part of a checkpoint or a restart, as gzip's is, and no filter or limit applies.
    pub serves_checkpoint: bool,
    /// Its parent had cleared the variables that turn tracing on, so it must not see them.
    pub hides_variables: bool,
}

impl Identity {
    pub const NONE: Self = Self {
        stream: 0,
        claim: RankClaim { standing: Standing::None, rank: None, leader: 0 },
        kind: ProgramKind::Application,
        serves_checkpoint: false,
        hides_variables: false,
    };
}

pub static IDENTITY: SetAtStart<Identity> = SetAtStart::new(Identity::NONE);

/// The value of [`settings::LINEAGE`]: four numbers in hex.
pub struct Lineage {
    pub stream: u64,
    pub ancestor: Ancestor,
    pub serves_checkpoint: bool,
    pub hides_variables: bool,
    pub warnings_told: u64,
}

pub const ENTRY_BYTES: usize = settings::LINEAGE.len() + 4 * 17 + 1;

const STANDINGS: [Standing; 4] = [Standing::None, Standing::Leader, Standing::Passed, Standing::Helper];
/// The rule for ranks tells only these apart in an ancestor.
const KINDS: [ProgramKind; 4] =
    [ProgramKind::Application, ProgramKind::Wrapper, ProgramKind::Launcher, ProgramKind::Compressor];

impl Lineage {
    pub fn parse(value: &[u8]) -> Option<Self> {
        let mut numbers = value.split(|&byte| byte == b',').map(|digits| parse_number(digits, 16));
        let mut next = || numbers.next().flatten();
        let (stream, leader, rank, bits) = (next()?, next()?, next()?, next()?);
        let claim = RankClaim { standing: STANDINGS[bits as usize & 3], rank: u32::try_from(rank).ok(), leader };
        let same_process = (bits >> 32) as u32 == sys::process_id();
        Some(Self {
            stream,
            ancestor: Ancestor { claim, kind: KINDS[bits as usize >> 2 & 3], same_process },
            serves_checkpoint: bits >> 4 & 1 == 1,
            hides_variables: bits >> 5 & 1 == 1,
            warnings_told: bits >> 8 & 0xff,
        })
    }
}

/// Writes the whole `NAME=value` entry. `heir` is this process's id if the reader will replace it, else 0.
pub fn write_entry(text: &mut Text, heir: u32, hides_variables: bool) {
    let identity = IDENTITY.get();
    let standing = STANDINGS.iter().position(|&standing| standing == identity.claim.standing).unwrap_or(0);
    let kind = KINDS.iter().position(|&kind| kind == identity.kind).unwrap_or(2);
    let serves_checkpoint = dmtcp::is_checkpointing() || identity.serves_checkpoint;
    let flags = standing | kind << 2 | usize::from(serves_checkpoint) << 4 | usize::from(hides_variables) << 5;
    let bits = flags as u64 | warn::told() << 8 | u64::from(heir) << 32;
    text.push(settings::LINEAGE.as_bytes()).push(b"=").hex(identity.stream);
    for number in [identity.claim.leader, identity.claim.rank.map_or(u64::MAX, u64::from), bits] {
        text.push(b",").hex(number);
    }
}

//! The few fields of DMTCP's messages that the gate reads. They lie alike in DMTCP 3, 4 and 5.

use crate::image::process_name;

const MAGIC: &[u8; 16] = b"DMTCP_CKPT_V0\n\0\0";
const HEADER_BYTES: usize = 208;
/// The largest holds a process's list of mappings.
const MOST_EXTRA_BYTES: usize = 1 << 28;

const SIZE: usize = 88;
const EXTRA_SIZE: usize = 92;
const KIND: usize = 96;
const STATE: usize = 100;
const SENDER: usize = 104;
const COMPUTATION: usize = 128;
const GRANTED_PID: usize = 152;
const REAL_PID: usize = 156;
const EXIT_AFTER_CHECKPOINT: usize = 204;
/// A host, a time and a virtual pid.
const ID_BYTES: usize = 20;

const NEW_WORKER: u32 = 1;
const RESTART_WORKER: u32 = 3;
const ACCEPT: u32 = 4;
const RUNNING: u32 = 1;
const CHECKPOINTED: u32 = 5;

/// Bytes that are no message of a known DMTCP.
#[derive(Debug, PartialEq)]
pub struct Garbled;

/// A barrier that every process has reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barrier {
    /// No thread of the job runs, and nothing is written yet.
    Suspended,
    Written,
    Restored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    pub header: &'a [u8],
    pub extra: &'a [u8],
}

impl<'a> Message<'a> {
    /// The message at the start of `bytes`, once all of it is there.
    pub fn first_in(bytes: &'a [u8]) -> Result<Option<Self>, Garbled> {
        if !bytes.iter().zip(MAGIC).all(|(found, due)| found == due) {
            return Err(Garbled);
        }
        let Some((header, rest)) = bytes.split_at_checked(HEADER_BYTES) else { return Ok(None) };
        let message = Self { header, extra: &[] };
        let extra_bytes = message.number(EXTRA_SIZE) as usize;
        if message.number(SIZE) as usize != HEADER_BYTES || extra_bytes > MOST_EXTRA_BYTES {
            return Err(Garbled);
        }
        Ok(rest.get(..extra_bytes).map(|extra| Self { header, extra }))
    }

    pub fn length(&self) -> usize {
        self.header.len() + self.extra.len()
    }

    fn number(&self, place: usize) -> u32 {
        u32::from_ne_bytes(self.header[place..][..4].try_into().expect("four bytes"))
    }

    /// Whether a process of the job begins its connection with it. `dmtcp_command` begins otherwise.
    pub fn joins(&self) -> bool {
        matches!(self.number(KIND), NEW_WORKER | RESTART_WORKER)
    }

    /// The pid of the job's first process, if this is that process coming back.
    pub fn restored_root(&self) -> Option<i32> {
        let id = |place: usize| &self.header[place..][..ID_BYTES];
        (self.number(KIND) == RESTART_WORKER && id(SENDER) == id(COMPUTATION)).then(|| self.number(REAL_PID) as i32)
    }

    /// The pid that the coordinator gives a new process with it.
    pub fn granted_pid(&self) -> Option<i32> {
        Some(self.number(GRANTED_PID) as i32).filter(|&pid| self.number(KIND) == ACCEPT && pid > 0)
    }

    /// DMTCP's name for the process that sent it.
    pub fn sender(&self) -> String {
        process_name(&self.header[SENDER..])
    }

    /// Whether the sender is neither in a checkpoint nor in a restart.
    pub fn is_running(&self) -> bool {
        self.number(STATE) <= RUNNING
    }

    pub fn is_in_checkpoint(&self) -> bool {
        !self.is_running() && self.number(STATE) <= CHECKPOINTED
    }

    /// The barrier that the coordinator lifts with it.
    pub fn lifted(&self) -> Option<Barrier> {
        match self.extra {
            b"DMT:CHECKPOINT\0" => Some(Barrier::Suspended),
            b"DMT:WriteCkpt\0" => Some(Barrier::Written),
            b"DMT:Restart\0" => Some(Barrier::Restored),
            _ => None,
        }
    }
}

/// If `message` calls for a checkpoint, its process will end as soon as its image is written. No other heeds this.
pub fn make_last(message: &mut [u8]) {
    message[EXIT_AFTER_CHECKPOINT..][..4].copy_from_slice(&1u32.to_ne_bytes());
}

/// What a new process sends first.
pub fn greeting() -> Vec<u8> {
    let mut bytes = compose(NEW_WORKER, RUNNING, b"");
    bytes[GRANTED_PID..][..4].copy_from_slice(&(-1i32).to_ne_bytes());
    bytes
}

/// A message as DMTCP sends it.
pub fn compose(kind: u32, state: u32, extra: &[u8]) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &[0; HEADER_BYTES - 16], extra].concat();
    for (place, value) in [(SIZE, HEADER_BYTES as u32), (EXTRA_SIZE, extra.len() as u32), (KIND, kind), (STATE, state)]
    {
        bytes[place..][..4].copy_from_slice(&value.to_ne_bytes());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_only_when_it_is_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let extra: Vec<_> = (0..random.usize(..300)).map(|_| random.u8(..)).collect();
            let bytes = compose(random.u32(..30), random.u32(..7), &extra).repeat(2);
            let cut = random.usize(..=bytes.len());
            let found = Message::first_in(&bytes[..cut]).unwrap().map(|message| message.extra);
            assert_eq!(found, (cut >= bytes.len() / 2).then_some(&extra[..]));
        }
    }

    #[test]
    fn other_bytes_are_refused_at_once() {
        assert_eq!(Message::first_in(b"GET /"), Err(Garbled));
        for place in [SIZE, EXTRA_SIZE + 3] {
            let mut bytes = compose(NEW_WORKER, RUNNING, b"");
            bytes[place] = 0xff;
            assert_eq!(Message::first_in(&bytes), Err(Garbled));
        }
    }
}

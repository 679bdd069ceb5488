//! What a trace knows of one file of a checkpoint.

use crate::model::report::OnDisk;
use crate::read::Time;

#[derive(Clone, Debug, Default)]
pub struct Saved {
    /// The name that the save gave it.
    pub name: String,
    /// Where the job's later renames have put it.
    pub path: String,
    pub host: String,
    pub form: Form,
    /// Its length, as far as the trace saw it.
    pub bytes: u64,
    /// `None` if the trace has no dates.
    pub written: Option<Written>,
    /// A fault that the trace shows, whatever is on disk.
    pub known: Option<(OnDisk, &'static str)>,
    /// Why it may not be whole even if it is as the save left it.
    pub doubt: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// A program's own. It may be longer than its writes reach, since space can be reserved and mapped.
    #[default]
    Own,
    /// An image, with its length before any gzip. A restart takes it compressed or not.
    Image { logical_bytes: u64, compressed: bool },
    /// A checkpointer's copy of an open file.
    Copy,
}

/// In nanoseconds since the Unix epoch, by the writer's clock.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub from: Time,
    pub until: Time,
    /// The job's last rename of it, or else `until`.
    pub named: Time,
}

impl Saved {
    pub const REPLACED: (OnDisk, &'static str) = (OnDisk::Replaced, "was overwritten by a later save");
    pub const UNFINISHED: (OnDisk, &'static str) = (OnDisk::Damaged, "was not finished");
    pub const UNDER_WAY: (OnDisk, &'static str) = (OnDisk::Unknown, "is still being written");
    /// Its writer's last events may still be in a ring on that node.
    pub const OUT_OF_SIGHT: (OnDisk, &'static str) = (OnDisk::Unknown, "was not finished where its trace breaks off");
}

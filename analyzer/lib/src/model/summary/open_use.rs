//! A use of a file while its stream is still being read, so that more calls may come.

use super::dmtcp::Interest;
use super::file_use::FileUse;
use super::packing;
use super::usage::Usage;
use crate::model::report::FileClass;
use crate::read::{NameSlot, Names, Time};

/// Most packed usages fit in this many bytes, which take no more room than a pointer to more would.
const SHORT_BYTES: usize = 22;

/// [`FileUse`] explains the fields that it has too.
pub struct OpenUse {
    pub key: u64,
    pub since: Time,
    /// `None` until its name is known.
    pub name: Option<NameSlot>,
    pub interest: Interest,
    /// The file's class, as far as its name tells. `None` for a pipe or a device.
    pub class: Option<FileClass>,
    pub is_device: bool,
    pub has_identity: bool,
    pub opened: bool,
    /// A later use has taken its key.
    pub is_superseded: bool,
    counters: Counters,
}

enum Counters {
    Unpacked(Box<Usage>),
    Short(u8, [u8; SHORT_BYTES]),
    Long(Box<[u8]>),
}

impl OpenUse {
    pub fn new(key: u64, since: Time) -> Self {
        let (name, class, is_device, has_identity, opened, is_superseded) = Default::default();
        let (interest, counters) = (Interest::None, Counters::Short(0, [0; SHORT_BYTES]));
        Self { key, since, name, interest, class, is_device, has_identity, opened, is_superseded, counters }
    }

    pub fn is_pipe(&self) -> bool {
        self.interest == Interest::Pipe
    }

    pub fn path<'a>(&self, names: &'a Names) -> Option<&'a str> {
        self.name.map(|slot| names.at(slot).path)
    }

    #[inline]
    pub fn unpacked(&mut self) -> Option<&mut Usage> {
        if let Counters::Unpacked(usage) = &mut self.counters { Some(usage) } else { None }
    }

    pub(super) fn unpack(&mut self) {
        self.counters = Counters::Unpacked(match self.packed() {
            [] => Box::default(),
            packed => Box::new(packing::unpack(packed, self.since)),
        });
    }

    /// `buffer` is room to work in.
    pub(super) fn pack(&mut self, buffer: &mut Vec<u8>) {
        let Counters::Unpacked(usage) = &self.counters else { return };
        buffer.clear();
        packing::pack(usage, self.since, buffer);
        let mut short = [0; SHORT_BYTES];
        self.counters = match short.get_mut(..buffer.len()) {
            Some(start) => {
                start.copy_from_slice(buffer);
                Counters::Short(buffer.len() as u8, short)
            }
            None => Counters::Long(buffer[..].into()),
        };
    }

    /// The use must be packed.
    pub(super) fn as_file_use<'a>(&'a self, names: &'a Names) -> FileUse<'a> {
        let &Self { key, since, is_device, has_identity, opened, .. } = self;
        let (path, is_pipe, packed) = (self.path(names), self.is_pipe(), self.packed());
        FileUse { key, path, is_pipe, is_device, has_identity, opened, since, packed }
    }

    fn packed(&self) -> &[u8] {
        match &self.counters {
            Counters::Short(length, bytes) => &bytes[..usize::from(*length)],
            Counters::Long(bytes) => bytes,
            Counters::Unpacked(_) => unreachable!("the caller has packed it"),
        }
    }
}

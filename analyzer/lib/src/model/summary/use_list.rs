//! The uses that a summary keeps in memory, one after another in a string of bytes.

use ckptrace_shared::codec::Sink;

use super::file_use::FileUse;
use super::name_table::{NameId, NameTable};
use super::packing::{put_flags, take_flags, take_varint};
use crate::read::Time;

/// In the order of their beginnings. Each is its name, its flags, its time from `start`, and its packed usage.
#[derive(Default)]
pub struct UseList {
    bytes: Vec<u8>,
    start: Time,
}

/// A borrowed [`UseList`], which reaches its bytes without a step through the summary.
#[derive(Clone, Copy)]
pub struct UseView<'a> {
    bytes: &'a [u8],
    start: Time,
}

/// Where a use starts in its list.
pub type UseOffset = u32;

/// A use of a [`UseList`].
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub file: FileUse<'a>,
    pub name: NameId,
    pub offset: UseOffset,
    /// The offset of the use after it.
    pub next: UseOffset,
}

impl UseList {
    /// `file` begins no earlier than the last.
    pub fn push(&mut self, file: &FileUse, names: &mut NameTable) {
        let &FileUse { key, path, is_pipe, is_device, has_identity, opened, since, packed } = file;
        if self.bytes.is_empty() {
            self.start = since;
        }
        self.bytes.varint(since.wrapping_sub(self.start) as u64);
        self.bytes.varint(names.add(key, path.unwrap_or_default()).0.into());
        put_flags(&mut self.bytes, [path.is_some(), is_pipe, is_device, has_identity, opened]);
        self.bytes.varint(packed.len() as u64);
        self.bytes.extend_from_slice(packed);
        assert!(UseOffset::try_from(self.bytes.len()).is_ok(), "one process used over a hundred million files");
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }

    pub fn view(&self) -> UseView<'_> {
        UseView { bytes: &self.bytes, start: self.start }
    }

    pub fn iter<'a>(&'a self, names: &'a NameTable) -> impl Iterator<Item = Listed<'a>> {
        std::iter::successors(self.view().at(0, names), |last| self.view().at(last.next, names))
    }
}

impl<'a> UseView<'a> {
    /// Has the CPU begin to fetch the use at `offset`. Stable Rust can ask only x86-64 for that.
    #[inline]
    #[allow(unsafe_code, unused_variables)]
    pub fn prefetch(self, offset: UseOffset) {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // The end of a usual use, since its start was read with the one before.
            let address = self.bytes.as_ptr().wrapping_add(offset as usize + 24);
            // SAFETY: a prefetch is only a hint, and faults at no address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
    }

    /// The use at `offset`, or `None` at the end of the list.
    #[inline]
    pub fn at(self, offset: UseOffset, names: &'a NameTable) -> Option<Listed<'a>> {
        let input = &mut self.bytes.get(offset as usize..).filter(|rest| !rest.is_empty())?;
        let (since, name) = (self.start.wrapping_add_unsigned(take_varint(input)), NameId(take_varint(input) as u32));
        let [has_path, is_pipe, is_device, has_identity, opened] = take_flags(input);
        let length = take_varint(input) as usize;
        let (key, path, (packed, rest)) = (names.key(name), has_path.then(|| names.path(name)), input.split_at(length));
        let file = FileUse { key, path, is_pipe, is_device, has_identity, opened, since, packed };
        Some(Listed { file, name, offset, next: (self.bytes.len() - rest.len()) as UseOffset })
    }

    /// When the use at `offset` begins, or `None` at the end of the list.
    pub fn since(self, offset: UseOffset) -> Option<Time> {
        let input = &mut self.bytes.get(offset as usize..).filter(|rest| !rest.is_empty())?;
        Some(self.start.wrapping_add_unsigned(take_varint(input)))
    }
}

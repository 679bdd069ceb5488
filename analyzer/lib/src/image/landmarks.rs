//! The few places in a process's memory from which its state is found: static data, and the top of the stack.

use std::ops::Range;

use ckptrace_shared::settings::LIBRARY_NAME;

use super::format::{Area, PAGE, SIGNATURE};
use super::memory::{self, Memory};
use super::streams;
use crate::dmtcp;

/// Twice what DMTCP 5.0 has.
const MOST_STATIC_BYTES: u64 = 256 << 10;
/// Of DMTCP's constants, where its version is.
const MOST_CONSTANT_BYTES: u64 = 4 << 20;
/// The environment lies within this of the stack's top.
const STACK_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Landmark {
    /// The plugin that keeps the records of descriptors. In DMTCP 5 the core does.
    FilePlugin,
    Core,
    Libc,
    Tracer,
    Stack,
}

impl Landmark {
    fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        match path {
            "[stack]" => Some(Self::Stack),
            _ if path.ends_with(dmtcp::FILE_PLUGIN) => Some(Self::FilePlugin),
            _ if path.ends_with(dmtcp::MAPPED_LIBRARY) => Some(Self::Core),
            _ if name.starts_with("libc.so") || name.starts_with("libc-2.") => Some(Self::Libc),
            _ => (name == LIBRARY_NAME).then_some(Self::Tracer),
        }
    }
}

#[derive(Default)]
pub struct Landmarks {
    places: [Vec<Range<u64>>; 5],
    /// Whose mapping this is. What follows a library without a name is the rest of its static data.
    owner: Option<Landmark>,
    end: u64,
    /// The addresses ahead that an image which is read only once must keep.
    wanted: Range<u64>,
    constant_bytes: u64,
}

impl Landmarks {
    pub fn enter(&mut self, mapping: &Area) {
        self.owner = match mapping.path() {
            // The C library's list of streams starts in its initialized data, and large blocks may follow the rest.
            "" => self.owner.filter(|&owner| mapping.start == self.end && owner != Landmark::Libc),
            path => Landmark::of(path),
        };
        self.end = mapping.end;
        match self.owner {
            Some(owner) if mapping.writable => {
                let places = &mut self.places[owner as usize];
                let room = MOST_STATIC_BYTES - places.iter().map(|place| place.end - place.start).sum::<u64>();
                self.wanted = match owner {
                    Landmark::Stack => {
                        mapping.start.max(mapping.end.saturating_sub(STACK_BYTES.min(room)))..mapping.end
                    }
                    _ => mapping.start..mapping.end.min(mapping.start.saturating_add(room)),
                };
                places.extend((room > 0).then(|| self.wanted.clone()));
            }
            Some(Landmark::FilePlugin | Landmark::Core) if !mapping.executable || mapping.file_offset == 0 => {
                let length = (mapping.end - mapping.start).min(MOST_CONSTANT_BYTES - self.constant_bytes);
                self.constant_bytes += length;
                self.wanted = mapping.start..mapping.start + length;
            }
            _ => {}
        }
    }

    /// Whether any page of `area` may be wanted.
    pub fn may_want(&self, area: &Area) -> bool {
        area.writable || self.wanted.contains(&area.start)
    }

    /// Whether an image that is read only once must keep this page. Pages come in order.
    pub fn wants(&mut self, address: u64, page: &[u8]) -> bool {
        let following = match page.get(8..) {
            // DMTCP's description of the process starts with the image's header.
            Some(object) if object.starts_with(SIGNATURE) => Some(2),
            _ => streams::may_start_in(page).then_some(1),
        };
        if let Some(pages) = following {
            let end = address.saturating_add((1 + pages) * PAGE as u64);
            if self.wanted.start <= address {
                self.wanted.end = self.wanted.end.max(end);
                self.wanted.start = address;
            }
            return true;
        }
        self.wanted.contains(&address) || memory::holds_chunks(address, page)
    }

    /// What the image holds of `landmark`, without the pages that are all zeros.
    pub fn read(&self, landmark: Landmark, memory: &mut Memory) -> Vec<u8> {
        let pages = self.places[landmark as usize].iter().flat_map(|place| place.clone().step_by(PAGE));
        pages.flat_map(|address| memory.read(address, PAGE)).collect()
    }
}

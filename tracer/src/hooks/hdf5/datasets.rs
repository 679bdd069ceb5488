//! What is known of each open dataset, and what the trace is told of it.

use core::cell::Cell;
use core::ffi::CStr;

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{Event, FileKind, Op, file_key, hdf5_property as property};

use super::library::Function::*;
use super::library::Library;
use crate::files::{File, by_name};
use crate::os::cells::Address;
use crate::os::clock;
use crate::os::text::Text;
use crate::recorder::call::Subject;
use crate::recorder::{LIVE, Thread, record};

const MOST_DIMENSIONS: usize = 32;
const CHUNKED: i32 = 2;
/// After so many slow searches for a name, no more are made.
const MOST_SLOW_SEARCHES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Dataset {
    id: usize,
    /// The library's life and count of resizes, and the recorder's doubt, when the rest was found. The doubt is 0 if
    /// nothing was.
    life: u32,
    resizes: u32,
    doubt: u32,
    /// It was not opened by a path.
    pub is_nameless: bool,
    pub file: File,
    /// The key of its name.
    pub key: u64,
    pub elements: u64,
}

struct Place {
    /// Odd while a thread changes the dataset.
    version: Address,
    dataset: Cell<Dataset>,
}

// SAFETY: a reader throws away what it has read unless `version` shows that nobody wrote meanwhile.
unsafe impl Sync for Place {}

#[unsafe(link_section = ".sbss.tables")]
// SAFETY: zeros are a place that matches no identifier.
static PLACES: [Place; 2048] = unsafe { core::mem::zeroed() };

/// Identifiers are handed out in turn, so those that are open together seldom share a place.
fn place_of(library: &Library, id: usize) -> &'static Place {
    &PLACES[id.wrapping_add(701 * library.life.get() as usize) % PLACES.len()]
}

impl Dataset {
    /// What was last found of `id`, without a question to HDF5.
    #[inline(never)]
    pub fn recall(library: &Library, id: usize) -> Option<Self> {
        use core::sync::atomic::{Ordering::Acquire, fence};
        let place = place_of(library, id);
        let version = place.version.get();
        // Acquire, both: the copy must be read between the two looks at the version, or a torn one would pass.
        fence(Acquire);
        // SAFETY: any mixture of two datasets' words is a dataset.
        let dataset = unsafe { place.dataset.as_ptr().read_volatile() };
        fence(Acquire);
        let is_whole = version.is_multiple_of(2) && place.version.get() == version;
        Some(dataset).filter(|it| is_whole && it.id == id && it.life == library.life.get())
    }

    /// Whether this stream has its names.
    pub fn is_named(&self) -> bool {
        self.doubt == LIVE.doubt.get()
    }

    pub fn may_be_resized(&self, library: &Library) -> bool {
        self.resizes != library.resizes.get()
    }

    #[inline(never)]
    pub fn remember(&self, library: &Library) {
        let place = place_of(library, self.id);
        let version = place.version.get() & !1;
        if place.version.hand_over(version, version + 1) {
            let before = place.dataset.replace(*self);
            if before.is_nameless && before.id != self.id {
                library.may_search.set(true);
            }
            place.version.hand_over(version + 1, version + 2);
        }
    }

    pub fn unknown(library: &Library, id: usize, is_nameless: bool) -> Self {
        Self { id, life: library.life.get(), resizes: 0, doubt: 0, is_nameless, file: File::NONE, key: 0, elements: 0 }
    }

    /// Finds and records the names of the dataset and of its file.
    #[inline(never)]
    pub fn name(&mut self, thread: &Thread, library: &Library) {
        // Not scratch memory: HDF5 may wait for its lock, and no checkpoint could stop a thread that blocks signals.
        let mut buffer = [0u8; MAX_PATH_BYTES];
        self.doubt = LIVE.doubt.get();
        let mut name_by = |function| {
            let length = library.ask(function, &[self.id, buffer.as_mut_ptr() as usize, buffer.len()]);
            // SAFETY: HDF5 ends the name with a zero byte, and each is used up before the next is asked for.
            (length > 0).then(|| unsafe { CStr::from_ptr(buffer.as_ptr().cast()) })
        };
        self.file = name_by(H5Fget_name).map_or(File::NONE, |name| by_name::open_file(thread, name));
        if self.file.is_ignored() {
            return;
        }
        let may_search = library.may_search.get();
        let is_unsafe = library.shares_metadata.get() || library.slow_searches.get() >= MOST_SLOW_SEARCHES;
        let start = clock::ticks();
        let name = (!(self.is_nameless || may_search && is_unsafe)).then(|| name_by(H5Iget_name)).flatten();
        if may_search && clock::ticks().saturating_sub(start) > clock::MOMENT {
            library.slow_searches.increment();
        }
        let mut room = [0; 32];
        let mut stand_in = Text::new(&mut room);
        stand_in.push(b"(unnamed ").decimal(u64::from(self.id as u32)).push(b")");
        let name = name.map_or(stand_in.bytes(), CStr::to_bytes);
        self.key = file_key(name, self.file.key);
        record::name(thread, self.file.is_vital(), self.key, FileKind::Unknown, name);
    }

    /// A link has given it a path. h5py writes a new dataset first, and links it then.
    pub fn rename(mut self, thread: &Thread, library: &Library) {
        let before = self;
        self.is_nameless = false;
        if self.is_named() && !self.file.is_ignored() {
            library.in_silence(&mut || self.name(thread, library));
            self.tell(thread, property::FORMER_NAME, &[before.key], 1);
        }
        self.remember(library);
    }

    pub fn count_elements(&mut self, library: &Library) {
        self.resizes = library.resizes.get();
        library.with(H5Dget_space, self.id, H5Sclose, &mut |space| {
            self.elements = library.ask_of(H5Sget_select_npoints, space).max(0) as u64;
        });
    }

    /// Records `values` as the `property` of each dimension in turn.
    #[inline(never)]
    fn tell(&self, thread: &Thread, property: u64, values: &[u64], count: isize) {
        for (index, &size) in (0..count as i32).zip(values) {
            let offset = property + index as u64;
            record::mark_on(thread, &self.file, Event { offset, size, aux: self.key, ..Event::new(Op::Hdf5Property) });
        }
    }

    /// Returns the number of dimensions.
    #[inline(never)]
    pub fn tell_shape(&self, thread: &Thread, library: &Library) -> isize {
        let (mut lengths, mut rank) = ([0; MOST_DIMENSIONS], 0);
        library.with(H5Dget_space, self.id, H5Sclose, &mut |space| {
            rank = library.ask(H5Sget_simple_extent_dims, &[space, lengths.as_mut_ptr() as usize]);
        });
        self.tell(thread, property::SHAPE, &lengths, rank);
        rank
    }

    /// Records how the dataset is stored, and the box around the `selection` of its first call, if that has one.
    #[inline(never)]
    pub fn tell_all(&self, thread: &Thread, library: &Library, selection: Option<usize>) {
        library.with(H5Dget_type, self.id, H5Tclose, &mut |kind| {
            self.tell(thread, property::ELEMENT_BYTES, &[library.ask_of(H5Tget_size, kind) as u64], 1);
        });
        let (rank, mut is_chunked) = (self.tell_shape(thread, library), false);
        let (mut values, mut last) = ([0u64; MOST_DIMENSIONS], [0u64; MOST_DIMENSIONS]);
        library.with(H5Dget_create_plist, self.id, H5Pclose, &mut |list| {
            is_chunked = library.ask_of(H5Pget_layout, list) as i32 == CHUNKED;
            if is_chunked {
                let count = library.ask(H5Pget_chunk, &[list, MOST_DIMENSIONS, values.as_mut_ptr() as usize]);
                self.tell(thread, property::CHUNK, &values, count);
                for index in 0..library.ask_of(H5Pget_nfilters, list) as i32 {
                    let filter = library.ask(H5Pget_filter2, &[list, index as usize]) as u32;
                    self.tell(thread, property::FILTER + index as u64, &[filter.into()], 1);
                }
            }
        });
        if is_chunked {
            library.with(H5Dget_access_plist, self.id, H5Pclose, &mut |list| {
                let status = library.ask(H5Pget_chunk_cache, &[list, 0, values.as_mut_ptr() as usize]);
                self.tell(thread, property::CACHE_BYTES, &values, (status as i32 >= 0).into());
            });
        }
        let bounds = |space| [space, values.as_mut_ptr() as usize, last.as_mut_ptr() as usize];
        if selection.map(bounds).is_some_and(|bounds| library.ask(H5Sget_select_bounds, &bounds) as i32 >= 0) {
            last.iter_mut().zip(&values).for_each(|(last, first)| *last = last.wrapping_sub(*first).wrapping_add(1));
            self.tell(thread, property::SELECTION, &last, rank);
        }
    }
}

//! Divides memory into regions with one owner each.
//!
//! The kernel merges neighbouring anonymous mappings, so one of them can hold arrays, a thread's stack and DMTCP's
//! own pool. Each of these leaves a mark in its pages, by which they are told apart.

use serde::Serialize;

use super::format::{Area, PAGE, word};
use super::{Category, Usage};

pub const DMTCP_POOL: &str = "DMTCP's allocator";
const POOL_BLOCK: u64 = 16 << 10;
const ARENA: u64 = 64 << 20;
const LARGEST_GUARD: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Region {
    pub category: Category,
    /// A path, or what kind of memory it is.
    pub name: String,
    pub address: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// The area headers that describe it. They count as headers, not as its own bytes.
    pub header_bytes: u64,
}

impl Region {
    fn new(category: Category, name: &str, address: u64) -> Self {
        Self { category, name: name.into(), address, usage: Usage::default(), header_bytes: 0 }
    }
}

/// Follows the addresses of an image. A method that starts a new region returns the one that this ends.
pub struct Divider {
    pub region: Region,
    mapping: Option<Area>,
    /// The mapping is anonymous, and has no known owner.
    unnamed: bool,
    /// Where the region ends, if a mark said so.
    claimed_until: Option<u64>,
    after_guard: bool,
}

impl Divider {
    pub fn new() -> Self {
        let region = Region::new(Category::Anonymous, "unnamed", 0);
        Self { region, mapping: None, unnamed: false, claimed_until: None, after_guard: false }
    }

    /// Whether `run` lies within the present mapping.
    pub fn holds(&self, run: &Area) -> bool {
        self.mapping.as_ref().is_some_and(|mapping| mapping.start <= run.start && run.end <= mapping.end)
    }

    pub fn enter_mapping(&mut self, mapping: Area, executable: Option<&str>) -> Option<Region> {
        let category = Category::of(&mapping, executable);
        let neighbour = self.mapping.as_ref().filter(|last| last.end == mapping.start);
        let anonymous = mapping.name.is_empty();
        // A restart can make the program's last page anonymous too, so what comes before may be read-only.
        let is_static = anonymous
            && mapping.writable
            && self.region.category == Category::Program
            && neighbour.is_some_and(|last| !last.name.is_empty());
        self.after_guard = neighbour.is_some_and(|last| !last.accessible && last.end - last.start <= LARGEST_GUARD);
        (self.unnamed, self.claimed_until) = (anonymous && !is_static, None);
        let ended = match &*mapping.name {
            _ if is_static => Some(self.begin(Category::Program, "static data", mapping.start)),
            "" => Some(self.begin(category, "unnamed", mapping.start)),
            name if name == self.region.name && category == self.region.category => None,
            name => Some(self.begin(category, name, mapping.start)),
        };
        self.mapping = Some(mapping);
        ended
    }

    /// Call this before counting what lies at `address`: a `page`, or nothing where DMTCP left zeros out.
    pub fn enter(&mut self, address: u64, page: &[u8]) -> Option<Region> {
        if !self.unnamed {
            return None;
        }
        let claimed = self.claimed_until.is_some_and(|end| address < end);
        let in_pool = claimed && self.region.category == Category::Dmtcp;
        if in_pool || !claimed {
            if is_free_pool_block(address, page) {
                self.claimed_until = Some(address.saturating_add(2 * POOL_BLOCK));
                return (!in_pool).then(|| self.split(Category::Dmtcp, DMTCP_POOL, address));
            }
            if let Some((category, name, size)) = malloc_mark(address, page).filter(|_| !claimed) {
                self.claimed_until = Some(address.saturating_add(size));
                return Some(self.split(category, name, address));
            }
        }
        if !claimed && self.claimed_until.take().is_some() {
            return Some(self.split(Category::Anonymous, "unnamed", address));
        }
        // glibc puts a guard below a thread's stack, and the thread's descriptor at its top.
        if self.after_guard && has_thread_descriptor(address, page) {
            (self.region.category, self.region.name) = (Category::Stacks, "thread stack".into());
            (self.after_guard, self.claimed_until) = (false, Some(address.saturating_add(PAGE as u64)));
        }
        None
    }

    fn split(&mut self, category: Category, name: &str, address: u64) -> Region {
        self.after_guard = false;
        self.begin(category, name, address)
    }

    fn begin(&mut self, category: Category, name: &str, address: u64) -> Region {
        std::mem::replace(&mut self.region, Region::new(category, name, address))
    }
}

/// DMTCP chains the blocks of its pool: an unused one holds the address of the next, and nothing else.
fn is_free_pool_block(address: u64, page: &[u8]) -> bool {
    page.len() == PAGE && word(page, 0) == address.wrapping_add(POOL_BLOCK) && is_zero(&page[8..])
}

/// What glibc's `malloc` has mapped here, and its size.
fn malloc_mark(address: u64, page: &[u8]) -> Option<(Category, &'static str, u64)> {
    const IS_MAPPED: u64 = 2;
    let (first, second) = (word(page, 0), word(page, 8));
    if first == 0 && second % PAGE as u64 == IS_MAPPED && (64 << 10..1 << 44).contains(&second) {
        return Some((Category::Anonymous, "malloc block", second - IS_MAPPED));
    }
    // A thread's heap is aligned, and points to its arena, which sits just past the start of such a heap.
    let is_heap = address.is_multiple_of(ARENA) && first > ARENA && matches!(first % ARENA, 0x20 | 0x30);
    is_heap.then_some((Category::Heap, "thread heap", ARENA))
}

/// A descriptor is aligned, and points to itself with its first and third words.
fn has_thread_descriptor(address: u64, page: &[u8]) -> bool {
    (0..page.len()).step_by(64).any(|offset| {
        let own = address.wrapping_add(offset as u64);
        word(page, offset) == own && word(page, offset + 16) == own
    })
}

pub fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PAGE] = [0; PAGE];
    bytes == &ZEROS[..bytes.len()]
}

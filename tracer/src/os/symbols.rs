//! Finds symbols in the loaded objects by reading their tables.
//!
//! `dlsym` will not do: it locks and may allocate, and DMTCP's wrapper of it returns our own hook for `RTLD_NEXT`.
//!
//! Another thread may unload a library at any time, but none that was there at the start, and those come first. So a
//! search here is safe if it ends among those; `loader` walks the others under the loader's lock.

use core::ffi::{CStr, c_char};
use core::ops::Range;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use super::cells::Address;
use super::{arch, foreign};

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const HIDDEN_VERSION: u16 = 0x8000;

/// The public part of the loader's `struct link_map`.
#[repr(C)]
pub struct Link {
    base: usize,
    name: *const c_char,
    dynamic: usize,
    next: Option<&'static Link>,
}

#[repr(C)]
struct LoaderState {
    version: i32,
    first: Option<&'static Link>,
}

unsafe extern "C" {
    static _r_debug: LoaderState;
    static _DYNAMIC: usize;
}

fn links_from(first: Option<&'static Link>) -> impl Iterator<Item = &'static Link> {
    core::iter::successors(first, |link| link.next).filter(|link| !is_in_vdso(link.dynamic))
}

static VDSO: Address = Address::new();

/// Whether a table of an object's is the vDSO's. The loader still lists that when a restart by MANA has left it behind.
pub(super) fn is_in_vdso(table: usize) -> bool {
    VDSO.get() != 0 && table.wrapping_sub(VDSO.get()) < 4096
}

fn note_vdso(c_library: &Link) {
    if let Some(ask) = c_library.find(c"getauxval") {
        let errno = foreign::errno();
        // SAFETY: that is its signature.
        VDSO.set(unsafe { core::mem::transmute::<usize, extern "C" fn(u64) -> usize>(ask)(libc::AT_SYSINFO_EHDR) });
        foreign::set_errno(errno);
    }
}

fn links() -> impl Iterator<Item = &'static Link> {
    // SAFETY: the loader sets this before it runs any code of ours.
    links_from(unsafe { _r_debug.first })
}

pub fn executable() -> Option<&'static Link> {
    links().next()
}

#[inline(never)]
pub fn tracer() -> Option<&'static Link> {
    links().find(|link| link.dynamic == &raw const _DYNAMIC as usize)
}

#[inline(never)]
pub fn c_library() -> Option<&'static Link> {
    static FOUND: Address = Address::new();
    if FOUND.get() == 0 {
        let found = links().find(|link| link.find(c"gnu_get_libc_version").is_some())?;
        note_vdso(found);
        FOUND.set(found as *const Link as usize);
    }
    // SAFETY: the C library is never unloaded.
    Some(unsafe { &*(FOUND.get() as *const Link) })
}

/// glibc's own definition, which no preload comes before.
#[inline(never)]
pub fn in_c_library(name: &CStr) -> Option<usize> {
    c_library()?.find(name)
}

/// The definition that the program would use without the tracer, or would after the preloads before it. Only for a
/// name that one of the first libraries is known to define, or while no other thread runs.
#[inline(never)]
pub fn after_tracer(name: &CStr) -> Option<usize> {
    links_from(tracer()?.next).find_map(|link| link.find(name))
}

fn before_c_library() -> impl Iterator<Item = &'static Link> {
    let last = c_library();
    links().take_while(move |&link| last.is_some_and(|last| !core::ptr::eq(link, last)))
}

/// The first definition in the executable, a preload, or a library that comes before the C library.
#[inline(never)]
pub fn first(name: &CStr) -> Option<usize> {
    before_c_library().find_map(|link| link.find(name))
}

/// The first library before the C library that defines `name`.
pub fn first_to_define(name: &CStr) -> Option<&'static Link> {
    before_c_library().skip(1).find(|link| link.find(name).is_some())
}

/// Whether the program gets a function of the tracer's for `name`.
pub fn is_tracers(name: &CStr) -> bool {
    let own = tracer().map_or(0..0, |tracer| tracer.base..tracer.dynamic);
    first(name).is_some_and(|address| own.contains(&address))
}

impl Link {
    pub fn path(&self) -> &'static CStr {
        // SAFETY: the loader gives every object a name, and keeps it while the object is loaded.
        unsafe { CStr::from_ptr(self.name) }
    }

    #[inline(never)]
    pub fn find(&self, name: &CStr) -> Option<usize> {
        Symbols::of(self.base, self.dynamic).find(name)
    }

    /// Only for a shared library.
    pub fn object(&self) -> Object {
        // SAFETY: a shared library's first segment starts with its ELF header and holds its program headers.
        unsafe {
            let header = &*(self.base as *const Elf64_Ehdr);
            let first = (self.base + header.e_phoff as usize) as *const Elf64_Phdr;
            Object::new(self.base, core::slice::from_raw_parts(first, header.e_phnum.into()))
        }
    }
}

/// A loaded program or library. It must stay loaded while this is used.
pub struct Object {
    pub segments: &'static [Elf64_Phdr],
    pub symbols: Symbols,
}

impl Object {
    #[inline(never)]
    pub(super) fn new(base: usize, segments: &'static [Elf64_Phdr]) -> Self {
        let dynamic = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC);
        Self { segments, symbols: Symbols::of(base, dynamic.map_or(0, |segment| base + segment.p_vaddr as usize)) }
    }

    pub fn addresses(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.symbols.base + segment.p_vaddr as usize;
        start..start + segment.p_memsz as usize
    }

    /// The data that the loader made read-only after relocating it.
    pub fn relocated_constants(&self) -> Range<usize> {
        let segment = self.segments.iter().find(|segment| segment.p_type == libc::PT_GNU_RELRO);
        segment.map_or(0..0, |segment| self.addresses(segment))
    }

    pub fn is_tracer(&self) -> bool {
        self.symbols.dynamic == &raw const _DYNAMIC as usize
    }
}

/// The dynamic symbols of one object. A table that it lacks has the address 0.
pub struct Symbols {
    pub base: usize,
    dynamic: usize,
    symbols: usize,
    strings: usize,
    versions: usize,
    hashes: usize,
}

impl Symbols {
    #[inline(never)]
    fn of(base: usize, dynamic: usize) -> Self {
        let mut found = Self { base, dynamic, symbols: 0, strings: 0, versions: 0, hashes: 0 };
        (found.symbols, found.strings) = (found.table(DT_SYMTAB), found.table(DT_STRTAB));
        (found.versions, found.hashes) = (found.table(DT_VERSYM), found.table(DT_GNU_HASH));
        found
    }

    /// The value of `tag` in the dynamic section, or 0.
    #[inline(never)]
    pub(super) fn value(&self, tag: usize) -> usize {
        let mut entry = self.dynamic as *const [usize; 2];
        // SAFETY: the dynamic section is a list of pairs that ends with tag 0.
        while let Some(&[found @ (1..), value]) = unsafe { entry.as_ref() } {
            if found == tag {
                return value;
            }
            entry = entry.wrapping_add(1);
        }
        0
    }

    #[inline(never)]
    pub(super) fn table(&self, tag: usize) -> usize {
        let address = self.value(tag);
        // The loader relocates these in place, unless the section is read-only.
        if (1..self.base).contains(&address) { address + self.base } else { address }
    }

    /// The address that a call of `name` goes to.
    #[inline(never)]
    pub fn find(&self, name: &CStr) -> Option<usize> {
        let symbol = self.definition(name)?;
        if !is_indirect(symbol) {
            return Some(self.address(symbol));
        }
        // SAFETY: such a symbol is a function that returns the address to use.
        let choose = unsafe { core::mem::transmute::<usize, extern "C" fn(u64) -> usize>(self.address(symbol)) };
        Some(choose(arch::capabilities()))
    }

    pub fn address(&self, symbol: Symbol) -> usize {
        self.base.wrapping_add(symbol.read().st_value as usize)
    }

    pub fn name(&self, symbol: Symbol) -> &'static CStr {
        // SAFETY: a symbol's name is a place in the table of strings.
        unsafe { CStr::from_ptr((self.strings + symbol.read().st_name as usize) as *const c_char) }
    }

    pub(super) fn symbol(&self, index: usize) -> Symbol {
        Symbol(self.symbols + index * size_of::<Elf64_Sym>())
    }

    /// The default version of `name`, or else an old one.
    #[inline(never)]
    pub fn definition(&self, name: &CStr) -> Option<Symbol> {
        let mut found = None;
        for index in self.candidates(name) {
            let symbol = self.symbol(index);
            // SAFETY: the hash table gives indices into the table of versions too.
            let version = if self.versions == 0 { 0 } else { unsafe { *(self.versions as *const u16).add(index) } };
            let is_better = found.is_none() || version & HIDDEN_VERSION == 0;
            if symbol.read().st_shndx != 0 && is_better && self.name(symbol) == name {
                found = Some(symbol);
            }
        }
        found
    }

    /// The index of the symbol by which an object with GNU's kind of hash table refers to another's `name`.
    #[inline(never)]
    pub(super) fn import(&self, name: &CStr) -> Option<usize> {
        (1..if self.hashes == 0 { 0 } else { self.hash_word(1) }).find(|&index| self.name(self.symbol(index)) == name)
    }

    /// All that an object with GNU's kind of hash table defines.
    pub fn definitions(&self) -> impl Iterator<Item = Symbol> {
        (0..if self.hashes == 0 { 0 } else { self.hash_word(0) })
            .flat_map(|bucket| self.chain(bucket))
            .map(|index| self.symbol(index))
    }

    /// The symbols among which `name` must be.
    fn candidates(&self, name: &CStr) -> Range<usize> {
        if self.hashes == 0 {
            // SAFETY: the second word of the older kind of table is the number of symbols.
            return unsafe { (self.table(DT_HASH) as *const [u32; 2]).as_ref() }
                .map_or(0..0, |table| 0..table[1] as usize);
        }
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        (hash as usize).checked_rem(self.hash_word(0)).map_or(0..0, |bucket| self.chain(bucket))
    }

    #[inline(never)]
    fn chain(&self, bucket: usize) -> Range<usize> {
        let (bucket_count, first_hashed, buckets) = (self.hash_word(0), self.hash_word(1), 4 + 2 * self.hash_word(2));
        let start = self.hash_word(buckets + bucket);
        if start == 0 || start < first_hashed {
            return 0..0;
        }
        let mut last = start;
        while self.hash_word(buckets + bucket_count + last - first_hashed) & 1 == 0 {
            last += 1;
        }
        start..last + 1
    }

    #[inline(always)]
    fn hash_word(&self, index: usize) -> usize {
        // SAFETY: every index follows the layout that the table's own header states.
        unsafe { *(self.hashes as *const u32).add(index) as usize }
    }
}

/// The address of an entry in an object's table of symbols.
#[derive(Clone, Copy)]
pub struct Symbol(pub(super) usize);

impl Symbol {
    #[inline(always)]
    pub(super) fn read(self) -> Elf64_Sym {
        // SAFETY: it came from the table of an object that is still loaded.
        unsafe { *(self.0 as *const Elf64_Sym) }
    }

    /// Whether the loader passes it over.
    pub fn is_hidden(self) -> bool {
        self.read().st_info >> 4 == 0
    }
}

/// Whether the symbol's address is that of a function which chooses the real one.
pub(super) fn is_indirect(symbol: Symbol) -> bool {
    symbol.read().st_info & 0xf == STT_GNU_IFUNC
}

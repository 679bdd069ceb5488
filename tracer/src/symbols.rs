//! Finds symbols in the loaded objects by reading their tables.
//!
//! `dlsym` will not do: it locks and may allocate, and DMTCP's wrapper of it returns our own hook for `RTLD_NEXT`.

use core::ffi::{CStr, c_char};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

const DT_HASH: isize = 4;
const DT_STRTAB: isize = 5;
const DT_SYMTAB: isize = 6;
const DT_GNU_HASH: isize = 0x6fff_fef5;
const DT_VERSYM: isize = 0x6fff_fff0;
const STT_GNU_IFUNC: u8 = 10;
const HIDDEN_VERSION: u16 = 0x8000;

/// The public part of the loader's `struct link_map`.
#[repr(C)]
pub struct Object {
    base: usize,
    name: *const c_char,
    dynamic: *const [isize; 2],
    next: Option<&'static Object>,
}

#[repr(C)]
struct LoaderState {
    version: i32,
    first: Option<&'static Object>,
}

unsafe extern "C" {
    static _r_debug: LoaderState;
    static _DYNAMIC: [isize; 2];
}

fn objects_from(first: Option<&'static Object>) -> impl Iterator<Item = &'static Object> {
    core::iter::successors(first, |object| object.next)
}

fn objects() -> impl Iterator<Item = &'static Object> {
    // SAFETY: the loader sets this before it runs any code of ours.
    objects_from(unsafe { _r_debug.first })
}

pub fn own_object() -> Option<&'static Object> {
    objects().find(|object| object.dynamic == &raw const _DYNAMIC)
}

/// The definition that the program would use without the tracer, or would after the preloads before it.
#[inline(never)]
pub fn after_tracer(name: &CStr) -> Option<usize> {
    objects_from(own_object()?.next).find_map(|object| object.find(name))
}

#[inline(never)]
pub fn first(name: &CStr) -> Option<usize> {
    objects().find_map(|object| object.find(name))
}

pub fn c_library() -> Option<&'static Object> {
    objects().find(|object| object.find(c"gnu_get_libc_version").is_some())
}

impl Object {
    pub fn path(&self) -> &'static CStr {
        // SAFETY: the loader gives every object a name, and keeps it while the object is loaded.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// The start and length of the data that the loader made read-only after relocating it.
    pub fn relocated_constants(&self) -> Option<(usize, usize)> {
        // SAFETY: a shared library's first segment starts with its ELF header and holds its program headers.
        let segments = unsafe {
            let header = &*(self.base as *const Elf64_Ehdr);
            let first = (self.base + header.e_phoff as usize) as *const Elf64_Phdr;
            core::slice::from_raw_parts(first, header.e_phnum.into())
        };
        let segment = segments.iter().find(|segment| segment.p_type == libc::PT_GNU_RELRO)?;
        Some((self.base + segment.p_vaddr as usize, segment.p_memsz as usize))
    }

    fn table<T>(&self, tag: isize) -> Option<*const T> {
        // SAFETY: the dynamic section is a list of pairs that ends with tag 0.
        let entries = (0..).map(|index| unsafe { *self.dynamic.add(index) });
        let [_, address] = entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?;
        // The loader relocates these in place, unless the section is read-only.
        Some((address as usize + if (address as usize) < self.base { self.base } else { 0 }) as *const T)
    }

    /// The default version of `name`, or else an old one.
    #[inline(never)]
    pub fn find(&self, name: &CStr) -> Option<usize> {
        if self.dynamic.is_null() {
            return None;
        }
        let (symbols, strings) = (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<c_char>(DT_STRTAB)?);
        let versions = self.table::<u16>(DT_VERSYM);
        let mut found = None;
        for index in self.candidates(name)? {
            // SAFETY: the hash table gives indices into the symbol and version tables, and those into the strings.
            let (symbol, its_name, version) = unsafe {
                let symbol = &*symbols.add(index);
                let version = versions.map_or(0, |versions| *versions.add(index));
                (symbol, CStr::from_ptr(strings.add(symbol.st_name as usize)), version)
            };
            if symbol.st_shndx != 0 && its_name == name && (found.is_none() || version & HIDDEN_VERSION == 0) {
                found = Some(symbol);
            }
        }
        let address = self.base + found?.st_value as usize;
        if found?.st_info & 0xf != STT_GNU_IFUNC {
            return Some(address);
        }
        // SAFETY: such a symbol is a function that returns the address to use.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(address)() })
    }

    /// The symbols among which `name` must be.
    fn candidates(&self, name: &CStr) -> Option<core::ops::Range<usize>> {
        let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
            // SAFETY: the second word of the older kind of table is the number of symbols.
            return self.table::<u32>(DT_HASH).map(|table| 0..unsafe { *table.add(1) } as usize);
        };
        // SAFETY: every index below follows the layout that the table's own header states.
        let word = |index: usize| unsafe { *table.add(index) } as usize;
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let (bucket_count, first_hashed, buckets) = (word(0), word(1), 4 + 2 * word(2));
        let start = word(buckets + (hash as usize).checked_rem(bucket_count)?);
        if start == 0 || start < first_hashed {
            return None;
        }
        let last = (start..).find(|index| word(buckets + bucket_count + index - first_hashed) & 1 == 1)?;
        Some(start..last + 1)
    }
}

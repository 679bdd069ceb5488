//! Changes what a name stands for in the objects that are loaded. Only their private copies of pages change.

use core::ffi::CStr;
use core::mem::offset_of;
use core::ops::Range;

use ckptrace_shared::programs::is_among;
use libc::Elf64_Sym;

use super::arch::page_bytes;
use super::cells::Address;
use super::symbols::{self, Object, Symbol};
use super::{loader, memory};

const DT_PLTRELSZ: usize = 2;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// Writes words of one object, whatever their protection, and puts that back when it is dropped.
pub struct Editor<'a> {
    object: &'a Object,
    /// A whole segment at a time, so that the kernel does not split its mapping.
    unlocked: Range<usize>,
    protection: i32,
}

impl<'a> Editor<'a> {
    pub fn new(object: &'a Object) -> Self {
        Self { object, unlocked: 0..0, protection: 0 }
    }

    /// Says whether the system allowed it.
    ///
    /// # Safety
    /// The word must be the object's, and a thread that reads it meanwhile must do well with either value.
    #[inline(never)]
    pub unsafe fn write(&mut self, word: usize, value: usize) -> bool {
        if !self.unlocked.contains(&word) && self.unlock(word).is_none() {
            return false;
        }
        // SAFETY: the caller vouches for the word, which is writable now.
        unsafe { &*(word as *const Address) }.set(value);
        true
    }

    fn unlock(&mut self, word: usize) -> Option<()> {
        self.lock();
        let page = |address: usize| address & !(page_bytes() - 1);
        let constants = self.object.relocated_constants();
        let (mut pages, mut protection) = (page(constants.start)..page(constants.end), libc::PROT_READ);
        if !pages.contains(&word) {
            let mut segments = self.object.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
            let segment = segments.find(|segment| self.object.addresses(segment).contains(&word))?;
            if segment.p_flags & libc::PF_W != 0 {
                return Some(());
            }
            let addresses = self.object.addresses(segment);
            pages = page(addresses.start)..addresses.end;
            protection |= if segment.p_flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
        }
        // SAFETY: the pages only gain a permission.
        unsafe { memory::protect(pages.start, pages.len(), protection | libc::PROT_WRITE) }.ok()?;
        (self.unlocked, self.protection) = (pages, protection);
        Some(())
    }

    #[inline(never)]
    fn lock(&mut self) {
        let pages = core::mem::take(&mut self.unlocked);
        if !pages.is_empty() {
            // SAFETY: this is the protection that the loader gave them.
            _ = unsafe { memory::protect(pages.start, pages.len(), self.protection) };
        }
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        self.lock();
    }
}

/// Makes the tracer's own copies and comparisons call glibc directly. ThreadSanitizer intercepts them, and since it
/// cannot see the tracer's atomics, it would report races in the ring and fail the program.
#[inline(never)]
pub fn bypass_interceptors() {
    let Some(tracer) = symbols::tracer().map(symbols::Link::object) else { return };
    let (own, mut editor) = (&tracer.symbols, Editor::new(&tracer));
    for (table, bytes) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
        for index in 0..own.value(bytes) / 24 {
            // SAFETY: each entry is an offset in the object, a symbol with a type, and an addend.
            let [offset, symbol_and_type, _] = unsafe { *(own.table(table) as *const [usize; 3]).add(index) };
            let name = own.name(own.symbol(symbol_and_type >> 32));
            if !name.is_empty()
                && is_among(name.to_bytes(), "memcpy memmove memset memcmp bcmp memchr strlen strnlen")
                && symbols::first(name).is_some()
                && let Some(glibcs) = symbols::in_c_library(name)
            {
                // SAFETY: the word is the tracer's reference to that name, and both functions do the same.
                unsafe { editor.write(own.base + offset, glibcs) };
            }
        }
    }
}

/// Makes the editor's object call `hook` where it would call `function` by this `name`. The name itself stays.
///
/// # Safety
/// `hook` must stand in for `function`, which must be what the loader finds first by that name.
#[inline(never)]
pub unsafe fn rebind(editor: &mut Editor, name: &CStr, function: usize, hook: usize) {
    let object = editor.object;
    let (symbols, is_own) = (&object.symbols, |to| object.segments.iter().any(|it| object.addresses(it).contains(&to)));
    let Some(import) = symbols.import(name) else { return };
    for (table, bytes, skipped) in [(DT_RELA, DT_RELASZ, symbols.value(DT_RELACOUNT)), (DT_JMPREL, DT_PLTRELSZ, 0)] {
        let entries = symbols.table(table) as *const [usize; 3];
        for index in skipped..symbols.value(bytes) / 24 {
            // SAFETY: each entry is an offset in the object, a symbol with a type, and an addend.
            let [offset, symbol_and_type, _] = unsafe { *entries.add(index) };
            let word = symbols.base.wrapping_add(offset);
            if symbol_and_type >> 32 == import && word.is_multiple_of(8) {
                // SAFETY: the loader has written there. A word that is not bound yet leads into its own object.
                unsafe {
                    let bound = (*(word as *const Address)).get();
                    _ = (bound == function || table == DT_JMPREL && is_own(bound)) && editor.write(word, hook);
                }
            }
        }
    }
}

/// Redirects functions by their names. The symbol itself is changed, so the loader goes on deciding who may see it,
/// and `dlsym` and later libraries get the new address. [`Redirections::finish`] mends the references made before.
pub struct Redirections {
    /// Each is an old address and its new one.
    pairs: [[usize; 2]; 256],
    count: usize,
    has_failed: bool,
}

impl Redirections {
    pub fn new() -> Self {
        Self { pairs: [[0; 2]; _], count: 0, has_failed: false }
    }

    /// # Safety
    /// The symbol must be one of the editor's object, and `hook` must stand in for its function.
    #[inline(never)]
    pub unsafe fn redirect(&mut self, editor: &mut Editor, symbol: Symbol, hook: usize) {
        let symbols = &editor.object.symbols;
        let (old, value) = (symbols.address(symbol), hook.wrapping_sub(symbols.base));
        // SAFETY: the caller vouches for both functions.
        let is_done =
            !symbols::is_indirect(symbol) && unsafe { editor.write(symbol.0 + offset_of!(Elf64_Sym, st_value), value) };
        self.note(is_done, [old, hook]);
    }

    /// Makes it as if nobody defined the symbol.
    ///
    /// # Safety
    /// The symbol must be one of the editor's object.
    pub unsafe fn hide(&mut self, editor: &mut Editor, symbol: Symbol) {
        const BINDING: usize = 0xf0 << (8 * offset_of!(Elf64_Sym, st_info));
        // SAFETY: the symbol's first word holds its binding, and the loader passes over a local one.
        let is_done = unsafe { editor.write(symbol.0, *(symbol.0 as *const usize) & !BINDING) };
        self.note(is_done, [editor.object.symbols.address(symbol), 0]);
    }

    #[inline(never)]
    fn note(&mut self, is_done: bool, pair: [usize; 2]) {
        if is_done && self.pairs().last() == Some(&pair) {
            return;
        }
        match self.pairs.get_mut(self.count).filter(|_| is_done) {
            Some(place) => (*place, self.count) = (pair, self.count + 1),
            None => self.fail(),
        }
    }

    fn pairs(&self) -> &[[usize; 2]] {
        self.pairs.get(..self.count).unwrap_or_default()
    }

    pub fn fail(&mut self) {
        self.has_failed = true;
    }

    /// Says whether every name and every reference to it could be changed.
    pub fn finish(&mut self) -> bool {
        if self.count > 0 {
            loader::for_each_object(&mut |object| {
                let (symbols, mut editor) = (&object.symbols, Editor::new(object));
                // The relocations that name no symbol come first, and can be millions.
                self.mend(&mut editor, symbols.table(DT_RELA), symbols.value(DT_RELASZ), symbols.value(DT_RELACOUNT));
                self.mend(&mut editor, symbols.table(DT_JMPREL), symbols.value(DT_PLTRELSZ), 0);
            });
        }
        !self.has_failed
    }

    #[inline(never)]
    fn mend(&mut self, editor: &mut Editor, table: usize, bytes: usize, skipped: usize) {
        let (lowest, highest) =
            self.pairs().iter().fold((usize::MAX, 0), |(low, high), &[old, _]| (low.min(old), high.max(old)));
        for index in skipped..bytes / 24 {
            // SAFETY: each entry is an offset in the object, a symbol with a type, and an addend.
            let [offset, symbol_and_type, _] = unsafe { *(table as *const [usize; 3]).add(index) };
            let word = editor.object.symbols.base.wrapping_add(offset);
            if symbol_and_type >> 32 == 0 || !word.is_multiple_of(8) {
                continue;
            }
            // SAFETY: the loader has written there.
            let bound = unsafe { &*(word as *const Address) }.get();
            if (lowest..=highest).contains(&bound)
                && let Some(&[_, new]) = self.pairs().iter().find(|[old, _]| *old == bound)
            {
                // SAFETY: the word refers to a name that now stands for `new`.
                self.has_failed |= !unsafe { editor.write(word, new) };
            }
        }
    }
}

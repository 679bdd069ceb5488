//! One loaded copy of HDF5, and the questions that the tracer asks it. No header of HDF5's is needed: since 1.10, every
//! identifier has 64 bits.

use ckptrace_shared::event::Op;

use crate::hooks::pool::{self, GROUPS};
use crate::os::cells::{Address, Count, Flag};
use crate::os::symbols::Symbols;

macro_rules! functions {
    ($($name:ident)*) => {
        #[derive(Clone, Copy)]
        #[allow(non_camel_case_types)]
        pub enum Function { $($name),* }

        const NAMES: &str = concat!($(stringify!($name), "\0"),*);
        const FUNCTIONS: usize = [$(Function::$name),*].len();
    };
}

functions! {
    H5Dget_access_plist H5Dget_chunk_storage_size H5Dget_create_plist H5Dget_space H5Dget_type
    H5Eauto_is_v2 H5Eclear2 H5Eget_auto1 H5Eget_auto2 H5Eget_current_stack H5Eget_num H5Eset_auto1 H5Eset_auto2
    H5Eset_current_stack H5Fget_name H5Iget_name H5Iget_type
    H5Pclose H5Pget_chunk H5Pget_chunk_cache H5Pget_dxpl_mpio H5Pget_filter2 H5Pget_layout H5Pget_nfilters
    H5Sclose H5Sget_select_bounds H5Sget_select_npoints H5Sget_simple_extent_dims H5Tclose H5Tget_size
}

pub struct Library {
    /// Each is 0 if this copy lacks it.
    functions: [Address; FUNCTIONS],
    /// Changes when identifiers may have begun again.
    pub life: Count,
    /// Changes when a dataset's shape may have.
    pub resizes: Count,
    /// Some open dataset may have no path, for which HDF5 would search its whole file.
    pub may_search: Flag,
    pub slow_searches: Count,
    /// Some file's metadata is read by all ranks together, so a search by one of them could wait for ever.
    pub shares_metadata: Flag,
}

#[unsafe(link_section = ".sbss.slots")]
// SAFETY: all fields are atomics.
static LIBRARIES: [Library; GROUPS] = unsafe { core::mem::zeroed() };
/// Numbers the lives of all copies.
static LIVES: Count = Count::new();

/// `H5P_DEFAULT`, `H5S_ALL` and `H5E_DEFAULT`.
pub const DEFAULT: usize = 0;

impl Library {
    pub fn of(group: usize) -> &'static Self {
        &LIBRARIES[group % GROUPS]
    }

    pub fn adopt(group: usize, symbols: &Symbols) -> bool {
        let library = Self::of(group);
        for (function, name) in library.functions.iter().zip(pool::names_in(NAMES)) {
            function.set(symbols.find(name).unwrap_or(0));
        }
        library.begin_life();
        // This came with 1.10. To ask for the version would start the library before the program does.
        symbols.definition(c"H5Drefresh").is_some()
    }

    pub fn begin_life(&self) {
        self.life.set(LIVES.increment());
    }

    /// Calls a function that returns 64 bits. An absent one fails.
    #[inline(never)]
    pub fn ask(&self, function: Function, arguments: &[usize]) -> isize {
        type Any = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> isize;
        let at = |index| arguments.get(index).copied().unwrap_or(0);
        // SAFETY: the address is 0 or that of a function which takes up to eight integers, and ignores any more.
        let function = unsafe { core::mem::transmute::<usize, Option<Any>>(self.functions[function as usize].get()) };
        function.map_or(-1, |function| function(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)))
    }

    /// As [`Self::ask`], of one identifier.
    #[inline(never)]
    pub fn ask_of(&self, function: Function, id: usize) -> isize {
        self.ask(function, &[id])
    }

    /// Gives `visit` what `open` returns for `id`, and closes that again.
    #[inline(never)]
    pub fn with(&self, open: Function, id: usize, close: Function, visit: &mut dyn FnMut(usize)) {
        if let opened @ 1.. = self.ask_of(open, id) {
            visit(opened as usize);
            self.ask_of(close, opened as usize);
        }
    }

    /// The operation of a transfer with the property list `list`.
    pub fn collective_form(&self, op: Op, list: usize) -> Op {
        let mut is_collective = 0i32;
        if list != DEFAULT {
            self.ask(Function::H5Pget_dxpl_mpio, &[list, &raw mut is_collective as usize]);
        }
        match (op, is_collective) {
            (Op::Hdf5Write, 1) => Op::Hdf5WriteAll,
            (Op::Hdf5Read, 1) => Op::Hdf5ReadAll,
            _ => op,
        }
    }

    /// Runs `ask`, and puts back the error stack, which nearly every call empties.
    #[inline(never)]
    pub fn keeping_errors(&self, ask: &mut dyn FnMut()) {
        let kept =
            (self.ask_of(Function::H5Eget_num, DEFAULT) > 0).then(|| self.ask(Function::H5Eget_current_stack, &[]));
        ask();
        kept.filter(|&stack| stack > 0)
            .inspect(|&stack| _ = self.ask_of(Function::H5Eset_current_stack, stack as usize));
    }

    /// Runs `ask`, whose calls may fail, without the program's error handler. It leaves the error stack empty.
    #[inline(never)]
    pub fn in_silence(&self, ask: &mut dyn FnMut()) {
        use Function::{H5Eauto_is_v2, H5Eclear2, H5Eget_auto1, H5Eget_auto2, H5Eset_auto1, H5Eset_auto2};
        let (mut is_second_form, mut handler, mut data) = (1u32, 0usize, 0usize);
        self.ask(H5Eauto_is_v2, &[DEFAULT, &raw mut is_second_form as usize]);
        // The first form takes no stack.
        let (get, set, skipped) =
            if is_second_form == 0 { (H5Eget_auto1, H5Eset_auto1, 1) } else { (H5Eget_auto2, H5Eset_auto2, 0) };
        let is_known =
            self.ask(get, &[DEFAULT, &raw mut handler as usize, &raw mut data as usize][skipped..]) as i32 >= 0;
        if is_known {
            self.ask(set, &[]);
            ask();
            self.ask(set, &[DEFAULT, handler, data][skipped..]);
        }
        self.ask_of(H5Eclear2, DEFAULT);
    }
}

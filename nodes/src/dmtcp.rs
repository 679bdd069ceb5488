//! DMTCP's own functions. They are found by name, so that one which is missing gets a reason and not a loader's error.

use core::ffi::{CStr, c_char, c_void};
use core::marker::PhantomData;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ckptrace_shared::programs::base_name;
use ckptrace_shared::several_nodes as names;

use crate::store::CppString;

/// The definition that the process would use without this library. `F` is its type.
pub struct Function<F> {
    /// The first of them that is defined counts.
    names: &'static [&'static CStr],
    /// Where it is looked for; `None` for any library after this one.
    library: Option<&'static CStr>,
    address: AtomicUsize,
    signature: PhantomData<F>,
}

macro_rules! functions {
    ($($function:ident: $signature:ty = $names:expr, $library:expr;)*) => {
        $(pub static $function: Function<$signature> =
            Function { names: &$names, library: $library, address: AtomicUsize::new(0), signature: PhantomData };)*

        /// Looking takes the loader's lock, which a suspended thread may hold during a checkpoint.
        pub fn find_all() {
            $($function.find();)*
            // Relaxed: the constructor stores it before there is a second thread.
            MUST_SAVE.store(look_for(c"dmtcp_must_ckpt_file", None), Relaxed);
        }
    };
}

functions! {
    LOCAL_BARRIER: extern "C" fn(*const c_char) = [names::LOCAL_BARRIER], None;
    GENERATION: extern "C" fn() -> u32 = [names::GENERATION], None;
    STORE_REQUEST: extern "C" fn(i32, &CppString, &CppString, i64, &mut i64) -> i32 = names::STORE_REQUEST, None;
    LOCAL_ADDRESS: extern "C" fn(&mut libc::in_addr) = [names::LOCAL_ADDRESS], None;
    IS_RUNNING: extern "C" fn() -> i32 = [names::IS_RUNNING], None;
    BIND: extern "C" fn(*mut c_void, *const libc::sockaddr_in, i32) -> bool = [names::BIND], None;
    LAUNCH_OPTIONS: extern "C" fn() -> *mut *const c_char = [names::LAUNCH_OPTIONS], None;
    DRAIN: extern "C" fn(*mut c_void, f64) = [c"_ZN5jalib19JMultiSocketProgram14monitorSocketsEd"], None;
    SET_TIMER: extern "C" fn(*mut c_void, f64) = [c"_ZN5jalib19JMultiSocketProgram18setTimeoutIntervalEd"], None;
    LOOK_AT_SOCKETS: extern "C" fn(*mut c_void) = [c"_ZN5dmtcp19KernelBufferDrainer17onTimeoutIntervalEv"], None;
    LOOK_AT_SSH: extern "C" fn(*mut c_void) = [c"_ZN5dmtcp10SSHDrainer17onTimeoutIntervalEv"], None;
    SCAN: extern "C" fn(usize, usize, &mut usize) -> bool = [c"_ZN5dmtcp4Util22scanOccupiedRangeBatchEmmPm"], None;
    CLOSE_RANGE: extern "C" fn(u32, u32, i32) -> i32 = [c"close_range"], None;
    STATE: extern "C" fn() -> i32 = [c"_ZN5dmtcp11WorkerState12currentStateEv"], None;
    EXEC: extern "C" fn(*const c_char, usize, usize) -> i32 = [c"dmtcp_execvpe"], None;
    FORK: extern "C" fn() -> libc::pid_t = [c"fork"], None;
    // DMTCP's own `syscall` would turn a fork back into its `fork`.
    SYSCALL: unsafe extern "C" fn(i64, ...) -> i64 = [c"syscall"], Some(c"libc.so");
}

static MUST_SAVE: AtomicUsize = AtomicUsize::new(0);

/// The hook by which a later plugin tells DMTCP to save a file, if there is one.
pub fn users_choice_of_files() -> Option<extern "C" fn(*const c_char) -> i32> {
    // SAFETY: it is 0 or the address of such a hook. Relaxed: it never changes after the constructor.
    unsafe { core::mem::transmute::<usize, Option<extern "C" fn(*const c_char) -> i32>>(MUST_SAVE.load(Relaxed)) }
}

impl<F: Copy> Function<F> {
    pub fn get(&self) -> F {
        match self.find() {
            // SAFETY: it takes nothing, and does not return.
            0 => unsafe { libc::abort() },
            // SAFETY: `F` is the type of the function at that address.
            address => unsafe { core::mem::transmute_copy(&address) },
        }
    }

    /// It does not look, and so is fit for a checkpoint.
    pub fn exists(&self) -> bool {
        // Relaxed: the constructor has stored it, before there was a second thread.
        self.address.load(Relaxed) != 0
    }

    /// 0 if there is none.
    fn find(&self) -> usize {
        // Relaxed, all three: threads that race store the same address.
        if self.address.load(Relaxed) == 0 {
            let found = self.names.iter().map(|name| look_for(name, self.library)).find(|&address| address != 0);
            self.address.store(found.unwrap_or(0), Relaxed);
        }
        self.address.load(Relaxed)
    }
}

/// Not by `dlsym` itself: in DMTCP's wrapper of it, the next library is the one after the wrapper's.
#[inline(never)]
fn look_for(name: &CStr, library: Option<&CStr>) -> usize {
    let (finder, place) = match library {
        Some(library) => (names::FIND_IN_LIBRARY, library.as_ptr().cast()),
        None => (c"dmtcp_dlsym", libc::RTLD_NEXT.cast_const()),
    };
    type Finder = Option<extern "C" fn(*const c_void, *const c_char) -> usize>;
    // SAFETY: both finders have that signature, and the names end with a zero byte.
    unsafe {
        let finder = core::mem::transmute::<*mut c_void, Finder>(libc::dlsym(libc::RTLD_DEFAULT, finder.as_ptr()));
        // A DMTCP without its finder is unknown, or absent. The program's `fork` must be passed on all the same.
        finder.map_or_else(|| libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) as usize, |find| find(place, name.as_ptr()))
    }
}

/// Whether `name` is among the symbols or the texts of DMTCP's libraries.
pub fn has_name(mut name: &CStr) -> bool {
    unsafe extern "C" fn look_in(object: *mut libc::dl_phdr_info, _: usize, name: *mut c_void) -> i32 {
        // SAFETY: the loader passes a loaded object, and `has_name` the name. Only its mapped segments are read.
        unsafe {
            let (object, name) = (&*object, (*name.cast::<&CStr>()).to_bytes_with_nul());
            let holds_name = |segment: &libc::Elf64_Phdr| {
                let (start, length) =
                    ((object.dlpi_addr + segment.p_vaddr) as *const c_void, segment.p_filesz as usize);
                segment.p_type == libc::PT_LOAD
                    && segment.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R
                    && !libc::memmem(start, length, name.as_ptr().cast(), name.len()).is_null()
            };
            let is_dmtcps = base_name(CStr::from_ptr(object.dlpi_name).to_bytes()).starts_with(b"libdmtcp");
            let segments = core::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (is_dmtcps && segments.iter().any(holds_name)).into()
        }
    }
    // SAFETY: the name outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(look_in), (&raw mut name).cast()) != 0 }
}

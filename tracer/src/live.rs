//! The state of the present stream. The kernel zeroes it in the child of any fork, even a raw one.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use crate::sys;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// No hook has run in this process yet.
    New,
    Starting,
    Running,
    /// The ending is written and the ring is unlinked, so each further event goes to the file at once.
    Ended,
    Off,
}

/// A value that threads share with no order between it and other memory: a flag, a counter, or a fact that
/// [`Live::set_phase`] publishes. Relaxed suffices, since the only race to prevent is a torn value.
#[repr(transparent)]
pub struct Loose<A>(A);

macro_rules! loose {
    ($($atomic:ident $value:ident $zero:literal),*) => {$(
        impl Loose<$atomic> {
            pub const fn new() -> Self {
                Self($atomic::new($zero))
            }

            #[inline(always)]
            pub fn get(&self) -> $value {
                self.0.load(Relaxed)
            }

            #[inline(always)]
            pub fn set(&self, value: $value) {
                self.0.store(value, Relaxed);
            }
        }
    )*};
}

loose!(AtomicBool bool false, AtomicU32 u32 0, AtomicU64 u64 0, AtomicUsize usize 0);

pub type Flag = Loose<AtomicBool>;
pub type Count = Loose<AtomicU32>;
pub type Number = Loose<AtomicU64>;
pub type Address = Loose<AtomicUsize>;

impl Flag {
    /// Sets it, and says whether this call was the one that did.
    pub fn raise(&self) -> bool {
        !self.0.swap(true, Relaxed)
    }
}

impl Count {
    /// Returns the new value.
    pub fn increment(&self) -> u32 {
        self.0.fetch_add(1, Relaxed).wrapping_add(1)
    }
}

impl Number {
    /// Returns the value before.
    #[inline(always)]
    pub fn add(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed)
    }

    pub fn swap(&self, value: u64) -> u64 {
        self.0.swap(value, Relaxed)
    }
}

impl Address {
    /// Changes it from `from` to `to`, and says whether this call did.
    pub fn hand_over(&self, from: usize, to: usize) -> bool {
        // AcqRel: of two threads that race for it only one wins, and that one sees what the last holder wrote.
        self.0.compare_exchange(from, to, AcqRel, Acquire).is_ok()
    }
}

/// A table that is mapped when it is first needed, since DMTCP saves even untouched memory.
pub struct LazyTable<T, const N: usize>(Address, PhantomData<fn() -> T>);

impl<T, const N: usize> LazyTable<T, N> {
    pub const fn new() -> Self {
        Self(Address::new(), PhantomData)
    }

    /// Empty until [`LazyTable::get`] has succeeded.
    #[inline(always)]
    pub fn existing(&self) -> &[T] {
        // SAFETY: the address is 0, or that of `N` entries which are never unmapped.
        unsafe { (self.0.get() as *const [T; N]).as_ref() }.map_or(&[], |entries| entries)
    }

    /// Empty if there is no memory.
    ///
    /// # Safety
    /// Zeros must be a valid `T`, and threads must agree among themselves on who changes an entry.
    pub unsafe fn get(&self) -> &[T] {
        if self.0.get() == 0
            && let Ok(address) = sys::map_zeros(size_of::<[T; N]>())
            && !self.0.hand_over(0, address)
        {
            // SAFETY: another thread was first, so nobody has seen this one.
            unsafe { sys::unmap(address, size_of::<[T; N]>()) };
        }
        self.existing()
    }

    pub fn forget(&self) {
        self.0.set(0);
    }
}

/// A value that changes only while one thread starts a stream and no other is let past [`crate::call::enter`].
pub struct SetAtStart<T>(UnsafeCell<T>);

// SAFETY: `change` requires that nothing else uses the value meanwhile.
unsafe impl<T: Sync> Sync for SetAtStart<T> {}

impl<T> SetAtStart<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub fn get(&self) -> &T {
        // SAFETY: no `&mut` exists outside `change`.
        unsafe { &*self.0.get() }
    }

    /// # Safety
    /// No other thread may run tracer code that reads the value.
    pub unsafe fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the caller rules out other uses.
        change(unsafe { &mut *self.0.get() })
    }
}

#[repr(C, align(4096))]
pub struct Live {
    stamp: AtomicU32,
    /// Numbers the streams that have used this memory, across forks and restarts.
    pub era: Count,
    phase: AtomicU8,
    pub uses_counter: Flag,
    /// The trace has reached its size limit.
    pub is_full: Flag,
    pub ring_is_shared: Flag,
    pub pid: Count,
    pub ring: Address,
    /// The tick at which all lanes are next written out.
    pub flush_at: Number,
    pub bytes_written: Number,
}

// A section of its own, or the page would split the other zeroed data into two more mappings for DMTCP to save.
#[unsafe(link_section = ".sbss")]
pub static LIVE: Live = Live {
    stamp: AtomicU32::new(0),
    era: Count::new(),
    phase: AtomicU8::new(Phase::New as u8),
    uses_counter: Flag::new(),
    is_full: Flag::new(),
    ring_is_shared: Flag::new(),
    pid: Count::new(),
    ring: Address::new(),
    flush_at: Number::new(),
    bytes_written: Number::new(),
};

/// Outlives a fork, so that a child never repeats a stamp that its thread remembers.
static STAMPS: Count = Count::new();

impl Live {
    #[inline(always)]
    pub fn stamp(&self) -> u32 {
        // Acquire: a thread that sees a stamp must not then see the state from before it, and cache that.
        self.stamp.load(Acquire)
    }

    /// Sends every thread through the slow path once, to see what has changed.
    pub fn announce(&self) {
        // Release: pairs with `stamp`.
        self.stamp.store(STAMPS.increment(), Release);
    }

    pub fn phase(&self) -> Phase {
        // Acquire: a thread that sees `Running` must not see the ring or the settings half made.
        let phase = self.phase.load(Acquire);
        // SAFETY: only values of `Phase` are stored, and the kernel's zero is `New`.
        unsafe { core::mem::transmute::<u8, Phase>(phase) }
    }

    pub fn set_phase(&self, phase: Phase) {
        // Release: pairs with `phase`.
        self.phase.store(phase as u8, Release);
        self.announce();
    }

    /// Says whether this thread was the one that made the change.
    pub fn advance(&self, from: Phase, to: Phase) -> bool {
        // Acquire: as in `phase`. The exchange itself keeps two threads from both starting or ending a stream.
        let changed = self.phase.compare_exchange(from as u8, to as u8, Acquire, Relaxed).is_ok();
        if changed {
            self.announce();
        }
        changed
    }

    pub fn wipe_on_fork(&self) -> sys::Result<()> {
        // SAFETY: the value has a page to itself, and zeros are its initial state.
        unsafe { sys::advise(self as *const Self as usize, size_of::<Self>(), libc::MADV_WIPEONFORK) }
    }
}

//! Values that threads share without a lock.

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

/// A value with no order between it and other memory: a flag, a counter, or a fact that something else publishes.
/// Relaxed suffices, since the only race to prevent is a torn value.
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

    pub fn raise_to(&self, least: u32) {
        self.0.fetch_max(least, Relaxed);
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

/// A value that changes only while one thread starts a stream, and no other is let into the tracer.
pub struct SetAtStart<T>(UnsafeCell<T>);

// SAFETY: `change` requires that nothing else uses the value meanwhile.
unsafe impl<T: Sync> Sync for SetAtStart<T> {}

impl<T> SetAtStart<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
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

    /// # Safety
    /// As for [`SetAtStart::change`].
    pub unsafe fn set(&self, value: T) {
        // SAFETY: the caller rules out other uses.
        unsafe { self.0.get().write(value) }
    }
}

//! Descriptors that a thread has got, at a moment that the logs do not tell.
//!
//! The logs of `strace -ff` are merged by time. But a call gets its descriptor at any time between its start and its
//! thread's next call, and until then the number may be another thread's. So it enters the table as late as it can.

use super::files::Descriptor;

#[derive(Clone)]
pub struct Claim {
    pub thread: u32,
    pub fd: u32,
    /// `None` if the log does not tell what it stands for.
    pub descriptor: Option<Descriptor>,
}

#[derive(Clone, Default)]
pub struct Claims(Vec<Claim>);

impl Claims {
    pub fn add(&mut self, claim: Claim) {
        self.0.push(claim);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The latest that `is_due`. An earlier claim on the same number is that of a call that is still blocked.
    #[inline]
    pub fn take(&mut self, is_due: impl Fn(&Claim) -> bool) -> Option<Claim> {
        self.0.iter().rposition(is_due).map(|place| self.0.remove(place))
    }

    pub fn drop_on_exec(&mut self) {
        self.0.retain(|claim| claim.descriptor.as_ref().is_some_and(|descriptor| !descriptor.closes_on_exec));
    }

    pub fn weight(&self) -> usize {
        self.0.capacity() * size_of::<Claim>()
    }
}

//! Freeing a large job takes a second, which nobody should wait for.

use std::ops::Deref;

/// Drops its value on another thread, if one can be started.
pub struct DroppedAside<T: Send + 'static>(Option<T>);

impl<T: Send> DroppedAside<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for DroppedAside<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until the drop")
    }
}

impl<T: Send> Drop for DroppedAside<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        _ = std::thread::Builder::new().spawn(move || drop(value));
    }
}

//! Figures that come in pairs, for reads and for writes.

use ckptrace_shared::event::Direction;

/// Something for each direction. Index it with `direction as usize`, [`READ`] or [`WRITE`].
pub type Both<T> = [T; 2];
pub const READ: usize = Direction::Read as usize;
pub const WRITE: usize = Direction::Write as usize;

//! How a job stands now: what protects it, and what it would lose.

mod describe;
mod figures;
mod progress;
mod room;
mod watch;

pub use self::figures::*;
pub use self::watch::Watch;

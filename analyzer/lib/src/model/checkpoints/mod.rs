//! Finds the checkpoints and restarts of a job, whoever took them.
//!
//! [`history`] joins those of `dmtcp` and of the `application`, which know nothing of each other. Both hand what each
//! save left to the `judge`. Code outside this folder never asks who took a checkpoint: it asks for its [`Traits`].

mod application;
mod checkpointers;
mod disk;
mod dmtcp;
mod folders;
mod found;
mod history;
mod judge;
mod phases;
mod totals;
mod traits;

pub use self::application::{add_unseen_renames, recognise};
pub use self::dmtcp::align_clocks;
pub use self::history::{History, history};
pub use self::judge::Reach;
pub use self::traits::Tool;

//! The one folder that a replay writes in, and its removal however the replay ends.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use nix::sys::statvfs::statvfs;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use tempfile::TempDir;

use crate::text;

pub struct Scratch {
    folder: TempDir,
    /// The signal that has asked us to stop, or 0.
    signal: Arc<AtomicUsize>,
    pub in_memory: bool,
    free: u64,
}

/// Others use the storage too, so it is never filled to the last block.
fn with_margin(bytes: u64) -> u64 {
    bytes.saturating_add(bytes / 20)
}

impl Scratch {
    pub fn new(target: &Path, bytes: u64) -> Result<Self> {
        let shown = text::path(target);
        let unusable = || format!("cannot replay in {shown}");
        ensure!(target.metadata().with_context(unusable)?.is_dir(), "{}: it is not a directory", unusable());
        let space = statvfs(target).with_context(unusable)?;
        let free = space.blocks_available().saturating_mul(space.fragment_size());
        let needed = with_margin(bytes);
        ensure!(
            needed <= free,
            "not enough free space in {shown}: the replay needs {} and there is {}",
            text::bytes(needed),
            text::bytes(free),
        );
        let signal = Arc::new(AtomicUsize::new(0));
        let hangup = (!ignore_hangup()).then_some(SIGHUP);
        for number in [SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU].into_iter().chain(hangup) {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
        }
        // Past `ulimit -f`, a write then fails with an error.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let folder = crate::private::tempdir_in(target, "ckptrace-replay-").with_context(unusable)?;
        let in_memory = statfs(target).is_ok_and(|storage| storage.filesystem_type() == TMPFS_MAGIC);
        Ok(Self { folder, signal, in_memory, free })
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        with_margin(bytes) <= self.free
    }

    pub fn file(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("image-{number}"))
    }

    pub fn draft(&self, number: usize) -> PathBuf {
        self.file(number).with_extension("temp")
    }

    pub fn go_on(&self) -> Result<()> {
        // Relaxed: the flag guards no other data.
        ensure!(self.signal.load(Ordering::Relaxed) == 0, "interrupted");
        Ok(())
    }

    /// Then lets a signal that came meanwhile take its course.
    pub fn remove(self) -> Result<()> {
        let shown = text::path(self.folder.path());
        self.folder.close().with_context(|| format!("cannot remove {shown}"))?;
        match self.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Ok(signal_hook::low_level::emulate_default_handler(signal as i32)?),
        }
    }
}

/// Returns whether it was ignored already, as under `nohup`.
#[allow(unsafe_code)]
fn ignore_hangup() -> bool {
    // SAFETY: this disposition runs no code of ours.
    unsafe { libc::signal(SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

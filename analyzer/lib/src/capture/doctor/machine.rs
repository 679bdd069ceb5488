//! The checks of this node: the library, the places that a trace goes, and ptrace.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use ckptrace_shared::ring::{HeaderCopy, PAGE_BYTES, RING_BYTES};
use ckptrace_shared::settings;
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;

use super::Diagnosis;
use crate::capture::collect::Listing;
use crate::capture::environment::{self, PRELOAD};
use crate::capture::library;
use crate::capture::observer::Tracee;
use crate::{rings, text};

pub fn library(dir: &Path) -> Diagnosis {
    let move_it = "set XDG_CACHE_HOME to a folder that every node shares and that may hold programs";
    let library = match library::place(dir.canonicalize().ok().as_deref()) {
        Ok(library) => library,
        Err(cause) => return Diagnosis::failure(cause.to_string(), move_it),
    };
    match (try_tracing(&library.path), library.warning) {
        (Err(cause), _) => Diagnosis::failure(
            format!("{} did not trace a test process: {cause}", text::path(&library.path)),
            "install the wheel or the tarball for this CPU, which need only glibc 2.17",
        ),
        (Ok(()), Some(warning)) => Diagnosis::warning(warning, move_it),
        (Ok(()), None) => Diagnosis::good(format!("{} loads and records", text::path(&library.path))),
    }
}

/// The ring goes beside the trace, so that a fault of shared memory is not blamed on the library.
fn try_tracing(library: &Path) -> Result<()> {
    let scratch_in = |parent: &Path| crate::private::tempdir_in(parent, "ckptrace-doctor-");
    let scratch = scratch_in(&std::env::temp_dir()).or_else(|_| scratch_in(&library.with_file_name("")))?;
    let mut probe = environment::traceable_self("ckptrace-doctor")?;
    probe
        .arg("--version")
        .env(PRELOAD, library)
        .env(settings::DIR, scratch.path())
        .env(settings::SHM_DIR, scratch.path());
    let output = probe.output()?;
    let has_recorded = output.status.success() && !Listing::of(scratch.path())?.is_empty();
    ensure!(has_recorded, "{} ({})", text::from_bytes(output.stderr.trim_ascii()), output.status);
    Ok(())
}

/// The free bytes in `folder`, once a file has been written there.
fn try_writing(folder: &Path) -> io::Result<u64> {
    tempfile::tempfile_in(folder)?.write_all(&[0; PAGE_BYTES])?;
    let space = statvfs(folder)?;
    Ok(space.blocks_available() * space.fragment_size())
}

/// Whether `folder` can be written, and has the `wanted` free bytes.
fn room_in(folder: &Path, wanted: u64, cure: &str) -> Diagnosis {
    let free_in = |free| format!("{} has {} free", text::path(folder), text::bytes(free));
    match try_writing(folder) {
        Ok(free) if free < wanted => Diagnosis::warning(free_in(free), cure),
        Ok(free) => Diagnosis::good(free_in(free)),
        Err(cause) => Diagnosis::failure(format!("cannot write in {}: {cause}", text::path(folder)), cure),
    }
}

pub fn shared_memory() -> Diagnosis {
    let cure = format!("make room there, or set {} to another folder on the node's own storage", settings::SHM_DIR);
    room_in(&rings::directory(), RING_BYTES as u64, &cure)
}

pub fn trace_directory(dir: &Path) -> Diagnosis {
    let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
    let nearest = dir.ancestors().find(|folder| folder.exists()).unwrap_or(&dir);
    room_in(nearest, settings::DEFAULT_MAX_SIZE, "choose another with -o; on a cluster, one that every node shares")
}

pub fn leftover_rings() -> Option<Diagnosis> {
    let mut dead = rings::list(&rings::directory());
    dead.retain(|(_, ring)| !rings::is_alive(ring));
    let cures: BTreeSet<_> = dead.iter().map(|(_, ring)| cure_for(ring)).collect();
    let found =
        format!("{} of dead processes, with events that no trace has yet", text::counted(dead.len() as u64, "ring"));
    (!dead.is_empty()).then(|| Diagnosis::warning(found, Vec::from_iter(cures).join("\n")))
}

fn cure_for(ring: &Path) -> String {
    let word = |path: &Path| text::shell_word(&text::path(path));
    match trace_file_of(ring).filter(|file| file.exists()) {
        Some(file) => format!("ckptrace collect {}", word(file.parent().unwrap_or(&file))),
        None => format!("rm {}  # its trace is gone or has moved", word(ring)),
    }
}

fn trace_file_of(ring: &Path) -> Option<PathBuf> {
    let mut page = [0; PAGE_BYTES];
    File::open(ring).ok()?.read_exact(&mut page).ok()?;
    Some(OsStr::from_bytes(HeaderCopy::parse(&page)?.trace_path).into())
}

/// A parent may trace its child exactly where the observer may trace a restart that has asked it to.
pub fn ptrace() -> Diagnosis {
    let mut idle = match Command::new("/bin/sh").env_clear().stdin(Stdio::piped()).spawn() {
        Ok(idle) => idle,
        Err(cause) => return Diagnosis::warning(format!("not tried: {cause}"), "check that /bin/sh can run"),
    };
    let attempt = Tracee::seize(Pid::from_raw(idle.id() as i32));
    // These fail only if it has ended already.
    let _ = idle.kill();
    let _ = idle.wait();
    match attempt {
        Ok(_) => Diagnosis::good("allowed, so restarts are measured"),
        Err(refusal) => Diagnosis::failure(format!("{}; restarts run, but unmeasured", refusal.reason), refusal.cure),
    }
}

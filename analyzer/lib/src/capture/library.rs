//! Puts the libraries that this binary carries where a job can load them.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};
use ckptrace_shared::settings::LIBRARY_NAME;
use ckptrace_shared::several_nodes::PLUGIN_NAME;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::{private, text};

/// The bytes of the libraries that the binary carries.
#[derive(Clone, Copy)]
pub struct Libraries {
    pub tracer: &'static [u8],
    /// DMTCP's plugin for several nodes.
    pub plugin: &'static [u8],
}

static LIBRARIES: OnceLock<Libraries> = OnceLock::new();

/// Takes the libraries from the binary, before any command runs.
pub fn carry(libraries: Libraries) {
    LIBRARIES.get_or_init(|| libraries);
}

fn carried() -> &'static Libraries {
    LIBRARIES.get().expect("main has handed them over")
}

struct Carried {
    name: &'static str,
    noun: &'static str,
    bytes: &'static [u8],
}

pub struct Library {
    pub path: PathBuf,
    /// Set when it had to go to a folder that other nodes will not see.
    pub warning: Option<String>,
}

/// Places the tracer in the user's cache, else in `trace_dir`, else in a temporary folder.
pub fn place(trace_dir: Option<&Path>) -> Result<Library> {
    place_carried(&Carried { name: LIBRARY_NAME, noun: "the tracer", bytes: carried().tracer }, trace_dir)
}

/// As [`place`], for the plugin for several nodes.
pub fn place_plugin(trace_dir: Option<&Path>) -> Result<Library> {
    place_carried(&Carried { name: PLUGIN_NAME, noun: "the plugin", bytes: carried().plugin }, trace_dir)
}

/// A restored job maps a library by the path that it had at launch, so the path depends on nothing but the content.
fn place_carried(library: &Carried, trace_dir: Option<&Path>) -> Result<Library> {
    let Carried { name, noun, .. } = library;
    let shared = [cache().map(|cache| cache.join("ckptrace")), trace_dir.map(|dir| dir.join(".library"))];
    let local = [std::env::temp_dir(), "/tmp".into()].map(|temp| temp.join(format!("ckptrace-{}", geteuid())));
    let mut refusals = Vec::new();
    for folder in shared.iter().flatten().chain(&local) {
        match place_in(library, folder) {
            Ok(path) if local.contains(folder) => {
                let warning = format!(
                    "{noun} is in {}, which other nodes will not see; set XDG_CACHE_HOME to a shared folder\n{}",
                    text::path(folder),
                    refusals.join("\n")
                );
                return Ok(Library { path, warning: Some(warning) });
            }
            Ok(path) => return Ok(Library { path, warning: None }),
            Err(cause) => refusals.push(format!("{}: {cause}", text::path(folder))),
        }
    }
    refusals.dedup();
    bail!("found no place for {name}; set XDG_CACHE_HOME to a folder of yours\n{}", refusals.join("\n"))
}

fn cache() -> Option<PathBuf> {
    let absolute = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

fn place_in(library: &Carried, folder: &Path) -> Result<PathBuf> {
    let splits_preload = folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte));
    ensure!(folder.is_absolute() && !splits_preload, "LD_PRELOAD needs a full path with no space, colon or $");
    let version = folder.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(library.bytes)));
    make_private(folder)?;
    ensure!(!statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
    make_private(&version)?;

    let path = version.join(library.name);
    let is_in_place = || fs::read(&path).is_ok_and(|found| found == library.bytes);
    if !is_in_place() {
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile_in(&version)?;
        draft.write_all(library.bytes)?;
        draft.as_file().sync_data()?;
        // Ranks race to get here, and on NFS replacing a good copy would crash those that have it mapped.
        if let Err(lost_race) = draft.persist_noclobber(&path)
            && !is_in_place()
        {
            lost_race.file.persist(&path)?;
        }
    }
    Ok(path)
}

/// Whoever can write in `folder` can run code in the user's jobs.
fn make_private(folder: &Path) -> Result<()> {
    private::create_dir_all(folder)?;
    let is_ours = |found: fs::Metadata| found.uid() == geteuid().as_raw();
    let found = fs::metadata(folder)?;
    ensure!(found.mode() & 0o022 == 0, "others can write there");
    ensure!(is_ours(found) && is_ours(fs::symlink_metadata(folder)?), "it belongs to another user");
    Ok(())
}

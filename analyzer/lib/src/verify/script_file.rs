//! Reads a restart script.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::dmtcp;

pub struct Script {
    pub path: PathBuf,
    /// `None` if it is cut short, or is no restart script.
    pub images: Option<Vec<PathBuf>>,
    pub interval: Option<u32>,
    pub spans_nodes: bool,
}

impl Script {
    pub fn read(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let contents = if metadata.len() <= dmtcp::MAX_SCRIPT_BYTES { fs::read(path).ok()? } else { Vec::new() };
        let resolve = |name| {
            let image = path.with_file_name("").join(OsStr::from_bytes(name));
            in_real_folder(&image).unwrap_or(image)
        };
        let images = dmtcp::images_in_script(&contents).map(|names| names.into_iter().map(resolve).collect());
        let (interval, spans_nodes) = (dmtcp::interval_in_script(&contents), dmtcp::script_spans_nodes(&contents));
        Some(Self { path: path.into(), images, interval, spans_nodes })
    }
}

/// `file` with the links to its folder resolved. It may itself be missing, or a link.
pub fn in_real_folder(file: &Path) -> std::io::Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(file.parent().unwrap_or(&file).canonicalize()?.join(file.file_name().unwrap_or_default()))
}

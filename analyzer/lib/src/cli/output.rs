//! Results go to stdout or a file; everything else goes to stderr.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::{private, text};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum TextOrJson {
    #[default]
    Text,
    Json,
}

/// Runs `write` on `file`, or on stdout without one. If it fails, a file that was there is left as it was.
/// A new file is private, and an old one keeps its mode.
pub fn emit(file: Option<&Path>, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else { return buffered(io::stdout(), write) };
    let cannot_write = || format!("cannot write {}", text::path(path));
    let existing = fs::symlink_metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return buffered(
            private::file_options().write(true).create(true).truncate(true).open(path).with_context(cannot_write)?,
            write,
        );
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    if let Some(existing) = existing {
        // Some file systems have no modes, and refuse.
        _ = draft.as_file().set_permissions(existing.permissions());
    }
    buffered(&mut draft, write)?;
    draft.persist(path).with_context(cannot_write)?;
    Ok(())
}

fn buffered(sink: impl Write + Send, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    write(&mut sink)?;
    Ok(sink.flush()?)
}

pub fn print(result: &str) -> Result<()> {
    emit(None, |out| Ok(out.write_all(result.as_bytes())?))
}

pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

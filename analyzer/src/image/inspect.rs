//! Walks an image to its end, and gathers what a restart from it will need.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::format::{Area, ImageReader, PAGE};
use super::open_files::{self, OpenFile};
use super::pool::Pool;
use super::source::Watched;
use super::{Identity, ImageError};
use crate::{dmtcp, text};

/// Linux allows a process 65,530 mappings unless that is raised.
const MOST_MAPPED_FILES: usize = 1 << 17;
/// Twice what DMTCP 5.0 has.
const MOST_STATIC_BYTES: usize = 256 << 10;
/// Of a plain image, between two reports of progress.
const STRIDE: u64 = 64 << 20;

#[derive(Debug, Default)]
pub struct Needs {
    /// Up to the end mark.
    pub logical_bytes: u64,
    /// The files that a restart maps again if they are there, and how long each must then be.
    pub mapped_files: BTreeMap<PathBuf, u64>,
    /// `None` if DMTCP's records of them are not understood.
    pub open_files: Option<Vec<OpenFile>>,
}

#[derive(Debug)]
pub struct Inspection {
    /// A damaged image may still say whose it is.
    pub identity: Option<Identity>,
    pub compressed: bool,
    pub needs: Result<Needs, ImageError>,
}

impl Inspection {
    /// Seeks past the data of a plain image. `progress` hears of the file's bytes as they are passed.
    pub fn of(file: &File, progress: &dyn Fn(u64)) -> Self {
        let opened = ImageReader::open_to_seek(file, Watched(file, progress));
        match opened.and_then(|mut reader| Ok((reader.identity()?, reader))) {
            Ok((identity, mut reader)) => {
                let needs = walk(file, &mut reader, progress);
                Self { identity: Some(identity), compressed: reader.compressed, needs }
            }
            Err(error) => Self::failed(error),
        }
    }

    pub fn failed(error: ImageError) -> Self {
        Self { identity: None, compressed: false, needs: Err(error) }
    }
}

/// Reads only the header of the image at `path`.
pub fn identify(path: &Path) -> Option<Identity> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    ImageReader::open(file).and_then(|mut reader| reader.identity()).ok()
}

fn walk(file: &File, reader: &mut ImageReader, progress: &dyn Fn(u64)) -> Result<Needs, ImageError> {
    let (mut needs, mut statics) = (Needs::default(), Statics::default());
    let mut pool = if reader.compressed { Pool::default() } else { Pool::in_file(file) };
    let (mut mapping, mut told) = (0..0, 0);
    while let Some(area) = reader.area()? {
        if !area.is_run {
            mapping = area.start..area.end;
            statics.enter(&area);
            needs.note_mapping(&area, reader)?;
        } else if area.start < mapping.start || area.end > mapping.end {
            return Err(reader.damaged("a run of pages lies outside its memory area"));
        }
        if area.writable && area.stored > 0 && !reader.compressed {
            pool.add_run(area.start, area.stored, reader.offset);
        }
        let mut done = 0;
        while done < area.stored && area.writable && (reader.compressed || statics.wants_more()) {
            let page = reader.read((area.stored - done).min(PAGE as u64) as usize)?;
            statics.take(page);
            pool.offer(area.start + done, page);
            done += page.len() as u64;
        }
        reader.skip(area.stored - done)?;
        if !reader.compressed && reader.offset - told >= STRIDE {
            progress(reader.offset - std::mem::replace(&mut told, reader.offset));
        }
    }
    needs.logical_bytes = reader.offset;
    reader.finish()?;
    if !reader.compressed {
        progress(reader.offset - told);
    }
    needs.open_files =
        statics.data.iter().find(|data| !data.is_empty()).and_then(|data| open_files::find(&mut pool, data));
    Ok(needs)
}

impl Needs {
    /// A restart maps a private file again and reads the saved bytes over it, which fails on a page past the file's
    /// end. It sees to that itself if the mapping is writable.
    fn note_mapping(&mut self, area: &Area, reader: &ImageReader) -> Result<(), ImageError> {
        if area.name.starts_with('/') && area.stored > 0 && !area.shared && !area.writable {
            let last_page = (area.stored - 1) / PAGE as u64 * PAGE as u64;
            let length = self.mapped_files.entry(OsStr::from_bytes(reader.area_name()).into()).or_default();
            *length = area.file_offset.saturating_add(last_page + 1).max(*length);
        }
        match self.mapped_files.len() {
            ..=MOST_MAPPED_FILES => Ok(()),
            _ => Err(reader.damaged(format!("it maps over {} files", text::count(MOST_MAPPED_FILES as u64)))),
        }
    }
}

/// The static data of the libraries of DMTCP's that may hold its records of open files.
#[derive(Default)]
struct Statics {
    /// In the order of [`dmtcp::FILE_LIBRARIES`].
    data: [Vec<u8>; 2],
    /// Whose mappings these are. What follows a library without a name is the rest of its static data.
    library: Option<usize>,
    end: u64,
}

impl Statics {
    fn enter(&mut self, mapping: &Area) {
        self.library = match mapping.path() {
            "" => self.library.filter(|_| mapping.start == self.end),
            path => dmtcp::FILE_LIBRARIES.iter().position(|library| path.ends_with(library)),
        };
        self.end = mapping.end;
    }

    fn wants_more(&self) -> bool {
        self.library.is_some_and(|library| self.data[library].len() < MOST_STATIC_BYTES)
    }

    fn take(&mut self, page: &[u8]) {
        if let Some(library) = self.library.filter(|_| self.wants_more()) {
            self.data[library].extend(page);
        }
    }
}

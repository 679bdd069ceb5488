//! Walks an image to its end, and gathers what a restart from it will need.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::format::{ImageReader, PAGE};
use super::landmarks::{Landmark, Landmarks};
use super::memory::Memory;
use super::source::Watched;
use super::{Descriptor, Folders, Identity, ImageError, Mappings, Version, descriptors, launch, streams};
use crate::text;

/// Linux allows a process 65,530 mappings unless that is raised.
const MOST_MAPPED_FILES: usize = 1 << 17;
/// Of a plain image, between two reports of progress.
const STRIDE: u64 = 64 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Needs {
    /// Up to the end mark.
    pub logical_bytes: u64,
    pub mappings: Mappings,
    /// `None` if DMTCP's records of them are not understood.
    pub descriptors: Option<Vec<Descriptor>>,
    /// The descriptors of the C library's streams, besides the standard three.
    pub streams: BTreeSet<i32>,
    /// Every lower number was in use while the image was written.
    pub first_free_descriptor: Option<i32>,
    pub version: Option<Version>,
    pub folders: Option<Folders>,
    /// The seconds between checkpoints that the launch was given.
    pub interval: Option<u32>,
    /// Where the process was being traced to.
    pub trace: Option<PathBuf>,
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
                let needs = walk(file, &mut reader, progress)
                    .map(|needs| Needs { folders: identity.folders.clone().or(needs.folders), ..needs });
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
    let (mut mappings, mut landmarks) = (Mappings::default(), Landmarks::default());
    let mut memory = if reader.compressed { Memory::default() } else { Memory::in_file(file) };
    let (mut mapping, mut told) = (0..0, 0);
    while let Some(area) = reader.area()? {
        if !area.is_run {
            mapping = area.start..area.end;
            landmarks.enter(&area);
            mappings.note(&area, reader.area_name());
        } else if area.start < mapping.start || area.end > mapping.end {
            return Err(reader.damaged("a run of pages lies outside its memory area"));
        }
        if mappings.count() > MOST_MAPPED_FILES {
            return Err(reader.damaged(format!("it maps over {} files", text::count(MOST_MAPPED_FILES as u64))));
        }
        let (is_of_use, mut done) = (area.stored > 0 && landmarks.may_want(&area), 0);
        if is_of_use && !reader.compressed {
            memory.add_run(area.start, area.stored, reader.offset);
        }
        while done < area.stored && is_of_use && reader.compressed {
            let page = reader.read((area.stored - done).min(PAGE as u64) as usize)?;
            if landmarks.wants(area.start + done, page) {
                memory.keep(area.start + done, page);
            }
            done += page.len() as u64;
        }
        reader.skip(area.stored - done)?;
        if !reader.compressed && reader.offset - told >= STRIDE {
            progress(reader.offset - std::mem::replace(&mut told, reader.offset));
        }
    }
    let logical_bytes = reader.offset;
    reader.finish()?;
    if !reader.compressed {
        progress(reader.offset - told);
    }
    memory.sort();
    Ok(Needs { logical_bytes, mappings, ..read_state(&mut memory, &landmarks) })
}

fn read_state(memory: &mut Memory, landmarks: &Landmarks) -> Needs {
    let [plugin, core, libc, tracer, stack] =
        [Landmark::FilePlugin, Landmark::Core, Landmark::Libc, Landmark::Tracer, Landmark::Stack]
            .map(|landmark| landmarks.read(landmark, memory));
    let keeper = if plugin.is_empty() { &core } else { &plugin };
    let objects = memory.reachable(keeper);
    Needs {
        descriptors: descriptors::find(memory, &objects),
        streams: streams::descriptors(memory, &libc),
        first_free_descriptor: launch::first_free_descriptor(memory, &core),
        version: Version::find(memory, keeper),
        folders: Folders::find(memory, &core),
        interval: launch::variable(&stack, "DMTCP_CHECKPOINT_INTERVAL").and_then(|value| value.to_str()?.parse().ok()),
        trace: launch::trace_directory(&tracer),
        ..Needs::default()
    }
}

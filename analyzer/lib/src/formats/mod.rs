//! Checks the structure of files whose formats say how long they are.
//!
//! `recognition` tells a file's format, and that format's module checks it through an `input`. What is whole is what
//! the format's own loader reads back without loss.

mod dcp;
mod gromacs;
mod gzip;
mod hdf5;
mod input;
mod lammps;
mod netcdf;
mod npy;
mod pickle;
mod python_literal;
mod recognition;
mod safetensors;
#[cfg(test)]
mod testing;
mod torch;
mod zip;

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

pub use self::dcp::{DCP_INDEX, dcp_index_of_rank, is_dcp_data, is_dcp_index, lengths_in_dcp_index};
use self::input::{Fault, Input, Proof, Source};
pub use self::recognition::Format;
use self::recognition::Recognition;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub format: Option<Format>,
    pub condition: Condition,
}

/// The words follow the file's name, as in "is cut: ...", and lack the last full stop. They may hold users' names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Without a checksum of the data, changed bytes go unnoticed.
    Whole {
        has_checksum: bool,
    },
    Damaged(String),
    InDoubt(String),
    /// It opens, and holds what its writer had flushed.
    Unclosed(String),
    Unknown,
}

/// Reads all of a file that has checksums, and little more than the header of any other.
pub fn inspect(path: &Path) -> Inspection {
    let (file, before) = match open(path) {
        Ok(opened) => opened,
        Err(error) => return Inspection { format: Format::by_name(path), condition: unreadable(&error) },
    };
    let inspection = inspect_source(path, &file, before.len());
    let stamp = |it: &Metadata| (it.len(), it.mtime(), it.mtime_nsec());
    match file.metadata() {
        Ok(after) if stamp(&after) != stamp(&before) && inspection.format.is_some() => {
            Inspection { condition: Condition::InDoubt("changed while it was being checked".into()), ..inspection }
        }
        _ => inspection,
    }
}

/// As [`inspect`], for a file called `name` that holds `bytes`.
#[cfg(any(test, feature = "internals"))]
pub fn inspect_bytes(name: &str, bytes: &[u8]) -> Inspection {
    inspect_source(Path::new(name), &bytes, bytes.len() as u64)
}

/// The format that [`inspect`] would find, from a few small reads.
pub fn format_of(path: &Path) -> Option<Format> {
    let Ok((file, metadata)) = open(path) else { return Format::by_name(path) };
    Input::with(&file, metadata.len(), |input| Recognition::of(path, input).format()).unwrap_or(Format::by_name(path))
}

/// Opening a device can act on it, and opening a FIFO can wait, or release its writer.
fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let regular = |it: Metadata| if it.is_file() { Ok(it) } else { Err(io::Error::other("it is not a regular file")) };
    regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = regular(file.metadata()?)?;
    Ok((file, metadata))
}

fn unreadable(error: &io::Error) -> Condition {
    Condition::InDoubt(format!("cannot be read: {error}"))
}

fn inspect_source(path: &Path, source: &dyn Source, length: u64) -> Inspection {
    let inspect = |input: Input| {
        let recognition = Recognition::of(path, input);
        let format = recognition.format();
        let outcome = match recognition {
            Recognition::Content(format) => check(format, path, input),
            Recognition::NameOnly(_, fault) => Err(fault),
            Recognition::None => Err(Fault::Unknown),
        };
        Inspection { format, condition: outcome.map_or_else(Condition::from, Condition::from) }
    };
    Input::with(source, length, inspect)
        .unwrap_or_else(|error| Inspection { format: Format::by_name(path), condition: unreadable(&error) })
}

fn check(format: Format, path: &Path, input: Input) -> Result<Proof, Fault> {
    match format {
        Format::Hdf5 => hdf5::check(input),
        Format::NetCdf => netcdf::check(input),
        Format::Zip => zip::check(input, is_dcp_data(path)),
        Format::DcpIndex => dcp::lengths(input).map(|_| Proof::Structure),
        Format::Safetensors => safetensors::check(input),
        Format::Npy => npy::check(input),
        Format::Gzip => gzip::check(input),
        Format::Gromacs => gromacs::check(input),
        Format::Lammps => lammps::check(path, input),
    }
}

impl From<Proof> for Condition {
    fn from(proof: Proof) -> Self {
        Self::Whole { has_checksum: proof == Proof::Checksum }
    }
}

impl From<Fault> for Condition {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unclosed(words) => Self::Unclosed(words),
            Fault::Damaged(words) => Self::Damaged(words),
            Fault::InDoubt(words) => Self::InDoubt(words),
            Fault::Unknown => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_regular_file_is_in_doubt_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("pipe.h5");
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        for path in [&fifo, folder.path()] {
            assert_eq!(inspect(path).condition, Condition::InDoubt("cannot be read: it is not a regular file".into()));
        }
    }

    #[test]
    fn a_failed_read_is_no_damage() {
        struct Failing;
        impl Source for Failing {
            fn read_at(&self, _: &mut [u8], _: u64) -> io::Result<usize> {
                Err(io::Error::other("stale handle"))
            }
        }
        let condition = inspect_source(Path::new("a.npy"), &Failing, 100).condition;
        assert_eq!(condition, Condition::InDoubt("cannot be read: stale handle".into()));
    }
}

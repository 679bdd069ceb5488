//! Why a file could not be read as an image.

use std::{fmt, io};

use crate::text;

/// Offsets count uncompressed bytes.
#[derive(Debug)]
pub enum ImageError {
    Empty,
    Foreign,
    UnknownVersion(String),
    Cut { offset: u64 },
    Damaged { offset: u64, cause: String },
    Unreadable(io::Error),
}

impl fmt::Display for ImageError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => write!(out, "the file is empty"),
            Self::Foreign => write!(out, "not a DMTCP image: it lacks DMTCP's signature"),
            Self::UnknownVersion(version) => {
                write!(out, "unknown image version ({version}); ckptrace reads the images of DMTCP 3.x, 4.x and 5.0")
            }
            Self::Cut { offset } => write!(
                out,
                "the image is cut short: it is truncated after {} uncompressed bytes, and cannot be restored",
                text::count(*offset)
            ),
            Self::Damaged { offset, cause } => {
                write!(out, "the image is damaged near uncompressed byte {}: {cause}", text::count(*offset))
            }
            Self::Unreadable(error) => write!(out, "cannot read it: {error}"),
        }
    }
}

impl std::error::Error for ImageError {}

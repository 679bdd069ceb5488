//! What fills a DMTCP checkpoint image.
//!
//! `format` reads the stream, `regions` says whose memory each page is, and `survey` adds it up. `inspect`
//! walks the same stream for what a restart needs.

mod category;
mod descriptors;
mod error;
#[cfg(test)]
mod examples;
mod files;
mod format;
mod gauge;
mod identity;
mod inspect;
mod landmarks;
mod launch;
mod mappings;
mod memory;
mod regions;
mod sameness;
mod sample;
mod source;
mod streams;
mod survey;
#[cfg(test)]
mod tests;

pub use category::Category;
pub use descriptors::{Descriptor, Kind, OpenFile};
pub use error::ImageError;
pub use files::{SurveyedFiles, entries_of, image_words};
pub use identity::{Identity, process_name};
pub use inspect::{Inspection, Needs, identify};
pub use launch::{Folders, Version};
pub use mappings::{Mappings, Shared};
pub use regions::Region;
pub use sample::{Compressor, Sample, Trial};
pub use source::GZIP_MAGIC;
pub use survey::{Anatomy, Surveyor, Usage};

/// The anatomy of one image, plain or gzip. Memory stays bounded whatever the bytes claim.
#[cfg(any(test, feature = "internals"))]
pub fn parse(image: impl std::io::Read) -> Result<Anatomy, ImageError> {
    Surveyor::new(false).survey(image)
}

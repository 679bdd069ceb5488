//! Checks each image on its own.

use std::os::unix::ffi::OsStrExt;

use super::check::{CheckName, CheckStatus, Checks, GO_BACK, doubt};
use super::sets::{Image, Set};
use crate::image::ImageError;
use crate::model::Tool;
use crate::{dmtcp, mana, text};

pub fn check(set: &Set, checks: &mut Checks) {
    let tool = set.tool();
    for image in &set.images {
        let (status, detail) = judge(image, tool);
        checks.add(CheckName::Image, status, &image.path, detail);
        if status == CheckStatus::Pass && !image.inspection.compressed {
            let detail = "A plain image has no checksum, so changed bytes in its content cannot be found.";
            checks.not_checked(CheckName::Content, &image.path, detail);
        }
        let mpi_files = image.path.with_file_name(mana::MPI_FILES);
        if tool.wraps_each_rank && mpi_files.exists() {
            let detail = "The rank had opened files by MPI-IO. MANA opens them again itself, and can fail at that.";
            checks.judge(CheckName::OpenFile, &mpi_files, doubt(detail));
        }
    }
}

fn judge(image: &Image, tool: &Tool) -> (CheckStatus, String) {
    let failure = match &image.inspection.needs {
        Err(error @ ImageError::UnknownVersion(_)) => format!("{}. Try a later ckptrace.", capitalized(error)),
        Err(error @ ImageError::Unreadable(_)) => format!("{}. Make it a file that you can read.", capitalized(error)),
        Err(error @ ImageError::Cut { .. }) => {
            format!("{}. If it is still being written or copied, wait. {GO_BACK}", capitalized(error))
        }
        Err(error) => format!("{}. {GO_BACK}", capitalized(error)),
        Ok(_) if !dmtcp::has_image_suffix(image.path.as_os_str().as_bytes()) => {
            format!("{} takes only names that end in .dmtcp, compressed or not. Rename it.", dmtcp::RESTART)
        }
        Ok(_) if tool.wraps_each_rank && (image.rank().is_none() || !image.has_usual_name()) => {
            format!("{} looks only for {}/{}. Move it there.", tool.name, mana::FOLDER_PATTERN, dmtcp::IMAGE_PATTERN)
        }
        Ok(_) if !tool.has_gzip && image.inspection.compressed => {
            format!("{} cannot restart from a compressed image. Unpack it, and keep its name.", tool.name)
        }
        Ok(_) if image.owner != nix::unistd::getuid().as_raw() => format!(
            "It belongs to user {}, and DMTCP refuses another user's image. Restart as that user or from a copy, or \
             pass --no-strict-checking.",
            image.owner
        ),
        Ok(needs) => {
            let checksum = if image.inspection.compressed { ", and gzip's checksum holds" } else { "" };
            return (CheckStatus::Pass, format!("Its {} are whole{checksum}.", text::bytes(needs.logical_bytes)));
        }
    };
    (CheckStatus::Fail, failure)
}

fn capitalized(error: &ImageError) -> String {
    let mut sentence = error.to_string();
    sentence[..1].make_ascii_uppercase();
    sentence
}

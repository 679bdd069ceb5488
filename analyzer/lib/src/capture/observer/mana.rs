//! A restart under MANA. Its loader starts MPI, learns its rank, and only then opens an image.

use std::fs::File;
use std::io::{self, Read};

use super::image::OpenImage;
use super::record::{Recording, Restart};
use super::tracee::{Step, Tracee};
use super::watch::Observation;
use crate::capture::stream::now;
use crate::dmtcp;

pub fn observe(restart: &Restart, mut tracee: Tracee) -> io::Result<()> {
    let attaching = now() - restart.start;
    let mut recording = Recording::begin(restart)?;
    let image = loop {
        match tracee.next(|number, [_, _, flags, ..]| number == libc::SYS_openat && *flags as i32 == libc::O_RDONLY) {
            Ok(Step::Call(open)) => match OpenImage::open_in(restart.pid, open.result as i32) {
                Some(image) if dmtcp::has_image_suffix(&image.path) => break image,
                _ => continue,
            },
            Ok(Step::Ended(status)) => return recording.end(status),
            Err(cause) => return recording.give_up(&cause.to_string()),
        }
    };
    recording.name(&image);
    if is_compressed(restart, &image) {
        return recording.give_up("the image is compressed, which MANA does not support");
    }
    recording.follow(Observation::stepping(tracee, &image, attaching), &image)
}

/// The loader would hand such a file to gzip and close it, which looks like the end of a restart.
fn is_compressed(restart: &Restart, image: &OpenImage) -> bool {
    let mut magic = [0; 2];
    let file = File::open(format!("/proc/{}/fd/{}", restart.pid, image.descriptor));
    file.and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == [0x1f, 0x8b]
}

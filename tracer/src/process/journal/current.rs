//! What the supervisor has last told the job: which journal is current, and where the next images go.

use core::ffi::c_char;

use ckptrace_shared::journal::{CURRENT, Current, FOLDER};
use ckptrace_shared::settings as names;

use crate::os::memory::Scratch;
use crate::os::text::Text;
use crate::os::{file, symbols};
use crate::process::settings;

const PATH_BYTES: usize = 4096;

fn job_folder() -> Option<&'static [u8]> {
    settings::get().value(names::JOB)
}

fn read<'a>(room: &mut [u8], text: &'a mut [u8]) -> Option<Current<'a>> {
    let mut path = Text::new(room);
    path.push(job_folder()?).push(b"/").push(FOLDER.as_bytes()).push(b"/").push(CURRENT.as_bytes());
    Current::parse(file::read_file(path.c_str()?, text))
}

/// Gives the checkpoint that begins a folder of its own. It must come before any plugin asks for that folder.
pub fn begin_pause() -> Option<()> {
    let (job, mut scratch) = (job_folder()?, Scratch::new(2 * PATH_BYTES).ok()?);
    let (room, text) = scratch.bytes().split_at_mut_checked(PATH_BYTES)?;
    let current = read(room, text)?;
    let (mut images, set) = (Text::new(room), symbols::first(c"dmtcp_set_ckpt_dir")?);
    let images = images.push(job).push(b"/").push(current.images).c_str()?;
    // MANA makes only the folders within it.
    file::make_directory(images, names::FOLDER_MODE);
    // SAFETY: it has this signature in DMTCP 3, 4 and 5, and copies the text.
    unsafe { core::mem::transmute::<usize, extern "C" fn(*const c_char) -> i32>(set)(images.as_ptr()) };
    Some(())
}

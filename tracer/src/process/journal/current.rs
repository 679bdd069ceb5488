//! What the supervisor has last told the job: which journal is current, and where the next images go.

use core::ffi::c_char;

use ckptrace_shared::journal::{CURRENT, Current, FOLDER, WHOLE};
use ckptrace_shared::settings as names;

use crate::os::cells::{Flag, Number};
use crate::os::memory::Scratch;
use crate::os::text::Text;
use crate::os::{file, symbols};
use crate::process::settings;

/// The journal's number plus 1, in the low half, and its limit in units of [`LIMIT_UNIT`] in the high half, so that no
/// thread sees one without the other. 0 until it is read.
static KNOWN: Number = Number::new();
const LIMIT_UNIT: u64 = 1 << 14;
/// DMTCP will say when the journal changes. Any other process of the job must ask each time.
static HEARS_OF_CHECKPOINTS: Flag = Flag::new();

#[derive(Clone, Copy)]
pub struct Journal {
    pub number: u64,
    pub max_bytes: u64,
}

pub fn expect_checkpoints() {
    HEARS_OF_CHECKPOINTS.set(true);
}

pub fn forget() {
    KNOWN.set(0);
}

pub fn job_folder() -> Option<&'static [u8]> {
    settings::get().value(names::JOB)
}

#[inline(never)]
fn journals_folder(room: &mut [u8]) -> Text<'_> {
    let mut path = Text::new(room);
    path.push(job_folder().unwrap_or_default()).push(b"/").push(FOLDER.as_bytes()).push(b"/");
    path
}

#[inline(never)]
fn read<'a>(room: &mut [u8], text: &'a mut [u8; Current::BYTES]) -> Option<Current<'a>> {
    Current::parse(file::read_file(journals_folder(room).push(CURRENT.as_bytes()).c_str()?, text))
}

impl Journal {
    /// The last that was known, if the file cannot be read. `room` is for a path, here and below.
    #[inline(never)]
    pub fn current(room: &mut [u8]) -> Option<Self> {
        if (KNOWN.get() == 0 || !HEARS_OF_CHECKPOINTS.get())
            && let Some(Current { number, max_bytes, .. }) = read(room, &mut [0; _])
        {
            KNOWN.set((max_bytes / LIMIT_UNIT).min(u32::MAX.into()) << 32 | (number + 1));
        }
        let known = KNOWN.get();
        Some(Self { number: u64::from(known as u32).checked_sub(1)?, max_bytes: (known >> 32) * LIMIT_UNIT })
    }

    pub fn path(self, room: &mut [u8]) -> Text<'_> {
        let mut path = journals_folder(room);
        path.decimal(self.number);
        path
    }

    /// Tells the undo that a change went unrecorded. It needs no descriptor and no disk space.
    pub fn spoil(self, room: &mut [u8]) {
        self.path(room).push(b"/").push(WHOLE.as_bytes()).c_str().inspect(|path| file::unlink(path));
    }
}

/// Gives the checkpoint that begins a folder of its own. It must come before any plugin asks for that folder.
pub fn direct_images() -> Option<()> {
    let (job, mut scratch, text) = (job_folder()?, Scratch::new(libc::PATH_MAX as usize).ok()?, &mut [0; _]);
    let current = read(scratch.bytes(), text)?;
    let (mut images, set) = (Text::new(scratch.bytes()), symbols::first(c"dmtcp_set_ckpt_dir")?);
    let images = images.push(job).push(b"/").push(current.images).c_str()?;
    // MANA makes only the folders within it.
    file::make_directory(images, names::FOLDER_MODE);
    // SAFETY: it has this signature in DMTCP 3, 4 and 5, and copies the text.
    unsafe { core::mem::transmute::<usize, extern "C" fn(*const c_char) -> i32>(set)(images.as_ptr()) };
    Some(())
}

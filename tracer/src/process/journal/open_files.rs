//! The files that this process can change with no further open: those of its descriptors and shared mappings.

use ckptrace_shared::descriptors::{DMTCPS, numbers_in};

use super::changes::{Change, Path};
use super::place::PATH_BYTES;
use crate::os::file::{self, Fd};
use crate::os::memory::Mapping;
use crate::os::{Result, tree};

/// The first descriptor that is `wanted`.
#[inline(never)]
pub fn find_descriptor(wanted: &mut dyn FnMut(i32) -> bool) -> Result<Option<i32>> {
    // Linux has the first from 3.17 on. The second is empty once the main thread has ended.
    let open = |path| Fd::open(path, libc::O_RDONLY | libc::O_DIRECTORY, 0);
    let folder = open(c"/proc/thread-self/fd").or_else(|_| open(c"/proc/self/fd"))?;
    let mut buffer = [0; 512];
    while let entries @ [_, ..] = file::read_folder(folder.0, &mut buffer) {
        if let Some(fd) = numbers_in(entries).find(|&fd| wanted(fd)) {
            return Ok(Some(fd));
        }
    }
    Ok(None)
}

/// Signals must be blocked.
pub fn for_each_writable(visit: &dyn Fn(&Change)) {
    let listed = find_descriptor(&mut |fd| {
        if !DMTCPS.contains(&fd) {
            visit(&Change::Descriptor { fd, flags: file::status_flags(fd) });
        }
        false
    });
    if listed.and_then(|_| for_each_mapped(visit)).is_err() {
        visit(&Change::Unknown);
    }
}

fn for_each_mapped(visit: &dyn Fn(&Change)) -> Result<()> {
    let open = |path| Fd::open(path, libc::O_RDONLY, 0);
    let maps = open(c"/proc/thread-self/maps").or_else(|_| open(c"/proc/self/maps"))?;
    let (mut room, mut offset) = (Mapping::new(16 * PATH_BYTES)?, 0);
    let (room, mut left_over) = (room.bytes(), 0);
    loop {
        let added = tree::read_at(maps.0, room.get_mut(left_over..).unwrap_or_default(), offset)?.len();
        if added == 0 {
            return Ok(());
        }
        let text = room.get(..left_over + added).unwrap_or_default();
        let (length, whole_lines) = (text.len(), text.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        for line in text.get(..whole_lines).unwrap_or_default().split(|&byte| byte == b'\n') {
            let rights = line.split(|&byte| byte == b' ').nth(1);
            let path = line.iter().position(|&byte| byte == b'/').and_then(|start| line.get(start..));
            if let (Some([_, b'w', _, b's']), Some(path)) = (rights, path) {
                visit(&Change::Open { path: Path { directory: libc::AT_FDCWD, text: path }, flags: libc::O_RDWR });
            }
        }
        (left_over, offset) = (length - whole_lines, offset + added as u64);
        (0..left_over).for_each(|index| room.swap(index, whole_lines + index));
    }
}

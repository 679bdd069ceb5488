//! The image that a restart reads, and the events that its calls on it make.

use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;

use ckptrace_shared::event::{Event, NO_OFFSET, Op, file_key};
use nix::unistd::Pid;

use super::number_in;
use super::tracee::Syscall;

/// The image file, or the pipe from gzip.
pub struct OpenImage {
    pub descriptor: i32,
    pub path: Vec<u8>,
    pub key: u64,
    /// How far `dmtcp_restart` has read; a pipe has none.
    pub position: Option<u64>,
}

impl OpenImage {
    pub fn open_in(pid: Pid, descriptor: i32) -> Option<Self> {
        let link = format!("/proc/{pid}/fd/{descriptor}");
        let path = fs::read_link(&link).ok()?.into_os_string().into_vec();
        let is_pipe = fs::metadata(&link).ok()?.file_type().is_fifo();
        let position = number_in(&format!("/proc/{pid}/fdinfo/{descriptor}"), "pos:").filter(|_| !is_pipe);
        Some(Self { descriptor, key: file_key(&path, 0), path, position })
    }

    pub fn is_used_by(&self, call: &Syscall) -> bool {
        let arguments = call.arguments;
        match call.number {
            libc::SYS_read | libc::SYS_pread64 | libc::SYS_lseek | libc::SYS_close => {
                arguments[0] as i32 == self.descriptor
            }
            libc::SYS_mmap => arguments[4] as i32 == self.descriptor && arguments[3] as i32 & libc::MAP_ANONYMOUS == 0,
            _ => false,
        }
    }

    /// Whether a call that [`Self::is_used_by`] chose is a read that met the image's end.
    pub fn is_cut_at(call: &Syscall) -> bool {
        matches!(call.number, libc::SYS_read | libc::SYS_pread64) && call.arguments[2] > 0 && call.result == 0
    }

    /// The event for a call that [`Self::is_used_by`] chose, made at `position`, which it moves.
    pub fn event(&self, call: &Syscall, position: &mut Option<u64>) -> Event {
        // A read that a signal interrupted shows the tracer one of the kernel's private codes, and is then made again.
        let result = if (-516..=-512).contains(&call.result) { -i64::from(libc::EINTR) } else { call.result };
        let (start, duration) = (call.start, call.end.saturating_sub(call.start));
        let base =
            Event { file: self.key, result, aux: self.descriptor as u64, start, duration, ..Event::new(Op::Close) };
        let [_, second, third, fourth, _, sixth] = call.arguments;
        match call.number {
            libc::SYS_read => {
                let offset = position.unwrap_or(NO_OFFSET);
                *position = position.map(|position| position + base.moved());
                Event { op: Op::Read, offset, size: third, ..base }
            }
            libc::SYS_pread64 => Event { op: Op::Pread, offset: fourth, size: third, ..base },
            libc::SYS_lseek => {
                *position = u64::try_from(result).ok().or(*position);
                Event { op: Op::Seek, offset: position.unwrap_or(NO_OFFSET), result: result.min(0), ..base }
            }
            libc::SYS_mmap => Event { op: Op::Map, offset: sixth, size: second, result: result.min(0), aux: 0, ..base },
            _ => base,
        }
    }
}

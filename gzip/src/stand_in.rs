//! The program that the tracer starts in place of DMTCP's `gzip -1 -` and `gzip -d -`.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::process::ExitCode;
use std::{env, panic};

use ckptrace_shared::programs::GZIP_STAND_IN;

use crate::{compress, decompress, share};

/// `None` unless this process was started as the stand-in.
pub fn run_if_called() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    arguments.next().filter(|name| name.as_bytes() == GZIP_STAND_IN.to_bytes())?;
    // SAFETY: the name ends with a zero byte, no handler is set, and the two descriptors are never dropped.
    let [input, output] = unsafe {
        // Scripts know that an image is unfinished by a process of this name.
        libc::prctl(libc::PR_SET_NAME, c"gzip".as_ptr());
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        [libc::STDIN_FILENO, libc::STDOUT_FILENO].map(|fd| ManuallyDrop::new(File::from_raw_fd(fd)))
    };
    // The other threads would wait for ever for the turn of one that has panicked.
    panic::set_hook(Box::new(|panic| {
        complain("internal error", panic);
        std::process::abort();
    }));
    let has_succeeded = match arguments.collect::<Vec<_>>() {
        words if words == ["-1", "-"] => write_image(&input, &output),
        words if words == ["-d", "-"] => read_image(&input, &output),
        _ => complain("usage", "-1 - or -d -"),
    };
    Some(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn write_image(mut pipe: &File, image: &File) -> bool {
    let threads = share::threads();
    widen(pipe, threads);
    let Err(error) = compress(pipe, image, threads).and_then(|()| flush(image)) else { return true };
    // The space goes back to the job at once, and DMTCP, which would end the job at a broken pipe, notices nothing.
    _ = image.set_len(0);
    _ = io::copy(&mut pipe, &mut io::sink());
    complain("an image could not be written, and is left empty", error)
}

fn read_image(image: &File, pipe: &File) -> bool {
    widen(pipe, 1);
    match decompress(image, pipe) {
        Ok(()) => true,
        // The reader has all that it wants, or has said why not.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => false,
        Err(error) => {
            let path = std::fs::read_link("/proc/self/fd/0").unwrap_or_else(|_| "an image".into());
            complain(&format!("cannot decompress {}", path.display()), error);
            stop_reader(pipe);
            false
        }
    }
}

/// `mtcp_restart` takes the end of its pipe for success, and may then restore the last area again for ever. It does
/// give up at an area whose address cannot be mapped.
fn stop_reader(mut pipe: &File) {
    if pipe.metadata().is_ok_and(|pipe| pipe.file_type().is_fifo()) {
        _ = io::copy(&mut io::repeat(0x80), &mut pipe);
    }
}

/// A refusal leaves the pipe as it is, which is only slower.
fn widen(pipe: &File, threads: usize) {
    // SAFETY: takes no pointer.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, share::pipe_bytes(threads) as libc::c_int) };
}

/// A network file system may report a full disk only when a descriptor is closed.
fn flush(image: &File) -> io::Result<()> {
    // SAFETY: takes no pointer, and closes only the copy.
    let has_failed = unsafe {
        let copy = libc::dup(image.as_raw_fd());
        copy >= 0 && libc::close(copy) != 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Always false. The message may be bound for the very disk that is full.
fn complain(what: &str, why: impl std::fmt::Display) -> bool {
    _ = io::stderr().write_all(format!("ckptrace: gzip: {what}: {why}\n").as_bytes());
    false
}

//! DMTCP's coordinator, on a socket that has no name, so that only the gate can reach it.

use std::fs::{self, File};
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::socket::{AddressFamily, SockFlag, SockType, UnixAddr, bind, connect, socket};
use nix::unistd::Pid;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::processes;
use crate::{dmtcp, private};

pub struct Coordinator {
    pub pid: Pid,
    /// It writes a restart script at each checkpoint, and dies if it cannot. So that goes to a local folder, unread.
    _scratch: TempDir,
}

/// The coordinator's socket, by a handle that outlasts its name.
pub struct Door(File);

impl Coordinator {
    #[allow(unsafe_code)]
    pub fn start(mut program: Command, job: &Path) -> io::Result<(Self, Door)> {
        let (place, job) = (std::env::temp_dir(), xxh3_64(job.as_os_str().as_encoded_bytes()));
        let prefix = format!("ckptrace-job-{job:016x}-");
        // Those of this job's runs that were killed.
        let entries = fs::read_dir(&place).into_iter().flatten().flatten();
        let earlier = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        earlier.for_each(|entry| _ = fs::remove_dir_all(entry.path()));
        let scratch = private::tempdir_in(&place, &prefix)?;
        // The path of a socket has 107 bytes at most, and that of a scheduler's temporary folder can have more.
        let folder = File::open(scratch.path())?;
        let name = format!("/proc/self/fd/{}/socket", folder.as_raw_fd());
        let listener = UnixListener::bind(&name)?;
        let door = Door(File::options().read(true).custom_flags(libc::O_PATH).open(&name)?);
        fs::remove_file(&name)?;

        program.arg("--ckptdir").arg(scratch.path()).current_dir(scratch.path());
        // It notes every process that comes or goes, however quiet it is told to be.
        program.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let listener_number = listener.as_raw_fd();
        // SAFETY: the closure makes one call, which is async-signal-safe, and `listener` outlives the spawn.
        unsafe {
            program.pre_exec(move || {
                Ok(nix::errno::Errno::result(libc::dup2(listener_number, dmtcp::LISTENER)).map(drop)?)
            })
        };
        Ok((Self { pid: processes::start(&mut program)?, _scratch: scratch }, door))
    }
}

impl Door {
    /// The coordinator reads every peer's address as an internet one, and tells the peer that it is its own. So our
    /// end gets a name that holds `peer` in that very place.
    pub fn connect(&self, peer: Ipv4Addr) -> io::Result<UnixStream> {
        let end: OwnedFd = socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        let name = [&[0][..], &peer.octets(), &fastrand::u128(..).to_ne_bytes()].concat();
        bind(end.as_raw_fd(), &UnixAddr::new_abstract(&name)?)?;
        connect(end.as_raw_fd(), &UnixAddr::new(&*format!("/proc/self/fd/{}", self.0.as_raw_fd()))?)?;
        Ok(end.into())
    }
}

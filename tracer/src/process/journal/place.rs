//! Finds the entry of a folder that a path leads to, whether or not anything is there.

use core::ffi::CStr;

use ckptrace_shared::block::hash;
use ckptrace_shared::programs::{base_name, is_dmtcp_scratch, is_mpi_scratch, is_node_local, is_under};
use ckptrace_shared::ring::RING_PREFIX;
use ckptrace_shared::settings as names;

use crate::os::file::{self, Fd};
use crate::os::text::Text;
use crate::os::tree::{self, Facts};
use crate::os::{Errno, Result};
use crate::process::settings;

pub const PATH_BYTES: usize = libc::PATH_MAX as usize;
pub const TOO_LONG: Errno = Errno(libc::ENAMETOOLONG);
/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

pub struct Place<'a> {
    pub folder: Fd,
    pub folder_facts: Facts,
    pub name: &'a CStr,
    /// Absolute, and through no link.
    pub path: &'a [u8],
    /// The default, if nothing is there.
    pub now: Facts,
}

impl<'a> Place<'a> {
    pub const ROOM: usize = 2 * PATH_BYTES;

    /// `None` if the job's call will fail, or is on nothing that a journal holds. The facts may be stale.
    #[inline(never)]
    pub fn find(directory: i32, path: &[u8], follows: bool, room: &'a mut [u8]) -> Result<Option<Self>> {
        let (given, resolved) = room.split_at_mut_checked(PATH_BYTES).ok_or(TOO_LONG)?;
        let (mut given, mut folder) = (Text::new(given), None::<Fd>);
        given.push(path);
        for _ in 0..MAX_LINKS {
            let whole = given.bytes();
            let whole = whole.get(..whole.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1));
            let whole = whole.unwrap_or_default();
            let (name, mut text) = (base_name(whole), Text::new(resolved));
            text.push(whole.strip_suffix(name).unwrap_or_default()).push(b".");
            let (from, parent) = (folder.as_ref().map_or(directory, |folder| folder.0), text.split_off());
            let (Some(parent), Some(short)) = (parent, text.push(name).split_off()) else { return Ok(None) };
            if matches!(name, b"" | b"." | b"..") {
                return Ok(None);
            }
            let Some(opened) = unless_refused(Fd::open_at(from, parent, libc::O_PATH, 0))? else { return Ok(None) };
            let Some(now) = unless_refused(facts_or_none(opened.0, short, false))? else { return Ok(None) };
            if follows && now.kind() == libc::S_IFLNK {
                given.truncate(0);
                given.fill(|room| tree::read_link(opened.0, short, room).map(<[u8]>::len)).ok_or(TOO_LONG)?;
                folder = Some(opened);
            } else if matches!(now.kind(), libc::S_IFCHR | libc::S_IFBLK | libc::S_IFSOCK) {
                return Ok(None);
            } else {
                return Self::named(opened, name, now, resolved).map(|it| Some(it).filter(|it| is_jobs(it.path)));
            }
        }
        Ok(None)
    }

    fn named(folder: Fd, name: &[u8], now: Facts, room: &'a mut [u8]) -> Result<Self> {
        let length = path_of(folder.0, room)?.len();
        let mut path = Text::new(room);
        path.fill(|_| Ok(if length == 1 { 0 } else { length }));
        let start = path.push(b"/").bytes().len();
        let path = path.push(name).split_off().ok_or(TOO_LONG)?;
        let name = path.to_bytes_with_nul().get(start..).and_then(|name| CStr::from_bytes_until_nul(name).ok());
        let (name, folder_facts) = (name.ok_or(TOO_LONG)?, tree::facts(folder.0, c"", false)?);
        Ok(Self { folder, folder_facts, name, path: path.to_bytes(), now })
    }

    /// Asks the server. The folder comes first, since NFS trusts a name's absence until it sees the folder change.
    #[inline(never)]
    pub fn refresh(&mut self) -> Result<()> {
        self.folder_facts = tree::facts(self.folder.0, c"", true)?;
        self.now = facts_or_none(self.folder.0, self.name, true)?;
        Ok(())
    }

    /// A path means another entry once its folder has been moved away and made again.
    #[inline(never)]
    pub fn key(&self) -> u64 {
        hash(self.path, self.folder_facts.inode ^ self.folder_facts.birth.rotate_left(32))
    }

    pub fn is_free(&self) -> bool {
        self.now.kind() == 0
    }

    pub fn is_folder(&self) -> bool {
        self.now.kind() == libc::S_IFDIR
    }

    pub fn is_file(&self) -> bool {
        self.now.kind() == libc::S_IFREG
    }

    /// Whether the job may put something else there.
    pub fn may_be_replaced(&self) -> bool {
        file::may_access(self.folder.0, c".", libc::W_OK)
    }
}

#[inline(never)]
pub fn path_of(fd: i32, room: &mut [u8]) -> Result<&[u8]> {
    let mut link = [0; 48];
    let mut length = Err(TOO_LONG);
    // Linux has the first from 3.17 on. The second is empty once the main thread has ended.
    for folder in [&b"/proc/thread-self/fd/"[..], b"/proc/self/fd/"] {
        let mut link = Text::new(&mut link);
        let link = link.push(folder).decimal(fd as u64).c_str().ok_or(TOO_LONG)?;
        length = length.or_else(|_| tree::read_link(libc::AT_FDCWD, link, room).map(<[u8]>::len));
    }
    room.get(..length?).ok_or(TOO_LONG)
}

fn facts_or_none(folder: i32, name: &CStr, is_fresh: bool) -> Result<Facts> {
    match tree::facts(folder, name, is_fresh) {
        Err(Errno(libc::ENOENT)) => Ok(Facts::default()),
        result => result,
    }
}

/// `None` for an error that the job's own call will get too.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno(libc::ENOENT | libc::ENOTDIR | libc::EACCES | libc::ELOOP | libc::EBADF | libc::ENAMETOOLONG)) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// False for the files of the kernel, the tracer, DMTCP, MANA and MPI, and for NFS's names of removed files.
#[inline(never)]
fn is_jobs(path: &[u8]) -> bool {
    let name = base_name(path);
    let is_kernels = ["/proc", "/sys", "/dev"].iter().any(|folder| is_under(path, folder.as_bytes()));
    let rings = settings::get().value(names::SHM_DIR).unwrap_or(names::DEFAULT_SHM_DIR.as_bytes());
    !(is_kernels && !path.starts_with(b"/dev/shm/")
        || name.starts_with(RING_PREFIX.as_bytes()) && is_under(path, rings.strip_suffix(b"/").unwrap_or(rings))
        || [&b".nfs0"[..], b".mana.rc", b".mana-slurm-"].iter().any(|start| name.starts_with(start))
        || is_dmtcp_scratch(path)
        || is_node_local(path) && is_mpi_scratch(path))
}

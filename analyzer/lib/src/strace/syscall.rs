//! The system calls that the importer follows.

use ckptrace_shared::event::Op;

/// `at` says that a directory's descriptor stands before each path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syscall {
    Transfer(Op),
    Sendfile,
    /// `copy_file_range` or `splice`.
    Splice,
    Open {
        at: bool,
    },
    Creat,
    Memfd,
    Close,
    CloseRange,
    Seek,
    Dup,
    Fcntl,
    Ioctl,
    Sync(Op),
    Truncate,
    Ftruncate,
    Allocate,
    Stat {
        at: bool,
    },
    Fstat,
    Rename {
        at: bool,
    },
    Unlink {
        at: bool,
    },
    Readlink {
        at: bool,
    },
    Pipe,
    Map,
    /// Returns a descriptor that is no file.
    Socket,
    SocketPair,
    Unseen(u64),
    Chdir,
    Fchdir,
    Getcwd,
    Uname,
    Clone,
    Exec {
        at: bool,
    },
    Exit,
    ExitGroup,
    #[default]
    Other,
}

impl Syscall {
    pub fn named(name: &[u8]) -> Self {
        use ckptrace_shared::event::unseen;
        match name {
            b"read" => Self::Transfer(Op::Read),
            b"write" => Self::Transfer(Op::Write),
            b"pread64" | b"pread" => Self::Transfer(Op::Pread),
            b"pwrite64" | b"pwrite" => Self::Transfer(Op::Pwrite),
            b"readv" => Self::Transfer(Op::Readv),
            b"writev" => Self::Transfer(Op::Writev),
            b"preadv" | b"preadv2" => Self::Transfer(Op::Preadv),
            b"pwritev" | b"pwritev2" => Self::Transfer(Op::Pwritev),
            b"sendfile" | b"sendfile64" => Self::Sendfile,
            b"copy_file_range" | b"splice" => Self::Splice,
            b"open" => Self::Open { at: false },
            b"openat" | b"openat2" => Self::Open { at: true },
            b"creat" => Self::Creat,
            b"memfd_create" => Self::Memfd,
            b"close" => Self::Close,
            b"close_range" => Self::CloseRange,
            b"lseek" => Self::Seek,
            b"dup" | b"dup2" | b"dup3" => Self::Dup,
            b"fcntl" | b"fcntl64" => Self::Fcntl,
            b"ioctl" => Self::Ioctl,
            b"fsync" => Self::Sync(Op::Fsync),
            b"fdatasync" => Self::Sync(Op::Fdatasync),
            b"sync_file_range" => Self::Sync(Op::SyncRange),
            b"sync" | b"syncfs" => Self::Sync(Op::SyncAll),
            b"truncate" | b"truncate64" => Self::Truncate,
            b"ftruncate" | b"ftruncate64" => Self::Ftruncate,
            b"fallocate" => Self::Allocate,
            b"stat" | b"lstat" | b"stat64" | b"lstat64" => Self::Stat { at: false },
            b"newfstatat" | b"fstatat64" | b"statx" => Self::Stat { at: true },
            b"fstat" | b"fstat64" => Self::Fstat,
            b"rename" => Self::Rename { at: false },
            b"renameat" | b"renameat2" => Self::Rename { at: true },
            b"unlink" => Self::Unlink { at: false },
            b"unlinkat" => Self::Unlink { at: true },
            b"readlink" => Self::Readlink { at: false },
            b"readlinkat" => Self::Readlink { at: true },
            b"pipe" | b"pipe2" => Self::Pipe,
            b"mmap" => Self::Map,
            b"socket" | b"accept" | b"accept4" | b"eventfd" | b"eventfd2" | b"epoll_create" | b"epoll_create1"
            | b"signalfd" | b"signalfd4" | b"timerfd_create" | b"inotify_init" | b"inotify_init1" | b"pidfd_open"
            | b"perf_event_open" | b"userfaultfd" => Self::Socket,
            b"socketpair" => Self::SocketPair,
            b"io_uring_setup" => Self::Unseen(unseen::IO_URING),
            b"io_setup" => Self::Unseen(unseen::KERNEL_AIO),
            b"chdir" => Self::Chdir,
            b"fchdir" => Self::Fchdir,
            b"getcwd" => Self::Getcwd,
            b"uname" => Self::Uname,
            b"clone" | b"clone3" | b"fork" | b"vfork" => Self::Clone,
            b"execve" => Self::Exec { at: false },
            b"execveat" => Self::Exec { at: true },
            b"exit" => Self::Exit,
            b"exit_group" => Self::ExitGroup,
            _ => Self::Other,
        }
    }
}

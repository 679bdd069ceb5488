//! The one event type that the tracer, the restart observer and the strace importer all produce.

/// The `file` of an event that concerns no file.
pub const NO_FILE: u64 = 0;
/// The `offset` of an event that has none, or whose offset is unknown.
pub const NO_OFFSET: u64 = u64::MAX;

/// One call, or one mark. `docs/reference/trace-format.md` says what each field holds for each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub op: Op,
    /// A key from [`file_key`], or [`NO_FILE`].
    pub file: u64,
    pub offset: u64,
    /// Bytes asked for.
    pub size: u64,
    /// What the call returned, or its negated errno.
    pub result: i64,
    pub aux: u64,
    /// In the stream's ticks.
    pub start: u64,
    pub duration: u64,
}

impl Event {
    /// An event with no file, offset, size or time.
    pub const fn new(op: Op) -> Self {
        Self { op, file: NO_FILE, offset: NO_OFFSET, size: 0, result: 0, aux: 0, start: 0, duration: 0 }
    }

    pub const fn end(&self) -> u64 {
        self.start.wrapping_add(self.duration)
    }

    /// Bytes that a read or write moved.
    pub const fn moved(&self) -> u64 {
        if self.result > 0 { self.result as u64 } else { 0 }
    }

    pub const fn errno(&self) -> Option<u64> {
        if self.result < 0 { Some(self.result.unsigned_abs()) } else { None }
    }
}

/// Where a call was seen. Only [`Layer::Posix`] requests reach the kernel, so only they add to a file's totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Posix,
    Stdio,
    MpiIo,
    Hdf5,
    /// Not a call: a point in the life of the process.
    Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    Read,
    Write,
}

macro_rules! operations {
    ($($code:literal $op:ident $name:literal $layer:ident $($direction:ident)?;)*) => {
        /// What an event did. The numbers are part of the trace format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Op { $($op = $code),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];

            #[inline]
            pub const fn from_code(code: u8) -> Option<Op> {
                match code { $($code => Some(Op::$op),)* _ => None }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Op::$op => $name),* }
            }

            #[inline]
            pub const fn layer(self) -> Layer {
                match self { $(Op::$op => Layer::$layer),* }
            }

            /// Which way the operation moves data, if it does.
            #[inline]
            pub const fn direction(self) -> Option<Direction> {
                match self { $(Op::$op => operations!(@direction $($direction)?)),* }
            }
        }
    };
    (@direction) => { None };
    (@direction $direction:ident) => { Some(Direction::$direction) };
}

operations! {
    0 Write "write" Posix Write;
    1 Read "read" Posix Read;
    2 Pwrite "pwrite" Posix Write;
    3 Pread "pread" Posix Read;
    4 Writev "writev" Posix Write;
    5 Readv "readv" Posix Read;
    6 Pwritev "pwritev" Posix Write;
    7 Preadv "preadv" Posix Read;
    8 CopyWrite "copy_write" Posix Write;
    9 CopyRead "copy_read" Posix Read;
    10 AioWrite "aio_write" Posix Write;
    11 AioRead "aio_read" Posix Read;
    12 Open "open" Posix;
    13 Close "close" Posix;
    14 Seek "lseek" Posix;
    15 Dup "dup" Posix;
    16 Fsync "fsync" Posix;
    17 Fdatasync "fdatasync" Posix;
    18 SyncRange "sync_file_range" Posix;
    19 SyncAll "sync" Posix;
    20 Truncate "truncate" Posix;
    21 Allocate "fallocate" Posix;
    22 Stat "stat" Posix;
    23 Rename "rename" Posix;
    24 Unlink "unlink" Posix;
    25 Pipe "pipe" Posix;
    26 Map "mmap" Posix;
    27 Fork "fork" Posix;
    28 Spawn "spawn" Posix;
    29 Exec "exec" Posix;
    30 StdioWrite "fwrite" Stdio Write;
    31 StdioRead "fread" Stdio Read;
    32 StdioFlush "fflush" Stdio;
    33 MpiWrite "mpi_write" MpiIo Write;
    34 MpiRead "mpi_read" MpiIo Read;
    35 MpiWriteAll "mpi_write_all" MpiIo Write;
    36 MpiReadAll "mpi_read_all" MpiIo Read;
    37 MpiOpen "mpi_open" MpiIo;
    38 MpiClose "mpi_close" MpiIo;
    39 MpiSync "mpi_sync" MpiIo;
    40 MpiInit "mpi_init" Mark;
    41 MpiFinalize "mpi_finalize" Mark;
    42 Presuspend "dmtcp_presuspend" Mark;
    43 Precheckpoint "dmtcp_precheckpoint" Mark;
    44 Resume "dmtcp_resume" Mark;
    45 Restart "dmtcp_restart" Mark;
    46 Running "dmtcp_running" Mark;
    47 Restored "restored" Mark;
    48 Memory "memory" Mark;
    49 Unseen "unseen" Mark;
    50 Suspended "dmtcp_suspended" Mark;
    51 Released "dmtcp_released" Mark;
    52 Held "held" Mark;
    53 CpuTime "cpu_time" Mark;
    54 Renamed "renamed" Mark;
    55 Hdf5Write "hdf5_write" Hdf5 Write;
    56 Hdf5Read "hdf5_read" Hdf5 Read;
    57 Hdf5WriteAll "hdf5_write_all" Hdf5 Write;
    58 Hdf5ReadAll "hdf5_read_all" Hdf5 Read;
    59 Hdf5Flush "hdf5_flush" Hdf5;
    60 Hdf5Enter "hdf5_enter" Mark;
    61 Hdf5Property "hdf5_property" Mark;
    62 KernelAioWrite "libaio_write" Posix Write;
    63 KernelAioRead "libaio_read" Posix Read;
    64 UringWrite "uring_write" Posix Write;
    65 UringRead "uring_read" Posix Read;
    66 Mapped "mapped" Mark;
    67 Unrecorded "unrecorded" Mark;
}

/// The `offset` of [`Op::Hdf5Property`]. The index of a dimension or of a filter is added to those from `SHAPE` on.
pub mod hdf5_property {
    /// It comes first whenever a dataset is described anew.
    pub const ELEMENT_BYTES: u64 = 0;
    pub const CACHE_BYTES: u64 = 1;
    /// The key of the name that its calls so far were recorded under.
    pub const FORMER_NAME: u64 = 2;
    pub const SHAPE: u64 = 32;
    pub const CHUNK: u64 = 64;
    /// The box around what the first call selected.
    pub const SELECTION: u64 = 96;
    pub const FILTER: u64 = 128;
}

/// The bits in the `aux` of [`Op::Mapped`].
pub mod mapped {
    pub const WRITABLE: u64 = 1;
    /// Nothing is left of the mapping.
    pub const LAST: u64 = 2;
}

/// The bits in the `aux` of [`Op::CpuTime`].
pub mod cpu_time {
    /// The time is the parent's, and not that of this process's main thread.
    pub const OF_PARENT: u64 = 1;
    /// That thread slept by the clock, and so was not waiting for this one.
    pub const ASLEEP: u64 = 2;
}

/// The `aux` of [`Op::Unseen`]: a way of doing I/O that the process used and that no hook follows.
pub mod unseen {
    pub const IO_URING: u64 = 1;
    pub const KERNEL_AIO: u64 = 2;
    /// The kernel requests under stdio could not be hooked in this C library.
    pub const STDIO: u64 = 3;
    /// `ioctl` shared the blocks of one file with another, so no byte was read or written.
    pub const CLONE: u64 = 4;
    /// The library that is the mark's file was loaded with `RTLD_DEEPBIND`, so its own calls pass no hook.
    pub const DEEPBIND: u64 = 5;
    /// The library that is the mark's file was loaded with `dlmopen`, so its own calls pass no hook.
    pub const NAMESPACE: u64 = 6;
    /// A library such as MPI could not be hooked, so its layer is missing.
    pub const LATE_HOOKS: u64 = 7;
    /// The application opened a file by MANA's MPI-IO. The lower half records that, but has no tracer after a restart.
    pub const MANA_MPI_IO: u64 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum FileKind {
    /// Named in a call that opened nothing, or seen in a log that does not tell.
    Unknown = 0,
    Regular = 1,
    Directory = 2,
    Pipe = 3,
    Device = 4,
}

impl FileKind {
    pub const fn from_code(code: u8) -> Self {
        match code {
            1 => Self::Regular,
            2 => Self::Directory,
            3 => Self::Pipe,
            4 => Self::Device,
            _ => Self::Unknown,
        }
    }
}

/// Where a thread stood among the MPI calls of its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct MpiContext {
    /// MPI calls begun so far.
    pub tick: u64,
    /// The thread is inside the MPI-IO call numbered `tick`.
    pub within_io: bool,
}

/// The key of the file at `path`. `identity` tells apart files that had this path in turn; it is 0 when unknown.
pub fn file_key(path: &[u8], identity: u64) -> u64 {
    crate::block::hash(path, identity).max(NO_FILE + 1)
}

/// The `identity` of a file in its key. `birth` is 0 on a remote file system, where it could cost a round trip.
pub const fn file_identity(inode: u64, birth: u64) -> u64 {
    inode.rotate_left(32) ^ birth
}

/// A file's time of creation, as [`file_identity`] takes it.
pub const fn birth(seconds: u64, nanoseconds: u32) -> u64 {
    seconds << 30 | nanoseconds as u64
}

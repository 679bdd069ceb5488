//! Writes synthetic traces, so that a test knows every time and size. Each call takes a millisecond.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use ckptrace_analyzer::internals::TraceWriter;
use ckptrace_shared::event::{Event, FileKind, NO_OFFSET, Op, file_key};
use ckptrace_shared::metadata::{Ending, Origin, Process, RankClaim, Source, Standing};

pub const MIB: u64 = 1 << 20;
pub const HEADER_BYTES: u64 = 8192;
/// What every node says is free at a checkpoint.
pub const FREE_MEMORY: u64 = 16 * MIB;
const EPOCH: i64 = 1_700_000_000_000_000_000;
const CALL_NANOSECONDS: u64 = 1_000_000;
const COORDINATOR_STAMP: u64 = 77;

/// A number that no other stream, pid or pipe has.
fn fresh() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1000);
    // Relaxed: the addition is atomic, and nothing else is shared.
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A node that writes into a trace directory.
#[derive(Clone)]
pub struct Node {
    dir: PathBuf,
    name: &'static str,
    clock_ahead_s: f64,
}

/// Acts out one stream, call by call.
pub struct Actor {
    pub writer: TraceWriter,
    node: Node,
    process: Process<'static>,
    now: u64,
}

impl Node {
    pub fn new(dir: &Path, name: &'static str) -> Self {
        fs::create_dir_all(dir).unwrap();
        Self { dir: dir.into(), name, clock_ahead_s: 0.0 }
    }

    pub fn with_clock_ahead(self, clock_ahead_s: f64) -> Self {
        Self { clock_ahead_s, ..self }
    }

    /// A process with no rank, started at `start_s`.
    pub fn start(&self, program: &'static str, start_s: f64) -> Actor {
        self.begin(Process { pid: fresh(), program: program.as_bytes(), ..Process::default() }, self.clock(start_s))
    }

    /// A rank of `/job/app`, started at time 0. Its pid follows from its rank.
    pub fn rank(&self, rank: u32) -> Actor {
        let claim = RankClaim { standing: Standing::Leader, rank: Some(rank), leader: 0 };
        self.begin(Process { pid: 100 + rank, claim, program: b"/job/app", ..Process::default() }, self.clock(0.0))
    }

    /// The stream of `process`, which is given its number and its host here.
    pub fn begin(&self, process: Process<'static>, now: u64) -> Actor {
        let mut process = Process { stream: fresh().into(), host: self.name.as_bytes(), ..process };
        if process.claim.leader == 0 {
            process.claim.leader = process.stream;
        }
        Actor { writer: TraceWriter::create(&self.dir, &process, now).unwrap(), node: self.clone(), process, now }
    }

    /// What this node's clock shows at the true time `seconds`.
    pub fn clock(&self, seconds: f64) -> u64 {
        (EPOCH + ((seconds + self.clock_ahead_s) * 1e9).round() as i64) as u64
    }
}

impl Actor {
    /// Idles until the true time `seconds`.
    pub fn at(&mut self, seconds: f64) -> &mut Self {
        assert!(self.node.clock(seconds) >= self.now, "{seconds} s is past");
        self.now = self.node.clock(seconds);
        self
    }

    pub fn call(&mut self, event: Event) {
        self.timed_call(event, 0, CALL_NANOSECONDS);
    }

    /// A call that starts after so many nanoseconds of `idling`, and takes `duration`.
    pub fn timed_call(&mut self, event: Event, idling: u64, duration: u64) {
        self.writer.event(self.process.pid, &Event { start: self.now + idling, duration, ..event }).unwrap();
        self.now += idling + duration;
    }

    pub fn mark(&mut self, op: Op, size: u64, aux: u64) {
        self.writer.event(self.process.pid, &Event { size, aux, start: self.now, ..Event::new(op) }).unwrap();
    }

    /// The key of `path`, for the file with this `inode`; 0 stands for the bare path.
    pub fn name(&mut self, path: impl AsRef<[u8]>, inode: u64) -> u64 {
        let (path, key) = (path.as_ref(), file_key(path.as_ref(), inode));
        self.writer.name(key, if path.starts_with(b"pipe:") { FileKind::Pipe } else { FileKind::Regular }, path);
        key
    }

    pub fn open(&mut self, path: impl AsRef<[u8]>, inode: u64, flags: i32) -> u64 {
        let file = self.name(path, inode);
        self.call(Event { file, size: flags as u64, result: 3, aux: 3, ..Event::new(Op::Open) });
        file
    }

    pub fn create(&mut self, path: impl AsRef<[u8]>) -> u64 {
        self.open(path, 1, libc::O_RDWR | libc::O_CREAT)
    }

    pub fn request(&mut self, op: Op, file: u64, offset: u64, size: u64) {
        self.call(Event { file, offset, size, result: size as i64, ..Event::new(op) });
    }

    /// Requests of these `sizes`, one after another from offset 0.
    pub fn sequence(&mut self, op: Op, file: u64, sizes: &[u64]) {
        let mut offset = 0;
        for &size in sizes {
            self.request(op, file, offset, size);
            offset += size;
        }
    }

    pub fn on_file(&mut self, op: Op, file: u64) {
        self.call(Event { file, ..Event::new(op) });
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let event = Event { file: self.name(from, 0), aux: self.name(to, 0), ..Event::new(Op::Rename) };
        self.call(event);
    }

    /// A child that runs `program` and inherits the rank variable with this `standing`.
    pub fn child(&self, program: &'static str, standing: Standing) -> Actor {
        let claim = RankClaim { standing, ..self.process.claim };
        let process =
            Process { pid: fresh(), parent: self.process.pid, claim, ..self.successor(program, Origin::Fork) };
        self.node.begin(process, self.now)
    }

    /// The process of the stream that follows this one.
    pub fn successor(&self, program: &'static str, origin: Origin) -> Process<'static> {
        Process { predecessor: self.process.stream, origin, program: program.as_bytes(), ..self.process }
    }

    pub fn end(self, ending: Ending) {
        self.writer.finish(ending, self.now).unwrap();
    }

    /// Leaves the stream without an end, as a process does that still runs or was killed.
    pub fn vanish(mut self) {
        self.writer.flush().unwrap();
    }

    pub fn exit(self) {
        self.end(Ending::Exit(0));
    }
}

/// An image as a process wrote it, and all that its restart needs.
#[derive(Clone)]
pub struct SavedProcess {
    pub path: String,
    pub memory_bytes: u64,
    generation: u64,
    owner: Process<'static>,
    node: Node,
}

/// DMTCP's work.
impl Actor {
    /// Is stopped at `start_s`, opens its image 0.1 s later, and writes the header and `mebibytes` of memory.
    /// gzip stores a quarter of the memory.
    pub fn write_image(&mut self, generation: u64, start_s: f64, mebibytes: u64, gzip: bool) -> SavedProcess {
        let program = str::from_utf8(self.process.program).unwrap().rsplit('/').next().unwrap();
        let path = format!("/job/ckpt_{program}_{}-{}-1.dmtcp", self.node.name, self.process.pid);
        self.at(start_s).mark(Op::Presuspend, 0, 0);
        self.at(start_s + 0.05).mark(Op::Suspended, 0, 0);
        self.at(start_s + 0.1).mark(Op::Precheckpoint, generation, COORDINATOR_STAMP);
        self.mark(Op::Memory, FREE_MEMORY, 4 * FREE_MEMORY);
        let (draft, inode) = (format!("{path}.temp"), fresh().into());
        let file = self.open(&draft, inode, libc::O_WRONLY | libc::O_CREAT);
        let sizes = [vec![HEADER_BYTES / 2; 2], vec![MIB; mebibytes as usize]].concat();
        if gzip {
            let (mut gzip, pipe) = (self.child("/bin/gzip", Standing::Helper), self.name(format!("pipe:[{inode}]"), 0));
            sizes.iter().for_each(|&size| self.request(Op::Write, pipe, NO_OFFSET, size));
            gzip.now = self.now;
            let output = gzip.name(&draft, inode);
            gzip.request(Op::Write, output, 0, mebibytes * MIB / 4);
            self.now = gzip.now;
            gzip.exit();
            self.on_file(Op::Fsync, file);
        } else {
            self.sequence(Op::Write, file, &sizes);
        }
        let (memory_bytes, node) = (mebibytes * MIB, self.node.clone());
        let owner = Process { predecessor: self.process.stream, origin: Origin::Restart, ..self.process };
        SavedProcess { path, memory_bytes, generation, owner, node }
    }

    /// Leaves the barrier at `barrier_s`, renames the image and resumes a millisecond later.
    pub fn finish_image(&mut self, image: &SavedProcess, barrier_s: f64) {
        self.finish_image_slowly(image, barrier_s, CALL_NANOSECONDS);
    }

    /// The rename takes `nanoseconds`.
    pub fn finish_image_slowly(&mut self, image: &SavedProcess, barrier_s: f64, nanoseconds: u64) {
        let (file, aux) = (self.name(format!("{}.temp", image.path), 0), self.name(&image.path, 0));
        self.at(barrier_s).timed_call(Event { file, aux, ..Event::new(Op::Rename) }, 0, nanoseconds);
        self.mark(Op::Resume, image.generation, COORDINATOR_STAMP);
    }
}

/// A whole checkpoint that pauses the job from `start_s` for 1.001 s. Each process has 1 MiB more than the one before.
pub fn checkpoint(processes: &mut [Actor], generation: u64, start_s: f64, gzip: bool) -> Vec<SavedProcess> {
    let write = |(process, mebibytes): (&mut Actor, u64)| {
        let image = process.write_image(generation, start_s, mebibytes, gzip);
        process.finish_image(&image, start_s + 1.0);
        image
    };
    processes.iter_mut().zip(1..).map(write).collect()
}

impl SavedProcess {
    /// Restarts this plain image at `start_s`, and returns the restored process.
    pub fn restart(&self, start_s: f64, observed: bool) -> Actor {
        let mut restored = self.load(start_s, observed);
        restored.at(start_s + 0.5).mark(Op::Running, 0, 0);
        restored
    }

    /// As [`Self::restart`], up to where the process has its memory back and DMTCP has yet to let it go on.
    pub fn load(&self, start_s: f64, observed: bool) -> Actor {
        let mut restarter = self.node.start("/bin/dmtcp_restart", start_s);
        let file = restarter.open(&self.path, 1, libc::O_RDONLY);
        restarter.sequence(Op::Read, file, &[HEADER_BYTES / 2]);
        let program = restarter.name("/bin/mtcp_restart", 0);
        restarter.on_file(Op::Exec, program);
        let (pid, mut now) = (restarter.process.pid, restarter.now);
        if observed {
            let process =
                Process { source: Source::Observer, ..restarter.successor("/bin/mtcp_restart", Origin::Exec) };
            let mut loader = self.node.begin(process, now);
            let file = loader.name(&self.path, 1);
            loader.sequence(Op::Read, file, &[HEADER_BYTES / 2, self.memory_bytes]);
            loader.on_file(Op::Restored, file);
            now = loader.now;
            loader.end(Ending::Detached);
        }
        restarter.end(Ending::Exec);
        self.come_back(pid, now)
    }

    /// Its stream begins again, in the process `pid`.
    pub fn come_back(&self, pid: u32, now: u64) -> Actor {
        let mut restored = self.node.begin(Process { pid, ..self.owner }, now);
        restored.mark(Op::Restart, self.generation, COORDINATOR_STAMP);
        restored
    }
}

//! One process: its descriptors, and the streams that it goes through by `fork`, `exec` and restart.

use std::io;
use std::rc::Rc;

use ckptrace_shared::event::FileKind;
use ckptrace_shared::metadata::{Ending, MAX_TEXT_BYTES, Origin};
use ckptrace_shared::programs::{ProgramKind, rank_in_environment};
use rustc_hash::FxHashSet;

use super::claims::{Claim, Claims};
use super::files::{Descriptor, OpenFile, Table};
use super::stream::{Beginning, ImportedStream, Program, SOME_RANK, Streams};
use super::values::{self, Arguments};
use crate::dmtcp::{self, belongs_to_checkpoint};

/// A working directory.
pub struct Directory {
    pub path: Vec<u8>,
    /// The log does not tell, so this is a guess.
    pub assumed: bool,
}

pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub threads: FxHashSet<u32>,
    pub stream: ImportedStream,
    /// Shared with its relatives until one of them changes it.
    pub table: Rc<Table>,
    pub claims: Claims,
    pub directory: Rc<Directory>,
    /// A launcher or proxy forked it, and it has run no other program yet.
    launched: bool,
    /// The descriptor from which `mtcp_restart` reads the image.
    pub image_fd: Option<u32>,
    /// What it passed to `exit_group`.
    pub status: Option<u8>,
    /// The number of its latest line, and that line's time.
    pub last_line: u64,
    pub last_time: u64,
}

impl Process {
    /// A process whose parent the log does not show.
    pub fn start(
        pid: u32,
        launch: Launch,
        directory: Rc<Directory>,
        time: u64,
        streams: &mut Streams,
    ) -> io::Result<Self> {
        let (origin, rank, program) = (Origin::Start, launch.rank.flatten(), launch.program);
        let beginning = Beginning { pid, parent: 0, origin, predecessor: 0, ancestor: None, rank, program, time };
        Ok(Self { image_fd: launch.image_fd, ..Self::new(beginning, directory, streams)? })
    }

    fn new(beginning: Beginning, directory: Rc<Directory>, streams: &mut Streams) -> io::Result<Self> {
        Ok(Self {
            pid: beginning.pid,
            parent: beginning.parent,
            threads: FxHashSet::from_iter([beginning.pid]),
            last_time: beginning.time,
            stream: streams.begin(beginning)?,
            table: Rc::default(),
            claims: Claims::default(),
            directory,
            launched: false,
            image_fd: None,
            status: None,
            last_line: 0,
        })
    }

    pub fn fork(&self, pid: u32, time: u64, streams: &mut Streams) -> io::Result<Self> {
        let beginning = Beginning {
            pid,
            parent: self.pid,
            origin: Origin::Fork,
            predecessor: self.stream.id,
            ancestor: Some(self.stream.as_ancestor(false)),
            rank: None,
            program: self.stream.program.clone(),
            time,
        };
        // What the fork of a proxy forks in turn is DMTCP's helper, not a rank.
        let launched = self.stream.program.starts_ranks() && !self.launched;
        let child = Self::new(beginning, self.directory.clone(), streams)?;
        Ok(Self {
            table: self.table.clone(),
            claims: self.claims.clone(),
            launched,
            last_line: self.last_line,
            ..child
        })
    }

    pub fn exec(&mut self, launch: Launch, time: u64, streams: &mut Streams) -> io::Result<()> {
        if self.table.values().any(|descriptor| descriptor.closes_on_exec) {
            Rc::make_mut(&mut self.table).retain(|_, descriptor| !descriptor.closes_on_exec);
        }
        self.claims.drop_on_exec();
        let is_compressor = launch.program.kind == ProgramKind::Compressor;
        if is_compressor
            && let (Some(input), Some(output)) = (self.file(0), self.file(1))
            && input.is_regular()
            && output.kind == Some(FileKind::Pipe)
        {
            output.image.get_or_init(|| input.clone());
        }
        let is_rank = std::mem::take(&mut self.launched) && !is_compressor;
        self.image_fd = launch.image_fd;
        let rank = launch.rank.unwrap_or(is_rank.then_some(SOME_RANK));
        self.succeed(Origin::Exec, launch.program, rank, time, streams)
    }

    /// `mtcp_restart` has closed `source`, and the process is the checkpointed program again.
    pub fn restore(&mut self, source: &OpenFile, is_rank: bool, time: u64, streams: &mut Streams) -> io::Result<()> {
        self.image_fd = None;
        self.succeed(Origin::Restart, program_in(source), is_rank.then_some(SOME_RANK), time, streams)
    }

    fn succeed(
        &mut self,
        origin: Origin,
        program: Program,
        rank: Option<u32>,
        time: u64,
        streams: &mut Streams,
    ) -> io::Result<()> {
        let (pid, parent, predecessor) = (self.pid, self.parent, self.stream.id);
        let ancestor = Some(self.stream.as_ancestor(true));
        let next = streams.begin(Beginning { pid, parent, origin, predecessor, ancestor, rank, program, time })?;
        let ending = if origin == Origin::Exec { Ending::Exec } else { Ending::Detached };
        std::mem::replace(&mut self.stream, next).writer.finish(ending, time)
    }

    /// Whether it is a launcher or a proxy, or is being restored as one.
    pub fn starts_ranks(&self) -> bool {
        let source = self.image_fd.and_then(|fd| self.file(fd));
        source.map_or(self.stream.program.starts_ranks(), |source| program_in(source).starts_ranks())
    }

    pub fn is_gzip_of_image(&self) -> bool {
        let mut ends = [0, 1].into_iter().filter_map(|fd| self.file(fd));
        self.stream.program.kind == ProgramKind::Compressor
            && ends.any(|file| belongs_to_checkpoint(&file.path) || dmtcp::may_be_image(&file.path))
    }

    pub fn is_restoring(&self) -> bool {
        self.stream.program.kind == ProgramKind::Restarter && dmtcp::is_loader(&self.stream.program.path)
    }

    pub fn end(self, ending: Option<Ending>) -> io::Result<()> {
        let ending = ending.or(self.status.map(Ending::Exit)).unwrap_or(Ending::Detached);
        self.stream.writer.finish(ending, self.last_time)
    }

    pub fn file(&self, fd: u32) -> Option<&Rc<OpenFile>> {
        self.table.get(&fd).map(|descriptor| &descriptor.file)
    }

    pub fn install(&mut self, fd: u32, file: Rc<OpenFile>, closes_on_exec: bool) {
        Rc::make_mut(&mut self.table).insert(fd, Descriptor { file, closes_on_exec });
    }

    /// Carries out the latest claim that `is_due`, and says whether there was one.
    #[inline]
    pub fn settle(&mut self, is_due: impl Fn(&Claim) -> bool) -> bool {
        self.claims.take(is_due).map(|claim| self.assign(claim.fd, claim.descriptor)).is_some()
    }

    pub fn assign(&mut self, fd: u32, descriptor: Option<Descriptor>) {
        match descriptor {
            Some(descriptor) => self.install(fd, descriptor.file, descriptor.closes_on_exec),
            None => drop(self.remove(fd)),
        }
    }

    pub fn remove(&mut self, fd: u32) -> Option<Rc<OpenFile>> {
        self.file(fd)?;
        Rc::make_mut(&mut self.table).remove(&fd).map(|descriptor| descriptor.file)
    }

    /// About the memory that it holds, counting what it shares in part.
    pub fn weight(&self) -> usize {
        let held = |file: &Rc<OpenFile>| (size_of::<OpenFile>() * 2 + file.path.len()) / Rc::strong_count(file);
        let table = self.table.capacity() * size_of::<(u32, Descriptor)>()
            + self.table.values().map(|descriptor| held(&descriptor.file)).sum::<usize>();
        let Program { path, command, .. } = &self.stream.program;
        size_of::<Self>() * 2
            + path.len()
            + command.len()
            + self.claims.weight()
            + table / Rc::strong_count(&self.table)
    }
}

/// What `execve` was given.
#[derive(Default)]
pub struct Launch {
    program: Program,
    /// The rank in the environment; `None` if the log does not show the environment.
    rank: Option<Option<u32>>,
    image_fd: Option<u32>,
}

impl Launch {
    pub fn new(path: Vec<u8>, arguments: &[u8], environment: &[u8]) -> Self {
        let words = || Arguments::inside(arguments).filter_map(values::string);
        let image_fd = words().skip_while(|word| word != b"--fd").nth(1).filter(|_| dmtcp::is_loader(&path));
        let command = words().flat_map(|word| word.into_iter().chain([0])).take(MAX_TEXT_BYTES).collect();
        let variables: Vec<_> = Arguments::inside(environment).filter_map(values::whole_string).collect();
        let variable = |name: &[u8]| variables.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix(b"="));
        Self {
            rank: (!variables.is_empty()).then(|| rank_in_environment(variable, None)),
            image_fd: image_fd.and_then(|fd| values::number(&fd)?.try_into().ok()),
            program: Program::new(path, command),
        }
    }
}

/// The program in the image that `source` is or carries.
fn program_in(source: &OpenFile) -> Program {
    let image = source.image.get().map_or(&source.path, |image| &image.path);
    let program = if dmtcp::is_image(image) { dmtcp::program_of_image_bytes(image) } else { b"" };
    Program::new(program.into(), Vec::new())
}

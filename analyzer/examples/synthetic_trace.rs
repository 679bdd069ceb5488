//! Writes a trace of a given size, to measure `ckptrace report` on: an MPI job that writes a file and one checkpoint.
//!
//!     cargo run --release --example synthetic_trace -- DIR --events 100000000 --ranks 4

use std::fs;
use std::io::Result;
use std::path::PathBuf;

use ckptrace::write::TraceWriter;
use ckptrace_shared::event::{Event, FileKind, Op, file_key};
use ckptrace_shared::metadata::{Ending, Process, RankClaim, Standing};
use clap::Parser;

const START: u64 = 1_700_000_000_000_000_000;
const CALL_NANOSECONDS: u64 = 100;
const RANKS_ON_NODE: u32 = 64;
const IMAGE_WRITES: u64 = 20;

/// Write a synthetic trace, and print how many events it has
#[derive(Parser)]
struct Args {
    /// The directory to make
    dir: PathBuf,
    /// Writes of 64 bytes, of all ranks together. Each rank adds a few dozen events for its checkpoint
    #[arg(long, default_value_t = 1_000_000)]
    events: u64,
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: u32,
    /// Write at random offsets
    #[arg(long)]
    random: bool,
}

struct Rank {
    writer: TraceWriter,
    pid: u32,
    now: u64,
    events: u64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    fs::create_dir(&args.dir)?;
    let events = (0..args.ranks).map(|rank| write_rank(&args, rank)).sum::<Result<u64>>()?;
    println!("{events}");
    Ok(())
}

fn write_rank(args: &Args, number: u32) -> Result<u64> {
    let (stream, pid, host) = (u64::from(number) + 1, 1000 + number, format!("node{}", number / RANKS_ON_NODE));
    let claim = RankClaim { standing: Standing::Leader, rank: Some(number), leader: stream };
    let process = Process { stream, pid, claim, host: host.as_bytes(), program: b"/job/solver", ..Process::default() };
    let mut rank = Rank { writer: TraceWriter::create(&args.dir, &process, START)?, pid, now: START, events: 0 };

    let file = rank.open(&format!("/job/output.{number}"))?;
    let mut random = fastrand::Rng::with_seed(stream);
    for index in 0..args.events / u64::from(args.ranks) {
        let (op, place) = if args.random { (Op::Pwrite, random.u64(..1 << 24)) } else { (Op::Write, index) };
        rank.call(Event { file, offset: place * 64, size: 64, result: 64, ..Event::new(op) })?;
    }
    rank.checkpoint(&format!("/job/ckpt_solver_1-{pid}-1.dmtcp"))?;
    rank.writer.finish(Ending::Exit(0), rank.now)?;
    Ok(rank.events)
}

impl Rank {
    fn call(&mut self, event: Event) -> Result<()> {
        self.writer.event(self.pid, &Event { start: self.now, duration: CALL_NANOSECONDS / 2, ..event })?;
        self.now += CALL_NANOSECONDS;
        self.events += 1;
        Ok(())
    }

    fn name(&mut self, path: &str, identity: u64) -> u64 {
        let key = file_key(path.as_bytes(), identity);
        self.writer.name(key, FileKind::Regular, path.as_bytes());
        key
    }

    fn open(&mut self, path: &str) -> Result<u64> {
        let file = self.name(path, 1);
        self.call(Event { file, size: libc::O_WRONLY as u64, result: 3, ..Event::new(Op::Open) })?;
        Ok(file)
    }

    fn checkpoint(&mut self, image: &str) -> Result<()> {
        let mark = |op| Event { size: 1, aux: 1, ..Event::new(op) };
        self.call(mark(Op::Presuspend))?;
        self.call(mark(Op::Precheckpoint))?;
        let draft = format!("{image}.temp");
        let (file, size) = (self.open(&draft)?, 4096);
        for index in 0..IMAGE_WRITES {
            self.call(Event { file, offset: index * size, size, result: size as i64, ..Event::new(Op::Write) })?;
        }
        let rename = Event { file: self.name(&draft, 0), aux: self.name(image, 0), ..Event::new(Op::Rename) };
        self.call(rename)?;
        self.call(mark(Op::Resume))
    }
}

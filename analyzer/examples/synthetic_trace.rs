//! Writes a trace of a given size, to measure `ckptrace report` on.
//!
//!     cargo run --release --example synthetic_trace -- DIR --writes 100000000 --ranks 4
//!
//! Each rank reads some system files, writes a file of its own, is checkpointed with and without gzip, and restarts.

#[allow(dead_code)]
#[path = "../../tests/support/synthetic.rs"]
mod synthetic;

use std::path::PathBuf;

use ckptrace_shared::event::{Event, Op};
use clap::Parser;

use self::synthetic::{Actor, Node};

const RANKS_ON_NODE: u32 = 64;
const SYSTEM_FILES: u32 = 100;
const WRITE_BYTES: u64 = 64;
/// Times vary up to this many nanoseconds, so that their lengths in the trace are as hard to predict as real ones.
const JITTER: u64 = 250;

/// Write a synthetic trace
#[derive(Parser)]
struct Args {
    /// The trace directory
    dir: PathBuf,
    /// Writes of 64 bytes, of all ranks together
    #[arg(long, default_value_t = 1_000_000)]
    writes: u64,
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: u32,
    /// Write at random offsets
    #[arg(long)]
    random: bool,
}

fn main() {
    let args = Args::parse();
    let writes = args.writes / u64::from(args.ranks);
    let written_s = 1.0 + (writes * 2 * JITTER) as f64 / 1e9;
    for number in 0..args.ranks {
        let mut rank = [Node::new(&args.dir, format!("node{}", number / RANKS_ON_NODE).leak()).rank(number)];
        read_system_files(&mut rank[0]);
        write_output(&mut rank[0], number, writes, args.random);
        synthetic::checkpoint(&mut rank, 1, written_s, true);
        let images = synthetic::checkpoint(&mut rank, 2, written_s + 10.0, false);
        rank.into_iter().for_each(Actor::exit);
        images[0].restart(written_s + 20.0, true).exit();
    }
}

fn read_system_files(rank: &mut Actor) {
    for cpu in 0..SYSTEM_FILES {
        let file = rank.open(format!("/sys/devices/system/cpu/cpu{cpu}/topology/core_id"), 0, libc::O_RDONLY);
        rank.sequence(Op::Read, file, &[2]);
        rank.on_file(Op::Close, file);
    }
}

fn write_output(rank: &mut Actor, number: u32, writes: u64, at_random: bool) {
    let file = rank.create(format!("/job/output.{number}"));
    let mut random = fastrand::Rng::with_seed(number.into());
    for index in 0..writes {
        let (op, place) = if at_random { (Op::Pwrite, random.u64(..1 << 24)) } else { (Op::Write, index) };
        let (offset, size) = (place * WRITE_BYTES, WRITE_BYTES);
        let event = Event { file, offset, size, result: size as i64, ..Event::new(op) };
        rank.timed_call(event, random.u64(..JITTER), random.u64(..JITTER));
    }
}

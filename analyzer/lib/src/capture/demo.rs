//! A workload that needs neither MPI nor DMTCP: a few processes that write as the ranks of a checkpointed job do.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ckptrace_shared::settings;

use super::environment::{Setup, traceable_self};
use super::supervise::Supervisor;

pub const DESCRIPTION: &str = "\
This is a built-in workload, traced as any job would be. No MPI or DMTCP is involved: four processes play
ranks 0-3 of a program that writes its own checkpoints. Twice they save their state, which is 8 MiB each but
24 MiB for rank 2. In between they fill one shared grid file in stripes, rank 0 writes a log in small pieces,
and rank 1 updates an index at random. The figures are measured, on this machine.
";
pub const CHECKPOINT_FILES: &str = "state-*.ckpt";

const RANKS: u64 = 4;
const ROUNDS: u64 = 2;
const LARGE_RANK: u64 = 2;
const RANK_VARIABLE: &str = "CKPTRACE_DEMO_RANK";
const HEADER_BYTES: usize = 8192;
const MEBIBYTE: usize = 1 << 20;
const STRIPE_BYTES: u64 = 16 << 10;
const STRIPES_A_ROUND: u64 = 32;
/// Longer than the idle time that separates two bursts.
const COMPUTE_TIME: Duration = Duration::from_millis(1200);

/// Starts the ranks in `folder`, traced as `setup` says, and serves as their barrier until they end.
pub fn conduct(supervisor: &Supervisor, setup: &Setup, folder: &Path) -> Result<()> {
    let (mut children, mut links) = (Vec::new(), Vec::new());
    for rank in 0..RANKS {
        let (link, ranks_link) = UnixStream::pair()?;
        let mut command = traceable_self("ckptrace-demo")?;
        command.args(["demo", "--play-rank", &rank.to_string()]).current_dir(folder).stdin(OwnedFd::from(ranks_link));
        command
            .envs(setup.variables.clone())
            .env(settings::RANK_VAR, RANK_VARIABLE)
            .env(RANK_VARIABLE, rank.to_string());
        children.push(supervisor.spawn(&mut command).context("cannot start the workload")?);
        links.push(link);
    }
    let mut release_all = || {
        links.iter_mut().try_for_each(|link| link.read_exact(&mut [0]))?;
        links.iter_mut().try_for_each(|link| link.write_all(&[0]))
    };
    while !supervisor.is_interrupted_within(Duration::ZERO) && release_all().is_ok() {}
    drop(links);
    let statuses: Vec<_> = children.iter_mut().map(|child| child.wait()).collect::<io::Result<_>>()?;
    ensure!(statuses.iter().all(|status| status.success()), "the workload did not finish");
    Ok(())
}

/// The life of one rank, in the current directory.
pub fn play(rank: u64) -> io::Result<()> {
    let mut link = UnixStream::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?);
    let mut barrier = || link.write_all(&[0]).and_then(|()| link.read_exact(&mut [0]));
    let state = CHECKPOINT_FILES.replace('*', &rank.to_string());
    let draft = format!("{state}.tmp");
    let mut output = Output::open(rank)?;
    for round in 0..ROUNDS {
        if round > 0 {
            std::thread::sleep(COMPUTE_TIME);
        }
        output.write(round)?;
        barrier()?;
        save(&draft, if rank == LARGE_RANK { 24 } else { 8 })?;
        barrier()?;
        fs::rename(&draft, &state)?;
    }
    Ok(())
}

fn save(name: &str, mebibytes: usize) -> io::Result<()> {
    let memory = vec![1; MEBIBYTE];
    let mut file = File::create(name)?;
    file.write_all(&memory[..HEADER_BYTES])?;
    (0..mebibytes).try_for_each(|_| file.write_all(&memory))
}

/// The files that a rank writes between checkpoints.
struct Output {
    rank: u64,
    grid: File,
    log: Option<File>,
    index: Option<File>,
}

impl Output {
    fn open(rank: u64) -> io::Result<Self> {
        let open = |name| File::options().write(true).create(true).truncate(false).open(name);
        let if_rank = |owner, name| (rank == owner).then(|| open(name)).transpose();
        Ok(Self { rank, grid: open("grid.dat")?, log: if_rank(0, "solver.log")?, index: if_rank(1, "index.db")? })
    }

    fn write(&mut self, round: u64) -> io::Result<()> {
        let stripe = [1; STRIPE_BYTES as usize];
        for row in round * STRIPES_A_ROUND..(round + 1) * STRIPES_A_ROUND {
            self.grid.write_all_at(&stripe, (row * RANKS + self.rank) * STRIPE_BYTES)?;
        }
        if let Some(log) = &mut self.log {
            (0..1000).try_for_each(|step| log.write_all(format!("round {round}, step {step:4}\n").as_bytes()))?;
        }
        if let Some(index) = &self.index {
            let mut random = fastrand::Rng::with_seed(round);
            (0..200).try_for_each(|_| index.write_all_at(&stripe[..1024], random.u64(..4096) * 1024))?;
        }
        Ok(())
    }
}

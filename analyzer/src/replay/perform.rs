//! Makes the requests, with one thread for each image, and times them.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::RwLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::MmapMut;

use super::cache;
use super::plan::{Plan, PlannedFile};
use super::scratch::Scratch;
use crate::progress::Progress;

/// Writes start anywhere in this much noise, so that the storage can neither compress nor deduplicate them.
/// It is more than the CPU's caches hold, as a job's memory is.
const NOISE_SPAN: usize = 256 << 20;
/// For all images together: one machine may replay the work of many nodes.
const READ_BUFFERS: usize = 1 << 30;

/// One file's writes, or its reads.
#[derive(Clone, Copy, Default)]
pub struct Pass {
    pub ops: u64,
    pub bytes: u64,
    pub in_calls_s: f64,
    /// From the start of all files to the end of this one's last request.
    pub end_s: f64,
    /// The fsync that followed at once.
    pub sync_s: f64,
}

pub struct Timings {
    pub writes: Vec<Pass>,
    /// From the start until every file was on the storage.
    pub synced_s: f64,
    pub reads: Vec<Pass>,
    /// What could not be taken out of the page cache before the reads.
    pub cached_bytes: Option<u64>,
}

struct Stage<'a> {
    plan: &'a Plan<'a>,
    scratch: &'a Scratch,
    progress: Progress,
}

pub fn perform(plan: &Plan, scratch: &Scratch) -> Result<Timings> {
    let read_bytes: u64 = plan.files.iter().map(|file| file.reads.bytes()).sum();
    let stage = Stage { plan, scratch, progress: Progress::over_bytes("Replaying", plan.write_bytes() + read_bytes) };
    let largest = plan.files.iter().map(|file| file.writes.largest_piece()).max().unwrap_or(0);
    let span = (plan.write_bytes() as usize).clamp(1 << 20, NOISE_SPAN);
    // Buffers are aligned as the memory of an image is: some processors copy far more slowly otherwise.
    let mut noise = MmapMut::map_anon(span + largest)?;
    fastrand::fill(&mut noise);

    let (writes, writing_s) =
        stage.together(|number, file, start| stage.write(number, file, &noise, start)).context("cannot write")?;
    // Apart from the writes, which DMTCP does not slow by syncing plain images.
    let sync = |number, _: &PlannedFile, _| Ok(File::options().write(true).open(scratch.file(number))?.sync_all()?);
    let (_, syncing_s) = stage.together(sync).context("cannot sync")?;
    let evict = |number| File::open(scratch.file(number)).and_then(|file| cache::evict(&file)).ok();
    let cached: Vec<_> = (0..plan.files.len()).map(evict).collect();
    let (reads, _) = stage.together(|number, file, start| stage.read(number, file, start)).context("cannot read")?;
    Ok(Timings { writes, synced_s: writing_s + syncing_s, reads, cached_bytes: cached.into_iter().sum() })
}

impl Stage<'_> {
    /// Starts `work` on all files at the same moment. Returns its results, and how long they took.
    fn together<T: Send>(
        &self,
        work: impl Fn(usize, &PlannedFile, Instant) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, f64)> {
        self.scratch.go_on()?;
        // Unlike a barrier, it also opens if a thread cannot be made.
        let gate = RwLock::new(Instant::now());
        thread::scope(|scope| {
            let mut closed = gate.write().expect("no thread panics at the gate");
            let (gate, work) = (&gate, &work);
            let spawn = |(number, file)| {
                let worker = move || work(number, file, *gate.read().expect("no thread panics at the gate"));
                thread::Builder::new().spawn_scoped(scope, worker)
            };
            let threads = self.plan.files.iter().enumerate().map(spawn).collect::<Result<Vec<_>, _>>()?;
            let start = Instant::now();
            *closed = start;
            drop(closed);
            let results = threads.into_iter().map(|thread| thread.join().expect("a worker does not panic"));
            Ok((results.collect::<Result<_>>()?, start.elapsed().as_secs_f64()))
        })
    }

    fn write(&self, number: usize, planned: &PlannedFile, noise: &[u8], start: Instant) -> Result<Pass> {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(self.scratch.file(number))?;
        let sizes = planned.writes.sizes(planned.writes.largest_piece());
        let mut pass = self.timed(sizes, planned.before_write, start, |size| {
            file.write_all(&noise[fastrand::usize(..=(noise.len() - size) / 64) * 64..][..size])
        })?;
        if planned.syncs_at_once() {
            file.sync_all()?;
            pass.sync_s = start.elapsed().as_secs_f64() - pass.end_s;
        }
        Ok(pass)
    }

    fn read(&self, number: usize, planned: &PlannedFile, start: Instant) -> Result<Pass> {
        let file = File::open(self.scratch.file(number))?;
        let length = planned.writes.bytes();
        let room = planned.reads.largest_piece().min(length as usize).min(READ_BUFFERS / self.plan.files.len());
        let (mut buffer, mut done) = (MmapMut::map_anon(room)?, 0);
        // A restart reads more than the file holds, because it reads the header again.
        let reread = planned.reads.bytes().saturating_sub(length);
        self.timed(planned.reads.sizes(room), Duration::ZERO, start, |size| {
            let offset = u64::saturating_sub(done, reread).min(length - size as u64);
            done += size as u64;
            file.read_exact_at(&mut buffer[..size], offset)
        })
    }

    fn timed(
        &self,
        sizes: impl Iterator<Item = usize>,
        idle: Duration,
        start: Instant,
        mut request: impl FnMut(usize) -> std::io::Result<()>,
    ) -> Result<Pass> {
        let (mut pass, mut shown) = (Pass::default(), 0);
        let mut due = start;
        for size in sizes {
            due += idle;
            self.wait_until(due + Duration::from_secs_f64(pass.in_calls_s))?;
            let before = Instant::now();
            request(size)?;
            pass.in_calls_s += before.elapsed().as_secs_f64();
            (pass.ops, pass.bytes) = (pass.ops + 1, pass.bytes + size as u64);
            if pass.bytes - shown >= 4 << 20 {
                self.progress.advance(pass.bytes - std::mem::replace(&mut shown, pass.bytes));
            }
        }
        Ok(Pass { end_s: start.elapsed().as_secs_f64(), ..pass })
    }

    /// Sleeps in short steps, to notice a signal.
    fn wait_until(&self, due: Instant) -> Result<()> {
        self.scratch.go_on()?;
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            thread::sleep(left.min(Duration::from_millis(50)));
            self.scratch.go_on()?;
        }
        Ok(())
    }
}

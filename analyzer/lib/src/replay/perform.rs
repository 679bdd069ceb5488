//! Makes the requests, with one thread for each image, and times them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::RwLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memmap2::MmapMut;

use super::cache;
use super::plan::{Plan, PlannedFile};
use super::requests::Requests;
use super::scratch::Scratch;
use crate::progress::Progress;

/// Writes start anywhere in this much noise, so that the storage can neither compress nor deduplicate them.
/// It is more than the CPU's caches hold, as a job's memory is.
const NOISE_SPAN: usize = 256 << 20;
const LEAST_NOISE: usize = 1 << 20;
/// For all images together: one machine may replay the work of many nodes.
const READ_BUFFERS: usize = 1 << 30;

/// One file's writes, or its reads.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub ops: u64,
    pub bytes: u64,
    pub in_calls_s: f64,
    /// From the start of all files to the end of this one's last request.
    pub end_s: f64,
    /// The fsync that followed at once.
    pub sync_s: f64,
    /// A file server may take the data only at the close.
    pub open_close_s: f64,
}

pub struct Timings {
    pub writes: Vec<Timing>,
    /// The same, straight after the first files were removed, and so into the memory that those had.
    pub writes_again: Option<Vec<Timing>>,
    /// Until every file had replaced an earlier one, if that was repeated.
    pub renaming_s: Option<f64>,
    /// From the start until every file was on the storage.
    pub synced_s: f64,
    pub reads: Vec<Timing>,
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
    let peak_bytes = plan.write_bytes().saturating_add(plan.replaced_bytes());
    let replaces = plan.replaced_bytes() > 0 && scratch.has_room_for(peak_bytes);
    let first_bytes = if replaces { peak_bytes } else { plan.write_bytes() };
    let again_bytes = if plan.writes_twice() { plan.write_bytes() } else { 0 };
    let stage =
        Stage { plan, scratch, progress: Progress::over_bytes("Replaying", first_bytes + read_bytes + again_bytes) };
    let largest = plan.files.iter().map(|file| file.writes.largest_piece()).max().unwrap_or(0);
    let span = (plan.write_bytes() as usize).clamp(LEAST_NOISE, NOISE_SPAN);
    // Buffers are aligned as the memory of an image is: some processors copy far more slowly otherwise.
    let mut noise = MmapMut::map_anon(span + largest)?;
    fastrand::fill(&mut noise);

    if replaces {
        let write = |number, file: &PlannedFile, start| stage.write_earlier(number, file, &noise, start);
        stage.together(write).context("cannot write")?;
    }
    let write_all = |path: fn(&Scratch, usize) -> PathBuf| {
        let write = |number, file: &PlannedFile, start| stage.write(&path(scratch, number), file, &noise, start);
        stage.together(write).context("cannot write")
    };
    let (writes, writing_s) = write_all(if replaces { Scratch::draft } else { Scratch::file })?;
    // A rename frees the earlier image, and some file systems first write out the new one.
    let rename = |number, _: &PlannedFile, _| Ok(fs::rename(scratch.draft(number), scratch.file(number))?);
    let renaming_s = if replaces { Some(stage.together(rename).context("cannot rename")?.1) } else { None };
    // Apart from the writes, which DMTCP does not slow by syncing plain images.
    let sync = |number, _: &PlannedFile, _| Ok(File::options().write(true).open(scratch.file(number))?.sync_all()?);
    let (_, syncing_s) = stage.together(sync).context("cannot sync")?;
    let evict = |number| File::open(scratch.file(number)).and_then(|file| cache::evict(&file)).ok();
    let cached: Vec<_> = (0..plan.files.len()).map(evict).collect();
    let (reads, _) = stage.together(|number, file, start| stage.read(number, file, start)).context("cannot read")?;
    let synced_s = writing_s + renaming_s.unwrap_or(0.0) + syncing_s;
    let write_again = || {
        stage.together(|number, _, _| Ok(fs::remove_file(scratch.file(number))?)).context("cannot remove an image")?;
        write_all(Scratch::draft).map(|(passes, _)| passes)
    };
    let writes_again = plan.writes_twice().then(write_again).transpose()?;
    Ok(Timings { writes, writes_again, renaming_s, synced_s, reads, cached_bytes: cached.into_iter().sum() })
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn some_of(noise: &[u8], size: usize) -> &[u8] {
    &noise[fastrand::usize(..=(noise.len() - size) / 64) * 64..][..size]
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

    /// Synced, as an image is long before the next checkpoint.
    fn write_earlier(&self, number: usize, planned: &PlannedFile, noise: &[u8], start: Instant) -> Result<()> {
        let (mut file, bytes) = (create(&self.scratch.file(number))?, planned.image.replaced_bytes);
        let requests = Requests::even(bytes.div_ceil(LEAST_NOISE as u64), bytes);
        self.timed(requests.sizes(LEAST_NOISE), Duration::ZERO, start, |size| file.write_all(some_of(noise, size)))?;
        Ok(file.sync_all()?)
    }

    fn write(&self, path: &Path, planned: &PlannedFile, noise: &[u8], start: Instant) -> Result<Timing> {
        let opening = Instant::now();
        let (mut file, open) = (create(path)?, opening.elapsed());
        let sizes = planned.writes.sizes(planned.writes.largest_piece());
        let mut pass = self.timed(sizes, planned.before_write, start, |size| file.write_all(some_of(noise, size)))?;
        if planned.syncs_at_once() {
            file.sync_all()?;
            pass.sync_s = start.elapsed().as_secs_f64() - pass.end_s;
        }
        let closing = Instant::now();
        nix::unistd::close(file)?;
        Ok(Timing { open_close_s: (open + closing.elapsed()).as_secs_f64(), ..pass })
    }

    fn read(&self, number: usize, planned: &PlannedFile, start: Instant) -> Result<Timing> {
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
        mut request: impl FnMut(usize) -> io::Result<()>,
    ) -> Result<Timing> {
        let (mut pass, mut shown) = (Timing::default(), 0);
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
        Ok(Timing { end_s: start.elapsed().as_secs_f64(), ..pass })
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

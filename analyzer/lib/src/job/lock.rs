//! Keeps a second `job` out of a folder.
//!
//! A file lock alone will not do: Lustre may have none, or one for each node. So the holder also writes its name in the
//! file every few seconds, and one on another node counts as alive for as long as that goes on.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossbeam_channel::{RecvTimeoutError, Sender};

use crate::messages::tell;
use crate::{private, text};

const BEAT: Duration = Duration::from_secs(2);
const SILENCE: Duration = Duration::from_secs(15);
/// More than any two clocks of a cluster differ.
const LONG_AGO: Duration = Duration::from_secs(600);
/// The holder was killed, and the kernel has yet to close its files.
const DYING: Duration = Duration::from_secs(1);

pub struct Lock(Option<(Sender<()>, JoinHandle<()>)>);

impl Lock {
    pub fn take(path: &Path, host: &str) -> Result<Self> {
        let cannot = || format!("cannot write {}", text::path(path));
        let file = private::file_options().read(true).write(true).create(true).open(path).with_context(cannot)?;
        let is_locked = || matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let read = || fs::read_to_string(path).unwrap_or_default();
        let entry = read();
        let holder = entry.split_whitespace().collect::<Vec<_>>();
        let is_recent = file.metadata()?.modified()?.elapsed().map_or(true, |age| age < LONG_AGO);
        let may_live = match holder[..] {
            [its_host, _, _] => {
                is_recent && (its_host != host || matches!(file.try_lock(), Err(TryLockError::Error(_))))
            }
            _ => false,
        };
        if holds_for(DYING, is_locked) || may_live && !holds_for(SILENCE, || read() == entry) && !read().is_empty() {
            let who =
                if let [host, pid, _] = holder[..] { format!(", as process {pid} on {host}") } else { String::new() };
            bail!("a job is running in {}{who}", text::path(path.parent().unwrap_or(path)));
        }

        let name = format!("{host} {}", std::process::id());
        // Each beat is as long as the last, so that a full disk does not stop it.
        let line = move |count: u64| format!("{name} {count:012}\n");
        let beat = |file: &File, line: String| file.write_all_at(line.as_bytes(), 0).and_then(|()| file.sync_data());
        file.set_len(0).and_then(|()| beat(&file, line(0))).with_context(cannot)?;
        let ((release, released), path) = (crossbeam_channel::bounded(0), path.to_owned());
        let thread = thread::spawn(move || {
            for count in (1..).take_while(|_| released.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout)) {
                // As when this node stood still for long. The job's processes go with this one.
                if fs::read_to_string(&path).is_ok_and(|found| !found.split(' ').take(2).eq(line(0).split(' ').take(2)))
                {
                    tell("error: another job has taken over the folder, so this one ends");
                    std::process::exit(1);
                }
                _ = beat(&file, line(count));
            }
            _ = file.set_len(0);
        });
        Ok(Self(Some((release, thread))))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((release, thread)) = self.0.take() {
            drop(release);
            _ = thread.join();
        }
    }
}

/// Whether `condition` holds at every look throughout `time`.
fn holds_for(time: Duration, condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + time;
    while condition() {
        if Instant::now() > deadline {
            return true;
        }
        thread::sleep(Duration::from_millis(50));
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_keeps_out_the_next_until_it_goes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let first = Lock::take(&path, "node1").unwrap();
        let refusal = Lock::take(&path, "node2").err().unwrap().to_string();
        assert!(refusal.ends_with(&format!("as process {} on node1", std::process::id())), "{refusal}");
        drop(first);
        drop(Lock::take(&path, "node2").unwrap());

        // Its holder was killed.
        fs::write(&path, "node1 77 000000000009\n").unwrap();
        assert!(Lock::take(&path, "node1").is_ok());
    }

    #[test]
    fn a_holder_whose_lock_is_not_seen_here_is_known_by_its_beat() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let file = File::create(&path).unwrap();
        let beat = |count: u64| file.write_all_at(format!("node1 77 {count:012}\n").as_bytes(), 0).unwrap();
        beat(0);
        thread::scope(|scope| {
            let second = scope.spawn(|| Lock::take(&path, "node2").is_ok());
            (1..).take_while(|_| !second.is_finished()).for_each(beat);
            assert!(!second.join().unwrap());
        });
    }
}

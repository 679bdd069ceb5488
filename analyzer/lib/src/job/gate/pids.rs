//! Makes a new coordinator go on from the pid that the checkpoint's had reached.
//!
//! It would begin again at its first. A new child would then take the pid of one that has ended, and with it that one's
//! exit status and the files that are named after it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::message::{self, Message};

/// More than DMTCP 4 has. DMTCP 3 has so many that to pass them all could take a minute.
const MOST_SKIPPED: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(60);

/// No process may have joined yet.
pub fn skip_to(last: i32, connect: impl Fn() -> io::Result<UnixStream>) -> io::Result<()> {
    for _ in 0..MOST_SKIPPED {
        let (mut coordinator, mut answer) = (connect()?, Vec::new());
        coordinator.set_read_timeout(Some(PATIENCE))?;
        coordinator.write_all(&message::greeting())?;
        // Once it closes its own end, it is without a job again.
        coordinator.shutdown(Shutdown::Write)?;
        coordinator.read_to_end(&mut answer)?;
        let granted = Message::first_in(&answer).ok().flatten().and_then(|message| message.granted_pid());
        if granted.is_none_or(|pid| pid >= last) {
            break;
        }
    }
    Ok(())
}

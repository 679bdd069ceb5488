//! The supervisor's hand on each of the job's other nodes, reached by ssh.
//!
//! It says whose a connection is. When its input ends, because the run is over or the supervisor is dead, it ends what
//! is left of the job on its node and collects the rings there.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddrV4};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use super::owner::{self, Owner};
use super::processes;
use crate::text;

/// The hidden command that runs [`serve`].
pub const COMMAND: &str = "job-agent";
/// A login's own files may print too, so each answer begins with this.
const ANSWER: &str = "ckptrace-owner ";
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs `words` on `node`, without a prompt.
pub fn ssh(node: &str, words: impl IntoIterator<Item = impl AsRef<Path>>) -> Command {
    let line: Vec<_> = words.into_iter().map(|word| text::shell_path(word.as_ref())).collect();
    let mut ssh = Command::new("ssh");
    ssh.args(["-x", "-o", "BatchMode=yes", "--", node, &line.join(" ")]);
    ssh
}

pub struct Agent {
    pub pid: Pid,
    pub node: String,
    /// Set by its first answer. One that never gives any may just lack ssh.
    has_answered: Arc<OnceLock<()>>,
    link: UnixStream,
}

pub struct Questions(BufReader<UnixStream>, Arc<OnceLock<()>>);

impl Agent {
    pub fn start(node: &str, trace: &Path) -> io::Result<(Self, Questions)> {
        let (link, far_end) = UnixStream::pair()?;
        link.set_read_timeout(Some(PATIENCE))?;
        let mut ssh = ssh(node, [&std::env::current_exe()?, Path::new(COMMAND), trace]);
        ssh.stdin(OwnedFd::from(far_end.try_clone()?)).stdout(OwnedFd::from(far_end)).stderr(Stdio::null());
        let has_answered = Arc::default();
        let questions = Questions(BufReader::new(link.try_clone()?), Arc::clone(&has_answered));
        Ok((Self { pid: processes::start(&mut ssh)?, node: node.into(), has_answered, link }, questions))
    }

    /// Whether its node could be reached, and has hung up since.
    pub fn is_lost(&self) -> bool {
        let mut link = [PollFd::new(self.link.as_fd(), PollFlags::empty())];
        self.has_answered.get().is_some() && poll(&mut link, PollTimeout::ZERO) == Ok(1)
    }

    /// Returns when all of them have cleared their nodes, or have had time enough.
    pub fn dismiss(all: &[Self]) {
        all.iter().for_each(|agent| _ = agent.link.shutdown(Shutdown::Write));
        let deadline = Instant::now() + PATIENCE;
        for mut link in all.iter().map(|agent| &agent.link) {
            let left = deadline.saturating_duration_since(Instant::now());
            _ = link.set_read_timeout(Some(left)).and_then(|()| io::copy(&mut link, &mut io::sink()));
        }
    }
}

impl Questions {
    /// `None` if the agent does not answer, or cannot know.
    pub fn owner_of(&mut self, from: SocketAddrV4, to: SocketAddrV4) -> Option<Owner> {
        self.0.get_ref().write_all(format!("{from} {to}\n").as_bytes()).ok()?;
        let mut lines = (&mut self.0).split(b'\n').map_while(Result::ok).map(|line| text::from_bytes(&line));
        let answer = lines.find_map(|line| Some(line.split_once(ANSWER)?.1.to_owned()))?;
        _ = self.1.set(());
        match &*answer {
            "none" => Some(Owner::Nobody),
            user => user.parse().ok().map(Owner::User),
        }
    }
}

/// The agent's side.
pub fn serve(trace: &Path) -> Result<()> {
    let knows_owners = owner::can_be_known();
    for line in io::stdin().lines().map_while(Result::ok) {
        let ends = line.split_once(' ').and_then(|(from, to)| from.parse().ok().zip(to.parse().ok()));
        let answer = match ends.filter(|_| knows_owners).map(|(from, to)| owner::of(from, to)) {
            Some(Ok(Owner::User(user))) => user.to_string(),
            Some(_) => "none".into(),
            None => "unknown".into(),
        };
        if writeln!(io::stdout(), "{ANSWER}{answer}").is_err() {
            break;
        }
    }
    processes::clear_node(trace)
}

//! The supervisor's hand on each of the job's other nodes, reached by ssh.
//!
//! It says whose a connection is. When its input ends, because the run is over or the supervisor is dead, it ends what
//! is left of the job on its node and collects the rings there.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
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
    link: UnixStream,
}

pub struct Questions(BufReader<UnixStream>);

impl Agent {
    pub fn start(node: &str, trace: &Path) -> io::Result<(Self, Questions)> {
        let (link, far_end) = UnixStream::pair()?;
        link.set_read_timeout(Some(PATIENCE))?;
        let mut ssh = ssh(node, [&std::env::current_exe()?, Path::new(COMMAND), trace]);
        ssh.stdin(OwnedFd::from(far_end.try_clone()?)).stdout(OwnedFd::from(far_end)).stderr(Stdio::null());
        let questions = Questions(BufReader::new(link.try_clone()?));
        Ok((Self { pid: processes::start(&mut ssh)?, link }, questions))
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
        match &*lines.find_map(|line| Some(line.split_once(ANSWER)?.1.to_owned()))? {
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

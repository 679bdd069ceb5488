//! The commands that launch a job, restart it and ask for its checkpoints. DMTCP's restart script is never among them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ckptrace_shared::settings;

use super::folder::{Folder, images_in};
use super::nodes::Nodes;
use super::setup::Installation;
use super::state::Saved;
use super::{Options, agent, log};
use crate::capture::environment::{self, Setup, variable};
use crate::capture::hosts::is_batch_job;
use crate::capture::mpi::{LAUNCHER_OPTIONS, LAUNCHER_VARIABLES};
use crate::capture::several_nodes::{Plan, Plugin};
use crate::messages::warn;
use crate::{dmtcp, text};

const LOOPBACK: &str = "127.0.0.1";
/// With these DMTCP would checkpoint when, where or how the supervisor does not expect it.
const OVERRULED: [&str; 7] = [
    dmtcp::INTERVAL_VARIABLE,
    "DMTCP_CHECKPOINT_DIR",
    "DMTCP_FORKED_CHECKPOINT",
    "DMTCP_COORD_HOST",
    "DMTCP_COORD_PORT",
    "DMTCP_COORD_TIMEOUT",
    settings::FAST,
];

pub struct Commands {
    words: Vec<OsString>,
    installation: Installation,
    folder: Folder,
    /// The coordinator's, as all nodes reach it.
    host: String,
    no_gzip: bool,
    setup: Setup,
}

impl Commands {
    pub fn prepare(options: &Options, installation: Installation, folder: &Folder, nodes: &Nodes) -> Result<Self> {
        let mut setup = environment::Options { output: Some(folder.trace()), ..Default::default() }.prepare()?;
        setup.library.warning.iter().for_each(warn);
        setup.variables.push((settings::OBSERVER, std::env::current_exe()?.into()));
        setup.variables.push((settings::JOB, folder.path.clone().into()));
        setup.variables.push((log::VARIABLE, folder.log().into()));
        setup.variables.extend((!options.stock).then(|| (settings::FAST, "1".into())));
        setup.variables.extend(environment::lineage_of_shell());
        let spans_nodes = !nodes.others.is_empty();
        if installation.mana.is_some() {
            let has_space = folder.path.as_os_str().as_bytes().iter().any(u8::is_ascii_whitespace);
            ensure!(!has_space, "MANA cannot take the space in {}; choose another --dir", text::path(&folder.path));
        } else {
            // Even a job of one node needs the cures for several, since its next run may get another.
            if let Plan::Load = Plan::of(&[installation.program(dmtcp::LAUNCH).into(), "--join".into()], spans_nodes)? {
                setup.variables.push(Plugin::place(&folder.trace())?.list());
            }
            // Left to itself, mpiexec would have the scheduler start its proxies, outside DMTCP.
            let is_chosen =
                |name: &&str| variable(name).is_some_and(|way| ["ssh", "rsh", "fork"].iter().any(|it| way == *it));
            let way = if spans_nodes { "ssh" } else { "fork" };
            if is_batch_job() && !LAUNCHER_VARIABLES.iter().any(is_chosen) {
                setup.variables.extend(LAUNCHER_VARIABLES.map(|name| (name, way.into())));
            }
        }
        let host = if spans_nodes { nodes.own.clone() } else { LOOPBACK.into() };
        Ok(Self {
            words: options.command.clone(),
            installation,
            folder: folder.clone(),
            host,
            no_gzip: options.no_gzip,
            setup,
        })
    }

    pub fn is_manas(&self) -> bool {
        self.installation.mana.is_some()
    }

    pub fn coordinator(&self) -> Command {
        self.untraced(dmtcp::COORDINATOR)
    }

    pub fn ask_for_checkpoint(&self, port: u16) -> Command {
        let mut command = self.untraced(dmtcp::COMMAND);
        command.args(joining(LOOPBACK, port)).arg("--checkpoint");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn launch(&self, port: u16) -> Result<Command> {
        let mut options = Vec::from(joining(&self.host, port));
        options.extend(["--ckptdir".into(), self.folder.stray().into()]);
        let words = match self.installation.mana {
            Some(place) => {
                self.tell_mana(port)?;
                [&self.words[..=place], &options, &self.words[place + 1..]].concat()
            }
            None => {
                options.extend(self.no_gzip.then(|| "--no-gzip".into()));
                [&self.joiner(dmtcp::LAUNCH)[..], &options, &self.words].concat()
            }
        };
        Ok(self.traced(&words))
    }

    /// This node's comes first. `images` is where a process writes its next image unless it is told otherwise.
    pub fn restart(&self, saved: &Saved, nodes: &Nodes, port: u16, images: &Path) -> Result<Vec<Command>> {
        let (checkpoint, joining) = (self.folder.checkpoint(saved.number), joining(&self.host, port));
        if let Some(place) = self.installation.mana {
            // What mana_restart runs. That script itself works only within the checkpoint's folder, and would leave the
            // job there. `env` is traced, and so keeps the tracer out of MANA's loader under any launcher.
            let loader = ["env".into(), self.installation.manas_loader().into()];
            let options = ["-j", "--restore", "-q", "-q"].map(OsString::from);
            let source = ["--restartdir".into(), checkpoint.into()];
            return Ok(vec![self.traced(&[&self.words[..place], &loader, &options, &joining, &source].concat())]);
        }
        let places = nodes.replace(saved.nodes.values())?;
        let mut shares: BTreeMap<Option<&str>, Vec<OsString>> = BTreeMap::new();
        for image in images_in(&checkpoint) {
            let earlier = dmtcp::process_of_image(&text::from_path(&image)).and_then(|it| saved.nodes.get(it));
            shares.entry(earlier.map(|node| places[node.as_str()])).or_default().push(image.into());
        }
        let start = [&self.joiner(dmtcp::RESTART)[..], &joining, &["--ckptdir".into(), images.into()]].concat();
        let commands = shares.into_iter().map(|(node, images)| {
            let words = [start.clone(), images].concat();
            let Some(node) = node else { return self.traced(&words) };
            let own = std::env::vars_os()
                .filter(|(name, _)| name.as_bytes().starts_with(b"CKPTRACE_") && name != settings::FAST);
            let all = own.chain(self.setup.variables.iter().map(|(name, value)| (name.into(), value.clone())));
            let assignments = all.map(|(name, value)| [name, value].join(OsStr::new("=")));
            let mut ssh = agent::ssh(node, ["env".into()].into_iter().chain(assignments).chain(words));
            ssh.stdin(Stdio::null());
            ssh
        });
        Ok(commands.collect())
    }

    fn joiner(&self, program: &str) -> [OsString; 3] {
        [self.installation.program(program).into(), "--quiet".into(), "--join-coordinator".into()]
    }

    /// `mana_launch` will not start without the file that `mana_coordinator` leaves for it.
    fn tell_mana(&self, port: u16) -> Result<()> {
        let job = variable("SLURM_JOB_ID").map(|id| format!("-slurm-{}", id.display())).unwrap_or_default();
        let path = PathBuf::from(variable("HOME").context("MANA needs HOME")?).join(format!(".mana{job}.rc"));
        let written = fs::write(&path, format!("Host: {}\nPort: {port}\n", self.host));
        written.with_context(|| format!("cannot write {}", text::path(&path)))
    }

    fn traced(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let for_srun = LAUNCHER_OPTIONS.into_iter().filter(|_| self.installation.mana.is_none());
        self.setup.pass_on_without(&mut command, &OVERRULED.into_iter().chain(for_srun).collect::<Vec<_>>());
        command
    }

    fn untraced(&self, program: &str) -> Command {
        let mut command = Command::new(self.installation.program(program));
        OVERRULED.into_iter().for_each(|name| _ = command.env_remove(name));
        command
    }
}

fn joining(host: &str, port: u16) -> [OsString; 4] {
    ["--coord-host", host, "--coord-port", &port.to_string()].map(OsString::from)
}

//! The processes of one launch or restart: the job's, and the coordinator, gate and agents that serve them.

use std::collections::HashMap;
use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

use super::admission::Admission;
use super::agent::Agent;
use super::coordinator::Coordinator;
use super::folder::Folder;
use super::gate::{Gate, News, pids};
use super::{Job, processes};
use crate::messages::warn;
use crate::{private, text};

/// Dropping it ends them all, on every node.
pub struct Computation {
    /// Before the gate, which cannot close while it waits for news to be taken.
    pub news: Receiver<News>,
    pub gate: Gate,
    pub coordinator: Coordinator,
    agents: Vec<Agent>,
    folder: Folder,
    inherited_pid: Option<i32>,
    descriptor_limits: (u64, u64),
}

impl Computation {
    /// All but the job's own processes. Those that are new get pids after `last_pid`.
    pub fn open(job: &Job, last_pid: Option<i32>) -> Result<Self> {
        // The coordinator has a descriptor for each process, and the gate has two.
        let descriptor_limits @ (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        let (coordinator, door) = Coordinator::start(job.commands.coordinator(), &job.folder.path)
            .context("cannot start DMTCP's coordinator")?;
        // A coordinator that has died is noticed as any other of the job's processes is.
        _ = last_pid.map(|last| pids::skip_to(last, || door.connect(Ipv4Addr::LOCALHOST)));
        let (mut agents, mut questions) = (Vec::new(), HashMap::new());
        for node in &job.nodes.others {
            let (agent, its_questions) = Agent::start(node, &job.folder.trace()).context("cannot run ssh")?;
            agents.push(agent);
            questions.insert(node.clone(), its_questions);
        }
        let address = if agents.is_empty() { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        let (sender, news) = crossbeam_channel::unbounded();
        let gate =
            Gate::open(address, Admission::new(door, questions), !job.options.stock, move |it| _ = sender.send(it));
        let gate = gate.context("cannot open a port for the coordinator")?;
        private::create_dir_all(&job.folder.stray()).with_context(|| job.folder.cannot_write())?;
        // Only the user's own dmtcp_command needs it.
        _ = fs::write(job.folder.port(), gate.port.to_string());
        Ok(Self {
            news,
            gate,
            coordinator,
            agents,
            folder: job.folder.clone(),
            inherited_pid: last_pid,
            descriptor_limits,
        })
    }

    /// The last that was given to a process of the job, in this run or an earlier one.
    pub fn last_pid(&self) -> Option<i32> {
        self.gate.last_pid().or(self.inherited_pid)
    }

    pub fn lost_node(&self) -> Option<String> {
        self.agents.iter().find(|agent| agent.is_lost()).map(|agent| agent.node.clone())
    }

    /// The job gets the user's own limit on descriptors.
    pub fn start(&self, mut command: Command) -> Result<Pid> {
        processes::limit_descriptors(&mut command, self.descriptor_limits);
        processes::start(&mut command)
            .with_context(|| format!("cannot run {}", text::path(command.get_program().as_ref())))
    }
}

impl Drop for Computation {
    fn drop(&mut self) {
        let servants: Vec<_> = self.agents.iter().map(|agent| agent.pid).chain([self.coordinator.pid]).collect();
        // No process must see another die, and take that for a reason to tidy up.
        processes::signal_all(nix::sys::signal::Signal::SIGSTOP, &servants);
        Agent::dismiss(&self.agents);
        processes::kill_all();
        if let Err(cause) = processes::clear_node(&self.folder.trace()) {
            warn(cause);
        }
        let (usual, most) = self.descriptor_limits;
        _ = setrlimit(Resource::RLIMIT_NOFILE, usual, most);
        _ = fs::remove_file(self.folder.port());
        _ = fs::remove_dir(self.folder.stray());
    }
}

//! What the messages tell of the job: who is in it, and how far a checkpoint or a restart has come.

use std::collections::HashMap;

use super::News;
use super::message::{Barrier, Message};

pub struct Progress {
    /// By their links.
    processes: HashMap<u64, Process>,
    stopped: usize,
    is_pausing: bool,
    /// The last that was lifted, until all processes run again.
    lifted: Option<Barrier>,
    pub tell: Box<dyn Fn(News) + Send>,
}

struct Process {
    name: String,
    node: Option<String>,
    is_running: bool,
}

impl Progress {
    pub fn new(tell: impl Fn(News) + Send + 'static) -> Self {
        Self { processes: HashMap::new(), stopped: 0, is_pausing: false, lifted: None, tell: Box::new(tell) }
    }

    /// Returns whether `message` is from a process of the job.
    pub fn hear(&mut self, link: u64, node: &Option<String>, message: Message) -> bool {
        if message.joins() && !self.processes.contains_key(&link) {
            self.processes.insert(link, Process { name: String::new(), node: node.clone(), is_running: true });
            message.restored_root().filter(|_| node.is_none()).into_iter().for_each(|pid| (self.tell)(News::Root(pid)));
            (self.tell)(News::Joined(self.processes.len()));
        }
        let Some(process) = self.processes.get_mut(&link) else { return false };
        self.stopped = self.stopped + usize::from(process.is_running) - usize::from(message.is_running());
        (process.name, process.is_running) = (message.sender(), message.is_running());
        if message.is_in_checkpoint() && !std::mem::replace(&mut self.is_pausing, true) {
            (self.tell)(News::Pausing);
        }
        self.see_if_all_run();
        true
    }

    /// The coordinator tells each process, and the first time counts.
    pub fn lift(&mut self, barrier: Barrier) {
        match barrier {
            _ if self.lifted.replace(barrier) == Some(barrier) => {}
            Barrier::Suspended => {
                let (hold, released) = crossbeam_channel::bounded(0);
                (self.tell)(News::Suspended(hold));
                _ = released.recv();
            }
            Barrier::Written => {
                let places = self.processes.values().map(|process| (process.name.clone(), process.node.clone()));
                (self.tell)(News::Written(places.collect()));
            }
            Barrier::Restored => {}
        }
    }

    pub fn leave(&mut self, link: u64) {
        if let Some(process) = self.processes.remove(&link) {
            self.stopped -= usize::from(!process.is_running);
            (self.tell)(News::Left(self.processes.len()));
            self.see_if_all_run();
        }
    }

    /// Past the last barrier of a checkpoint or a restart, until all processes run.
    pub fn is_resuming(&self) -> bool {
        matches!(self.lifted, Some(Barrier::Written | Barrier::Restored)) && !self.processes.is_empty()
    }

    fn see_if_all_run(&mut self) {
        if self.is_resuming() && self.stopped == 0 {
            (self.lifted, self.is_pausing) = (None, false);
            (self.tell)(News::Running);
        }
    }
}

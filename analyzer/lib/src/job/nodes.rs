//! The job's nodes, and which of them gets which images at a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::net::{TcpListener, ToSocketAddrs};

use anyhow::{Result, ensure};

use super::slurm;
use crate::capture::environment::variable;
use crate::capture::hosts::{listed_hosts, names_in};
use crate::text;

pub struct Nodes {
    pub own: String,
    pub others: Vec<String>,
}

impl Nodes {
    /// Those that are `named`, else those of the launcher or the scheduler.
    pub fn find(named: &[String], command: &[OsString]) -> Result<Self> {
        let slurms =
            variable("SLURM_JOB_NODELIST").filter(|_| variable("SLURM_JOB_NUM_NODES").is_none_or(|it| it != "1"));
        let list = match (named, slurms) {
            ([_, ..], _) => named.join("\n"),
            (_, Some(list)) => slurm::hosts_in(&list.to_string_lossy())?,
            _ => listed_hosts(command).unwrap_or_default(),
        };
        let own = nix::unistd::gethostname()?.to_string_lossy().into_owned();
        let mut seen = BTreeSet::new();
        let others = names_in(&list).filter(|name| seen.insert(name.to_ascii_lowercase()) && !is_this_node(name, &own));
        Ok(Self { others: others.map(String::from).collect(), own })
    }

    /// The node that takes the place of each of the `earlier` others. One that is still there keeps its own.
    pub fn replace<'a>(&'a self, earlier: impl IntoIterator<Item = &'a String>) -> Result<BTreeMap<&'a str, &'a str>> {
        let earlier: BTreeSet<_> = earlier.into_iter().collect();
        let (then, now) = (text::counted(earlier.len() as u64 + 1, "node"), self.others.len() + 1);
        ensure!(
            earlier.len() < now,
            "the checkpoint is of {then}, and this run has {now}; ask for as many, or name them with --nodes"
        );
        let mut free = self.others.iter().filter(|node| !earlier.contains(node));
        let mut place = |node: &'a String| if self.others.contains(node) { Some(node) } else { free.next() };
        Ok(earlier.iter().filter_map(|node| Some((node.as_str(), place(node)?.as_str()))).collect())
    }
}

/// A node has many names, but only its own addresses can be bound.
fn is_this_node(name: &str, own: &str) -> bool {
    name.eq_ignore_ascii_case(own)
        || (name, 0).to_socket_addrs().into_iter().flatten().any(|it| TcpListener::bind(it).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_stays_keeps_its_processes() {
        let nodes = Nodes { own: "b".into(), others: ["a", "c", "e"].map(String::from).into() };
        let earlier = ["b", "c", "c", "d"].map(String::from);
        assert_eq!(nodes.replace(&earlier).unwrap(), [("b", "a"), ("c", "c"), ("d", "e")].into());
        let more = ["a", "b", "c", "d"].map(String::from);
        assert!(nodes.replace(&more).unwrap_err().to_string().contains("of 5 nodes, and this run has 4"));
    }
}

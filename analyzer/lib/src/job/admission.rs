//! Who may reach the coordinator: the job's own user, on the job's own nodes.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::os::unix::net::UnixStream;

use super::agent::Questions;
use super::coordinator::Door;
use super::gate::Porter;
use super::owner::{self, Owner};
use crate::messages::warn;

/// A scan of the network must not fill the job's log.
const MOST_WARNINGS: usize = 10;

pub struct Admission {
    door: Door,
    knows_owners: bool,
    nodes: HashMap<IpAddr, String>,
    /// Of the nodes whose agents answer.
    agents: HashMap<String, Questions>,
    told: HashSet<String>,
}

impl Admission {
    /// `agents` has the job's other nodes.
    pub fn new(door: Door, agents: HashMap<String, Questions>) -> Self {
        let addresses = |node: &String| (node.as_str(), 0).to_socket_addrs().into_iter().flatten();
        let nodes = agents.keys().flat_map(|node| addresses(node).map(|it| (it.ip(), node.clone()))).collect();
        let knows_owners = owner::can_be_known();
        if !knows_owners {
            warn(
                "this kernel does not tell whose a connection is, so other users of this node can reach the coordinator",
            );
        }
        Self { door, knows_owners, nodes, agents, told: HashSet::new() }
    }

    /// The peer's node, unless that is this one; or why it is turned away, if it is still there to mind.
    fn judge(&mut self, peer: SocketAddrV4, own: SocketAddrV4) -> Result<Option<String>, Option<String>> {
        let is_here = peer.ip().is_loopback() || peer.ip() == own.ip();
        let (node, owner) = match self.nodes.get(&IpAddr::V4(*peer.ip())).cloned() {
            _ if is_here && !self.knows_owners => return Ok(None),
            _ if is_here => (None, owner::of(peer, own).unwrap_or(Owner::Nobody)),
            None => {
                let cure = "if it is one, add it to --nodes";
                return Err(Some(format!("{}, which is no node of this job; {cure}", peer.ip())));
            }
            Some(node) => match self.agents.get_mut(&node).map(|agent| agent.owner_of(peer, own)) {
                Some(Some(owner)) => (Some(node), owner),
                Some(None) => {
                    warn(format_args!("cannot ask {node} over ssh, so its other users can reach the coordinator"));
                    self.agents.remove(&node);
                    return Ok(Some(node));
                }
                None => return Ok(Some(node)),
            },
        };
        match owner {
            _ if owner.is_us() => Ok(node),
            Owner::User(user) => Err(Some(format!("user {user} on {}", node.as_deref().unwrap_or("this node")))),
            Owner::Nobody | Owner::Elsewhere => Err(None),
        }
    }
}

impl Porter for Admission {
    fn admit(&mut self, peer: SocketAddr, own: SocketAddr) -> Option<Option<String>> {
        let (SocketAddr::V4(peer), SocketAddr::V4(own)) = (peer, own) else { return None };
        let verdict = self.judge(peer, own);
        if let Err(Some(who)) = &verdict
            && self.told.len() < MOST_WARNINGS
            && self.told.insert(who.clone())
        {
            warn(format_args!("the coordinator turned away {who}"));
        }
        verdict.ok()
    }

    fn connect(&self, peer: Ipv4Addr) -> io::Result<UnixStream> {
        self.door.connect(peer)
    }
}

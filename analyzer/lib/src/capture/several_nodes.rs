//! Has DMTCP load the plugin with which a job of several nodes checkpoints and restarts.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ckptrace_shared::several_nodes::{
    PLUGINS_VARIABLE, REQUIRED_VARIABLE, missing_internal, place_for_plugin, plugin_among,
};

use super::environment::{joined, variable};
use super::hosts::{COORDINATOR_VARIABLE, restarts_on_several, spans_nodes, stays_on_this_node};
use super::installed::Installed;
use super::library::{self, Library};
use super::target::{self, position};
use crate::dmtcp::{self, KNOWN_VERSIONS};
use crate::{mana, private};

const RISK: &str =
    "this launch spans nodes, where DMTCP alone can stall in a checkpoint, and its images do not restart";

/// What is done about the cures for one command.
pub enum Plan {
    Load,
    /// The command needs none, or is past the point where they can be loaded.
    LeaveOut,
    /// It needs them, and they do not fit its DMTCP. The text says so.
    Warn(String),
}

impl Plan {
    /// Fails if the cures are `required`, and cannot be had.
    pub fn of(command: &[OsString], required: bool) -> Result<Self> {
        if !required && stays_on_this_node(command) {
            return Ok(Self::LeaveOut);
        }
        match check(command) {
            Ok(()) => Ok(Self::Load),
            Err(cause) if required => bail!("--several-nodes {cause}"),
            Err(cause) => Ok(risk(command, &format!("ckptrace {cause}")).map_or(Self::LeaveOut, Self::Warn)),
        }
    }
}

/// The warning for a `command` that goes without the cures for this `reason`, if it plainly needs them.
pub fn risk(command: &[OsString], reason: &str) -> Option<String> {
    let has_plugin = |list: &OsString| plugin_among(list.as_bytes()).is_some();
    let is_cured = variable(PLUGINS_VARIABLE).iter().chain(command).any(has_plugin);
    (spans_nodes(command) && !is_cured).then(|| format!("{RISK}; the cures are not loaded: {reason}"))
}

/// Why the plugin cannot serve `command`. Of a launch within a script, the plugin itself is the judge.
fn check(command: &[OsString]) -> Result<()> {
    let uses_mana = position(command, &mana::commands()).is_some();
    ensure!(!uses_mana, "is for plain DMTCP; MANA spans nodes without it");
    ensure!(!target::is_under_dmtcp(), "comes too late here; put `ckptrace run` before {}", dmtcp::LAUNCH);
    let Some(launch) = position(command, dmtcp::LAUNCH).and_then(|_| Installed::find(command, dmtcp::LAUNCH)) else {
        return Ok(());
    };
    let unknown = format!("does not recognise DMTCP {}", launch.described());
    let is_known = KNOWN_VERSIONS.contains(&launch.version().split('.').next().unwrap_or_default());
    ensure!(is_known, "{unknown}: it knows the internals of versions {}", KNOWN_VERSIONS.join(", "));
    let libraries: Vec<_> = libraries_of(&launch.path).iter().flat_map(fs::read).collect();
    let has = |name: &[u8]| libraries.iter().any(|library| memchr::memmem::find(library, name).is_some());
    if let Some(missing) = missing_internal(|name| libraries.is_empty() || has(name.to_bytes_with_nul())) {
        bail!("{unknown}: its libraries lack {}", missing.to_string_lossy());
    }
    Ok(())
}

/// None if `launch` is a site's wrapper, which lies elsewhere.
fn libraries_of(launch: &Path) -> Vec<PathBuf> {
    let launch = launch.canonicalize().unwrap_or_default();
    let prefix = launch.ancestors().nth(2).unwrap_or(&launch);
    let entries =
        ["lib/dmtcp", "lib64/dmtcp"].into_iter().flat_map(|folder| fs::read_dir(prefix.join(folder))).flatten();
    entries.flatten().map(|entry| entry.path()).filter(|path| dmtcp::is_library(&path.to_string_lossy())).collect()
}

pub struct Plugin(pub Library);

impl Plugin {
    pub fn place(trace_dir: &Path) -> Result<Self> {
        // The trace directory is the second choice, and its trouble is told by whoever traces.
        _ = private::create_dir_all(trace_dir);
        library::place_plugin(trace_dir.canonicalize().ok().as_deref()).map(Self)
    }

    /// DMTCP's list, with this plugin before the user's own.
    pub fn list(&self) -> (&'static str, OsString) {
        (PLUGINS_VARIABLE, self.before(other_plugins()))
    }

    /// The list, and for a job of several nodes a name of this one in place of `localhost`, which the restart script
    /// would hand to the others.
    pub fn variables(&self, command: &[OsString], required: bool) -> Vec<(&'static str, OsString)> {
        let is_local = variable(COORDINATOR_VARIABLE).is_some_and(|host| host == "localhost" || host == "127.0.0.1");
        let is_misleading = is_local && (required || spans_nodes(command) || restarts_on_several(command));
        let coordinator = nix::unistd::gethostname().ok().filter(|_| is_misleading);
        let demand = REQUIRED_VARIABLE.to_str().ok().filter(|_| required).map(|name| (name, "1".into()));
        [self.list()].into_iter().chain(coordinator.map(|own| (COORDINATOR_VARIABLE, own))).chain(demand).collect()
    }

    /// Adds it to each list of plugins that `command` gives, since those replace the variable.
    pub fn add_to(&self, command: &mut [OsString]) {
        let Some(launch) = position(command, dmtcp::LAUNCH) else { return };
        let assignment = format!("{PLUGINS_VARIABLE}=");
        for word in &mut command[..launch] {
            if let Some(list) = word.as_bytes().strip_prefix(assignment.as_bytes()) {
                *word = [assignment.clone().into(), self.before(others_in(list))].join(OsStr::new(""));
            }
        }
        if let Some(place) = place_for_plugin(command.iter().map(|word| word.as_bytes())) {
            command[place] = self.before([command[place].clone()]);
        }
    }

    fn before(&self, others: impl IntoIterator<Item = OsString>) -> OsString {
        joined([self.0.path.clone().into()].into_iter().chain(others)).unwrap_or_default()
    }
}

/// The entries of DMTCP's variable that are not ours.
pub fn other_plugins() -> Vec<OsString> {
    others_in(variable(PLUGINS_VARIABLE).unwrap_or_default().as_bytes())
}

fn others_in(list: &[u8]) -> Vec<OsString> {
    let others = list.split(|&byte| byte == b':').filter(|entry| !entry.is_empty() && plugin_among(entry).is_none());
    others.map(|entry| OsStr::from_bytes(entry).into()).collect()
}

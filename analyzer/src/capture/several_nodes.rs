//! Has DMTCP load the plugin with which a job of several nodes checkpoints and restarts.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ckptrace_shared::several_nodes::{INTERNALS, PLUGINS_VARIABLE, place_for_plugin, plugin_among};

use super::environment::{joined, variable};
use super::hosts::spans_nodes;
use super::installed::Installed;
use super::library::{self, Library};
use super::target::{self, position};
use crate::{dmtcp, mana, private};

/// The major versions whose source the plugin was written against.
const KNOWN_VERSIONS: [&str; 3] = ["3", "4", "5"];
const COORDINATOR_VARIABLE: &str = "DMTCP_COORD_HOST";

pub const RISK: &str =
    "this launch spans nodes, where DMTCP alone can stall in a checkpoint, and its images do not restart";
pub const CURE: &str = "launch it with `ckptrace run --several-nodes`";

/// Whether `command` would make images that cannot restart.
pub fn is_at_risk(command: &[OsString]) -> bool {
    let has_plugin = |list: &OsString| plugin_among(list.as_bytes()).is_some();
    spans_nodes(command) && !variable(PLUGINS_VARIABLE).iter().chain(command).any(has_plugin)
}

/// Why the plugin cannot serve `command`. Of a launch within a script, the plugin itself is the judge.
pub fn check(command: &[OsString]) -> Result<()> {
    let uses_mana = position(command, &mana::commands()).is_some();
    ensure!(!uses_mana, "--several-nodes is for plain DMTCP; MANA spans nodes without it");
    ensure!(
        !target::is_under_dmtcp(),
        "--several-nodes comes too late here; put `ckptrace run` before {}",
        dmtcp::LAUNCH
    );
    let Some(launch) = position(command, dmtcp::LAUNCH).and_then(|_| Installed::find(command, dmtcp::LAUNCH)) else {
        return Ok(());
    };
    let unknown = format!("--several-nodes does not recognise DMTCP {}", launch.described());
    let is_known = KNOWN_VERSIONS.contains(&launch.version().split('.').next().unwrap_or_default());
    ensure!(is_known, "{unknown}: it knows the internals of versions {}", KNOWN_VERSIONS.join(", "));
    let libraries: Vec<_> = libraries_of(&launch.path).iter().flat_map(fs::read).collect();
    let has = |name: &[u8]| libraries.iter().any(|library| memchr::memmem::find(library, name).is_some());
    if let Some(missing) = INTERNALS.iter().find(|name| !libraries.is_empty() && !has(name.to_bytes_with_nul())) {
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

    /// DMTCP's list with this plugin before the user's own, and a name of this node in place of `localhost`, which the
    /// restart script would hand to the other nodes.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let is_local = variable(COORDINATOR_VARIABLE).is_some_and(|host| host == "localhost" || host == "127.0.0.1");
        let coordinator = nix::unistd::gethostname().ok().filter(|_| is_local).map(|own| (COORDINATOR_VARIABLE, own));
        [(PLUGINS_VARIABLE, self.before(other_plugins()))].into_iter().chain(coordinator).collect()
    }

    /// Adds it to a list of plugins that `command` gives, since that replaces the variable.
    pub fn add_to(&self, command: &mut [OsString]) {
        let place =
            position(command, dmtcp::LAUNCH).and_then(|_| place_for_plugin(command.iter().map(|word| word.as_bytes())));
        if let Some(list) = place.map(|place| &mut command[place]) {
            *list = self.before([list.clone()]);
        }
    }

    fn before(&self, others: impl IntoIterator<Item = OsString>) -> OsString {
        joined([self.0.path.clone().into()].into_iter().chain(others)).unwrap_or_default()
    }
}

/// The entries of DMTCP's variable that are not ours.
fn other_plugins() -> Vec<OsString> {
    let all =
        std::env::split_paths(&variable(PLUGINS_VARIABLE).unwrap_or_default()).map(OsString::from).collect::<Vec<_>>();
    all.into_iter().filter(|entry| !entry.is_empty() && plugin_among(entry.as_bytes()).is_none()).collect()
}

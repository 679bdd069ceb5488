//! Whether a command would spread a DMTCP job over several nodes.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;

use ckptrace_shared::programs::ProgramKind;

use super::environment::variable;
use super::target::{kind_of, position, value_of};
use crate::{dmtcp, text};

/// Enough for the first two hosts of any list.
const HOST_FILE_BYTES: u64 = 1 << 20;

/// Judged by the launcher's hosts, or else by the batch system's.
pub fn spans_nodes(command: &[OsString]) -> bool {
    let has_launcher = command.iter().any(|word| kind_of(word) == ProgramKind::Launcher);
    let stays_here = value_of(command, "-launcher --launcher -bootstrap --bootstrap").is_some_and(|way| way == "fork");
    if position(command, dmtcp::LAUNCH).is_none() || !has_launcher || stays_here {
        return false;
    }
    let count = |name| variable(name)?.to_str()?.trim().parse::<u32>().ok();
    match listed_hosts(command) {
        Some(hosts) => names_another_node(&hosts),
        None => count("SLURM_JOB_NUM_NODES").or_else(|| count("SLURM_NNODES")).is_some_and(|nodes| nodes > 1),
    }
}

/// One on each line, with whatever follows its name.
fn listed_hosts(command: &[OsString]) -> Option<String> {
    let lines = |list: &OsString| text::from_bytes(list.as_encoded_bytes()).replace([',', ' '], "\n");
    let file = |path: OsString| {
        let mut bytes = Vec::new();
        File::open(path).and_then(|file| file.take(HOST_FILE_BYTES).read_to_end(&mut bytes)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let on_line = value_of(command, "-hosts --hosts -host --host -H").map(lines);
    let in_option = || value_of(command, "-f -hostfile --hostfile -machinefile --machinefile").cloned();
    let paths = [in_option(), variable("HYDRA_HOST_FILE"), variable("PBS_NODEFILE")];
    // A pipe could be read only once, and is the launcher's.
    let mut files = paths.into_iter().flatten().filter(|path| std::path::Path::new(path).is_file());
    on_line.or_else(|| files.find_map(file)).or_else(|| variable("LSB_HOSTS").as_ref().map(lines))
}

/// The launcher itself runs on this one.
fn names_another_node(lines: &str) -> bool {
    let own = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let short = |name: &str| name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let names = lines
        .lines()
        .filter_map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']).split([':', '#', ' ', '\t']).next());
    names.map(short).any(|name| !["", "localhost", "127", &short(&own)].contains(&name.as_str()))
}

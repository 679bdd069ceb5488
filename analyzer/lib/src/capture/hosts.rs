//! Whether a command would spread a DMTCP job over several nodes, or might.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ckptrace_shared::programs::{ProgramKind, base_name, is_among};
use goblin::elf::header::ELFMAG;

use super::environment::variable;
use super::target::{application, kind_of, position, value_of};
use crate::{dmtcp, text};

/// Enough for the first two hosts of any list.
const HOST_FILE_BYTES: u64 = 1 << 20;

/// Each is set in the jobs of one batch system.
const JOB_VARIABLES: &str = "SLURM_JOB_ID SLURM_JOBID PBS_JOBID LSB_JOBID FLUX_JOB_ID FLUX_URI SGE_JOB_SPOOL_DIR \
    COBALT_JOBID OAR_JOB_ID PJM_JOBID LOADL_STEP_ID _CONDOR_JOB_AD";
/// Programs and options behind which a launch may name hosts.
const HIDERS: &str = "sh bash dash zsh ksh csh tcsh srun -configfile --app --rankfile";
pub const COORDINATOR_VARIABLE: &str = "DMTCP_COORD_HOST";

/// Whether all of `command` is plain to see, and makes a job that lives and restarts on this node alone.
pub fn stays_on_this_node(command: &[OsString]) -> bool {
    let Some(launch) = position(command, dmtcp::LAUNCH) else { return false };
    // Launches on other nodes may join the same coordinator.
    let joins = "-j --join --join-coordinator -h --host --coord-host";
    let has_company = variable(COORDINATOR_VARIABLE).is_some() || position(command, joins).is_some();
    let hides_more = |word: &OsString| {
        matches!(kind_of(word), ProgramKind::Ssh) || is_among(base_name(word.as_encoded_bytes()), HIDERS)
    };
    let launched = &command[launch..];
    let is_plain = !launched.iter().any(hides_more) && application(launched).is_some_and(|it| !is_script(&it));
    // A batch job may get another node for its restart.
    is_plain && !is_batch_job() && !has_company && !spans_nodes(command)
}

pub fn is_batch_job() -> bool {
    JOB_VARIABLES.split_whitespace().any(|name| variable(name).is_some())
}

fn is_script(program: &Path) -> bool {
    let mut front = [0; 4];
    File::open(program).and_then(|mut file| file.read_exact(&mut front)).is_err() || front != *ELFMAG
}

/// Whether `command` runs a restart script that reaches for other nodes.
pub fn restarts_on_several(command: &[OsString]) -> bool {
    let is_script = |word: &&OsString| base_name(word.as_encoded_bytes()).starts_with(b"dmtcp_restart_script");
    let scripts = command.iter().filter(is_script).flat_map(std::fs::read);
    scripts.into_iter().any(|script| dmtcp::script_spans_nodes(&script))
}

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
pub fn listed_hosts(command: &[OsString]) -> Option<String> {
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
    let mut files = paths.into_iter().flatten().filter(|path| Path::new(path).is_file());
    on_line.or_else(|| files.find_map(file)).or_else(|| variable("LSB_HOSTS").as_ref().map(lines))
}

/// The launcher itself runs on this one.
fn names_another_node(lines: &str) -> bool {
    let own = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let short = |name: &str| name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    names_in(lines).map(short).any(|name| !["localhost", "127", &short(&own)].contains(&name.as_str()))
}

/// The hosts of a list that has one at the start of each line.
pub fn names_in(lines: &str) -> impl Iterator<Item = &str> {
    let starts = lines.lines().map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']));
    starts.filter_map(|line| line.split([':', '#', ' ', '\t']).next()).filter(|name| !name.is_empty())
}

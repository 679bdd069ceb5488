//! The names of DMTCP's programs and files. No other module of the analyzer spells them.
//!
//! The few that the tracer needs too are in `ckptrace_shared::programs`.

pub mod options;

use std::collections::BTreeMap;

use bstr::ByteSlice;
use ckptrace_shared::programs::{self, base_name};

pub const LAUNCH: &str = "dmtcp_launch";
pub const RESTART: &str = "dmtcp_restart";
pub const COORDINATOR: &str = "dmtcp_coordinator";
pub const COMMAND: &str = "dmtcp_command";
/// The major versions whose source ckptrace was written against.
pub const KNOWN_VERSIONS: [&str; 3] = ["3", "4", "5"];
/// Where `job` has DMTCP write its messages.
pub const LOG: &str = "dmtcp.log";
/// In seconds.
pub const INTERVAL_VARIABLE: &str = "DMTCP_CHECKPOINT_INTERVAL";
/// A coordinator that finds a listening socket on this descriptor opens none of its own.
pub const LISTENER: i32 = 821;
/// The static program that [`RESTART`] becomes, and that reads an image's memory.
pub const LOADER: &str = "mtcp_restart";
pub const RESTART_SCRIPT: &str = "dmtcp_restart_script.sh";
/// Every image of a folder, for a shell.
pub const IMAGE_PATTERN: &str = "ckpt_*.dmtcp";
/// What `/proc/PID/maps` holds in a process under DMTCP.
pub const MAPPED_LIBRARY: &str = "/libdmtcp.so";
/// It keeps the records of a process's descriptors, until DMTCP 5.
pub const FILE_PLUGIN: &str = "/libdmtcp_ipc.so";
/// The script of a job of 100,000 processes is smaller.
pub const MAX_SCRIPT_BYTES: u64 = 32 << 20;

/// The path of each file that DMTCP or MANA makes holds one of these.
pub const MARKS_IN_PATHS: [&str; 2] = [IMAGE_PREFIX, "dmtcp"];

const IMAGE_PREFIX: &str = "ckpt_";
const IMAGE_SUFFIX: &str = ".dmtcp";
const DRAFT_SUFFIX: &str = ".temp";

pub fn is_restart(program: impl AsRef<[u8]>) -> bool {
    base_name(program.as_ref()) == RESTART.as_bytes()
}

pub fn is_loader(program: impl AsRef<[u8]>) -> bool {
    base_name(program.as_ref()) == LOADER.as_bytes()
}

/// Whether `program` is one of the commands that DMTCP installs.
pub fn is_command(program: impl AsRef<[u8]>) -> bool {
    base_name(program.as_ref()).starts_with(b"dmtcp_")
}

pub fn is_library(path: &str) -> bool {
    base_name(path.as_bytes()).starts_with(b"libdmtcp")
}

/// Whether a shared mapping of `path` is the area through which DMTCP's processes talk.
pub fn is_shared_area(path: &str) -> bool {
    base_name(path.as_bytes()).starts_with(b"dmtcp")
}

/// Whether `path` lies in DMTCP's temporary folder, `dmtcp-USER@HOST`, or is its [`LOG`].
pub fn is_scratch(path: &str) -> bool {
    programs::is_dmtcp_scratch(path.as_bytes()) || base_name(path.as_bytes()) == LOG.as_bytes()
}

/// Whether `path` has the name that DMTCP gives an image, finished or not.
pub fn is_image(path: impl AsRef<[u8]>) -> bool {
    programs::is_image(path.as_ref())
}

/// Whether `path` ends as a finished image must for [`RESTART`] to take it, whatever a user has renamed it to.
pub fn has_image_suffix(path: impl AsRef<[u8]>) -> bool {
    path.as_ref().ends_with(IMAGE_SUFFIX.as_bytes())
}

/// Whether `path` has a name that DMTCP gives an image, or one that it takes for an image's.
pub fn may_be_image(path: impl AsRef<[u8]>) -> bool {
    is_image(&path) || has_image_suffix(&path)
}

/// Whether `path` is an image, a restart script, or lies in a folder of saved files.
pub fn belongs_to_checkpoint(path: impl AsRef<[u8]>) -> bool {
    programs::belongs_to_checkpoint(path.as_ref())
}

/// Whether `path` is the script of one computation. [`RESTART_SCRIPT`] is a link to the latest.
pub fn is_restart_script(path: &str) -> bool {
    base_name(path.as_bytes()).starts_with(b"dmtcp_restart_script_") && path.ends_with(".sh")
}

/// The names that the script of a checkpoint can have. The first is that of a checkpoint with a folder of its own.
pub fn restart_scripts(computation: &str, generation: u32) -> [String; 3] {
    let stem = format!("dmtcp_restart_script_{computation}");
    [format!("{stem}_{generation:05}.sh"), RESTART_SCRIPT.into(), format!("{stem}.sh")]
}

/// The seconds between checkpoints that a restart script sets.
pub fn interval_in_script(script: &[u8]) -> Option<u32> {
    let mut values = script.lines().filter_map(|line| line.trim().strip_prefix(b"checkpoint_interval="));
    values.find_map(|value| value.to_str().ok()?.parse().ok())
}

/// Whether a restart script reaches for other nodes.
pub fn script_spans_nodes(script: &[u8]) -> bool {
    script.find_iter("\n :: ").nth(1).is_some()
}

/// Completes a shell line that ends with a restart script of several nodes. Such a script starts no coordinator, and
/// looks for one on the node and port of the launch. Where one is running already, the second only complains.
pub fn with_coordinator(script_line: &str) -> String {
    let place = r#"-h "$(hostname)" -p "${DMTCP_COORD_PORT:-7779}""#;
    format!("dmtcp_coordinator --daemon --exit-on-last; {script_line} {place}")
}

/// The images that a restart script names. `None` if it is no such script, or lacks its last line.
pub fn images_in_script(script: &[u8]) -> Option<Vec<&[u8]>> {
    let forms = [("\ngiven_ckpt_files=\" ", "\"\n"), ("\nworker_ckpts='", "\n'\n")];
    let (list, rest) =
        forms.into_iter().find_map(|(start, end)| script.split_once_str(start)?.1.split_once_str(end))?;
    let images = list.fields().filter(|word| has_image_suffix(word) || is_draft(word));
    ["\n  $ckpt_files", "\nwait"].iter().any(|last| rest.trim_end().ends_with_str(last)).then(|| images.collect())
}

/// The node of each process that a restart script names, but for those of its last node, where the job was launched.
pub fn other_nodes_in_script(script: &[u8]) -> BTreeMap<String, String> {
    let lines: Vec<_> = script.lines().filter_map(|line| line.strip_prefix(b" :: ")?.to_str().ok()).collect();
    let node_of = |line: &str| line.split(' ').next().unwrap_or_default().to_owned();
    let others = lines.iter().filter(|line| lines.last().is_some_and(|last| node_of(last) != node_of(line)));
    others.flat_map(|line| line.split(' ').filter_map(process_of_image).map(|it| (it.into(), node_of(line)))).collect()
}

/// Whether `path` is that of an image that is being written, or never was finished.
pub fn is_draft(path: impl AsRef<[u8]>) -> bool {
    path.as_ref().strip_suffix(DRAFT_SUFFIX.as_bytes()).is_some_and(has_image_suffix)
}

/// Whether `folder` holds the copies of the files that one process had open.
pub fn is_saved_files(folder: impl AsRef<[u8]>) -> bool {
    let name = base_name(folder.as_ref());
    name.starts_with(IMAGE_PREFIX.as_bytes()) && name.ends_with(b"_files")
}

/// The path of an image, with `*` for DMTCP's name of its process.
pub fn with_any_process(path: &str) -> std::borrow::Cow<'_, str> {
    process_of_image(path)
        .filter(|process| !process.is_empty())
        .map_or(path.into(), |process| path.replace(process, "*").into())
}

/// The path that an image will have, if `path` is that of one being written.
pub fn final_path(path: &str) -> Option<&str> {
    path.strip_suffix(DRAFT_SUFFIX)
}

/// The name that an image has, or will have once it is finished.
pub fn image_name(path: &str) -> &str {
    let path = final_path(path).unwrap_or(path);
    crate::paths::base(path)
}

/// The program in `ckpt_PROGRAM_HOST-PID-TIME[_GENERATION].dmtcp`. Of any other name, the stem.
pub fn program_of_image(path: &str) -> &str {
    str::from_utf8(program_of_image_bytes(path.as_bytes())).expect("the cuts are at ASCII characters")
}

/// The `HOST-PID-TIME` in the name of an image, unless a user has renamed it.
pub fn process_of_image(path: &str) -> Option<&str> {
    let stem = image_name(path).strip_prefix(IMAGE_PREFIX)?.strip_suffix(IMAGE_SUFFIX)?;
    stem.strip_prefix(program_of_image(path))?.strip_prefix('_')?.split('_').next()
}

/// As [`program_of_image`], for a path that may not be text.
pub fn program_of_image_bytes(path: &[u8]) -> &[u8] {
    let name = base_name(path);
    let name = name.strip_suffix(DRAFT_SUFFIX.as_bytes()).unwrap_or(name);
    let name = name.strip_suffix(IMAGE_SUFFIX.as_bytes()).unwrap_or(name);
    let stem = name.strip_prefix(IMAGE_PREFIX.as_bytes()).unwrap_or(name);
    let before_id = stem.rfind_byte(b'-').and_then(|last_dash| stem[..last_dash].rfind_byte(b'_'));
    &stem[..before_id.unwrap_or(stem.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_names_its_program() {
        assert_eq!(program_of_image("/a/ckpt_hydra_pmi_proxy_98ff-41000-252.dmtcp.temp"), "hydra_pmi_proxy");
        assert_eq!(program_of_image("ckpt_my-app_98ff-41000-252_00002.dmtcp"), "my-app");
        assert_eq!(program_of_image("/a_b-c/monday.dmtcp"), "monday");
        assert_eq!(program_of_image_bytes(b"ckpt_\xff_98ff-41000-252.dmtcp"), b"\xff");
    }
}

//! Turns the user's own launch under DMTCP or MANA into a line of `ckptrace job`.

use std::path::Path;

use ckptrace_shared::programs::{ProgramKind, is_among};
use ckptrace_shared::several_nodes::plugin_among;

use super::job::{dir_option, free, is_there};
use super::{FROM_THE_BEGINNING, Line};
use crate::dmtcp;
use crate::dmtcp::options::{self, Given, Setting};
use crate::model::{Checkpoint, Command, DEFAULT_JOB_DIR, job_words};
use crate::{paths, text};

/// They do to `job` and all below it what they did to the launcher.
const NEUTRAL_WRAPPERS: &str = "env nice ionice nohup time stdbuf taskset numactl";
/// `job` settles what these set, and the line says the same with its options.
const SUPERSEDED: &str = "DMTCP_GZIP DMTCP_CHECKPOINT_INTERVAL DMTCP_CHECKPOINT_DIR DMTCP_COORD_HOST DMTCP_COORD_PORT";

/// `None` where the line could not mean what the `launch` did.
pub fn line(launch: &Command, latest: &Checkpoint, interval_s: Option<u32>) -> Option<Line> {
    let tool = latest.checkpointer.tool()?;
    let (given, program) = options::split(&launch.arguments);
    let program = program.strip_prefix(&["--".to_owned()]).unwrap_or(program);
    let (before, command) = if tool.wraps_each_rank {
        within_launcher(launch, &given, program)
    } else {
        around_launcher(launch, &given, program)?
    };

    let mut options = Vec::from_iter((!latest.compressed && tool.has_gzip).then(|| "--no-gzip".to_owned()));
    let interval_s = interval_s.or_else(|| assigned(&launch.wrapper, dmtcp::INTERVAL_VARIABLE)?.parse().ok());
    options.extend(interval_s.filter(|&it| it > 0).into_iter().flat_map(|it| ["--every".into(), format!("{it}s")]));
    // The checkpoints stay on the storage that the user chose for them.
    let elsewhere = latest.folder().filter(|folder| std::env::current_dir().ok().as_deref() != Some(Path::new(folder)));
    let wish = elsewhere.map_or(DEFAULT_JOB_DIR.into(), |it| format!("{}/{DEFAULT_JOB_DIR}", it.trim_end_matches('/')));
    let dir = free(&wish, is_there);
    if dir != DEFAULT_JOB_DIR {
        options.extend(dir_option(&dir));
    }
    let purpose = match &launch.within {
        Some(script) => {
            format!("In place of the launch in `{}`, which then needs no `ckptrace run`", text::shell_line(script))
        }
        None => FROM_THE_BEGINNING.into(),
    };
    if program.is_empty() || !tool.takes_spaces && latest.folder()?.contains(char::is_whitespace) {
        return None;
    }
    Some(Line { purpose, command: before + &text::shell_line(job_words(&options, &command)) })
}

/// What goes before `ckptrace job`, for a shell, and the command that goes after it.
type Parts = (String, Vec<String>);

fn within_launcher(launch: &Command, given: &[Given], program: &[String]) -> Parts {
    let is_kept = |given: &&Given| matches!(given.setting, Setting::Own) || is_any(given, "-t --tmpdir -q --quiet");
    let kept = given.iter().filter(is_kept).flat_map(|given| given.words);
    let wrapper = launch.wrapper.iter().filter(|word| !is_superseded(word));
    (String::new(), wrapper.chain([&launch.program]).chain(kept).chain(program).cloned().collect())
}

fn around_launcher(launch: &Command, given: &[Given], program: &[String]) -> Option<Parts> {
    let wrapper: Vec<_> =
        launch.wrapper.iter().filter(|word| !is_superseded(word)).map(|word| without_own_plugin(word)).collect();
    let is_neutral = |word: &String| is_among(paths::base(word).as_bytes(), NEUTRAL_WRAPPERS);
    let is_other = |word: &String| ProgramKind::of(word.as_bytes()) != ProgramKind::Application && !is_neutral(word);
    if wrapper.first().is_some_and(|first| !is_neutral(first))
        || wrapper.iter().any(|it| !it.contains('=') && is_other(it))
    {
        return None;
    }
    // The launcher reads its variables before it runs the program, so those cannot stay with the program's own.
    let is_launchers = |word: &String| ["DMTCP_", "JALIB_", "PATH=", "LD_"].iter().any(|it| word.starts_with(it));
    let is_assignment = |word: &String| word.contains('=') && !word.starts_with('-');
    let (mut outer, mut inner) = match wrapper.split_first() {
        Some((env, rest)) if paths::base(env) == "env" && rest.iter().all(is_assignment) => {
            let (outer, inner): (Vec<_>, Vec<_>) = rest.iter().cloned().partition(is_launchers);
            (with_env(outer), with_env(inner))
        }
        _ => (wrapper, Vec::new()),
    };
    let carried = given.iter().map(variable_for).collect::<Option<Vec<_>>>()?;
    let carried = Vec::from_iter(carried.into_iter().flatten().map(|word| without_own_plugin(&word)));
    // That plugin gives each checkpoint a folder of its own, where `job` would not find it.
    if outer.iter().chain(&carried).any(|word| word.starts_with("DMTCP_PLUGIN=") && word.contains("unique-ckpt")) {
        return None;
    }
    outer.extend(with_env(carried));
    inner.extend_from_slice(program);
    // `job` takes the DMTCP that is on PATH.
    let is_on_path = which::which(dmtcp::LAUNCH).is_ok_and(|found| found == Path::new(&launch.program));
    let bin = launch.program.rsplit_once('/').filter(|_| !is_on_path).map(|(bin, _)| bin);
    if bin.is_some_and(|bin| bin.contains(':') || assigned(&outer, "PATH").is_some()) {
        return None;
    }
    let path = bin.map(|bin| format!("PATH={}:$PATH ", text::shell_word(bin))).unwrap_or_default();
    Some((path + &outer.iter().map(|word| text::shell_word(word) + " ").collect::<String>(), inner))
}

/// The assignment that means what the option does, if it needs one. `None` for an option that no variable carries.
fn variable_for(given: &Given) -> Option<Option<String>> {
    let (name, value) = match &*given.words[0] {
        "-t" | "--tmpdir" => ("DMTCP_TMPDIR", given.value()),
        "--with-plugin" => ("DMTCP_PLUGIN", given.value()),
        "--ckpt-signal" => ("DMTCP_SIGCKPT", given.value()),
        "--disable-alloc-plugin" => ("DMTCP_ALLOC_PLUGIN", "0"),
        "--disable-dl-plugin" => ("DMTCP_DL_PLUGIN", "0"),
        "--ckpt-open-files" | "--checkpoint-open-files" => ("DMTCP_CKPT_OPEN_FILES", "1"),
        "--allow-file-overwrite" => ("DMTCP_ALLOW_OVERWRITE_WITH_CKPTED_FILES", "1"),
        _ => return (given.setting != Setting::Own).then_some(None),
    };
    Some(Some(format!("{name}={value}")))
}

/// `ckptrace run` has added its cures to the user's list, and `job` does so itself.
fn without_own_plugin(word: &str) -> String {
    let Some(list) = word.strip_prefix("DMTCP_PLUGIN=") else { return word.into() };
    let others: Vec<_> = list.split(':').filter(|entry| plugin_among(entry.as_bytes()).is_none()).collect();
    format!("DMTCP_PLUGIN={}", others.join(":"))
}

fn with_env(assignments: Vec<String>) -> Vec<String> {
    (!assignments.is_empty()).then(|| "env".into()).into_iter().chain(assignments).collect()
}

fn assigned<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

fn is_superseded(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| is_among(name.as_bytes(), SUPERSEDED))
}

fn is_any(given: &Given, names: &str) -> bool {
    is_among(given.words[0].as_bytes(), names)
}

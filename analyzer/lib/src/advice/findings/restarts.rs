//! Findings about whether the job can be restarted, and was restarted rightly.

use ckptrace_shared::several_nodes::HYDRA_TOPOLOGY;

use super::verify_command;
use crate::advice::costs::complete;
use crate::advice::{Change, Finding, FindingKind, Lines};
use crate::model::Report;
use crate::text;

pub fn images_gone(report: &Report) -> Option<Finding> {
    let last = complete(report).next_back()?;
    let gone = last.images_gone.filter(|&gone| gone > 0)?;
    // Without even the folder, this may just be a trace from another machine. The report's head tells of that.
    last.folder().filter(|folder| std::path::Path::new(folder).is_dir())?;
    Some(Finding {
        kind: FindingKind::ImagesGone,
        title: format!("The latest checkpoint's {}s are gone", last.source.traits().words.file),
        evidence: format!(
            "Checkpoint {} lacks {} that it wrote.",
            last.generation,
            text::counted(gone, last.source.traits().words.file)
        ),
        advice: "The job cannot be restarted from there. If you moved or renamed them, check them where they are."
            .into(),
        command: verify_command(report, last),
        seconds_at_stake: None,
    })
}

pub fn mixed(report: &Report) -> Option<Finding> {
    let restart = report.restarts.iter().find(|restart| restart.mixed)?;
    let mut generations: Vec<_> = restart.images.iter().filter_map(|image| image.generation).collect();
    generations.sort_unstable();
    generations.dedup();
    let which =
        if generations.len() > 1 { format!("checkpoints {}", text::ranges(&generations)) } else { "several".into() };
    Some(Finding {
        kind: FindingKind::MixedRestart,
        title: format!("Restart {} mixed the images of different checkpoints", restart.number),
        evidence: format!("It took images of {which}, and DMTCP did not notice."),
        advice: "The job went on from a state that it was never in, so do not trust what it computed since. Run \
                 `ckptrace verify` before a restart."
            .into(),
        command: format!("ckptrace report {} --all", report.trace_words()),
        seconds_at_stake: report.duration_s.zip(restart.start_s).map(|(end, start)| end - start),
    })
}

pub fn node_local_files(report: &Report) -> Option<Finding> {
    let checkpoint = report.checkpoints.iter().find(|checkpoint| !checkpoint.local_files.is_empty())?;
    let shown = &checkpoint.local_files[..checkpoint.local_files.len().min(3)];
    let files: Vec<_> = shown.iter().map(|file| format!("{} on {}", file.path, file.host)).collect();
    let is_hydras = checkpoint.checkpointer.tool().is_some_and(|tool| !tool.wraps_each_rank)
        && checkpoint.local_files.iter().all(|file| file.path.starts_with(HYDRA_TOPOLOGY));
    // DMTCP's own options for saving files are no cure: they kill a job that holds a folder open, make copies that
    // others can read, and rename the user's files, or all of $TMPDIR, at the restart.
    let cured = Lines::of(report).launch(Change { several_nodes: true, ..Change::default() });
    let (advice, command) = match cured.filter(|line| is_hydras && line.command.starts_with("ckptrace run")) {
        Some(line) => (format!("The cures for several nodes save them. {}:", line.purpose), line.command),
        None => (
            "Have the job keep them on the shared file system; for temporary files, set TMPDIR. To see what a \
             restart needs:"
                .into(),
            verify_command(report, checkpoint),
        ),
    };
    let more = if shown.len() < checkpoint.local_files.len() { ", and more" } else { "" };
    Some(Finding {
        kind: FindingKind::NodeLocalFiles,
        title: "A checkpoint needs open files on node-local storage".into(),
        evidence: format!("At checkpoint {} the job had open {}{more}.", checkpoint.generation, files.join(", ")),
        advice: format!(
            "A restart fails without them: on another node, or once the batch system has wiped that storage. {advice}"
        ),
        command,
        seconds_at_stake: None,
    })
}

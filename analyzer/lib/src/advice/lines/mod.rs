//! The user's own commands, with the change that is advised: to launch a job anew, or to go on with this one.

mod conversion;
mod job;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;
use std::{fmt, fs};

use ckptrace_shared::programs::ProgramKind;

use crate::dmtcp::options::{Given, Setting};
use crate::image::image_words;
use crate::model::{Checkpoint, Command, Commands, OnDisk, Report, Supervision, Tool};
use crate::{dmtcp, paths, text};

const FROM_THE_BEGINNING: &str = "To start a job from the beginning";

/// What is `None` stays as the user has it.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub gzip: Option<bool>,
    pub folder: Option<&'a str>,
    pub interval_s: Option<u32>,
    /// That for which `interval_s` is best. A `ckptrace job` that chooses its own interval is told this instead.
    pub mtbf_s: Option<f64>,
    /// Assignments for a shell, each followed by a space, for a launch.
    pub variables: &'a str,
    /// Take `--stock` from a `ckptrace job`.
    pub speed_ups: bool,
    /// Have `ckptrace run` insist on the cures for several nodes.
    pub several_nodes: bool,
}

/// A command, and when to type it.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub purpose: String,
    pub command: String,
}

impl fmt::Display for Line {
    /// As lines of a script.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "# {}\n{}", text::printable(&self.purpose), self.command)
    }
}

/// Makes lines for one job. Without a trace of it, they have a blank to fill in.
#[derive(Clone, Copy, Default)]
pub struct Lines<'a> {
    latest: Option<&'a Checkpoint>,
    trace: Option<&'a str>,
    job: Option<&'a Supervision>,
}

impl<'a> Lines<'a> {
    pub fn of(report: &'a Report) -> Self {
        let trace = report.sources.iter().map(String::as_str).rfind(|source| Path::new(source).is_dir());
        Self { latest: report.last_complete().or(report.checkpoints.last()), trace, job: report.job.as_deref() }
    }

    fn commands(&self) -> Option<&'a Commands> {
        self.latest.map(|latest| &*latest.launch)
    }

    fn launched(&self) -> Option<&'a Command> {
        self.commands()?.launch.as_ref()
    }

    pub fn knows_launch(&self) -> bool {
        self.job.is_some() || self.launched().is_some()
    }

    pub fn is_supervised(&self) -> bool {
        self.supervised().is_some()
    }

    /// Whether `ckptrace job` compresses the images, and not the gzip that is on PATH.
    pub fn has_speed_ups(&self) -> bool {
        self.job.is_some_and(|job| !job.is_stock())
    }

    /// Says so, if `ckptrace job` chooses the interval itself.
    pub fn own_pace_note(&self) -> Option<String> {
        job::own_pace_note(self.supervised()?)
    }

    fn supervised(&self) -> Option<&'a Supervision> {
        self.job.filter(|_| self.tool().is_some())
    }

    /// Launches the job under `ckptrace job` with its speed-ups, if that can run it as it is.
    pub fn with_speed_ups(&self) -> Option<Line> {
        if self.job.is_some() {
            return self.launch(Change { speed_ups: true, ..Change::default() });
        }
        let launch = self.launched().filter(|_| self.commands().is_some_and(|it| it.is_one_launch))?;
        conversion::line(launch, self.latest?, self.present_interval())
    }

    fn tool(&self) -> Option<&'static Tool> {
        self.latest.map(|latest| latest.checkpointer).unwrap_or_default().tool()
    }

    /// `None` for a program that takes its own checkpoints: how it is told is its own affair.
    pub fn launch(&self, change: Change) -> Option<Line> {
        if let Some(job) = self.supervised() {
            return job::launch(job, self.latest, change);
        }
        let line = self.launch_by_hand(change)?;
        Some(Line { command: format!("{}{}", change.variables, line.command), ..line })
    }

    fn launch_by_hand(&self, change: Change) -> Option<Line> {
        let blank = |wrapper: &[&str], program: &str, rest: &str| Command {
            wrapper: wrapper.iter().map(|&word| word.into()).collect(),
            program: program.into(),
            arguments: vec![rest.into()],
            ..Command::default()
        };
        let tool = self.tool()?;
        let blank = match tool.wraps_each_rank {
            false => blank(&[], tool.launch, "YOUR_COMMAND"),
            true => blank(&["mpirun"], tool.launch, "YOUR_PROGRAM"),
        };
        let command = self.launched().unwrap_or(&blank);
        let change = Change {
            gzip: self.gzip_option(change.gzip).filter(|_| tool.has_gzip),
            interval_s: change.interval_s.or_else(|| self.changed_interval()),
            ..change
        };
        let (options, rest) = dmtcp::options::split(&command.arguments);
        let words = [&command.wrapper[..], std::slice::from_ref(&command.program), &changed(&options, change), rest];
        let (line, purpose) = (text::shell_line(words.concat()), FROM_THE_BEGINNING);
        Some(match &command.within {
            Some(script) => Line {
                purpose: format!("{purpose}, in place of the launch in `{}`", text::shell_line(script)),
                command: line,
            },
            None if self.launched().is_none() && !change.several_nodes => {
                Line { purpose: purpose.into(), command: line }
            }
            None => Line { purpose: purpose.into(), command: self.traced(command, change) + &line },
        })
    }

    /// Makes `change` in the job that was traced, if that can be done. A job keeps gzip as it was launched.
    pub fn resume(&self, change: Change) -> Option<Line> {
        let latest = self.latest.filter(|latest| change.gzip.is_none_or(|gzip| gzip == latest.compressed))?;
        if let Some(job) = self.supervised() {
            return job::resume(job, change);
        }
        self.restart(latest, self.tool().filter(|_| !self.is_running())?, Change { gzip: None, ..change })
    }

    /// Nothing can be changed in such a job: in DMTCP 3.2 and 4.2, `dmtcp_command -i` claims success and does nothing.
    pub fn is_running(&self) -> bool {
        self.supervised().is_some_and(Supervision::is_running)
            || self.tool().is_some() && self.commands().is_some_and(|it| it.is_running)
    }

    fn restart(&self, latest: &Checkpoint, tool: &Tool, change: Change) -> Option<Line> {
        let is_there = latest.images.iter().all(|image| Path::new(&image.path).is_file());
        if !(latest.complete && latest.on_disk <= OnDisk::Unknown && is_there) {
            return None;
        }
        // A new coordinator has no interval, so the job would never take a checkpoint again.
        let change = Change { interval_s: change.interval_s.or_else(|| self.present_interval()), ..change };
        let typed = self.commands()?.restart.as_ref().filter(|restart| restart.within.is_none());
        let unknown = Command::default();
        let model = typed.or(self.launched()).unwrap_or(&unknown);
        let (mut options, _) = dmtcp::options::split(&model.arguments);
        options.retain(|given| typed.is_some() || !matches!(given.setting, Setting::Gzip | Setting::Own));
        // The restarter lies beside the launcher, which need not be on the PATH.
        let beside = |name: &str| format!("{}{name}", model.program.trim_end_matches(|c| c != '/'));
        let with = |program, options| text::shell_line([model.wrapper.clone(), vec![program], options].concat());
        let starts_ranks = model.wrapper.iter().any(|word| ProgramKind::of(word.as_bytes()) == ProgramKind::Launcher);
        let line = match tool.wraps_each_rank {
            true if starts_ranks => {
                let from = vec!["--restartdir".into(), latest.folder()?.into()];
                with(beside(tool.restart), [changed(&options, change), from].concat())
            }
            false if latest.nodes.len() > 1 => {
                // The script passes the folder on to other shells without quotes.
                if change.folder.is_some_and(|folder| text::shell_word(folder) != folder) {
                    return None;
                }
                let script = latest.restart_script.as_ref().filter(|script| Path::new(&script.path).is_file())?;
                text::shell_line([vec![script.path.clone()], changed(&[], change)].concat())
            }
            false if !starts_ranks => {
                let images = latest.images.iter().map(|image| (&image.path).into()).collect();
                let images = image_words(latest.folder().map(Path::new), &images);
                format!("{} {images}", with(beside(tool.restart), changed(&options, change)))
            }
            _ => return None,
        };
        Some(Line {
            purpose: format!("If the job stopped before its end, to go on from checkpoint {}", latest.generation),
            command: self.traced(model, change) + &line,
        })
    }

    /// The words before `command` that have it traced as it was.
    fn traced(&self, command: &Command, change: Change) -> String {
        let has_run = command.wrapper.iter().any(|word| paths::base(word) == "ckptrace");
        let Some(options) = self.commands().and_then(|it| it.run_options.as_ref()).filter(|_| !has_run) else {
            return String::new();
        };
        let spans_nodes =
            self.tool().is_some_and(|tool| !tool.wraps_each_rank) && self.latest.is_some_and(|it| it.nodes.len() > 1);
        let words = ["ckptrace", "run"]
            .into_iter()
            .chain((change.several_nodes || spans_nodes).then_some("--several-nodes"))
            .chain(self.trace.into_iter().flat_map(|trace| ["-o", trace]))
            .chain(options.iter().map(String::as_str));
        text::shell_line(words) + " -- "
    }

    /// The option that the launch needs for gzip to be as `wanted`, or else as it was. The trace does not show the
    /// variables that were set before `ckptrace run`, but its images show their effect.
    fn gzip_option(&self, wanted: Option<bool>) -> Option<bool> {
        let Some((launched, latest)) = self.launched().zip(self.latest) else { return wanted };
        let by_variable = launched.wrapper.iter().rev().find_map(|word| word.strip_prefix("DMTCP_GZIP="));
        let by_option = dmtcp::options::last(&launched.arguments, Setting::Gzip);
        let by_words = by_option.map_or(by_variable != Some("0"), |given| given.words[0] == "--gzip");
        Some(wanted.unwrap_or(latest.compressed)).filter(|&gzip| gzip != by_words || gzip != latest.compressed)
    }

    /// The interval that the job had last.
    fn present_interval(&self) -> Option<u32> {
        let restart = self.commands()?.restart.as_ref();
        let since_checkpoint = restart.filter(|restart| restart.start_s > self.latest.and_then(|it| it.start_s));
        let in_script = || self.interval_in_script().filter(|&seconds| seconds > 0);
        interval_of(since_checkpoint).or_else(in_script).or(interval_of(restart)).or(interval_of(self.launched()))
    }

    /// The present interval, if the user has replaced that of the launch with it.
    fn changed_interval(&self) -> Option<u32> {
        let at_launch = interval_of(self.launched());
        at_launch.or(interval_of(self.commands()?.restart.as_ref()))?;
        self.present_interval().filter(|&present| Some(present) != at_launch)
    }

    /// The coordinator noted it in the restart script of the latest checkpoint.
    fn interval_in_script(&self) -> Option<u32> {
        let (path, mut script) = (Path::new(&self.latest?.restart_script.as_ref()?.path), Vec::new());
        let file = path.is_file().then(|| fs::File::open(path).ok())??;
        file.take(dmtcp::MAX_SCRIPT_BYTES).read_to_end(&mut script).ok()?;
        dmtcp::interval_in_script(&script)
    }
}

fn interval_of(command: Option<&Command>) -> Option<u32> {
    dmtcp::options::interval(&command?.arguments).filter(|&seconds| seconds > 0)
}

/// The options for `change`, and those of `options` that set something else.
fn changed(options: &[Given], change: Change) -> Vec<String> {
    let new = [
        (Setting::Gzip, change.gzip.map(|on| vec![if on { "--gzip" } else { "--no-gzip" }.into()])),
        (Setting::Folder, change.folder.map(|folder| vec!["--ckptdir".into(), folder.into()])),
        (Setting::Interval, change.interval_s.map(|seconds| vec!["-i".into(), seconds.to_string()])),
    ];
    let is_new = |setting| new.iter().any(|(its, words)| *its == setting && words.is_some());
    let kept = options.iter().filter(|given| !is_new(given.setting)).flat_map(|given| given.words);
    new.iter().flat_map(|(_, words)| words).flatten().chain(kept).cloned().collect()
}

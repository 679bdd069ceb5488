//! `ckptrace man`: one page that holds every command.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use ckptrace_shared::settings;
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{Cli, output};

const DESCRIPTION: &str = "ckptrace records the file I/O of a job, usually an MPI job under DMTCP, into a trace \
    directory. Trace a job with \"ckptrace run\", then read the trace with \"ckptrace report\". Results go to \
    standard output; progress and warnings go to standard error.";

const VARIABLES: [(&str, &str); 7] = [
    (settings::DIR, "The trace directory. Without it, ckptrace-out in the directory where the process started."),
    (settings::MAX_SIZE, "The size of a process's trace past which only checkpoint events are kept. 1G by default."),
    (settings::RANK_VAR, "The variable that holds a process's rank, if not the MPI launcher's own."),
    (settings::INCLUDE, "Patterns of the only paths to record."),
    (settings::EXCLUDE, "Patterns of paths not to record."),
    (settings::SHM_DIR, "Where running processes keep their newest events. /dev/shm by default."),
    (settings::CLOCK, "Set to monotonic, it keeps the tracer from reading the CPU's counter."),
];

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let mut root = Cli::command().disable_help_subcommand(true).long_about(DESCRIPTION);
    root.build();
    output::emit(None, |out| {
        let man = Man::new(root.clone());
        man.render_title(out)?;
        man.render_name_section(out)?;
        man.render_synopsis_section(out)?;
        man.render_description_section(out)?;
        write_commands(&root, out)?;
        let mut environment = Roff::new();
        environment.control("SH", ["ENVIRONMENT"]);
        for (name, meaning) in VARIABLES {
            environment.control("TP", []).text([bold(name)]).text([roman(meaning)]);
        }
        Ok(environment.to_writer(out)?)
    })?;
    Ok(ExitCode::SUCCESS)
}

/// A section for each command under `parent`, in which the sections of its own page are subsections.
fn write_commands(parent: &clap::Command, out: &mut dyn Write) -> Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if command.has_subcommands() {
            write_commands(command, out)?;
            continue;
        }
        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        let name = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
        Roff::new().control("SH", [name.as_str()]).to_writer(out)?;
        out.write_all(String::from_utf8(sections)?.replace("\n.SH ", "\n.SS ").as_bytes())?;
    }
    Ok(())
}

//! `ckptrace env`.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use ckptrace_shared::settings::{DIR, EXCLUDE, INCLUDE, LINEAGE, MAX_SIZE, OBSERVER, RANK_VAR};
use ckptrace_shared::several_nodes::PLUGINS_VARIABLE;

use super::output::emit;
use crate::capture::environment::{Options, PRELOAD, joined, other_preloads};
use crate::capture::several_nodes::{Plugin, other_plugins};
use crate::messages::warn;

#[derive(clap::Args)]
#[command(after_help = "Use it as:  eval \"$(ckptrace env -o DIR)\"")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Print the lines that turn tracing off again
    #[arg(long, conflicts_with = "Options")]
    undo: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.undo {
        emit(None, |out| undo(out))?;
    } else {
        let mut setup = args.options.prepare()?;
        // Nothing is known of the launches to come, so any of them may span nodes.
        setup.variables.push(Plugin::place(&setup.dir)?.list());
        setup.library.warning.iter().for_each(warn);
        emit(None, |out| setup.variables.iter().try_for_each(|(name, value)| export(out, name, value)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn undo(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "unset {PRELOAD} {DIR} {INCLUDE} {EXCLUDE} {MAX_SIZE} {RANK_VAR} {OBSERVER} {LINEAGE};")?;
    writeln!(out, "unset {PLUGINS_VARIABLE};")?;
    let lists = [(PRELOAD, other_preloads()), (PLUGINS_VARIABLE, other_plugins())];
    lists.into_iter().try_for_each(|(name, others)| joined(others).map_or(Ok(()), |list| export(out, name, &list)))
}

/// The semicolon keeps the lines apart when `eval` gets them unquoted.
fn export(out: &mut dyn Write, name: &str, value: &OsStr) -> Result<()> {
    let quoted = shlex::bytes::try_quote(value.as_bytes())?;
    Ok(out.write_all(&[b"export ", name.as_bytes(), b"=", &quoted, b";\n"].concat())?)
}

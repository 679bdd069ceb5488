//! `ckptrace env`.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use ckptrace_shared::settings::{DIR, EXCLUDE, INCLUDE, LINEAGE, MAX_SIZE, OBSERVER, RANK_VAR};

use super::output::{emit, warn};
use crate::capture::environment::{Options, PRELOAD, joined, other_preloads};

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
        let setup = args.options.prepare()?;
        setup.library.warning.iter().for_each(warn);
        emit(None, |out| setup.variables.iter().try_for_each(|(name, value)| export(out, name, value)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn undo(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "unset {PRELOAD} {DIR} {INCLUDE} {EXCLUDE} {MAX_SIZE} {RANK_VAR} {OBSERVER} {LINEAGE};")?;
    joined(other_preloads()).map_or(Ok(()), |others| export(out, PRELOAD, &others))
}

/// The semicolon keeps the lines apart when `eval` gets them unquoted.
fn export(out: &mut dyn Write, name: &str, value: &OsStr) -> Result<()> {
    let quoted = shlex::bytes::try_quote(value.as_bytes())?;
    Ok(out.write_all(&[b"export ", name.as_bytes(), b"=", &quoted, b";\n"].concat())?)
}

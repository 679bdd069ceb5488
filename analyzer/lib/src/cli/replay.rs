//! `ckptrace replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::answer::{self, Choice, Format};
use crate::render::answer::{ending, paragraph};
use crate::replay::{self, Overhead, Plan, Replay, Selection, Side};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// A trace with a complete checkpoint
    #[arg(value_name = "DIR", required = true)]
    trace: Vec<PathBuf>,
    /// A directory on the storage to try. Only a new folder in it is touched, and then removed
    #[arg(long, value_name = "PATH")]
    target: PathBuf,
    /// The checkpoint to repeat [default: the last with a measured restart, or else the last; never that of a stop, if there is another]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
    /// Repeat only the images that this host wrote
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Write compressed images as fast as the storage can, and not at the pace that gzip kept
    #[arg(long)]
    full_speed: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let report = args.choice.analyze(&args.trace)?;
    let failure = format!("cannot replay {}", text::path(&args.trace[0]));
    ensure!(!report.checkpoints.is_empty(), "{failure}: {}", answer::why_no_cost(&report));
    let plan =
        Plan::new(&report, &Selection { generation: args.generation, host: args.host, full_speed: args.full_speed })
            .context(failure)?;
    let replay = replay::replay(&plan, &args.target)?;
    args.format.print(&replay, || show(&replay))
}

fn show(replay: &Replay) -> String {
    let Replay { write, read, .. } = replay;
    let speed =
        |bytes: u64, seconds: f64| format!("{} ({})", text::seconds(seconds), text::rate(bytes as f64 / seconds));
    let mut shown = paragraph(&format!(
        "In {}, the {} of checkpoint {} took {} to write and sync, and {} to read back.",
        replay.target,
        text::counted(replay.images, replay.source.traits().words.file),
        replay.generation,
        if replay.paced {
            format!("{} (at gzip's pace)", text::seconds(replay.synced_s))
        } else {
            speed(write.bytes, replay.synced_s)
        },
        speed(read.bytes, read.duration_s),
    ));
    let row = |counts: [String; 3], storage_s: f64, traced_s: Option<f64>| {
        counts.into_iter().chain([text::seconds(storage_s), text::known(traced_s, text::seconds)]).collect()
    };
    let side = |name: &str, it: &Side| {
        Some(row([name.into(), text::count(it.ops), text::bytes(it.bytes)], it.storage_s, it.traced_storage_s))
    };
    let step = |name: &str, it: Option<Overhead>| {
        it.map(|it| row([name.into(), text::count(replay.images), String::new()], it.storage_s, it.traced_storage_s))
    };
    let slowest = format!(">Slowest {}", replay.source.traits().words.file);
    let headings = ["", ">Requests", ">Size", &slowest, ">In the trace"];
    let reads = if replay.reads_measured { "reads" } else { "reads (estimated)" };
    let rows = [
        side("writes", write),
        replay.write_again.as_ref().and_then(|again| side("writes again", again)),
        step("open and close", Some(replay.open_close)),
        step("rename", replay.rename),
        side(reads, read),
    ];
    shown += &format!("\n{}\n", text::table(&headings, rows.into_iter().flatten()));
    let mut estimates = Vec::new();
    if let Some((there, traced)) = replay.estimated_pause_s.zip(replay.traced_pause_s) {
        let [least, most] = replay.estimated_pause_range_s.unwrap_or([there; 2]).map(text::seconds);
        let there = if least == most { least } else { format!("{least} to {most}") };
        let traced = text::seconds(traced);
        estimates.push(format!("A checkpoint there would pause the job for an estimated {there}; it took {traced}."));
    }
    let restart = replay.estimated_restart_s.map(text::seconds);
    estimates.extend(restart.map(|time| format!("A restart with a cold cache would take an estimated {time}.")));
    shown + &ending(&[estimates, replay.notes.clone()].concat(), &replay.lines)
}

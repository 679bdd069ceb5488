//! `ckptrace interval`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ArgGroup;

use super::answer::{self, Choice, Format};
use crate::advice::{self, Costs, FailureModel, IntervalAdvice, Spread};
use crate::render::answer::{ending, paragraph};
use crate::{text, timespan};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("checkpoint").required(true), group = ArgGroup::new("failures").required(true))]
pub struct Args {
    /// How long a checkpoint stops the job, such as 45s or 6min
    #[arg(long, group = "checkpoint", value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    cost: Option<f64>,
    /// Take the cost, the restart time and the present interval from this trace
    #[arg(long, group = "checkpoint", value_name = "DIR", num_args = 1..)]
    trace: Vec<PathBuf>,
    /// Mean time between failures of the whole job, such as 40h
    #[arg(long, group = "failures", value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    mtbf: Option<f64>,
    /// Mean time between failures of one node, such as 5y
    #[arg(long, group = "failures", requires = "nodes", value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    node_mtbf: Option<f64>,
    /// How many nodes the job uses, with --node-mtbf
    #[arg(long, conflicts_with = "mtbf", value_name = "N", allow_hyphen_values = true, value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// How long a restart takes [default: what the trace measured, or else 0s]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse)]
    restart: Option<f64>,
    /// How long the job computes, without checkpoints or failures
    #[arg(long, value_name = "TIME", default_value = "24h", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    solve: f64,
    /// The job's present interval, to see what it loses
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    current: Option<f64>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let of_nodes = args.node_mtbf.zip(args.nodes).map(|(mtbf, nodes)| mtbf / f64::from(nodes));
    let mtbf_s = args.mtbf.or(of_nodes).context("give --mtbf, or --node-mtbf and --nodes")?;
    let (model, report) = match args.cost {
        Some(cost_s) => (FailureModel { cost_s, mtbf_s, restart_s: 0.0 }, None),
        None => {
            let report = args.choice.analyze(&args.trace)?;
            let unknown =
                || format!("cannot take a cost from {}: {}", text::path(&args.trace[0]), answer::why_no_cost(&report));
            let costs = Costs::of(&report).with_context(unknown)?;
            (costs.model(mtbf_s), Some(report))
        }
    };
    let model = FailureModel { restart_s: args.restart.unwrap_or(model.restart_s), ..model };
    let mut advice = advice::interval(model, report.as_ref(), args.solve, args.current);
    if args.choice.source.is_some_and(|source| !source.traits().has_images()) {
        advice.command.clear();
        advice.lines.clear();
    }
    args.format.print(&advice, || show(&advice, &args))
}

fn show(advice: &IntervalAdvice, args: &Args) -> String {
    let mut shown = format!(
        "Checkpoint after every {} of computing. An estimated {} of the wall time is then useful work.\n",
        text::seconds(advice.exact_s),
        text::efficiency(advice.efficiency),
    );
    if let Some((factor, current)) = advice.period_factor.zip(advice.current.as_ref()) {
        let (factor, current) = (text::factor(factor), text::seconds(current.interval_s));
        let steps = if advice.command.is_empty() { ", so multiply the steps between checkpoints by that" } else { "" };
        shown += &paragraph(&format!("That is {factor} times the present interval of {current}{steps}."));
    }
    shown.push('\n');
    for section in [inputs(advice, args), formulas(advice), wall_time(advice), wrong_mtbf(advice)] {
        shown += &section;
        shown.push('\n');
    }
    let mut notes = advice.notes.clone();
    if advice.measured.is_none() && !advice.command.is_empty() {
        notes.push(
            "Set that interval in the program, if it takes its own checkpoints. The line below is for DMTCP.".into(),
        );
    }
    shown + &ending(&notes, &advice.lines)
}

fn inputs(advice: &IntervalAdvice, args: &Args) -> String {
    let measured = |spread: Spread, what: &str, noun| match spread.deviation_s {
        None => format!("measured: the {what} of 1 {noun}"),
        Some(deviation) => format!(
            "measured: the mean {what} of {}, from {} to {}, standard deviation {}",
            text::counted(spread.count, noun),
            text::seconds(spread.min_s),
            text::seconds(spread.max_s),
            text::seconds(deviation),
        ),
    };
    let costs = advice.measured.as_ref();
    let cost = costs.map_or("given".into(), |costs| measured(costs.checkpoint, costs.basis.name(), "checkpoint"));
    let restart = match (args.restart, costs.and_then(|costs| costs.restart)) {
        (Some(_), _) => "given".into(),
        (None, Some(spread)) => measured(spread, "time", "restart"),
        (None, None) => "assumed; --restart sets it".into(),
    };
    let mtbf = args.node_mtbf.zip(args.nodes).map_or("given".into(), |(mtbf, nodes)| {
        format!("{} for each of {}", text::seconds(mtbf), text::counted(nodes.into(), "node"))
    });
    let model = advice.model;
    let rows =
        [("checkpoint cost", model.cost_s, cost), ("restart", model.restart_s, restart), ("MTBF", model.mtbf_s, mtbf)];
    let in_calls = costs.filter(|costs| !costs.checkpointer.traits().has_images()).and_then(|costs| costs.in_calls);
    let mut rows = Vec::from(rows);
    rows.splice(1..1, in_calls.map(|spread| ("of it in calls", spread.mean_s, "measured".into())));
    text::table(
        &["Input", ">Time", "Source"],
        rows.into_iter().map(|(name, time, source)| vec![name.into(), text::seconds(time), source]),
    )
}

fn formulas(advice: &IntervalAdvice) -> String {
    let forms = [
        ("Young", advice.young_s),
        ("Daly, simple", advice.daly_simple_s),
        ("Daly, higher order", advice.daly_s),
        ("exact", advice.exact_s),
    ];
    let present = advice.current.as_ref().map(|current| ("present interval", current.interval_s));
    let row = |(name, interval): (&str, f64)| {
        vec![name.into(), text::seconds(interval), text::efficiency(advice.model.efficiency(interval))]
    };
    text::table(&["Estimate", ">Interval", ">Efficiency"], forms.into_iter().chain(present).map(row))
}

fn wall_time(advice: &IntervalAdvice) -> String {
    let Some(wall) = advice.wall_time.filter(|_| advice.efficiency >= 1e-6) else {
        return "The job would practically never finish.\n".into();
    };
    let parts =
        [("solve", wall.solve_s), ("dump", wall.dump_s), ("rework", wall.rework_s), ("restart", wall.restart_s)];
    let row = |(name, time): (&str, f64)| vec![name.into(), text::seconds(time), text::percent(time / wall.total_s)];
    let mut shown = format!(
        "{} of computing (--solve) is expected to take {}, with {:.1} failures:\n{}",
        text::seconds(wall.solve_s),
        text::seconds(wall.total_s),
        wall.failures,
        text::table(&["Part", ">Time", ">Share"], parts.map(row)),
    );
    if let Some(current) = &advice.current {
        let interval = text::seconds(current.interval_s);
        shown += &match current.lost_s.filter(|_| current.efficiency >= 1e-6) {
            Some(lost) => {
                format!("The present interval of {interval} loses an estimated {} more.\n", text::seconds(lost))
            }
            None => format!("At the present interval of {interval} the job would practically never finish.\n"),
        };
    }
    shown
}

fn wrong_mtbf(advice: &IntervalAdvice) -> String {
    let rows = advice.wrong_mtbf.iter().map(|case| {
        let (kept, best) = (text::efficiency(case.efficiency), text::efficiency(case.best_efficiency));
        vec![text::seconds(case.mtbf_s), kept, text::seconds(case.best_interval_s), best]
    });
    let table = text::table(&[">True MTBF", ">Efficiency as advised", ">Best interval", ">Best efficiency"], rows);
    format!("If the MTBF is wrong:\n{table}")
}

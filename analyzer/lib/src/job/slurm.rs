//! What Slurm says of this job: when it ends, why it is being stopped, and so whether to requeue it.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::capture::environment::variable;
use crate::text;

/// A signal so close to the end is the time limit's, whatever its number.
const NEAR_THE_END_S: i64 = 60;
/// An administrator or a preemption can move the end.
const ASK_EVERY: Duration = Duration::from_secs(60);

/// Why the job was stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// By a signal that schedulers send as a warning, since the time limit is near, or for a lost node.
    Warned,
    /// By a signal that `scancel`, a time limit and a preemption all send.
    Told,
}

pub struct Slurm {
    /// One task of an array has the array's own id, which stands for them all. This names the task.
    pub id: String,
    /// When it was last asked, and the end that it named.
    end: Option<(Instant, Option<i64>)>,
    /// The seconds that were left when it first answered.
    allowed_s: Option<i64>,
}

/// The answer of `scontrol show job`.
struct Standing(String);

impl Slurm {
    pub fn around() -> Option<Self> {
        let text = |name| variable(name)?.into_string().ok();
        let task = text("SLURM_ARRAY_JOB_ID").zip(text("SLURM_ARRAY_TASK_ID"));
        let id = task.map(|(array, task)| format!("{array}_{task}")).or_else(|| text("SLURM_JOB_ID"))?;
        Some(Self { id, end: None, allowed_s: None })
    }

    fn standing(&self) -> Result<Standing> {
        scontrol(&["--oneliner", "show", "job", &self.id]).map(Standing)
    }

    pub fn requeue(&self) -> Result<()> {
        scontrol(&["requeue", &self.id]).map(drop)
    }

    pub fn calls_for_requeue(&self, stop: Stop) -> Result<bool> {
        let restarts = variable("SLURM_RESTART_COUNT").and_then(|count| count.to_str()?.parse().ok());
        Ok(self.standing()?.calls_for_requeue(stop, restarts.unwrap_or(0), now()))
    }

    /// The seconds that are left, if they only just suffice for a last checkpoint.
    pub fn is_time_short(&mut self, pause_s: Option<f64>) -> Option<f64> {
        if self.end.is_none_or(|(asked, _)| asked.elapsed() > ASK_EVERY) {
            let known = self.end.and_then(|(_, end)| end);
            self.end = Some((Instant::now(), self.standing().map_or(known, |standing| standing.end())));
        }
        let left_s = self.end?.1? - now();
        let allowed_s = *self.allowed_s.get_or_insert(left_s);
        Some(left_s.max(0) as f64).filter(|&left_s| left_s <= margin_s(pause_s, allowed_s as f64))
    }
}

/// The time to stop in: for a checkpoint under way, a last one and its check, and a slow day of the file system.
fn margin_s(pause_s: Option<f64>, allowed_s: f64) -> f64 {
    pause_s.map_or(300.0, |pause_s| 60.0 + 5.0 * pause_s).min(allowed_s / 2.0)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// The names in a list such as `node[01-04],big7`.
pub fn hosts_in(list: &str) -> Result<String> {
    scontrol(&["show", "hostnames", list])
}

fn scontrol(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("scontrol");
    command.args(arguments).env("SLURM_TIME_FORMAT", "%s").stdin(Stdio::null());
    let output = command.output().context("cannot run scontrol")?;
    ensure!(output.status.success(), "scontrol says: {}", text::from_bytes(output.stderr.trim_ascii()));
    Ok(text::from_bytes(&output.stdout))
}

impl Standing {
    fn field(&self, name: &str) -> &str {
        // The job's name comes before all of these, and may hold anything. Paths and comments come after.
        let fields = self.0.rsplit_once(" UserId=").map_or(&*self.0, |(_, rest)| rest).split_whitespace();
        fields.filter_map(|field| field.split_once('=')).find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.field(name).parse().ok()
    }

    /// In seconds since the Unix epoch. A preemption with a grace time brings it forward.
    fn end(&self) -> Option<i64> {
        self.number("EndTime")
    }

    /// `restarts` is how often the job had been requeued when this run began.
    fn calls_for_requeue(&self, stop: Stop, restarts: i64, now: i64) -> bool {
        let is_due = match self.field("JobState") {
            "RUNNING" => {
                let is_near_end = self.end().is_some_and(|end| end - now < NEAR_THE_END_S);
                stop == Stop::Warned || is_near_end || self.number("PreemptTime").is_some()
            }
            "TIMEOUT" | "PREEMPTED" => true,
            "COMPLETING" => self.field("Reason") == "TimeLimit" || self.number("PreemptTime").is_some(),
            _ => false,
        };
        let is_requeued_already = self.number("Restarts").is_some_and(|now| now > restarts);
        is_due && !is_requeued_already && self.number("BatchFlag").is_some_and(|flag| flag > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_time_limit_or_a_preemption_requeues() {
        for (fields, stop, due) in [
            ("JobState=RUNNING Reason=None", Stop::Warned, true),
            ("JobState=RUNNING Reason=None", Stop::Told, false),
            ("JobState=RUNNING EndTime=1030", Stop::Told, true),
            ("JobState=RUNNING PreemptTime=990", Stop::Told, true),
            ("JobState=COMPLETING Reason=TimeLimit", Stop::Told, true),
            ("JobState=COMPLETING PreemptTime=990", Stop::Told, true),
            ("JobState=COMPLETING PreemptTime=990 Restarts=3", Stop::Told, false),
            ("JobState=COMPLETING Reason=None EndTime=1000", Stop::Told, false),
            ("JobState=COMPLETING Reason=None EndTime=1000", Stop::Warned, false),
            ("JobState=CANCELLED", Stop::Warned, false),
            ("JobState=RUNNING BatchFlag=0", Stop::Warned, false),
        ] {
            let usual = "Restarts=2 BatchFlag=1 EndTime=9000 PreemptTime=None";
            let standing = Standing(format!("JobId=4 JobName=a JobState=TIMEOUT UserId=me(1) {fields} {usual}"));
            assert_eq!(standing.calls_for_requeue(stop, 2, 1000), due, "{fields} {stop:?}");
        }
    }
}

//! An estimate of what `ckptrace job` takes off stock DMTCP's pauses and restarts, from their phases.

use crate::model::{Checkpoint, Phase, PhaseName, Restart, time_in};

// The shares that `job` removes.
/// Of the wait for delayed TCP acknowledgements.
const ACKNOWLEDGEMENTS_SAVED: f64 = 0.9;
/// Of the timer on which the drain of sockets ends.
const DRAIN_SAVED: f64 = 0.9;
/// Of the rename over the old images.
const RENAME_SAVED: f64 = 0.9;
/// Of the fsync in the pause.
const SYNC_SAVED: f64 = 1.0;
/// Of the time to compress.
pub const COMPRESS_SAVED: f64 = 0.75;
/// Of a restart's wait for gunzip.
const GUNZIP_SAVED: f64 = 2.0 / 3.0;
/// Only this much of the sum is promised, since the shares were measured on one machine.
const CAUTION: f64 = 0.8;

const ACKNOWLEDGEMENT_S: f64 = 0.04;
const DRAIN_TIMER_S: f64 = 0.1;
const MESSAGES_TO_RESUME_A_PROCESS: f64 = 8.0;

/// Seconds, by their cause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gain {
    pub gzip_s: f64,
    /// The acknowledgements and the drain.
    pub waiting_s: f64,
    /// The rename and the fsync.
    pub storage_s: f64,
}

impl Gain {
    /// Goes by the process that the others waited for, since their waits shrink with its work.
    pub fn of_pause(checkpoint: &Checkpoint) -> Option<Self> {
        let phases = &checkpoint.last_to_finish()?.phases;
        let renames = checkpoint.images.iter().map(|image| time(&image.phases, PhaseName::Rename));
        // The slowest rename shows in the others' `resume`.
        let own_rename_s = time(phases, PhaseName::Rename);
        let waited_s = (renames.fold(0.0, f64::max) - own_rename_s).min(time(phases, PhaseName::Resume));
        let tool = checkpoint.checkpointer.tool()?;
        // Any time beyond these messages is a slow process's or plugin's.
        let [in_suspend, in_prepare, in_wait] = tool.messages;
        let messages_s = in_messages(time(phases, PhaseName::Suspend), in_suspend)
            + in_messages(time(phases, PhaseName::Prepare), in_prepare)
            + in_messages(time(phases, PhaseName::Wait), in_wait)
            + in_messages(time(phases, PhaseName::Resume) - waited_s, to_resume(checkpoint.images.len()));
        // A lone process has no socket to drain, and nor have ranks that are saved without their MPI library.
        let has_drained = time(phases, PhaseName::Prepare) >= DRAIN_TIMER_S + in_prepare * ACKNOWLEDGEMENT_S
            && checkpoint.images.len() > 1
            && !tool.wraps_each_rank;
        let drain_s = if has_drained { DRAIN_TIMER_S } else { 0.0 };
        Some(Self {
            gzip_s: CAUTION * COMPRESS_SAVED * time(phases, PhaseName::Compress),
            waiting_s: CAUTION * (ACKNOWLEDGEMENTS_SAVED * messages_s + DRAIN_SAVED * drain_s),
            storage_s: CAUTION
                * (RENAME_SAVED * (own_rename_s + waited_s) + SYNC_SAVED * time(phases, PhaseName::Sync)),
        })
    }

    pub fn total_s(self) -> f64 {
        self.gzip_s + self.waiting_s + self.storage_s
    }
}

/// Less the time in which `job` verifies the images first, which is about that of reading them.
pub fn of_restart(restart: &Restart) -> Option<f64> {
    let phases = Some(&restart.phases).filter(|phases| !phases.is_empty())?;
    // The phases follow the last process to run, whose `wait` may be for another's image.
    let reading_s = time(phases, PhaseName::Read) + time(phases, PhaseName::Wait);
    let waits = restart.images.iter().filter_map(|image| Some(image.gzip_wait_s? - image.read_s?));
    let gunzip_s = GUNZIP_SAVED * waits.fold(0.0, f64::max).min(reading_s);
    let messages_s = in_messages(time(phases, PhaseName::Resume), to_resume(restart.images.len()));
    Some((CAUTION * (gunzip_s + ACKNOWLEDGEMENTS_SAVED * messages_s) - (reading_s - gunzip_s)).max(0.0))
}

/// Whether acknowledgements explain most of a `suspend` of this length, as they can under stock MANA.
pub fn explain_suspend(checkpoint: &Checkpoint, seconds: f64) -> bool {
    let negotiator = checkpoint.checkpointer.tool().filter(|tool| tool.wraps_each_rank);
    negotiator.is_some_and(|tool| in_messages(seconds, tool.messages[0]) >= seconds / 2.0)
}

fn time(phases: &[Phase], name: PhaseName) -> f64 {
    time_in(phases, |its| its == name)
}

fn to_resume(processes: usize) -> f64 {
    MESSAGES_TO_RESUME_A_PROCESS * processes as f64
}

/// The whole acknowledgements that fit in `seconds`, of at most these `messages`.
fn in_messages(seconds: f64, messages: f64) -> f64 {
    (seconds / ACKNOWLEDGEMENT_S).floor().clamp(0.0, messages) * ACKNOWLEDGEMENT_S
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::RestartImage;

    #[test]
    fn a_restart_gains_its_messages_and_gunzip_less_the_check_before_it() {
        let gain = |read_s, gzip_wait_s, resume_s| {
            let phases = [(PhaseName::Read, read_s), (PhaseName::Resume, resume_s)];
            let image = RestartImage { read_s: Some(0.0), gzip_wait_s: Some(gzip_wait_s), ..RestartImage::default() };
            let phases = phases.map(|(name, seconds)| Phase { name, seconds }).into();
            of_restart(&Restart { phases, images: vec![image], ..Restart::default() }).unwrap()
        };
        assert!((0.1..0.3).contains(&gain(0.0, 0.0, 0.3)));
        assert!(gain(0.0, 0.0, 60.0) < 1.0, "that is a slow plugin");
        assert!((0.1..3.0).contains(&gain(9.0, 9.0, 0.0)));
        assert_eq!((gain(9.0, 0.0, 0.3), of_restart(&Restart::default())), (0.0, None));
    }
}

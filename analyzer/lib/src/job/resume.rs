//! Chooses the checkpoint to go on from, and brings the job's files back to what they were then.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::folder::sync_all_in;
use super::state::{Saved, State};
use super::{Job, streams};
use crate::messages::{some_of, tell, warn};
use crate::text;
use crate::undo::{Stuck, Undone};
use crate::verify::{Check, CheckName, CheckStatus, Examination};

/// Returns the checkpoint, or `None` to launch the job.
pub fn prepare(job: &mut Job) -> Result<Option<Saved>> {
    let mut examined = None;
    let choice = choose(&job.state, |saved| {
        if !job.options.verifies() {
            return Vec::from_iter(
                (!saved.has_passed).then(|| "Its run was killed before it was known to be whole.".into()),
            );
        }
        let checks = Examination::of(&job.folder.checkpoint(saved.number), true).map(|it| examined.insert(it).checks());
        let is_fatal = |check: &&Check| check.is_damage() || !saved.has_passed && check.is_beyond_mending();
        checks
            .map_or_else(|cause| vec![format!("{cause:#}")], |it| it.iter().filter(is_fatal).map(Check::line).collect())
    });
    if choice.sound.is_none() && !job.state.can_start_anew {
        let faults = choice.unsound.into_iter().flat_map(|(_, faults)| faults);
        let folder = text::path(&job.folder.named);
        bail!(
            "no checkpoint in {folder} is sound:{}\nMend it, or try it all the same with --no-verify.",
            some_of(faults)
        );
    }
    for (saved, faults) in choice.unsound {
        let kept = saved.has_passed.then(|| job.folder.set_aside(saved.number).ok()).flatten();
        let fate = kept.map_or("is dropped".into(), |place| format!("is now {}", text::path(&place)));
        warn(format_args!("checkpoint {} would not restart, and {fate}:{}", saved.number, some_of(faults)));
        job.state.forget(saved.number);
    }
    // A kill came between its pause and the end of its check.
    if let Some(saved) = job.state.checkpoints.last_mut().filter(|saved| !saved.has_passed) {
        saved.has_passed = sync_all_in(&job.folder.checkpoint(saved.number)).is_ok();
    }
    job.save()?;
    if let Some(saved) = &choice.sound {
        job.nodes.replace(saved.nodes.values())?;
    }
    bring_files_back(job, choice.sound.as_ref(), examined.filter(|_| choice.sound.is_some()))?;
    let offset = choice.sound.as_ref().map_or(job.first_input_offset, |saved| saved.input_offset);
    if offset.is_some_and(|offset| !streams::seek_input(offset)) {
        warn("the job's standard input was a file, and now it is none");
    }
    Ok(choice.sound)
}

#[derive(Debug, PartialEq)]
struct Choice {
    sound: Option<Saved>,
    /// Those that are newer, each with its faults.
    unsound: Vec<(Saved, Vec<String>)>,
}

fn choose(state: &State, mut faults_of: impl FnMut(&Saved) -> Vec<String>) -> Choice {
    let mut unsound = Vec::new();
    for saved in state.checkpoints.iter().rev() {
        match faults_of(saved) {
            faults if faults.is_empty() => return Choice { sound: Some(saved.clone()), unsound },
            faults => unsound.push((saved.clone(), faults)),
        }
    }
    Choice { sound: None, unsound }
}

fn bring_files_back(job: &Job, saved: Option<&Saved>, examined: Option<Examination>) -> Result<()> {
    let (since, moment) =
        saved.map_or((0, "the launch".into()), |it| (it.journal, format!("checkpoint {}", it.number)));
    let undone = job.journals.undo(since, &job.folder.trace())?;
    tell_of(&undone, &moment);
    if !undone.is_whole {
        warn(format_args!("some changes to the job's files since {moment} could not be noted, so they are not undone"));
    }
    let checks = examined.map(|mut examined| examined.checks());
    let (hindrances, doubts) = weigh(&undone.stuck, undone.is_whole, checks.as_deref());
    if !hindrances.is_empty() {
        if !job.options.force {
            let cure = "Mend that and run the same line again, or add --force to go on with things as they are.";
            bail!("the job cannot go on from {moment}:{}\n{cure}", some_of(hindrances));
        }
        warn(format_args!("going on in spite of this:{}", some_of(hindrances)));
    }
    if !doubts.is_empty() {
        warn(format_args!("not all is as it was at {moment}:{}", some_of(doubts)));
    }
    // What is stuck is cut below, which keeps its tail.
    let at_risk =
        checks.iter().flatten().filter(|check| check.harms_its_file()).map(|check| PathBuf::from(&check.path));
    let at_risk: Vec<_> = at_risk.filter(|path| undone.stuck.iter().all(|file| file.path != *path)).collect();
    if let Some(kept) = job.journals.keep(&at_risk)? {
        let files = some_of(at_risk.iter().map(|path| text::from_path(path)));
        warn(format_args!("DMTCP will cut or delete these, so {} has copies:{files}", text::path(&kept)));
    }
    tell_of(&job.journals.give_up(since)?, &moment);
    Ok(())
}

/// What must stop the job, and what it can go on with. `checks` are `None` where `verify` has no say.
fn weigh(stuck: &[Stuck], is_whole: bool, checks: Option<&[Check]>) -> (Vec<String>, Vec<String>) {
    let not_back = |file: &Stuck| format!("{} has changed, and {}", text::from_path(&file.path), file.cause);
    let Some(checks) = checks else { return (stuck.iter().map(not_back).collect(), Vec::new()) };
    let (mut hindrances, mut doubts) = (Vec::new(), Vec::new());
    for check in checks.iter().filter(|check| check.status == CheckStatus::Fail || check.doubt) {
        let file = stuck.iter().find(|file| text::from_path(&file.path) == check.path);
        // The trace of a lost node lacks the last seconds, so a doubt is all that is left of a change in them.
        let is_of_file = matches!(check.name, CheckName::OpenFile | CheckName::ClosedFile);
        let may_be_read = file.map_or(!is_whole, |file| file.may_be_read || check.name == CheckName::ClosedFile);
        let line = file.map_or_else(|| check.line(), |file| format!("{}. {}", not_back(file), check.detail));
        match check.status == CheckStatus::Fail || is_of_file && may_be_read {
            true => hindrances.push(line),
            // Those were told when the checkpoint was taken.
            false if check.name == CheckName::Descriptor => {}
            false => doubts.push(line),
        }
    }
    (hindrances, doubts)
}

fn tell_of(undone: &Undone, moment: &str) {
    let deeds = [("restored", &undone.restored), ("cut back", &undone.cut), ("moved away", &undone.moved_away)];
    let lines =
        deeds.iter().flat_map(|(deed, paths)| paths.iter().map(move |it| format!("{deed} {}", text::from_path(it))));
    if let lines @ [_, ..] = &lines.collect::<Vec<_>>()[..] {
        let kept = undone.kept.as_ref().map(|kept| format!(", and kept what was there in {}", text::path(kept)));
        let files = text::counted(lines.len() as u64, "file");
        tell(format_args!("brought {files} back to {moment}{}:{}", kept.unwrap_or_default(), some_of(lines.to_vec())));
    }
    if !undone.shared.is_empty() {
        let files = some_of(undone.shared.iter().map(|path| text::from_path(path)));
        warn(format_args!("others write to these too, so they keep what the job added after {moment}:{files}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::CheckName::{ClosedFile, Machine, OpenFile};
    use crate::verify::CheckStatus::{Fail, NotChecked, Pass};

    #[test]
    fn the_newest_sound_checkpoint_is_chosen_and_no_older_one_is_read() {
        let checkpoints = [1, 2, 3].map(|number| Saved { number, ..Saved::default() }).into();
        let state = State { checkpoints, ..State::default() };
        for sound in 0..8 {
            let (is_sound, mut read) = (|number: u32| sound >> (number - 1) & 1 == 1, Vec::new());
            let choice = choose(&state, |saved| {
                read.push(saved.number);
                Vec::from_iter((!is_sound(saved.number)).then(|| "cut short".into()))
            });
            let due = (1..=3).rfind(|&number| is_sound(number));
            assert_eq!(choice.sound.map(|saved| saved.number), due);
            assert_eq!(read, Vec::from_iter((due.unwrap_or(1)..=3).rev()));
            assert_eq!(choice.unsound.len(), 3 - due.unwrap_or(0) as usize);
        }
    }

    #[test]
    fn a_file_that_is_not_back_stops_the_job_only_if_it_may_be_read() {
        // Whether the file is stuck and was open for reading; the journal is whole; the check; hindrances and doubts.
        for (stuck, is_whole, name, status, due) in [
            (Some(true), true, OpenFile, Pass, (0, 0)),
            (Some(true), true, OpenFile, NotChecked, (1, 0)),
            (Some(false), true, OpenFile, NotChecked, (0, 1)),
            (Some(false), true, ClosedFile, NotChecked, (1, 0)),
            (Some(false), true, OpenFile, Fail, (1, 0)),
            (None, true, ClosedFile, NotChecked, (0, 1)),
            (None, false, ClosedFile, NotChecked, (1, 0)),
            (None, true, Machine, Fail, (1, 0)),
        ] {
            let stuck = Vec::from_iter(stuck.map(|may_be_read| Stuck {
                path: "/a".into(),
                cause: "no copy".into(),
                may_be_read,
            }));
            let (hindrances, doubts) = weigh(&stuck, is_whole, Some(&[Check::example(name, status, "/a")]));
            assert_eq!((hindrances.len(), doubts.len()), due, "{is_whole} {name:?} {status:?}");
            assert_eq!(weigh(&stuck, is_whole, None).0.len(), stuck.len());
        }
    }
}

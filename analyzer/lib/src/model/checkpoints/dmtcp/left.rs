//! What each of DMTCP's checkpoints left on disk, for the judge.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::checkpoints::judge::{Form, Judge, Saved, Written};
use crate::model::job::Job;
use crate::model::report::{Checkpoint, Custody, Image, OnDisk, earliest, latest};
use crate::paths;
use crate::read::Time;

const UNTRACED_GZIP: &str = "went through a gzip that was not traced, and that may not have finished";

pub fn rule(job: &Job, checkpoints: &mut [Checkpoint], judge: &mut Judge) {
    let dated = job.processes().filter(|(_, member)| member.has_dates());
    let origins: FxHashMap<_, _> = dated.map(|(_, it)| (&*it.identity.host, job.origin + it.shift)).collect();
    let written = |host: &str, from_s: Option<f64>, until_s: Option<f64>| {
        let origin = origins.get(host)?;
        let [from, until] = [from_s?, until_s?].map(|moment| origin.saturating_add((moment * 1e9) as Time));
        Some(Written { from, until, named: until })
    };
    // The judge goes back in time, so these are the files that later checkpoints have written.
    let mut taken = FxHashSet::default();
    judge.rule(checkpoints, |_, checkpoint| {
        let folder = by_custody(checkpoint);
        if folder.is_some() && checkpoint.custody != Some(Custody::Pending) {
            return Vec::from_iter(folder);
        }
        let images = checkpoint.images.iter().map(|image| {
            let saved = Saved { written: written(&image.host, image.start_s, image.end_s), ..of(checkpoint, image) };
            (saved, image.is_named)
        });
        // Open files are copied in place, before any image is begun.
        let from_s = earliest([checkpoint.pause_start_s, checkpoint.start_s]);
        let until_s = latest(checkpoint.images.iter().map(|image| image.end_s));
        let copies = checkpoint.saved_files.iter().map(|copy| Saved {
            name: copy.path.clone(),
            path: copy.path.clone(),
            host: copy.host.clone(),
            form: Form::Copy,
            bytes: copy.bytes,
            written: written(&copy.host, checkpoint.pause_start_s.and(from_s), until_s),
            ..Saved::default()
        });
        let key = |it: &Saved| (it.path.clone(), paths::is_node_local(&it.path).then(|| it.host.clone()));
        let mut files: Vec<_> = images.chain(copies.map(|copy| (copy, true))).collect();
        for (file, _) in files.iter_mut().filter(|(file, is_named)| *is_named && taken.contains(&key(file))) {
            file.known = Some(Saved::REPLACED);
        }
        taken.extend(files.iter().filter(|(_, is_named)| *is_named).map(|(file, _)| key(file)));
        files.into_iter().map(|(file, _)| file).chain(folder).collect()
    });
}

/// The folder of a checkpoint that `ckptrace job` would not go on from, whatever is in it.
fn by_custody(checkpoint: &Checkpoint) -> Option<Saved> {
    let known = match checkpoint.custody.filter(|_| checkpoint.complete)? {
        Custody::Kept => return None,
        Custody::Pending => (OnDisk::Unknown, "has not been synced by `ckptrace job`"),
        Custody::Removed => (OnDisk::Replaced, "was no longer needed, so `ckptrace job` removed it"),
        Custody::Dropped => (OnDisk::Gone, "was dropped by `ckptrace job`"),
    };
    let path = checkpoint.folder()?.to_owned();
    Some(Saved { name: path.clone(), path, known: Some(known), ..Saved::default() })
}

fn of(checkpoint: &Checkpoint, image: &Image) -> Saved {
    let unfinished = if checkpoint.in_progress { Saved::UNDER_WAY } else { Saved::UNFINISHED };
    Saved {
        name: image.path.clone(),
        path: image.path.clone(),
        host: image.host.clone(),
        form: Form::Image { logical_bytes: image.logical_bytes, compressed: image.compressed },
        bytes: image.stored_bytes,
        written: None,
        known: (!image.complete).then_some(unfinished),
        doubt: (!image.stored_measured).then_some(UNTRACED_GZIP),
    }
}

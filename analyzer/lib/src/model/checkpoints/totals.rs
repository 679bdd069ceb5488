//! The figures of a checkpoint or a restart that follow from its files.

use rustc_hash::FxHashMap;

use super::phases;
use crate::lists::{median, pushed};
use crate::model::report::{
    Checkpoint, Image, Restart, RestartStatus, Role, RoleFiles, Slowest, earliest, elapsed, latest, total,
};

pub fn add_up_checkpoint(checkpoint: &mut Checkpoint) {
    let images = &checkpoint.images;
    checkpoint.start_s = earliest(images.iter().map(|image| image.start_s));
    checkpoint.duration_s = elapsed(checkpoint.start_s, latest(images.iter().map(|image| image.end_s)));
    checkpoint.compressed = images.iter().any(|image| image.compressed);
    checkpoint.synced = !images.is_empty() && images.iter().all(|image| image.synced);
    checkpoint.logical_bytes = images.iter().map(|image| image.logical_bytes).sum();
    checkpoint.stored_bytes = images.iter().map(|image| image.stored_bytes).sum();

    let is_known = images.iter().all(|image| image.stored_bytes > 0);
    let per = |amount: u64, unit: f64| (is_known && unit > 0.0).then(|| amount as f64 / unit);
    let has_ratio = checkpoint.compressed && checkpoint.complete;
    checkpoint.compression_ratio = per(checkpoint.logical_bytes, checkpoint.stored_bytes as f64).filter(|_| has_ratio);
    checkpoint.bandwidth = checkpoint.duration_s.and_then(|duration| per(checkpoint.stored_bytes, duration));

    let has_ranks = images.iter().any(|image| image.role == Role::Rank);
    let ranks = || images.iter().enumerate().filter(|(_, image)| image.role == Role::Rank || !has_ranks);
    let pauses = ranks().filter_map(|(place, image)| Some((image.pause_s?, place)));
    (checkpoint.pause_s, checkpoint.phases_of) = pauses.max_by(|a, b| a.0.total_cmp(&b.0)).unzip();
    checkpoint.phases =
        checkpoint.phases_of.map(|place| phases::of_checkpoint(&images[place], images)).unwrap_or_default();
    checkpoint.in_calls_s = latest(images.iter().map(|it| total([it.write_s, it.gzip_wait_s, it.fsync_s])));
    let durations = || ranks().filter_map(|(place, image)| Some((image.duration_s?, place)));
    let slowest =
        durations().max_by(|a, b| a.0.total_cmp(&b.0)).zip(median(&mut Vec::from_iter(durations().map(|d| d.0))));
    checkpoint.slowest = slowest.map(|((duration_s, image), median_s)| Slowest {
        image,
        rank: images[image].rank,
        host: images[image].host.clone(),
        duration_s,
        median_s,
    });

    let saved = checkpoint.saved_files.iter().map(|file| ("saved_files", file.bytes, file.bytes));
    let script = checkpoint.restart_script.iter().map(|script| ("restart_script", script.bytes, script.bytes));
    checkpoint.roles = by_role(images.iter().map(role_and_sizes).chain(saved).chain(script));
    checkpoint.total_bytes = checkpoint.roles.iter().map(|role| role.stored_bytes).sum();
    checkpoint.peak_bytes = checkpoint.total_bytes;

    let mut on_hosts: FxHashMap<&str, Vec<&Image>> = FxHashMap::default();
    images.iter().for_each(|image| on_hosts.entry(&image.host).or_default().push(image));
    checkpoint.nodes.retain_mut(|node| {
        let Some(images) = on_hosts.get(node.host.as_str()) else { return false };
        node.stored_bytes = images.iter().map(|image| image.stored_bytes).sum();
        node.roles = by_role(images.iter().copied().map(role_and_sizes));
        node.fits_in_memory = node.memory_available.filter(|_| is_known).map(|free| node.stored_bytes <= free);
        true
    });
}

fn role_and_sizes(image: &Image) -> (&'static str, u64, u64) {
    (image.role.name(), image.logical_bytes, image.stored_bytes)
}

/// Adds up `files`, each a role with a logical and a stored size. Those of one role stand together.
fn by_role(files: impl Iterator<Item = (&'static str, u64, u64)>) -> Vec<RoleFiles> {
    let mut roles: Vec<RoleFiles> = Vec::new();
    for (role, logical, stored) in files {
        let sum = match roles.last_mut().filter(|last| last.role == role) {
            Some(last) => last,
            None => pushed(&mut roles, RoleFiles { role, smallest: stored, ..RoleFiles::default() }),
        };
        sum.files += 1;
        sum.logical_bytes += logical;
        sum.stored_bytes += stored;
        (sum.smallest, sum.largest) = (sum.smallest.min(stored), sum.largest.max(stored));
    }
    roles
}

/// Fills in every figure of `restart` that follows from its images.
pub fn add_up_restart(restart: &mut Restart) {
    let images = &restart.images;
    restart.bytes_read = images.iter().map(|image| image.bytes_read).sum();
    restart.logical_bytes = images.iter().map(|image| image.logical_bytes).sum();
    restart.bytes_written = images.iter().map(|image| image.bytes_written).sum::<Option<u64>>().filter(|&sum| sum > 0);
    restart.bytes_on_disk = images.iter().map(|image| image.bytes_on_disk).sum::<Option<u64>>().filter(|&sum| sum > 0);
    let end_s = latest(images.iter().map(|image| image.end_s));
    restart.duration_s = elapsed(restart.start_s, end_s).filter(|_| restart.measured);
    // The processes are restored side by side, and all wait for the last.
    restart.observer_s = images.iter().filter_map(|image| image.observer_s).reduce(f64::max);
    restart.mapped_bytes = images.iter().map(|image| image.mapped_bytes).fold(0, u64::saturating_add);
    let estimates = images.iter().filter(|image| image.mapped_bytes > 0).map(|image| image.estimated_mapped_bytes);
    restart.estimated_mapped_bytes = estimates.reduce(|a, b| Some(a?.saturating_add(b?))).flatten();
    let time = restart
        .duration_s
        .filter(|&time| time > 0.0 && !restart.is_mapped() && restart.status != RestartStatus::Failed);
    restart.bandwidth = time.map(|time| restart.bytes_read as f64 / time);
}

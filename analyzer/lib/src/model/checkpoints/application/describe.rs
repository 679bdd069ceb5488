//! Describes one of the application's checkpoints, with an image for each file.

use std::collections::BTreeMap;

use super::joining::Together;
use super::left::Aftermath;
use super::names::Piece;
use super::pause;
use super::shares::{Finish, Share};
use crate::lists::sorted;
use crate::model::checkpoints::totals::add_up_checkpoint;
use crate::model::job::{Job, Member};
use crate::model::options::Options;
use crate::model::report::{
    Checkpoint, CheckpointSource, Checkpointer, Image, Node, Part, Role, State, earliest, elapsed, latest,
};
use crate::model::summary::Pass;
use crate::read::Time;
use crate::{paths, text};

/// All that one process did to one file.
struct Contribution<'a> {
    share: &'a Share<'a>,
    pass: Pass,
    is_unfinished: bool,
    /// The bytes of its passes that later ones wrote anew.
    discarded: u64,
}

pub fn checkpoint(job: &Job, together: &Together, aftermath: &Aftermath, options: &Options) -> Checkpoint {
    let mut files: BTreeMap<(&str, Option<usize>), Vec<Contribution>> = BTreeMap::new();
    let is_kept = |share: &&Share| {
        options.keeps_rank(share.member.rank) && share.pieces.iter().any(|it| options.keeps_path(&it.path))
    };
    let shares: Vec<_> = together.shares.iter().filter(is_kept).collect();
    for &share in &shares {
        for piece @ Piece { pass, path, .. } in share.pieces.iter().filter(|piece| options.keeps_path(&piece.path)) {
            let of_file = files.entry((path, paths::is_node_local(path).then_some(share.member.host))).or_default();
            match of_file.last_mut().filter(|last| std::ptr::eq(last.share, share)) {
                Some(last) if piece.is_anew() && pass.opening != last.pass.opening => {
                    last.discarded = last.discarded.saturating_add(last.pass.bytes());
                    (last.pass, last.is_unfinished) = ((*pass).clone(), share.leaves_unfinished(piece));
                }
                Some(last) => {
                    last.pass.append(pass);
                    last.is_unfinished = share.leaves_unfinished(piece) || last.pass.error.is_some();
                }
                None => of_file.push(Contribution {
                    share,
                    pass: (*pass).clone(),
                    is_unfinished: share.leaves_unfinished(piece),
                    discarded: 0,
                }),
            }
        }
    }
    // A lock or a draft that the save itself removed is no part of it.
    let end = together.shares.iter().map(|share| share.end).max().unwrap_or(Time::MIN);
    let is_removed =
        |writers: &Vec<Contribution>| writers.iter().all(|it| aftermath.removes(it.share.member, &it.pass, end));
    if !files.values().all(is_removed) {
        files.retain(|_, writers| !is_removed(writers));
    }
    let image = |(&(path, _), writers): (&(&str, _), &Vec<Contribution>)| {
        image(job, path, writers, aftermath.length_before(writers[0].share.member, &writers[0].pass))
    };
    let mut images: Vec<_> = files.iter().map(image).collect();
    images.sort_by(|a, b| (a.role, a.rank, &a.path).cmp(&(b.role, b.rank, &b.path)));
    let problems = problems(together);
    let is_alive = |state: State| state == State::Running;
    let is_at_it = |share: &Share| is_alive(share.member.state) && share.end >= last_write(share.member);
    let has_done_its_part =
        |share: &Share| share.member.has_ended_well() && !share.pieces.iter().any(|it| share.leaves_unfinished(it));
    let hosts = sorted(images.iter().map(|image| image.host.clone()));
    let mut checkpoint = Checkpoint {
        source: CheckpointSource::Application,
        checkpointer: Checkpointer::Application,
        complete: problems.is_empty(),
        in_progress: !problems.is_empty()
            && together.absent.iter().copied().all(is_alive)
            && (!together.absent.is_empty() || together.shares.iter().any(is_at_it))
            && together.shares.iter().all(|share| is_at_it(share) || has_done_its_part(share)),
        problems,
        staged_in: shares
            .iter()
            .flat_map(|it| &it.pieces)
            .find_map(|it| Some(paths::folder(&it.staged?.1.path).into())),
        read_back_bytes: shares
            .iter()
            .flat_map(|it| &it.pieces)
            .map(|it| it.pass.read_back)
            .fold(0, u64::saturating_add),
        nodes: hosts.into_iter().map(|host| Node { host, ..Node::default() }).collect(),
        images,
        ..Checkpoint::default()
    };
    add_up_checkpoint(&mut checkpoint);
    pause::add(job, &shares, together.is_in_step, &mut checkpoint);
    checkpoint
}

fn last_write(member: &Member) -> Time {
    member.passes().writes.last().map_or(Time::MIN, |pass| member.aligned(pass.span.0))
}

/// `length` is what the file had before, as far as the trace shows.
fn image(job: &Job, path: &str, writers: &[Contribution], length: u64) -> Image {
    let (first, passes) = (writers[0].share.member, || writers.iter().map(|writer| &writer.pass));
    let mut whole = writers[0].pass.clone();
    passes().skip(1).for_each(|pass| whole.append(pass));
    let moment = |writer: &Contribution, time: Time| {
        let Share { member, start, end, .. } = *writer.share;
        job.moment(member, member.aligned(time).clamp(start, end.max(start)).saturating_add(member.shift))
    };
    let start_s = earliest(writers.iter().map(|it| moment(it, it.pass.opened.unwrap_or(it.pass.span.0))));
    let end_s = latest(writers.iter().map(|it| moment(it, it.pass.span.1)));
    let longest = |busy: fn(&Pass) -> u64| first.busy(passes().map(busy).max().unwrap_or(0));
    let last_write = passes().filter_map(|pass| pass.transfer.end()).max();
    // One sync covers the file, but only on its own node.
    let is_synced = |pass: &Pass| {
        pass.is_synced
            || passes().any(|it| it.is_synced && Some(it.span.1) > last_write)
                && writers.iter().all(|it| it.share.member.host == first.host)
    };
    whole.is_fresh = passes().any(|pass| pass.is_fresh);
    let mut samples: Vec<_> =
        writers.iter().flat_map(|it| job.samples(it.share.member, &it.pass.samples.kept)).collect();
    samples.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
    Image {
        path: path.into(),
        role: first.role,
        rank: first.rank.filter(|_| writers.len() == 1 && first.role == Role::Rank),
        host: first.identity.host.to_string(),
        pid: first.identity.pid,
        program: first.identity.program.to_string(),
        writers: writers.len() as u64,
        complete: writers.iter().all(|writer| !writer.is_unfinished),
        synced: passes().all(is_synced),
        logical_bytes: writers.iter().fold(whole.bytes(), |sum, it| sum.saturating_add(it.discarded)),
        stored_bytes: stored_bytes(&whole, length),
        stored_measured: true,
        stored_writes: whole.transfer.tally.ops,
        start_s,
        end_s,
        duration_s: elapsed(start_s, end_s),
        write_s: longest(|pass| pass.transfer.tally.busy),
        gzip_wait_s: first.busy(0),
        gzip_write_s: first.busy(0),
        fsync_s: longest(|pass| pass.sync_busy),
        bursts: vec![job.burst(first, Part::Data, &whole.transfer, 0)],
        samples,
        is_closed: passes().all(|pass| pass.closed.is_some()),
        ..Image::default()
    }
}

/// What is added to a file, changes a part of it, or fills one slot counts alone. A header that stays in place does not
/// matter.
fn stored_bytes(pass: &Pass, length_before: u64) -> u64 {
    match (pass.range, pass.growth_past(length_before)) {
        (None, _) => pass.bytes(),
        (_, Some(growth)) => growth,
        (Some((_, high)), _) if pass.is_fresh => high,
        (Some((low, high)), _) if pass.bytes() < (high - low) / 2 => pass.bytes(),
        (Some((low, high)), _) if low < high / 4 && pass.bytes() >= high / 4 * 3 => high,
        (Some((low, high)), _) => high - low,
    }
}

fn problems(together: &Together) -> Vec<String> {
    let pieces = || together.shares.iter().flat_map(|share| &share.pieces);
    let errors = sorted(pieces().filter_map(|piece| piece.pass.error));
    let errors =
        errors.into_iter().map(|errno| format!("writing failed: {}", nix::errno::Errno::from_raw(errno as i32).desc()));
    let counts = [
        (sorted(pieces().filter(|it| it.is_stranded).map(|it| &it.path)).len(), "file", "did not get the final name"),
        (
            together.shares.iter().filter(|share| share.finish == Finish::Unfinished).count(),
            "process",
            "did not finish writing",
        ),
        (together.absent.len(), "process", "began no file"),
    ];
    let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
    errors.chain(counts.map(|(count, noun, what)| format!("{} {what}", text::counted(count as u64, noun)))).collect()
}

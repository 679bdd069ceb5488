//! What the other writers of a checkpoint tell of a share whose own process does not show that it was finished.
//!
//! When one rank dies, its launcher kills the rest, most of them with nothing written since their save.

use super::shares::{Finish, Share};
use crate::read::Time;

/// `shares` are those of one checkpoint.
pub fn settle(shares: &mut [Share]) {
    if shares.iter().all(|share| share.finish == Finish::Done) {
        return;
    }
    let done = || shares.iter().filter(|share| share.finish == Finish::Done);
    let mut went_on: Vec<_> = done().flat_map(|share| share.signs.went_on).flatten().collect();
    went_on.sort_unstable();
    let files_stay_open = done().any(keeps_a_file_open);
    // One earlier save makes no rule, unless another process is seen to follow it.
    let is_witness = |share: &&Share| share.finish == Finish::Done || share.signs.has_closed_freely;
    let mut witnesses = shares.iter().filter(is_witness).map(|share| share.signs.is_unchanged).peekable();
    let sizes_hold = witnesses.peek().is_some() && witnesses.all(|is_unchanged| is_unchanged);
    let several = shares.len() > 1;
    for share in shares {
        let Some(sound_until) = share.signs.sound_until else { continue };
        // Ranks wait for each other, so none goes on without this one.
        let after = went_on.get(went_on.partition_point(|&time| time <= share.end));
        let was_awaited = share.member.rank.is_some() && after.is_some_and(|&time| time < sound_until);
        let has_its_size = several && sizes_hold && share.signs.is_unchanged;
        if (was_awaited || has_its_size) && (!share.signs.is_open || files_stay_open) {
            share.finish = Finish::Done;
        }
    }
}

/// A file that was closed only after the process had gone on counts too.
fn keeps_a_file_open(share: &Share) -> bool {
    let went_on = share.signs.went_on.into_iter().flatten().min().unwrap_or(Time::MAX);
    share.pieces.iter().any(|piece| piece.pass.closed.is_none_or(|closed| share.member.aligned(closed) > went_on))
}

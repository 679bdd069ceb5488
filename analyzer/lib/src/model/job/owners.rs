//! Whose rank an image is. gzip and DMTCP's own programs move its bytes for that rank.

use rustc_hash::FxHashMap;

use super::member::Member;
use crate::dmtcp;
use crate::model::report::{Checkpoint, Restart};

pub struct ImageOwners(FxHashMap<String, u32>);

impl ImageOwners {
    pub fn of(checkpoints: &[Checkpoint], restarts: &[Restart]) -> Self {
        let written = checkpoints.iter().flat_map(|it| &it.images).map(|image| (&image.path, image.rank));
        let read = restarts.iter().flat_map(|it| &it.images).map(|image| (&image.path, image.rank));
        Self(written.chain(read).filter_map(|(path, rank)| Some((dmtcp::image_name(path).into(), rank?))).collect())
    }

    pub fn rank_of(&self, path: &str) -> Option<u32> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(dmtcp::image_name(path)).copied()
    }

    /// The rank of `member`, or else that of the one image that it works on.
    pub fn rank_served_by(&self, member: &Member) -> Option<u32> {
        let channels = member.dmtcp.feeds.iter().chain(&member.dmtcp.reads).map(|channel| &channel.name);
        let mut ranks =
            channels.chain(member.dmtcp.images.iter().map(|image| &image.path)).filter_map(|path| self.rank_of(path));
        member.rank.or_else(|| ranks.next().filter(|&first| ranks.all(|rank| rank == first)))
    }
}

//! Request sizes, and the bursts of images, as both checkpoints and restarts show them.

use super::page::{Page, cell_if, time};
use crate::model::{Image, ImageBurst, Part, Role, Sizes};
use crate::{paths, text};

/// "4 KiB", or "4 KiB to 2 MiB".
pub fn span(smallest: u64, largest: u64) -> String {
    let (smallest, largest) = (text::bytes(smallest), text::bytes(largest));
    if smallest == largest { smallest } else { format!("{smallest} to {largest}") }
}

pub fn size_span(sizes: &Sizes) -> String {
    text::known(sizes.smallest.zip(sizes.largest), |(smallest, largest)| span(smallest, largest))
}

/// "rank 3", or the role of a process that is none. Where the trace has no number for a rank, its pid stands in.
pub fn owner(role: Role, rank: Option<u32>, pid: Option<u32>) -> String {
    match (rank, pid) {
        (Some(rank), _) => format!("rank {rank}"),
        (None, Some(pid)) if matches!(role, Role::Rank | Role::Other) => format!("pid {pid}"),
        _ => role.name().into(),
    }
}

/// As [`owner`], with the program's name for the user's own.
pub fn named_owner(role: Role, rank: Option<u32>, pid: Option<u32>, program: &str) -> String {
    match (role, pid) {
        (Role::Other, Some(pid)) => format!("{} (pid {pid})", paths::base(program)),
        (Role::Other, None) => paths::base(program).into(),
        _ => owner(role, rank, pid),
    }
}

pub fn owner_of(image: &Image) -> String {
    match image.writers {
        ..=1 => named_owner(image.role, image.rank, Some(image.pid), &image.program),
        writers => text::counted(writers, if image.role == Role::Rank { "rank" } else { "process" }),
    }
}

/// A role of the JSON report, for a reader.
pub fn role_name(role: &str) -> String {
    if role == Role::Other.name() { "program".into() } else { role.replace('_', " ") }
}

/// "rank 0", "ranks 0-3", or only their number if the list is longer than `width`.
pub fn ranks_in_words(ranks: &[u32], width: usize) -> String {
    match (ranks.len(), text::ranges(ranks)) {
        (0, _) => String::new(),
        (1, rank) => format!("rank {rank}"),
        (_, list) if list.len() <= width => format!("ranks {list}"),
        (count, _) => text::counted(count as u64, "rank"),
    }
}

fn part_name(part: Part) -> &'static str {
    match part {
        Part::Header => "header",
        Part::Memory => "memory",
        Part::Data => "data",
    }
}

/// A line for each burst of one image. `request` is "write" or "read".
pub fn burst_lines(page: &mut Page, bursts: &[ImageBurst], request: &str) {
    for burst in bursts {
        let (bytes, requests) = (text::bytes(burst.bytes), text::counted(burst.ops, request));
        let stalled =
            burst.stalled_s.filter(|&time| time > 0.0).map(|time| format!(", stalled for {}", text::seconds(time)));
        let (name, sizes) = (part_name(burst.name), size_span(&burst.sizes));
        page.subline(&format!("{name} burst: {bytes} in {requests} of {sizes}{}", stalled.unwrap_or_default()));
    }
}

/// A row for each burst of each of `images`, which are given by their owners.
pub fn burst_table<'a>(page: &mut Page, request: &str, images: impl Iterator<Item = (String, &'a [ImageBurst])>) {
    let row = |owner: &str, burst: &ImageBurst| {
        let longest = burst.stalls.iter().max_by(|a, b| a.duration_s.total_cmp(&b.duration_s));
        let stalled = longest.map(|stall| format!("{}, most at {}", time(burst.stalled_s), text::bytes(stall.offset)));
        vec![
            cell_if(burst.name != Part::Memory, owner.into()),
            part_name(burst.name).into(),
            text::bytes(burst.bytes),
            text::count(burst.ops),
            text::count(burst.sizes.small),
            text::count(burst.sizes.medium),
            text::count(burst.sizes.large),
            size_span(&burst.sizes),
            time(burst.io_s),
            stalled.unwrap_or_default(),
        ]
    };
    let requests = format!(">{request}s");
    page.table(
        &["image", "burst", ">bytes", &requests, ">small", ">medium", ">large", "sizes", ">in calls", "stalled"],
        images.flat_map(|(owner, bursts)| bursts.iter().map(move |burst| row(&owner, burst))),
    );
}

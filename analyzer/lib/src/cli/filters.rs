//! The filters that `report` and `export` share.

use anyhow::{Result, ensure};

use crate::model::{Options, PathFilter};
use crate::{checkpoint_files, timespan};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only files that match, such as '*.dat' or /scratch; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = checkpoint_files::parse)]
    path: Vec<String>,
    /// Only these ranks, such as 0 or 0-3,8
    #[arg(long, alias = "ranks", value_name = "LIST", allow_hyphen_values = true, value_parser = parse_ranks)]
    rank: Vec<RankRanges>,
    /// Only what starts at least this long into the trace
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse)]
    from: Option<f64>,
    /// Only what starts less than this long into the trace
    #[arg(long, alias = "to", value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse)]
    until: Option<f64>,
}

type RankRanges = Vec<(u32, u32)>;

impl Filters {
    pub fn applied_to(self, options: Options) -> Result<Options> {
        let Self { path, rank, from, until } = self;
        ensure!(from.zip(until).is_none_or(|(from, until)| from < until), "--from must be earlier than --until");
        Ok(Options { paths: PathFilter::new(path)?, ranks: rank.concat(), from_s: from, until_s: until, ..options })
    }
}

fn parse_ranks(typed: &str) -> Result<RankRanges, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        Some((first.trim().parse().ok()?, last.trim().parse().ok()?)).filter(|(first, last)| first <= last)
    };
    let parts = typed.split(',').filter(|part| !part.trim().is_empty());
    let ranges = parts.map(range).collect::<Option<RankRanges>>().filter(|ranges| !ranges.is_empty());
    ranges.ok_or_else(|| "expected ranks and rising ranges, as in 0 or 0-3,8".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ranks_as_people_type_them() {
        assert_eq!(parse_ranks(" 0 - 3, 8,\r\n"), Ok(vec![(0, 3), (8, 8)]));
        for typed in ["", "3-1", "-1", "a", "1-", "4294967296"] {
            assert!(parse_ranks(typed).is_err(), "{typed}");
        }
    }
}

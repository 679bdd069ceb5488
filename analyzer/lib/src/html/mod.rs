//! The report as one page that needs no network. Its markup, style and scripts are in `templates/`.

use anyhow::Result;
use askama::Template;

use crate::advice::Finding;
use crate::charts::{Charts, Efficiency, Room, color_of};
use crate::model::Report;
use crate::text;
use crate::view::{self, Block, Detail, Part, Section};

const MAX_PAGE_BYTES: usize = 9_500_000;
const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPTS: [&str; 12] = [
    include_str!("../../templates/format.js"),
    include_str!("../../templates/timespan.js"),
    include_str!("../../templates/address.js"),
    include_str!("../../templates/drawing.js"),
    include_str!("../../templates/saving.js"),
    include_str!("../../templates/chart.js"),
    include_str!("../../templates/tables.js"),
    include_str!("../../templates/timeline.js"),
    include_str!("../../templates/requests.js"),
    include_str!("../../templates/interval.js"),
    include_str!("../../templates/checkpoint.js"),
    include_str!("../../templates/page.js"),
];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: String,
    view: view::Page,
    efficiency: Option<&'a Efficiency>,
    timeline_note: Option<&'a str>,
    files_note: Option<&'a str>,
    /// JSON with no `<` in it, so that no name can end its script element.
    charts: String,
}

#[derive(Template)]
#[template(path = "blocks.html")]
struct Blocks<'a> {
    blocks: &'a [Block],
}

impl Page<'_> {
    fn part(&self, part: Part) -> Vec<&Section> {
        self.view.sections.iter().filter(|section| section.part == part).collect()
    }
}

fn blocks(section: &Section) -> Blocks<'_> {
    Blocks { blocks: &section.blocks }
}

/// A long history or a large job loses detail until its page is under 10 MB, and the page says what it left out.
pub fn page(report: &Report, findings: &[Finding]) -> Result<String> {
    let mut room = Room::FULL;
    loop {
        let charts = Charts::of(report, room);
        let page = Page {
            title: text::printable(&report.sources.join(" ")),
            view: view::of(report, findings, findings.len(), &Detail { rows: Some(room.rows), ..Detail::default() }),
            efficiency: charts.efficiency.as_ref(),
            timeline_note: charts.timeline_note.as_deref(),
            files_note: charts.files_note.as_deref(),
            charts: serde_json::to_string(&charts)?.replace('<', "\\u003c"),
        };
        let page = page.render()?;
        match room.smaller() {
            Some(smaller) if page.len() > MAX_PAGE_BYTES => room = smaller,
            _ => return Ok(page),
        }
    }
}

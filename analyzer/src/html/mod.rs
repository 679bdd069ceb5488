//! The report as one page that needs no network. Its markup, style and scripts are in `templates/`.

mod charts;
mod efficiency;
mod overview;
mod room;
mod table;
mod tables;

use anyhow::Result;
use askama::Template;

use self::charts::Charts;
use self::efficiency::Efficiency;
use self::overview::Overview;
use self::room::Room;
use self::tables::Tables;
use crate::advice::Finding;
use crate::model::Report;
use crate::render::Bar;
use crate::text;

const MAX_PAGE_BYTES: usize = 9_500_000;
/// A whole script element.
const CHART_LIBRARY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.html"));
const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPTS: [&str; 8] = [
    include_str!("../../templates/format.js"),
    include_str!("../../templates/plot.js"),
    include_str!("../../templates/tables.js"),
    include_str!("../../templates/timeline.js"),
    include_str!("../../templates/requests.js"),
    include_str!("../../templates/costs.js"),
    include_str!("../../templates/checkpoint.js"),
    include_str!("../../templates/page.js"),
];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    overview: &'a Overview,
    findings: &'a [Finding],
    efficiency: Option<&'a Efficiency>,
    bars: &'a [Bar],
    tables: Tables,
    /// JSON with no `<` in it, so that no name can end its script element.
    charts: String,
}

/// A long history or a large job loses detail until its page is under 10 MB, and the page says what it left out.
pub fn page(report: &Report, findings: &[Finding]) -> Result<String> {
    let (overview, efficiency) = (&Overview::of(report), Efficiency::of(report));
    let (efficiency, bars) = (efficiency.as_ref(), &Bar::latest(report));
    let mut room = Room::FULL;
    loop {
        let charts = serde_json::to_string(&Charts::of(report, efficiency, room))?.replace('<', "\\u003c");
        let page = Page { overview, findings, efficiency, bars, tables: Tables::of(report, room), charts }.render()?;
        match room.smaller() {
            Some(smaller) if page.len() > MAX_PAGE_BYTES => room = smaller,
            _ => return Ok(page),
        }
    }
}

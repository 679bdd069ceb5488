//! The findings.

use super::{Block, Page, Part};
use crate::advice::Finding;
use crate::text;

pub fn section(page: &mut Page, findings: &[Finding], told: usize) {
    if !findings.is_empty() {
        page.begin(Part::Findings, "Findings");
    }
    for (place, finding) in findings.iter().enumerate() {
        let stake = finding.seconds_at_stake.map(|stake| format!(" (an estimated {} at stake)", text::seconds(stake)));
        let title = format!("{}{}", finding.title, stake.unwrap_or_default());
        if place < told {
            page.push(Block::Title(text::printable(&title)));
            page.subline(format!("{} {}", finding.evidence, finding.advice).trim_end());
            if !finding.command.is_empty() {
                page.command(&finding.command);
            }
        } else {
            page.line(&format!("{title}; --all has more"));
        }
    }
}

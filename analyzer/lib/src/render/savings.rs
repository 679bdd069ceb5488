//! What would shrink the images, as text.

use crate::advice::{CompressorFigures, Saving, Savings};
use crate::text;
use crate::view::page::Page;

pub fn savings(savings: &Savings) -> String {
    let mut page = Page::default();
    page.heading(&format!("Compressors, tried on a sample with {} here:", text::counted(savings.cores as u64, "core")));
    let row = |CompressorFigures { trial, restarts, estimated_bytes, estimated_s }: &CompressorFigures| {
        vec![
            format!("{} {}", trial.compressor.name(), trial.compressor.level()),
            text::known(trial.ratio, |ratio| format!("{ratio:.2}x")),
            text::known(trial.speed, text::rate),
            text::known(*estimated_bytes, text::bytes),
            text::known(*estimated_s, text::seconds),
            if trial.ratio.is_none() {
                "not installed"
            } else if *restarts {
                ""
            } else {
                "DMTCP cannot restart from it"
            }
            .into(),
        ]
    };
    page.table(&["", ">ratio", ">speed", ">size (est.)", ">time (est.)", ""], savings.compressors.iter().map(row));
    if savings.has_speed_ups {
        page.line("The time of gzip is that of the quicker one that `ckptrace job` brings.");
    }
    if savings.findings.is_empty() {
        page.heading("No setting would make these images much smaller or quicker.");
        return page.finish();
    }
    let hint = if savings.storage_speed_source == "assumed" { "; --speed or --trace sets it" } else { "" };
    let speed = format!("{} ({}{hint})", text::rate(savings.storage_speed), savings.storage_speed_source);
    page.heading(&format!("What would help, estimated for storage of {speed}:"));
    for finding in &savings.findings {
        page.line(&format!("{}: {}", finding.title, effect(finding)));
        match finding.kind {
            "archive" => page.subline(&finding.evidence),
            _ => page.subline(&format!("{} {}:", finding.evidence, savings.launch_purpose)),
        }
        page.command(&finding.command);
    }
    page.finish()
}

fn effect(&Saving { bytes_saved, seconds_saved, .. }: &Saving) -> String {
    let parts = [
        (bytes_saved as f64, text::bytes(bytes_saved.unsigned_abs())),
        (seconds_saved, text::seconds(seconds_saved.abs())),
    ];
    let listed = |verb: &str, sign: f64| {
        let amounts: Vec<_> = parts.iter().filter(|(value, _)| value * sign > 0.0).map(|(_, words)| &**words).collect();
        (!amounts.is_empty()).then(|| format!("{verb} {}", amounts.join(" and ")))
    };
    [listed("saves", 1.0), listed("costs", -1.0)].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

//! The HTML report, in headless Chromium. `browse.py` fails on any network request or console error.

mod charts;
mod extremes;

use std::sync::LazyLock;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Sandbox, in_repository, job, list, python, real, tools, trial_if};

pub fn tests() -> Vec<Trial> {
    [charts::tests(), extremes::tests()].into_iter().flatten().collect()
}

fn in_browser(name: &str, test: fn()) -> Trial {
    static CAN_BROWSE: LazyLock<bool> =
        LazyLock::new(|| tools::all_installed(&["chromium"]) && python::has("playwright") && job::can_isolate());
    trial_if(*CAN_BROWSE, format!("html::{name}"), test)
}

/// Opens the page of `trace`. Returns what it showed at first, and after each of `actions`.
fn browse<const SNAPSHOTS: usize>(sandbox: &Sandbox, actions: &[&str]) -> [Value; SNAPSHOTS] {
    sandbox.ckptrace(&["report", "trace", "--format", "html", "-o", "page.html"]);
    let browser = in_repository("tests/html/browse.py");
    let words = ["python3", browser.to_str().unwrap(), "page.html"].into_iter().chain(actions.iter().copied());
    let seen = sandbox.job(&[], &shlex::try_join(words).unwrap()).stdout;
    serde_json::from_str::<Vec<Value>>(&seen).unwrap().try_into().unwrap()
}

/// The `key` of the first trace of `chart` that has this `name`, to six decimals. Gaps are left out.
#[track_caller]
fn drawn(page: &Value, chart: &str, name: &str, key: &str) -> Vec<f64> {
    let trace = list(&page["charts"][chart]["traces"]).iter().find(|trace| trace["name"] == name);
    let values = list(&trace.unwrap_or_else(|| panic!("{chart} has no {name}"))[key]);
    values.iter().filter(|value| !value.is_null()).map(|value| (real(value) * 1e6).round() / 1e6).collect()
}

#[track_caller]
fn column<'a>(page: &'a Value, table: &str, heading: &str) -> Vec<&'a str> {
    let rows = list(&page["tables"][table]);
    let place = list(&rows[0]).iter().position(|cell| cell == heading).unwrap();
    rows[1..].iter().map(|row| row[place].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_says(page: &Value, words: &str) {
    let text = page["text"].as_str().unwrap();
    assert!(text.contains(words), "no {words:?} in:\n{}", text.chars().take(6000).collect::<String>());
}

//! The HTML report, in headless browsers. `browse.py` fails on any network request or script error.

mod charts;
mod choosing;
mod extremes;
mod manners;

use std::sync::LazyLock;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::needs::{self, Group, Needs};
use crate::support::{Sandbox, in_repository, list, real, trial_if};

pub fn tests() -> Vec<Trial> {
    [charts::tests(), choosing::tests(), extremes::tests(), manners::tests()].into_iter().flatten().collect()
}

fn has_browser(programs: &[&str]) -> Needs {
    static CAN_BROWSE: LazyLock<Needs> =
        LazyLock::new(|| needs::python("selenium").and(needs::python("pdfplumber")).and(needs::namespaces()));
    CAN_BROWSE.and(Group::Browser.programs(programs))
}

fn in_browser(name: &str, test: fn()) -> Trial {
    trial_if(has_browser(&["chromium", "chromedriver"]), format!("html::{name}"), test)
}

fn in_each_browser(name: &str, test: fn(&str)) -> [Trial; 2] {
    [("chromium", ["chromium", "chromedriver"]), ("firefox", ["firefox-esr", "geckodriver"])].map(
        |(browser, programs)| {
            trial_if(has_browser(&programs), format!("html::{name}::{browser}"), move || test(browser))
        },
    )
}

fn browse<const SNAPSHOTS: usize>(sandbox: &Sandbox, actions: &[&str]) -> [Value; SNAPSHOTS] {
    browse_in("chromium", sandbox, actions)
}

/// Opens the page of `trace`. Returns what it showed at first, and after each of `actions`.
fn browse_in<const SNAPSHOTS: usize>(browser: &str, sandbox: &Sandbox, actions: &[&str]) -> [Value; SNAPSHOTS] {
    sandbox.ckptrace(&["report", "trace", "--format", "html", "-o", "page.html"]);
    let reader = in_repository("tests/html/browse.py");
    let words = ["python3", reader.to_str().unwrap(), browser, "page.html"].into_iter().chain(actions.iter().copied());
    let seen = sandbox.job(&[], &shlex::try_join(words).unwrap()).stdout;
    serde_json::from_str::<Vec<Value>>(&seen).unwrap().try_into().unwrap()
}

/// The figures of a mark.
const START: usize = 0;
const END: usize = 1;
const LOW: usize = 2;
const HIGH: usize = 3;

/// One figure of each mark of the last series of `chart` that has this `name`, to six decimals.
#[track_caller]
fn drawn(page: &Value, chart: &str, name: &str, figure: usize) -> Vec<f64> {
    let series = list(&page["charts"][chart]["series"]).iter().rfind(|series| series["name"] == name);
    let marks = list(&series.unwrap_or_else(|| panic!("{chart} has no {name}"))["marks"]);
    marks.iter().map(|mark| (real(&mark[figure]) * 1e6).round() / 1e6).collect()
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

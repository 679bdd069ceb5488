//! Hostile names, traces that lack things, and very large jobs.

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;

use super::{LOW, START, assert_says, browse, column, drawn, in_browser};
use crate::support::synthetic::{self, Actor, Node};
use crate::support::{Sandbox, list};

const MARKUP: &str = "<a href=x>a<img src=x onerror=alert(1)>&amp;<!--<script>";

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![a_long_history_stays_under_10_mb];
    tests.extend([
        in_browser("extremes::names_stay_text", names_stay_text),
        in_browser("extremes::what_is_missing_is_said", what_is_missing_is_said),
        in_browser("extremes::every_list_that_is_cut_says_so", every_list_that_is_cut_says_so),
        in_browser(
            "extremes::a_trace_needs_neither_times_nor_checkpoints",
            a_trace_needs_neither_times_nor_checkpoints,
        ),
        in_browser("extremes::one_rank_in_ten_thousand_stands_out", one_rank_in_ten_thousand_stands_out),
        in_browser("extremes::a_thousand_ranks_take_under_10_mb", a_thousand_ranks_take_under_10_mb),
    ]);
    tests
}

fn names_stay_text() {
    let sandbox = Sandbox::new();
    let mut processes = [Node::new(&sandbox.path("trace"), MARKUP).start(MARKUP, 0.0)];
    let name = format!("/job/</script><marquee>\"'{MARKUP}");
    let file = processes[0].create(format!("{name}\u{202e}\n"));
    processes[0].sequence(Op::Write, file, &[1; 20_000]);
    synthetic::checkpoint(&mut processes, 1, 30.0, false);
    processes.into_iter().for_each(Actor::exit);

    let [page, hovered] = browse(&sandbox, &["hover:close-up-write:written:0"]);
    let shown = format!(r"{name}\u{{202e}}\n");
    assert!(column(&page, "files", "path").contains(&shown.as_str()));
    assert_eq!(page["chosen"]["file-choice"], shown);
    assert_eq!(column(&page, "images", "node"), [MARKUP]);
    assert_eq!(hovered["tooltip"][0], format!("{MARKUP} on {MARKUP}, checkpoint 1"));
    assert_eq!([&page["foreign"], &hovered["foreign"]], [0, 0]);
}

fn what_is_missing_is_said() {
    let sandbox = Sandbox::new();
    let mut ranks = [Node::new(&sandbox.path("trace"), "a").rank(0)];
    let images = synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    let [mut rank] = ranks;
    rank.write_image(2, 20.0, 1, false);
    rank.writer.lose(42);
    rank.end(Ending::Recovered);
    images[0].restart(30.0, false).exit();

    let [page, _] = browse(&sandbox, &["choose:checkpoint-choice:1"]);
    assert_says(&page, "Lost: 42 events");
    assert_says(&page, "The restart was not measured");
    assert_eq!(drawn(&page, "timeline", "incomplete", START), [20.1]);
    assert!(column(&page, "checkpoints", "remarks")[1].starts_with("incomplete"));
    assert!(!list(&page["tables"]["images"][0]).contains(&"read".into()));
}

fn every_list_that_is_cut_says_so() {
    let sandbox = Sandbox::new();
    let mut ranks = [Node::new(&sandbox.path("trace"), "a").rank(0)];
    for (count, folder, op) in [(772, "/usr/share", Op::Read), (45, "/job", Op::Write)] {
        for number in 1..=count {
            let file = ranks[0].open(format!("{folder}/{number}"), number, libc::O_RDWR);
            ranks[0].request(op, file, 0, number);
        }
    }
    (1..=503).for_each(|generation| _ = synthetic::checkpoint(&mut ranks, generation, 10.0 * generation as f64, false));
    ranks.into_iter().for_each(Actor::exit);

    let [_, page] = browse(&sandbox, &["unfold"]);
    let read = column(&page, "system-files", "read");
    assert_eq!((read.len(), read[0], read[499]), (500, "772 B", "273 B"));
    assert_says(&page, "Only the 500 that moved the most bytes are shown");
    assert_eq!(drawn(&page, "timeline", "written", START).len(), 500);
    assert_says(&page, "and 3 before these");
    assert_says(&page, "The charts have room for the 500 newest of 503 checkpoints.");
    assert_says(&page, "room for the 40 busiest of 45 files");
}

fn a_trace_needs_neither_times_nor_checkpoints() {
    let written =
        |name| format!("openat(AT_FDCWD, \"{name}\", O_WRONLY|O_CREAT, 0600) = 3\nwrite(3, \"x\"..., 9000) = 9000\n");
    for (name, chart) in [("/job/out", "file-histogram"), ("/job/ckpt_a_1-2-3.dmtcp.temp", "image-histogram")] {
        let sandbox = Sandbox::new();
        sandbox.write("log", written(name) + "+++ exited with 0 +++\n");
        sandbox.ckptrace(&["import", "strace", "log", "-o", "trace"]);
        let [page] = browse(&sandbox, &[]);
        let charts: Vec<_> = page["charts"]
            .as_object()
            .unwrap()
            .keys()
            .filter(|id| *id != "storage" && !id.ends_with("volumes"))
            .collect();
        assert_eq!(charts, [chart]);
    }
}

/// A thousand ranks write so many checkpoints, with so many `requests` to an image, and restart from the last.
fn thousand_ranks(checkpoints: u64, requests: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "node-with-a-long-name.cluster.example");
    for number in 0..1000 {
        let mut rank = node.rank(number);
        let file = rank.create(format!("/job/{}/{number}", "long-folder/".repeat(40)));
        rank.sequence(Op::Write, file, &[4096; 200]);
        let write = |generation| {
            let image =
                rank.write_image(generation, 10.0 * generation as f64, requests + u64::from(number == 777), false);
            rank.finish_image(&image, 10.0 * generation as f64 + 1.0);
            image
        };
        let images: Vec<_> = (1..=checkpoints).map(write).collect();
        rank.exit();
        images[images.len() - 1].restart(10.0 * checkpoints as f64 + 10.0, true).exit();
    }
    sandbox
}

fn a_thousand_ranks_take_under_10_mb() {
    let sandbox = thousand_ranks(3, 300);
    let [page] = browse(&sandbox, &[]);
    assert!(sandbox.size("page.html") < 10_000_000, "{} bytes", sandbox.size("page.html"));
    assert_eq!(drawn(&page, "timeline", "written", LOW).len(), 3000);
    assert_eq!(column(&page, "images", "read").len(), 1000);
    assert!(page["chosen"]["image-choice"].as_str().unwrap().starts_with("rank 777:"));
    assert!(page["charts"]["image-offsets-write"]["title"].as_str().unwrap().ends_with(" of 303)"));
    assert_says(&page, "(thinned to ");
}

fn a_long_history_stays_under_10_mb() {
    let sandbox = thousand_ranks(40, 20);
    let page = sandbox.ckptrace(&["report", "trace", "--format", "html"]).stdout;
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    assert_eq!(page.matches(r#""image_count":1000"#).count(), 41);
    assert!(page.contains(" slowest of 41,000 images."));
}

fn one_rank_in_ten_thousand_stands_out() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "node");
    for number in 0..10_000 {
        let mut rank = node.rank(number);
        let file = rank.create(format!("/job/part-{number}.dat"));
        rank.at(5.03).sequence(Op::Write, file, &[if number == 7777 { 1 << 30 } else { 1 << 20 }]);
        rank.at(15.0);
        rank.exit();
    }
    let [page] = browse(&sandbox, &[]);
    assert_eq!([START, LOW].map(|figure| drawn(&page, "heat-map", "up to 1 GiB", figure)), [[5.0], [76.5]]);
    assert_eq!(column(&page, "files", "path"), ["/job/part-*.dat (10,000 files of 1 MiB to 1 GiB)"]);
    assert!(list(&page["garbled"]).is_empty(), "{}", page["garbled"]);
}

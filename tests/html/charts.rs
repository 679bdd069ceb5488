//! The charts and tables show the job, and answer to the mouse.

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;
use serde_json::json;

use super::{END, HIGH, LOW, START, assert_says, browse, column, drawn, in_browser};
use crate::support::synthetic::{self, MIB, Node};
use crate::support::{Sandbox, in_repository, list, real};

pub fn tests() -> Vec<Trial> {
    vec![
        in_browser("charts::show_the_job", show_the_job),
        in_browser("charts::hover_click_zoom_and_sort", hover_click_zoom_and_sort),
        in_browser("charts::the_interval_follows_the_readers_failures", the_interval_follows_the_readers_failures),
        in_browser("charts::show_a_recorded_nas_job", show_a_recorded_nas_job),
        in_browser("charts::a_rest_is_a_gap_in_the_offsets", a_rest_is_a_gap_in_the_offsets),
    ]
}

/// Two ranks and a launcher, with images of 1, 2 and 3 MiB. Checkpoints at 10 s and 20 s, and a restart at 30 s.
pub fn restarted_job() -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    let mut processes = [node.rank(0), node.rank(1), node.start("/bin/mpiexec", 0.0)];
    for (name, sizes) in [("/job/large", &[4 * MIB, 6 * MIB][..]), ("/job/small", &[900])] {
        let file = processes[0].create(name);
        processes[0].sequence(Op::Write, file, sizes);
    }
    synthetic::checkpoint(&mut processes, 1, 10.0, false);
    let images = synthetic::checkpoint(&mut processes, 2, 20.0, false);
    processes.into_iter().for_each(|process| process.end(Ending::Signal(9)));
    images.iter().for_each(|image| image.restart(30.0, true).exit());
    sandbox
}

fn show_the_job() {
    let sandbox = restarted_job();
    let [page] = browse(&sandbox, &[]);
    let mib = MIB as f64;

    assert_eq!(drawn(&page, "timeline", "written", START), [10.1, 10.1, 10.1, 20.1, 20.1, 20.1]);
    assert_eq!(drawn(&page, "timeline", "written", LOW), [1.65, 0.65, -0.35, 1.65, 0.65, -0.35]);
    assert_eq!(drawn(&page, "timeline", "read", START), [30.0; 3]);
    assert_eq!(drawn(&page, "timeline", "application stands still", END), [11.001, 21.001, 30.5]);
    assert_eq!(page["chosen"]["checkpoint-choice"], "checkpoint 2 and restart 1");
    assert_eq!(column(&page, "images", "of"), ["rank 0", "rank 1", "launcher"]);

    // The launcher's image is the slowest.
    assert_eq!(drawn(&page, "image-sizes-write", "", START), [0.001, 0.002, 0.003, 0.004, 0.005]);
    assert_eq!(drawn(&page, "image-sizes-write", "", LOW), [4096.0, 4096.0, mib, mib, mib]);
    assert_eq!(drawn(&page, "image-sizes-read", "", LOW), [4096.0, 4096.0, 3.0 * mib]);
    assert_eq!(drawn(&page, "image-offsets-write", "", HIGH)[4], 3.0 * mib + 8192.0);
    assert_eq!(drawn(&page, "image-histogram", "writes", HIGH), [2.0, 3.0]);
    assert_eq!(column(&page, "bursts", "written"), ["8 KiB", "3 MiB"]);
    assert_eq!(drawn(&page, "file-sizes-write", "", LOW), [4.0 * mib, 6.0 * mib]);
    assert_eq!(drawn(&page, "storage", "rank", HIGH), [3.0 * mib + 16384.0; 2]);
    // Only rank 0 writes 10 MiB, in the first fifth of a second.
    assert_eq!([START, LOW].map(|figure| drawn(&page, "heat-map", "up to 16 MiB", figure)), [[0.0], [-0.5]]);

    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (shown, text) = (words(page["text"].as_str().unwrap()), sandbox.ckptrace(&["report", "trace"]).stdout);
    let is_alike = |line: &&str| {
        !["|", "$", "More:", "Not listed", "#", "role", "suspend", "launch "]
            .iter()
            .any(|it| line.trim().starts_with(it))
    };
    for line in text.lines().filter(is_alike) {
        assert!(shown.contains(&words(line)), "the page lacks {line:?}:\n{shown}");
    }
    assert!(sandbox.size("page.html") < 1_500_000);
}

fn hover_click_zoom_and_sort() {
    let actions = [
        "hover:close-up-write:written:1",
        "click:close-up-write:written:1",
        "choose:checkpoint-choice:0",
        "click:timeline:written:5",
        "zoom:timeline",
        "double_click:timeline:written:1",
        "sort:files:written",
        "sort:files:written",
        "sort:images:stored",
        "choose:file-choice:1",
    ];
    let [_, hovered, clicked, chosen, followed, zoomed, reset, falling, rising, images, file] =
        browse(&restarted_job(), &actions);
    assert_eq!(list(&hovered["tooltip"])[..3], ["rank 1 on a, checkpoint 2", "stored 2.0 MiB", "took 5.00 ms"]);
    assert_eq!(drawn(&clicked, "image-sizes-write", "", LOW).len(), 4);
    assert_eq!(
        (&chosen["charts"]["image-sizes-read"], &chosen["charts"]["timeline"]["chosen"]),
        (&json!(null), &json!(2))
    );
    assert_eq!(
        (&followed["chosen"]["checkpoint-choice"], &followed["charts"]["timeline"]["chosen"]),
        (&json!("checkpoint 2 and restart 1"), &json!(4))
    );
    assert_says(&followed, "Chosen: checkpoint 2 and restart 1, rank 0.");
    let range = &zoomed["charts"]["timeline"]["range"];
    assert!((real(&range[0]) - 30.5 / 4.0).abs() < 0.2 && (real(&range[1]) - 30.5 * 0.75).abs() < 0.2, "{range}");
    assert_eq!((&reset["charts"]["timeline"]["range"], &reset["chosen"]), (&json!([0, 30.5]), &followed["chosen"]));
    assert_eq!(column(&falling, "files", "written"), ["10 MiB", "900 B"]);
    assert_eq!(column(&rising, "files", "written"), ["900 B", "10 MiB"]);
    assert_eq!(column(&images, "images", "of"), ["launcher", "rank 1", "rank 0"]);
    assert_eq!(drawn(&file, "file-sizes-write", "", LOW), [900.0]);
}

fn the_interval_follows_the_readers_failures() {
    let sandbox = restarted_job();
    let [first, _, typed, bare] = browse(&sandbox, &["type:mtbf:1H 30min", "type:restart-cost:10 min", "type:mtbf:90"]);
    let (cost, restart, mtbf) = (1.001, 600.0, 5400.0f64);
    let curve = |figure| drawn(&typed, "efficiency", "a failure every 1.50 h", figure);
    for (interval, percent) in curve(START).into_iter().zip(curve(LOW)) {
        let daly = interval / (mtbf * (restart / mtbf).exp() * (((interval + cost) / mtbf).exp() - 1.0));
        assert!((percent / 100.0 - daly).abs() < 1e-6, "{percent}% at {interval} s");
    }
    for (page, mtbf) in [(&first, "24h"), (&typed, "90min")] {
        assert_says(page, sandbox.json(&["interval", "--trace", "trace", "--mtbf", mtbf])["command"].as_str().unwrap());
    }
    assert_says(&bare, "90 needs a unit");
    assert!(bare["charts"]["efficiency"].is_null() && !bare["text"].as_str().unwrap().contains("dmtcp_launch -i"));
}

/// A file is filled in three stretches, with rests of 0.5 s and 3 s between them. After 10 s it is written at random.
fn a_rest_is_a_gap_in_the_offsets() {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "a").rank(0);
    let (file, mut random) = (rank.create("/job/db"), fastrand::Rng::with_seed(1));
    for (start_s, blocks) in [(1.0, 0..2000), (3.5, 2000..4000), (8.5, 4000..6000)] {
        rank.at(start_s);
        blocks.for_each(|block| rank.request(Op::Pwrite, file, block * 4096, 4096));
    }
    rank.at(20.5);
    (0..2000).for_each(|_| rank.request(Op::Pwrite, file, random.u64(..6000) * 4096, 4096));
    rank.exit();

    let [page] = browse(&sandbox, &[]);
    let [starts, ends] = [START, END].map(|figure| drawn(&page, "file-offsets-write", "requests left out", figure));
    let covered = |from: f64, to: f64| -> f64 {
        starts.iter().zip(&ends).map(|(start, end)| (end.min(to) - start.max(from)).max(0.0)).sum()
    };
    assert_eq!([covered(3.0, 3.5), covered(5.5, 8.5), covered(10.5, 20.5)], [0.0; 3]);
    assert!([1.0, 3.5, 8.5].iter().all(|&start| covered(start, start + 2.0) > 1.5), "the line follows the filling");
    assert!(covered(20.5, 22.5) < 0.1, "no line claims to know where the random writes went");
}

fn show_a_recorded_nas_job() {
    let sandbox = Sandbox::new();
    let logs = in_repository("tests/import/fixtures/bt-v4-gzip");
    sandbox
        .shell(&format!("ckptrace import strace {}/*.gz -o trace", shlex::try_quote(logs.to_str().unwrap()).unwrap()));
    let [page] = browse(&sandbox, &[]);
    let charts: Vec<_> = page["charts"].as_object().unwrap().keys().collect();
    for chart in [
        "timeline",
        "heat-map",
        "close-up-write",
        "image-sizes-write",
        "image-offsets-read",
        "image-histogram",
        "storage",
        "efficiency",
    ] {
        assert!(charts.iter().any(|id| *id == chart), "{chart} is not among {charts:?}");
    }
    let sizes = std::fs::read_to_string(logs.join("sizes-on-disk.csv")).unwrap();
    let images = sizes.lines().filter(|line| line.contains("ckpt_"));
    let on_disk: f64 = images.map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap()).sum();
    let tops = list(&page["charts"]["storage"]["series"]).iter().map(|role| real(&role["marks"][0][HIGH]));
    assert_eq!(tops.reduce(f64::max), Some(on_disk));
    assert_says(&page, "requests on gzip's pipe");
}

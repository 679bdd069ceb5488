//! The charts and tables show the job, and answer to the mouse.

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;
use serde_json::json;

use super::{assert_says, browse, column, drawn, in_browser};
use crate::support::synthetic::{self, MIB, Node};
use crate::support::{Sandbox, in_repository, list, real};

pub fn tests() -> Vec<Trial> {
    vec![
        in_browser("charts::show_the_job", show_the_job),
        in_browser("charts::hover_click_zoom_and_sort", hover_click_zoom_and_sort),
        in_browser("charts::show_a_recorded_nas_job", show_a_recorded_nas_job),
    ]
}

/// Two ranks and a launcher, with images of 1, 2 and 3 MiB. Checkpoints at 10 s and 20 s, and a restart at 30 s.
fn restarted_job() -> Sandbox {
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

    assert_eq!(drawn(&page, "timeline", "image written", "base"), [10.1, 10.1, 10.1, 20.1, 20.1, 20.1]);
    assert_eq!(drawn(&page, "timeline", "image written", "y"), [2.0, 1.0, 0.0, 2.0, 1.0, 0.0]);
    assert_eq!(drawn(&page, "timeline", "image read", "base"), [30.0; 3]);
    assert_eq!(drawn(&page, "timeline", "application stands still", "x"), [1.001, 1.001, 0.5]);
    assert_eq!(page["chosen"]["checkpoint-choice"], "checkpoint 2 and restart 1");
    assert_eq!(column(&page, "images", "image"), ["rank 0", "rank 1", "launcher"]);

    ["suspend 50.0 ms", "prepare 50.0 ms", "wait 8", "Restart 1, until"].iter().for_each(|it| assert_says(&page, it));

    // The launcher's image is the slowest. Times are in milliseconds and offsets in MiB.
    assert_eq!(drawn(&page, "image-sizes", "write", "x"), [1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(drawn(&page, "image-sizes", "write", "y"), [4096.0, 4096.0, mib, mib, mib]);
    assert_eq!(drawn(&page, "image-sizes", "read", "y"), [4096.0, 4096.0, 3.0 * mib]);
    assert_eq!(drawn(&page, "image-offsets", "write", "y")[8..], [2.007813, 3.007813]);
    assert_eq!(drawn(&page, "image-histogram", "writes of checkpoint 2", "x"), [12.0, 20.0]);
    assert_eq!(drawn(&page, "image-histogram", "writes of checkpoint 2", "y"), [2.0, 3.0]);
    assert_eq!(column(&page, "bursts", "written"), ["8 KiB", "3 MiB"]);
    assert_eq!(drawn(&page, "file-sizes", "write", "y"), [4.0 * mib, 6.0 * mib]);
    assert_eq!(drawn(&page, "storage", "rank", "y"), [3.015625; 2]);

    let (cost, restart, mtbf) = (1.001, 0.5, 3600.0f64);
    let curve = |key| drawn(&page, "efficiency", "a failure every hour", key);
    for (interval, percent) in curve("x").into_iter().zip(curve("y")) {
        let daly = interval / (mtbf * (restart / mtbf).exp() * (((interval + cost) / mtbf).exp() - 1.0));
        assert!((percent / 100.0 - daly).abs() < 1e-6, "{percent}% at {interval} s");
    }
    let report = sandbox.report("trace");
    assert!(!list(&report["findings"]).is_empty());
    list(&report["findings"]).iter().for_each(|finding| assert_says(&page, finding["evidence"].as_str().unwrap()));
}

fn hover_click_zoom_and_sort() {
    // The timeline's traces are the processes, the pauses, the writes and the reads.
    let actions = [
        "hover:close-up:1:1",
        "click:close-up:1:1",
        "choose:checkpoint-choice:0",
        "click:timeline:1:2",
        "zoom:timeline",
        "sort:files:written",
        "sort:files:written",
        "sort:images:stored",
        "choose:file-choice:1",
    ];
    let [_, hovered, clicked, chosen, followed, zoomed, falling, rising, images, file] =
        browse(&restarted_job(), &actions);
    assert_eq!(list(&hovered["tooltip"])[..3], ["rank 1 on a, checkpoint 2", "stored 2.0 MiB", "took 5.00 ms"]);
    assert_eq!(drawn(&clicked, "image-sizes", "write", "y").len(), 4);
    assert_eq!(list(&chosen["charts"]["image-sizes"]["traces"]).len(), 1);
    assert_eq!(followed["chosen"]["checkpoint-choice"], "checkpoint 2 and restart 1");
    let range = &zoomed["charts"]["timeline"]["range"];
    assert!((real(&range[0]) - 30.5 / 4.0).abs() < 0.2 && (real(&range[1]) - 30.5 * 0.75).abs() < 0.2, "{range}");
    assert_eq!(column(&falling, "files", "written"), ["10 MiB", "6.0 MiB", "4.0 MiB", "2.0 MiB", "900 B"]);
    assert_eq!(column(&rising, "files", "written"), ["900 B", "2.0 MiB", "4.0 MiB", "6.0 MiB", "10 MiB"]);
    assert_eq!(column(&images, "images", "image"), ["launcher", "rank 1", "rank 0"]);
    assert_eq!(drawn(&file, "file-sizes", "write", "y"), [900.0]);
}

fn show_a_recorded_nas_job() {
    let sandbox = Sandbox::new();
    let logs = in_repository("tests/import/fixtures/bt-v4-gzip");
    sandbox
        .shell(&format!("ckptrace import strace {}/*.gz -o trace", shlex::try_quote(logs.to_str().unwrap()).unwrap()));
    let [page] = browse(&sandbox, &[]);
    let charts: Vec<_> = page["charts"].as_object().unwrap().keys().collect();
    for chart in ["timeline", "close-up", "image-sizes", "image-offsets", "image-histogram", "storage", "efficiency"] {
        assert!(charts.iter().any(|id| *id == chart), "{chart} is not among {charts:?}");
    }
    let sizes = std::fs::read_to_string(logs.join("sizes-on-disk.csv")).unwrap();
    let images = sizes.lines().filter(|line| line.contains("ckpt_"));
    let on_disk: f64 = images.map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap()).sum();
    let stored: f64 = list(&page["charts"]["storage"]["traces"]).iter().map(|role| real(&role["y"][0])).sum();
    assert_eq!(json!(stored * MIB as f64), json!(on_disk));
    assert_says(&page, "requests on gzip's pipe");
}

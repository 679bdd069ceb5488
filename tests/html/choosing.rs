//! What the reader chooses, sorts and types, and what the page then says.

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::charts::restarted_job;
use super::{assert_says, browse, column, has_browser, in_browser};
use crate::support::synthetic::{MIB, Node};
use crate::support::{Sandbox, in_repository, list, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    vec![
        in_browser("choosing::the_details_follow_the_choice", the_details_follow_the_choice),
        in_browser("choosing::columns_sort_by_value", columns_sort_by_value),
        in_browser("choosing::times_are_those_of_the_command_line", times_are_those_of_the_command_line),
        in_browser("choosing::files_of_one_name_stay_apart", files_of_one_name_stay_apart),
        trial_if(
            has_browser(&["chromium", "chromedriver"]).and(needs::python("h5py")),
            "html::choosing::datasets_and_coverage_are_shown".into(),
            datasets_and_coverage_are_shown,
        ),
    ]
}

/// Checkpoint N of 4 has an image of N MiB and pauses the job for N s. It restarts twice from the last.
fn growing_job() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "a").rank(0);
    let images = [1, 2, 3, 4].map(|generation| {
        let image = rank.write_image(generation, 10.0 * generation as f64, generation, false);
        rank.finish_image(&image, 11.0 * generation as f64);
        image
    });
    rank.end(Ending::Signal(9));
    images[3].restart(50.0, true).exit();
    images[3].restart(60.0, true).exit();
    sandbox
}

fn the_details_follow_the_choice() {
    let actions = [
        "click:timeline:written:1",
        "click:storage:rank:2",
        "click_row:checkpoints:0",
        "choose:checkpoint-choice:1",
        "click_row:restarts:0",
    ];
    let pages: [Value; 6] = browse(&growing_job(), &actions);
    for (page, (checkpoint, restart)) in pages.iter().zip([(4, 2), (2, 2), (3, 2), (1, 2), (2, 2), (4, 1)]) {
        let text = page["text"].as_str().unwrap();
        assert_says(page, &format!("The pause of rank 0 in checkpoint {checkpoint}: {checkpoint}.00 s"));
        assert_says(page, &format!("Restart {restart}, until its last process ran"));
        assert_eq!(column(page, &format!("roles-{checkpoint}"), "stored"), [format!("{checkpoint}.0 MiB")]);
        for once in ["The pause of", "until its last process ran", "Slowest image"] {
            assert_eq!(text.matches(once).count(), 1, "{once} in {text}");
        }
        assert_eq!(page["current"][0], checkpoint.to_string());
    }
}

fn columns_sort_by_value() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    let mut ranks = [node.rank(0), node.rank(1)];
    for (name, more) in [("/job/a", 2), ("/job/b", 3), ("/job/c", 1)] {
        let file = ranks[0].create(name);
        ranks[0].request(Op::Write, file, 0, 10 * MIB + more);
    }
    // Each mebibyte takes a millisecond, so the slowest are rank 0 at 5 ms, rank 1 at 4 ms and rank 0 at 22 ms.
    for (generation, sizes) in [(1, [3, 1]), (2, [1, 2]), (3, [20, 1])] {
        let start_s = 10.0 * generation as f64;
        for (rank, mebibytes) in ranks.iter_mut().zip(sizes) {
            let image = rank.write_image(generation, start_s, mebibytes, false);
            rank.finish_image(&image, start_s + 1.0);
        }
    }
    ranks.into_iter().for_each(|rank| rank.exit());

    let actions = ["sort:checkpoints:slowest", "sort:checkpoints:slowest", "sort:files:written", "sort:files:written"];
    let [page, slowest, quickest, largest, smallest] = browse(&sandbox, &actions);
    assert_eq!(column(&slowest, "checkpoints", "#"), ["3", "1", "2"]);
    assert_eq!(column(&quickest, "checkpoints", "#"), ["2", "1", "3"]);
    assert_eq!(column(&page, "files", "written"), ["10.0 MiB"; 3]);
    assert_eq!(column(&largest, "files", "path"), ["/job/b", "/job/a", "/job/c"]);
    assert_eq!(column(&smallest, "files", "path"), ["/job/c", "/job/a", "/job/b"]);
}

/// Joined by `|`. The command line decides which of them are times.
const TYPED: &str = "1 month|1-12:00:00|1 y|4y|2 wks|3 MO|1 hour and 30 minutes|1 hr., 30 min.|+90\u{a0}Minutes|1,5 h|\
    5.4e3s|01:30:00|0-1:30:00.5|.5d|182.5 d|1.125 h|999.6 ms|250 μs|1 microsecond|100 years|1e9y|\
    90|0|0s||1h30|1:30|1,000h|5m5m|30m 1h|1:75:00|x-1:00:00|1:2:3:4|-5s|1h -5m|inf|1e999h|2e9y|1e-9ns|3 parsecs|1.2.3s|e5s|<b>";

fn times_are_those_of_the_command_line() {
    let (sandbox, typed) = (restarted_job(), Vec::from_iter(TYPED.split('|')));
    sandbox.write("typed.json", json!(typed).to_string());
    let [_, page] = browse(&sandbox, &["type_each:mtbf:typed.json"]);
    let mut taken = 0;
    for (typed, seen) in typed.iter().zip(list(&page["answers"])) {
        let answer = seen["answer"].as_str().unwrap();
        let command = sandbox.try_ckptrace(&["interval", "--trace", "trace", &format!("--mtbf={typed}")]);
        if let Some(reason) = answer.strip_prefix(&format!("Cannot take “{typed}”: ")) {
            assert!(seen["title"].is_null(), "{typed}");
            command.failed_with(reason.trim_end_matches('.'));
            continue;
        }
        let printed = command.succeeded().stdout;
        let between = |start: &str, end: &str| answer.split_once(start).unwrap().1.split_once(end).unwrap().0;
        let mtbf = seen["title"].as_str().unwrap().split_once("a failure every ").unwrap().1;
        let figures = [
            format!("after every {} of computing", between("after every ", " of computing")),
            format!("An estimated {} of", between("an estimated ", " of useful")),
            format!("That is {} times", between("That is ", " times")),
            format!("  {mtbf}  given"),
        ];
        assert!(figures.iter().all(|figure| printed.contains(figure)), "{typed}: {figures:?} in {printed}");
        taken += 1;
    }
    assert_eq!(taken, 21);
}

fn files_of_one_name_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        "mkdir -p a b ckpt-1/a ckpt-1/b; ckptrace run -o trace --checkpoint-files state -- sh -c \
         'for name in a/out b/out ckpt-1/a/state ckpt-1/b/state; do echo x >$name; done'",
    );
    let [first, _, second] = browse(&sandbox, &["choose:file-choice:1", "choose:image-choice:1"]);
    assert_eq!(column(&first, "images", "stored").len(), 2);
    for chart in ["file-histogram", "file-sizes-write", "image-histogram", "image-sizes-write"] {
        let titles = [&first, &second].map(|page| page["charts"][chart]["title"].as_str().unwrap());
        assert!(titles.iter().any(|it| it.contains("a/")) && titles.iter().any(|it| it.contains("b/")), "{titles:?}");
        assert_ne!(titles[0], titles[1]);
    }
}

fn datasets_and_coverage_are_shown() {
    let (sandbox, program) = (Sandbox::new(), in_repository("tests/programs/hdf5/datasets.py"));
    sandbox.trace(&["python3", "-B", program.to_str().unwrap(), "h5py_slices", "1"]);
    let [page] = browse(&sandbox, &[]);
    assert_says(&page, "The trace explains 100% of the I/O.");
    assert_eq!(column(&page, "datasets", "dataset"), ["/fields/é <b>", "/fields/u", "/log", "/step"]);
}

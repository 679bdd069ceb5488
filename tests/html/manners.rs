//! The page on paper, in a narrow window, after Back, and without a mouse.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::charts::restarted_job;
use super::{browse_in, in_each_browser};
use crate::support::{Named, Sandbox, in_repository, list, real};

pub fn tests() -> Vec<Trial> {
    let tests: [Named<str>; _] = [
        ("all_of_it_is_printed", all_of_it_is_printed),
        ("back_and_the_address_keep_the_view", back_and_the_address_keep_the_view),
        ("it_is_readable_at_400_px", it_is_readable_at_400_px),
        ("the_keyboard_zooms_and_selects", the_keyboard_zooms_and_selects),
        ("charts_are_printed_at_full_size_from_any_window", charts_are_printed_at_full_size_from_any_window),
        ("a_finger_and_the_keyboard_reach_the_figures", a_finger_and_the_keyboard_reach_the_figures),
        ("a_figure_is_saved_under_its_title", a_figure_is_saved_under_its_title),
    ];
    tests.into_iter().flat_map(|(name, test)| in_each_browser(&format!("manners::{name}"), test)).collect()
}

fn nas_job() -> Sandbox {
    let (sandbox, logs) = (Sandbox::new(), in_repository("tests/import/fixtures/bt-v4-gzip"));
    sandbox
        .shell(&format!("ckptrace import strace {}/*.gz -o trace", shlex::try_quote(logs.to_str().unwrap()).unwrap()));
    sandbox
}

fn values(entries: &Value) -> impl Iterator<Item = &Value> {
    entries.as_object().unwrap().values()
}

fn all_of_it_is_printed(browser: &str) {
    let [page, paper] = browse_in(browser, &nas_job(), &["print"]);
    assert_eq!(paper["misplaced"], json!([]));
    let letters = |text: &Value| text.as_str().unwrap().split_whitespace().collect::<String>();
    let printed: String = list(&paper["printed"]).iter().map(letters).collect();
    let cells = values(&page["tables"]).flat_map(list).flat_map(list);
    for text in values(&page["charts"]).map(|chart| &chart["title"]).chain(cells) {
        assert!(printed.contains(&letters(text)), "{text} is not in {printed}");
    }
}

/// Nothing is set smaller than 8 px, which is 6 points, but a chart's 12 px are less when it shrinks to half.
fn charts_are_printed_at_full_size_from_any_window(browser: &str) {
    let actions = ["print", "resize:900", "print", "resize:400", "print"];
    let [_, wide, _, medium, _, narrow] = browse_in(browser, &restarted_job(), &actions);
    for paper in [&wide, &medium, &narrow] {
        assert!(real(&paper["least_points"]) > 5.9, "{} at {} px", paper["least_points"], paper["width"]);
        assert_eq!((&paper["printed"], &paper["misplaced"]), (&wide["printed"], &json!([])));
    }
}

fn a_finger_and_the_keyboard_reach_the_figures(browser: &str) {
    let actions = [
        "press:[data-usual] .phase-key li",
        "press:#storage .canvas:ARROW_DOWN:ENTER",
        "press:#image-histogram .canvas:ARROW_DOWN",
        "press:#image-histogram .canvas:ARROW_DOWN",
        "press:#image-histogram .canvas:ESCAPE",
        "resize:400",
        "tap:image-histogram:writes:1",
        "tap:timeline:read:0",
    ];
    let [_, phase, entered, first, second, escaped, _, tapped, chosen] = browse_in(browser, &restarted_job(), &actions);
    assert!(["stopping the threads", "attr(title)"].iter().any(|it| phase["hint"].as_str().unwrap().contains(it)));
    assert_eq!(entered["chosen"]["checkpoint-choice"], "checkpoint 1");
    assert_eq!(first["tooltip"], json!(["writes of 4 KiB to under 8 KiB", "requests 2", "moved 8 KiB"]));
    assert_eq!(second["tooltip"], json!(["writes of 1 MiB to under 2 MiB", "requests 3", "moved 3 MiB"]));
    assert_eq!((&escaped["tooltip"], &tapped["tooltip"]), (&json!([]), &second["tooltip"]));
    assert!(chosen["tooltip"][0].as_str().unwrap().ends_with("restart 1"), "{}", chosen["tooltip"]);
    assert_eq!(chosen["chosen"]["checkpoint-choice"], "checkpoint 2 and restart 1");
}

fn back_and_the_address_keep_the_view(browser: &str) {
    let changes = [
        "choose:checkpoint-choice:0",
        "choose:image-choice:1",
        "choose:file-choice:1",
        "type:mtbf:3 d",
        "zoom:timeline",
    ];
    let [first, .., changed, back, anew] = browse_in::<8>(
        browser,
        &restarted_job(),
        &[&changes[..], &["leave_and_go_back", "open_its_address_anew"]].concat(),
    );
    for key in ["chosen", "fields", "charts", "tables", "address"] {
        assert_ne!(changed[key], first[key], "{key}");
        assert_eq!([&back[key], &anew[key]], [&changed[key]; 2], "{key}");
    }
    assert_eq!(back["charts"]["image-histogram"]["title"], "Requests by size, rank 1 in checkpoint 1");
}

fn it_is_readable_at_400_px(browser: &str) {
    let [wide, narrow] = browse_in(browser, &nas_job(), &["resize:400"]);
    assert_eq!(narrow["width"], 400);
    for page in [wide, narrow] {
        assert_eq!((&page["overflow"], &page["garbled"]), (&json!(0), &json!([])));
    }
}

fn the_keyboard_zooms_and_selects(browser: &str) {
    let keys = [
        "press:#timeline .canvas:+",
        "press:#timeline .canvas:ARROW_RIGHT",
        "press:#timeline .canvas:0",
        "press:#checkpoint-choice:ARROW_UP",
    ];
    let [_, closer, moved, reset, chosen] = browse_in(browser, &restarted_job(), &keys);
    for (page, shares) in [(closer, [0.25, 0.75]), (moved, [0.375, 0.875]), (reset, [0.0, 1.0])] {
        let range = &page["charts"]["timeline"]["range"];
        assert!([0, 1].iter().all(|&end| (real(&range[end]) - 30.5 * shares[end]).abs() < 0.01), "{range}");
    }
    assert_eq!(chosen["charts"]["close-up-write"]["title"], "A close look at checkpoint 1");
}

fn a_figure_is_saved_under_its_title(browser: &str) {
    let sandbox = restarted_job();
    let histogram = "save:image-histogram:SVG";
    let actions = ["save:storage:SVG", "save:storage:PNG", histogram, "choose:checkpoint-choice:0", histogram];
    let [_, vector, pixels, later, _, earlier] = browse_in(browser, &sandbox, &actions);
    for (page, pass) in [(earlier, "checkpoint 1"), (later, "checkpoint 2 and restart 1")] {
        let name = format!("trace-requests-by-size-launcher-in-{}.svg", pass.replace(' ', "-"));
        assert_eq!(page["saved"], name);
        assert!(sandbox.read(&format!("downloads/{name}")).contains(&format!(", launcher in {pass}</title>")));
    }
    assert_eq!([&vector["saved"], &pixels["saved"]], ["trace-storage-by-role.svg", "trace-storage-by-role.png"]);
    assert!(sandbox.read("downloads/trace-storage-by-role.svg").contains(">Storage by role</text>"));
    let picture = std::fs::read(sandbox.path("downloads/trace-storage-by-role.png")).unwrap();
    assert_eq!((&picture[1..4], &picture[16..20]), (&b"PNG"[..], &2700u32.to_be_bytes()[..]), "its kind and width");
}

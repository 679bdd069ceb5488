//! Odd names in globs, in the commands of findings, and in figures.

use super::finding;
use crate::support::synthetic::{self, Node};
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        path_reads_globs_as_checkpoint_files_does,
        a_findings_command_finds_its_file,
        figures_hold_no_character_that_xml_forbids: ["python3"],
    ]
}

fn path_reads_globs_as_checkpoint_files_does() {
    let sandbox = Sandbox::new();
    sandbox.trace(&["sh", "-c", "mkdir in; printf 1 >a; printf 22 >b; printf 4444 >data; printf 88888888 >in/c1"]);
    for (glob, bytes) in [("{a,b}", 3), ("dat[a]", 4), ("./in/c[0-9]", 8), ("work/*/c?", 8), ("in/", 8)] {
        let report = sandbox.json(&["report", "trace", "--path", glob]);
        assert!(report["totals"]["bytes_written"] == bytes && list(&report["warnings"]).is_empty(), "{glob}: {report}");
        let saves = sandbox.json(&["report", "trace", "--checkpoint-files", glob]);
        let saved = list(&saves["checkpoints"]).iter().map(|it| it["stored_bytes"].as_u64().unwrap());
        assert_eq!(saved.sum::<u64>(), bytes, "{glob}");
    }
    for command in ["report", "export"] {
        let warned = sandbox.ckptrace(&[command, "trace", "--path", "a", "--path", "dta"]).stderr;
        assert!(warned.contains("--path dta matches no file") && !warned.contains("--path a "), "{warned}");
        sandbox.try_ckptrace(&[command, "trace", "--path", "a["]).failed_with("before a bracket");
    }
}

fn a_findings_command_finds_its_file() {
    for name in ["run[a]{b,c}?", "back\\slash", " two\nlines "] {
        let sandbox = Sandbox::new();
        let report = sandbox.trace(&["dd", "if=/dev/zero", &format!("of={name}"), "bs=8", "count=100000"]);
        let command = finding(&report, "small_requests").unwrap()["command"].as_str().unwrap();
        let shown = sandbox.shell(&format!("{command} --format json")).stdout;
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&shown).unwrap()["totals"]["writes"],
            100_000,
            "{command}"
        );
    }
}

fn figures_hold_no_character_that_xml_forbids() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "n\u{ffff}\u{b}");
    let mut processes = [node.rank(0), node.start("/bin/a\u{ffff}\u{fffe}\u{1}<&", 0.0)];
    synthetic::checkpoint(&mut processes, 1, 10.0, false);
    processes.into_iter().for_each(synthetic::Actor::exit);
    sandbox.ckptrace(&["export", "trace", "--figures", "out"]);
    let script = "import sys, xml.etree.ElementTree as tree
for file in sys.argv[1:]: print(*tree.parse(file).getroot().itertext())";
    sandbox.write("parse.py", script);
    let parsed = sandbox.shell("python3 parse.py out/*.svg").stdout;
    assert!(parsed.contains(r"a\u{ffff}\u{fffe}\u{1}<&"), "{parsed}");
}

//! Folders that are renamed with all that they hold.

use ckptrace_shared::event::{Event, Op};
use serde_json::{Value, json};

use super::{each, file, one_node};
use crate::support::list;
use crate::support::synthetic::{Actor, Node};

/// A folder is moved file by file, or as a whole, and the two must agree.
const SIZES: [u64; 2] = [2, 100];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        thousands_of_renames_move_thousands_of_files,
        a_file_is_followed_while_its_folders_move,
        folders_are_exchanged_and_replaced,
        each_node_moves_its_own_folder,
    ]
}

/// Writes `bytes` to each of `FOLDER/0` and so on. That number is their inode too.
fn fill(process: &mut Actor, folder: &str, files: u64, bytes: u64) {
    for number in 0..files {
        let file = process.open(format!("{folder}/{number}"), bytes, libc::O_WRONLY);
        process.request(Op::Write, file, 0, bytes);
    }
}

fn thousands_of_renames_move_thousands_of_files() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    fill(&mut rank, "/d0", 4000, 1);
    (0..4000).for_each(|number| rank.rename(&format!("/d{number}"), &format!("/d{}", number + 1)));
    rank.exit();
    let limited = |options| sandbox.shell(&format!("ulimit -d 65536; ckptrace report trace {options}")).stdout;
    assert!(limited("").contains("/d4000/* (4,000 files"));
    let report: Value = serde_json::from_str(&limited("--format json")).unwrap();
    assert_eq!(list(&report["files"]).iter().filter(|file| file["bytes_written"] == 1).count(), 4000);
    let moved = file(&report, "/d4000/7");
    assert!(moved["renamed_from_partial"] == true && list(&moved["renamed_from"]).contains(&json!("/d0/7")));
    assert_eq!(each(&sandbox.json(&["report", "trace", "--path", "/d3000/7"])["files"], "path"), json!(["/d4000/7"]));
}

fn a_file_is_followed_while_its_folders_move() {
    for files in SIZES {
        let (sandbox, node) = one_node();
        let mut rank = node.rank(0);
        fill(&mut rank, "/a/in", files, 5);
        for _ in 0..200 {
            rank.rename("/a", "/b");
            rank.rename("/b", "/a");
        }
        rank.rename("/a/in", "/a/out");
        rank.rename("/a", "/c");
        fill(&mut rank, "/c/out", 1, 5);
        rank.rename("/c/out/1", "/alone");
        rank.rename("/c", "/e");
        fill(&mut rank, "/c/out", 1, 7);
        rank.exit();
        let report = sandbox.report("trace");
        let (moved, alone) = (file(&report, "/e/out/0"), file(&report, "/alone"));
        assert_eq!([&moved["bytes_written"], &moved["generations"], &alone["bytes_written"]], [10, 1, 5]);
        assert_eq!(moved["renamed_from"], json!(["/a/in/0", "/a/out/0", "/b/in/0", "/c/out/0"]));
        assert_eq!(alone["renamed_from"], json!(["/a/in/1", "/a/out/1", "/b/in/1", "/c/out/1"]));
        assert!(moved["renamed_from_partial"] == false && file(&report, "/c/out/0")["bytes_written"] == 7);
    }
}

fn folders_are_exchanged_and_replaced() {
    for files in SIZES {
        let (sandbox, node) = one_node();
        let mut rank = node.rank(0);
        for (folder, count, bytes) in [("/a", files, 1), ("/b", files, 2), ("/c", files + 1, 4)] {
            fill(&mut rank, folder, count, bytes);
        }
        let exchange = Event { file: rank.name("/a", 0), aux: rank.name("/b", 0), size: 1, ..Event::new(Op::Rename) };
        rank.call(exchange);
        // No traced process has emptied /c.
        rank.rename("/a", "/c");
        rank.exit();
        let report = sandbox.report("trace");
        let [b, c, left] = ["/b/0", "/c/0", &format!("/c/{files}")].map(|path| file(&report, path));
        assert_eq!([b, c, left].map(|file| &file["bytes_written"]), [1, 2 + 4, 4]);
        assert_eq!((&c["renamed_from"], &c["generations"]), (&json!(["/a/0", "/b/0"]), &json!(2)));
    }
}

fn each_node_moves_its_own_folder() {
    for (files, disk) in SIZES.into_iter().flat_map(|files| [(files, "/tmp"), (files, "/local")]) {
        let (sandbox, a) = one_node();
        let mut ranks = [a.rank(0), Node::new(&sandbox.path("trace"), "b").rank(1)];
        ranks.iter_mut().zip(1..).for_each(|(rank, bytes)| fill(rank, &format!("{disk}/old"), files, bytes));
        ranks[0].at(5.0).rename(&format!("{disk}/old"), &format!("{disk}/new"));
        ranks.into_iter().for_each(Actor::exit);
        let report = sandbox.report("trace");
        assert_eq!(["new", "old"].map(|name| &file(&report, &format!("{disk}/{name}/0"))["bytes_written"]), [1, 2]);
    }
}

//! The journals that traced programs keep under `job`, and the undo that brings their files back.

mod checkpoints;
mod generated;
mod limits;
mod logs;
mod scene;

use std::path::Path;

use ckptrace_analyzer::internals::Journals;
use libtest_mimic::Trial;

/// With a journal's number, the test program only undoes the job in `job` back to it. With `next`, it begins one.
const SINCE: &str = "CKPTRACE_TEST_UNDO_SINCE";

pub fn tests() -> Vec<Trial> {
    [generated::tests(), limits::tests(), logs::tests(), checkpoints::tests()].into_iter().flatten().collect()
}

/// Lets a test run the supervisor's part in a process of its own, which it can kill or put in a namespace.
pub fn serve_if_asked() {
    let Ok(since) = std::env::var(SINCE) else { return };
    let journals = Journals::of(&Path::new("job").canonicalize().unwrap());
    if since == "next" {
        let number = journals.prepare(&[]).unwrap();
        journals.activate(number, &format!("images-{number}"), 1 << 30).unwrap();
    } else {
        let undone = journals.undo(since.parse().unwrap(), Path::new("trace")).unwrap();
        println!("whole: {}, shared: {}", undone.is_whole, undone.shared.len());
        undone.stuck.iter().for_each(|stuck| println!("stuck: {}", stuck.cause));
    }
    std::process::exit(0);
}

//! A file has one name, however the program reached it.

use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::list;

pub fn tests() -> Vec<Trial> {
    trials![
        links_renames_and_odd_bytes_give_the_final_path: ["gcc"],
        a_path_past_the_limit_is_counted_as_lost: ["gcc"],
        five_thousand_files_are_all_there: ["gcc"],
    ]
}

fn links_renames_and_odd_bytes_give_the_final_path() {
    let case = Case::whole("calls", "awkward_names");
    let odd = "line\nbreak, \"quoted\" \x1b[1m (deleted)";
    let names = ["real/through", "real/target", odd, r"not-utf8-\xFF", "doomed", "real/after", "same", "real/same"];
    assert_eq!(names.map(|name| case.count(name, "bytes_written")), [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(case.file("doomed")["deleted"], true);
    assert!(!case.sandbox.ckptrace(&["report", "trace", "--files"]).stdout.contains('\x1b'));
}

fn a_path_past_the_limit_is_counted_as_lost() {
    let case = Case::run("calls", "long_names");
    let folders = format!("{}/", "d".repeat(200)).repeat(15);
    assert_eq!((case.count(&format!("{folders}long"), "bytes_written"), case.lost()), (1, 2));
}

fn five_thousand_files_are_all_there() {
    let case = Case::whole("calls", "many_files");
    let written: Vec<_> = list(&case.report["files"]).iter().filter(|file| file["writes"] == 1).collect();
    assert_eq!(written.len(), 5000);
    for file in written {
        assert_eq!(file["bytes_written"], case.sandbox.size(file["path"].as_str().unwrap()));
    }
}

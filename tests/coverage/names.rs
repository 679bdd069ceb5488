//! A file has one name, however the program reached it.

use ckptrace_analyzer::internals::{Options, Trace};
use ckptrace_shared::event::Op;
use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::{Sandbox, list, seeds};

pub fn tests() -> Vec<Trial> {
    trials![
        links_renames_and_odd_bytes_give_the_final_path: ["gcc"],
        a_path_past_the_limit_is_counted_as_lost: ["gcc"],
        five_thousand_files_are_all_there: ["gcc"],
        opens_have_the_kernels_names_while_another_process_moves_files: ["gcc"],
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

fn opens_have_the_kernels_names_while_another_process_moves_files() {
    for seed in seeds(3) {
        let sandbox = Sandbox::new();
        sandbox.compile("shifting_names.c", &[]);
        let printed =
            sandbox.ckptrace(&["run", "-q", "-o", "trace", "--", "./shifting_names", &seed.to_string()]).stdout;
        let (trace, mut traced) = (Trace::open(&[sandbox.path("trace")], &Options::default()).unwrap(), Vec::new());
        let visited = trace.for_each_event(|_, event| {
            if event.op == Op::Open && event.size == libc::O_RDONLY as u64 && event.result >= 0 {
                traced.push(event.original_path.unwrap().to_owned());
            }
            Ok(())
        });
        visited.unwrap();
        assert!(traced.len() > 10_000 && traced.len() == printed.lines().count(), "seed {seed}: {}", traced.len());
        assert_eq!(traced.iter().zip(printed.lines()).find(|(ours, kernels)| ours != kernels), None, "seed {seed}");
    }
}

//! A program that asks whether a function exists gets the answer that it gets untraced.

use libtest_mimic::Trial;

use crate::support::glibc::{Glibc, with_each_old_glibc};
use crate::support::hooks::hooked_names;
use crate::support::{Sandbox, needs};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![no_name_appears_or_vanishes: ["gcc"]];
    trials.extend(with_each_old_glibc("safety::lookups::no_name_appears_or_vanishes", needs::NONE, on_an_old_glibc));
    trials
}

const OF_OTHER_LIBRARIES: &str = "MPI_Init PMPI_Init MPI_Finalize MPI_Barrier MPI_File_open MPI_File_write_at_all_c \
                                  PMPI_File_read_c io_uring_queue_init io_uring_queue_init_mem io_setup io_queue_init";

fn no_name_appears_or_vanishes() {
    let answers = same_answers(|sandbox, flags| sandbox.compile("lookups.c", flags));
    assert!(answers.contains("main MPI_Init 0 0\n") && answers.contains("constructor write 1 1\n"), "{answers}");
}

fn on_an_old_glibc(glibc: &Glibc) {
    let answers = same_answers(|sandbox, flags| glibc.compile(sandbox, "lookups.c", flags));
    assert!(answers.contains("main close_range 0 0\n") && answers.contains("constructor write 1 1\n"), "{answers}");
}

/// Checks that a program, and the constructor of its library, find the same functions traced and untraced.
fn same_answers(compile: impl Fn(&Sandbox, &[&str])) -> String {
    let mut names = hooked_names();
    names.extend(OF_OTHER_LIBRARIES.split_whitespace().map(String::from));
    names.sort();
    names.dedup();
    let names = names.iter().fold("-DNAMES=".to_owned(), |list, name| list + "X(" + name + ")");

    let (sandbox, mut untraced) = (Sandbox::new(), String::new());
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        compile(&sandbox, &[&names, binding, "-DEARLY", "-shared", "-fPIC", "-ldl", "-o", "early.so"]);
        compile(&sandbox, &[&names, binding, "-fPIE", "-pie", "-Wl,--no-as-needed", "./early.so", "-ldl"]);
        untraced = sandbox.shell("./lookups").stdout;
        for launch in ["ckptrace run -q -o trace --", r#"eval "$(ckptrace env -o trace)";"#] {
            let traced = sandbox.shell(&format!("{launch} ./lookups"));
            let changed: Vec<_> = traced.stdout.lines().zip(untraced.lines()).filter(|(a, b)| a != b).collect();
            assert_eq!((changed, traced.stdout.len(), &*traced.stderr), (vec![], untraced.len(), ""), "{binding}");
        }
    }
    untraced
}

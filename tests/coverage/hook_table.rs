//! The table of hooks, against the library's exports and against glibc's.

use std::collections::BTreeSet;

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::support::hooks::hooked_names;

pub fn tests() -> Vec<Trial> {
    trials![the_library_exports_the_table_and_no_more: ["nm"], every_io_function_of_glibc_is_hooked: ["nm", "gcc"]]
}

/// Names that contain one of these may do I/O, or make or end a descriptor or a process.
const STEMS: &str = "read write open close creat dup seek sync stat trunc fallocate rename unlink exec spawn fork \
                     clone splice sendfile copy_file aio_ lio_ pipe stemp tmpfile printf putc puts getc fgets \
                     getline getfd";

/// What DMTCP, AddressSanitizer and every object's start-up code look for.
const ASKED_FOR: [&str; 4] =
    ["dmtcp_initialize_plugin", "dmtcp_skip_memory_region_ckpting", "__asan_default_options", "__gmon_start__"];

fn defined_in(sandbox: &Sandbox, library: &str) -> BTreeSet<String> {
    let listing = sandbox.shell(&format!("nm -D --defined-only {library}")).stdout;
    let symbols = listing.lines().filter(|line| !line.ends_with("GLIBC_PRIVATE"));
    symbols.filter_map(|line| Some(line.split([' ', '@']).nth(2)?.to_owned())).collect()
}

fn exports(sandbox: &Sandbox) -> BTreeSet<String> {
    defined_in(sandbox, r#""$(eval "$(ckptrace env -o trace)"; echo "$LD_PRELOAD")""#)
}

fn the_library_exports_the_table_and_no_more() {
    let listed: BTreeSet<_> = hooked_names().into_iter().chain(ASKED_FOR.map(String::from)).collect();
    let exported = exports(&Sandbox::new());
    assert_eq!(exported.symmetric_difference(&listed).collect::<Vec<_>>(), [""; 0]);
}

fn every_io_function_of_glibc_is_hooked() {
    let sandbox = Sandbox::new();
    let (glibc, hooked) = (defined_in(&sandbox, "$(gcc -print-file-name=libc.so.6)"), exports(&sandbox));
    let lines = include_str!("unhooked.txt").lines().filter(|line| !line.starts_with('#'));
    let excused: BTreeSet<_> = lines.flat_map(str::split_whitespace).collect();
    // There is a "read" in every "thread".
    let suggests_io = |name: &str| STEMS.split_whitespace().any(|stem| name.replace("thread", "-").contains(stem));
    let missed = glibc.difference(&hooked).filter(|name| suggests_io(name) && !excused.contains(name.as_str()));
    assert_eq!(missed.collect::<Vec<_>>(), [""; 0]);
    assert!(glibc.intersection(&hooked).count() > 150);
}

//! The tracer sees all of a program's I/O, under the right names and at the right offsets.

mod calls;
mod everyday;
mod generated;
mod hook_table;
mod libraries;
mod names;
mod odd_streams;
mod old_glibc;
mod ranks;
mod stdio;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [
        hook_table::tests,
        calls::tests,
        names::tests,
        stdio::tests,
        everyday::tests,
        generated::tests,
        ranks::tests,
        odd_streams::tests,
        libraries::tests,
        old_glibc::tests,
    ];
    suites.into_iter().flat_map(|suite| suite()).collect()
}

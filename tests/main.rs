//! End-to-end tests: real programs, traced by the real library and read back through the real commands.
//!
//! A test whose outside program is missing is reported as ignored, or fails if `CKPTRACE_TEST_REQUIRE` says so.
//! `docs/reference/development.md` says where they are found.

#[macro_use]
mod support;

#[macro_use]
mod dmtcp;

mod accounts;
mod advice;
mod capture;
mod cluster;
mod coverage;
mod export;
mod formats;
mod html;
mod image;
mod import;
mod job;
mod layers;
mod mana;
mod manual;
mod mpi;
mod observer;
mod own;
mod packages;
mod recorded;
mod replay;
mod report;
mod safety;
mod skips;
mod status;
mod verify;

fn main() -> std::process::ExitCode {
    job::undo::serve_if_asked();
    if let Err(mistake) = support::needs::required() {
        eprintln!("{mistake}");
        return std::process::ExitCode::from(2);
    }
    let suites = [
        accounts::tests(),
        advice::tests(),
        capture::tests(),
        cluster::tests(),
        coverage::tests(),
        dmtcp::tests(),
        export::tests(),
        formats::tests(),
        html::tests(),
        image::tests(),
        import::tests(),
        job::tests(),
        layers::tests(),
        mana::tests(),
        manual::tests(),
        mpi::tests(),
        observer::tests(),
        own::tests(),
        packages::tests(),
        recorded::tests(),
        replay::tests(),
        report::tests(),
        safety::tests(),
        skips::tests(),
        status::tests(),
        verify::tests(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), suites.into_iter().flatten().collect()).exit_code()
}

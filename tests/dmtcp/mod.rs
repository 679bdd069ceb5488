//! Checkpoints and restarts of real jobs, under each DMTCP that is installed.

/// `dmtcp_trials![plain, other if needs]`: a trial of each function for each DMTCP.
macro_rules! dmtcp_trials {
    ($($test:ident $(if $needs:expr)?),* $(,)?) => {
        [$($crate::support::tools::with_each_dmtcp(
            &format!("{}::{}", module_path!().trim_start_matches("e2e::"), stringify!($test)),
            $crate::support::needs::NONE$(.and($needs))?,
            $test,
        )),*]
        .into_iter()
        .flatten()
        .collect()
    };
}

mod busy;
mod causes;
mod fast;
mod full_disk;
mod held;
mod history;
mod interrupted;
mod other_images;
mod phases;
mod reading;
mod restarts;
pub mod scene;
mod trace_files;
mod variants;
mod whole_job;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [
        whole_job::tests,
        history::tests,
        interrupted::tests,
        restarts::tests,
        causes::tests,
        held::tests,
        other_images::tests,
        phases::tests,
        reading::tests,
        variants::tests,
        fast::tests,
        full_disk::tests,
        busy::tests,
        trace_files::tests,
    ];
    suites.into_iter().flat_map(|suite| suite()).collect()
}

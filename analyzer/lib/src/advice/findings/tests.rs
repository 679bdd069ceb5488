//! Each finding, where it fires and where it stays silent.

use FindingKind::*;

use super::*;
use crate::advice::examples::{MIB, checkpoint, gzip_checkpoint, history};
use crate::model::supervision::tests::record;
use crate::model::{
    Checkpoint, Checkpointer, Command, Commands, Custody, File, FileClass, FileGroup, FileList, Pattern, PatternShares,
    Phase, PhaseName, Role, Sizes, Supervision, Totals,
};

#[track_caller]
fn only(kind: FindingKind, report: &Report) -> Finding {
    let mut found = findings(report);
    assert_eq!(found.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [kind]);
    found.remove(0)
}

#[track_caller]
fn silent(report: &Report) {
    assert_eq!(findings(report), []);
}

fn usual() -> Checkpoint {
    checkpoint(&[(100 * MIB, 1.0); 4])
}

#[test]
fn a_straggler_is_named_with_its_cause() {
    let uneven = checkpoint(&[(100 * MIB, 1.0), (100 * MIB, 1.0), (400 * MIB, 4.0), (100 * MIB, 1.0)]);
    let larger = only(Straggler, &history([uneven.clone(), uneven]));
    assert_eq!((&*larger.title, larger.seconds_at_stake), ("Rank 2 holds up the checkpoint", Some(6.0)));
    assert_eq!(larger.command, "ckptrace image /scratch/ckpt_app_2.dmtcp");
    let slower = only(Straggler, &history([checkpoint(&[(100 * MIB, 5.0), (100 * MIB, 1.0)])]));
    assert!(slower.command.contains("--host node1 --target /scratch"));
}

#[test]
fn jitter_and_small_launchers_make_no_straggler() {
    silent(&history([checkpoint(&[(100 * MIB, 0.1), (100 * MIB, 0.1), (100 * MIB, 0.5)])]));
    let mut one_rank = checkpoint(&[(900 * MIB, 9.0), (20 * MIB, 0.2), (20 * MIB, 0.2)]);
    (one_rank.images[1].role, one_rank.images[2].role) = (Role::Launcher, Role::Proxy);
    silent(&history([one_rank]));
}

#[test]
fn gzip_loses_time_on_fast_storage() {
    let finding = only(GzipTime, &history([gzip_checkpoint(6.0, 0.5)]));
    // Without gzip, four times the bytes would take 2 s in place of 6.5 s.
    assert_eq!(finding.seconds_at_stake, Some(4.5));
    assert!(finding.evidence.contains("estimated 50 MiB/s"), "{}", finding.evidence);
}

#[test]
fn gzip_is_left_alone_on_slow_storage_and_when_forked() {
    silent(&history([gzip_checkpoint(6.0, 3.0)]));
    silent(&history([Checkpoint { forked: true, background: true, ..gzip_checkpoint(6.0, 0.5) }]));
}

#[test]
fn a_long_scan_for_zero_pages_is_not_blamed_on_gzip() {
    let mut scanning = gzip_checkpoint(0.05, 0.01);
    (scanning.duration_s, scanning.images[0].duration_s) = (Some(9.0), Some(9.0));
    silent(&history([scanning]));
}

fn spending(write_s: f64, scan_s: f64) -> Report {
    let mut spent = Checkpoint { pause_s: Some(write_s + scan_s), ..checkpoint(&[(100 * MIB, write_s)]) };
    let phases = [(PhaseName::Scan, scan_s), (PhaseName::Write, write_s)];
    spent.images[0].phases = phases.map(|(name, seconds)| Phase { name, seconds }).into();
    spent.images[0].pause_s = spent.pause_s;
    history([spent])
}

#[test]
fn a_pause_that_is_mostly_not_storage_is_found() {
    let finding = only(MostlyWaiting, &spending(0.5, 4.0));
    assert!(finding.evidence.contains("4.00 s in scan") && finding.seconds_at_stake == Some(4.0), "{finding:?}");
    silent(&spending(4.0, 4.0));
    silent(&spending(0.01, 0.5));
}

#[test]
fn unsynced_images_are_pointed_out() {
    assert_eq!(only(NeverSynced, &history([Checkpoint { synced: false, ..usual() }])).command, "sync -f /scratch");
}

#[test]
fn synced_images_and_empty_traces_are_fine() {
    silent(&history([usual()]));
    silent(&Report::default());
}

fn sized(mebibytes: &[u64]) -> Report {
    history(mebibytes.iter().map(|size| checkpoint(&[(size * MIB, *size as f64 / 100.0)])))
}

#[test]
fn steady_growth_is_found() {
    assert_eq!(only(GrowingImages, &sized(&[100, 200, 400])).seconds_at_stake, Some(4.0));
}

#[test]
fn warming_up_is_not_growth() {
    for sizes in [&[100, 400][..], &[100, 400, 401, 402], &[100, 102, 104], &[400, 200, 100]] {
        silent(&sized(sizes));
    }
}

#[test]
fn an_incomplete_checkpoint_names_the_last_good_one() {
    let problems = vec!["1 image kept its .temp name".into()];
    let cut = Checkpoint { complete: false, problems, since_previous_s: Some(60.0), ..usual() };
    let finding = only(IncompleteCheckpoint, &history([usual(), cut]));
    assert!(finding.evidence.contains(".temp") && finding.advice.contains("checkpoint 1"));
    assert_eq!(finding.seconds_at_stake, Some(61.0));
}

#[test]
fn a_checkpoint_in_progress_has_not_failed() {
    silent(&history([usual(), Checkpoint { complete: false, in_progress: true, ..usual() }]));
}

fn periodic(pause_s: f64, interval_s: f64) -> Report {
    history(vec![Checkpoint { pause_s: Some(pause_s), since_previous_s: Some(interval_s), ..usual() }; 4])
}

#[test]
fn frequent_checkpoints_are_found() {
    assert!(only(TooFrequent, &periodic(2.0, 6.0)).evidence.contains("25.0%"));
}

#[test]
fn cheap_or_well_spaced_checkpoints_are_not_too_frequent() {
    silent(&periodic(0.1, 10.0));
    // The best interval for an MTBF of 8 hours, though it takes 14% of the time.
    silent(&periodic(1200.0, 7100.0));
}

fn writing(writes: u64, size: u64, seconds: f64, pattern: Pattern) -> Report {
    let random = if pattern == Pattern::Random { 1.0 } else { 0.0 };
    let file = File {
        path: "/data/out put".into(),
        processes: 1,
        totals: Totals { writes, bytes_written: writes * size, write_s: Some(seconds), ..Totals::default() },
        write_sizes: Sizes { small: if size < 512 { writes } else { 0 }, ..Sizes::default() },
        write_pattern: Some(PatternShares { pattern, sequential: 1.0 - random, strided: 0.0, random, stride: None }),
        ..File::default()
    };
    with_file(file)
}

fn with_file(file: File) -> Report {
    let group = FileGroup { example: file.path.clone(), ..FileGroup::of(&file) };
    Report { files: FileList::new(vec![file], vec![group]), ..history([]) }
}

#[test]
fn many_small_requests_are_found() {
    let finding = only(SmallRequests, &writing(50_000, 8, 3.0, Pattern::Sequential));
    assert!(finding.command.ends_with("'/data/out put'") && finding.seconds_at_stake == Some(3.0));
}

#[test]
fn few_or_cheap_small_requests_and_dmtcps_own_are_noise() {
    silent(&writing(500, 8, 3.0, Pattern::Sequential));
    silent(&writing(5_000, 8, 0.01, Pattern::Sequential));
    let file = writing(50_000, 8, 3.0, Pattern::Sequential).files.matching(|_| true).next().unwrap();
    silent(&with_file(File { class: FileClass::Image, ..file }));
}

#[test]
fn many_random_requests_are_found() {
    assert_eq!(only(RandomRequests, &writing(5_000, 4096, 3.0, Pattern::Random)).title, "Many random writes");
}

#[test]
fn strided_or_bulk_requests_are_not_called_random() {
    silent(&writing(5_000, 4096, 3.0, Pattern::Strided));
    silent(&writing(5_000, 4 * MIB, 30.0, Pattern::Random));
}

#[test]
fn lost_events_and_cut_traces_are_found() {
    assert!(only(LostEvents, &Report { lost_events: 1200, ..history([]) }).evidence.contains("1,200 events"));
    assert!(only(LostEvents, &Report { incomplete_processes: 2, ..history([]) }).command.contains("collect"));
}

#[test]
fn running_processes_have_lost_nothing() {
    silent(&Report { running_processes: 2, ..history([]) });
}

#[test]
fn the_largest_stake_comes_first() {
    let checkpoints = vec![gzip_checkpoint(6.0, 0.5)];
    let report = Report { lost_events: 1, checkpoints, ..writing(50_000, 8, 30.0, Pattern::Sequential) };
    let kinds: Vec<_> = findings(&report).iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds, [SmallRequests, GzipTime, LostEvents]);
}

/// One process of `dmtcp_launch --no-gzip app`, whose pause has these phases.
fn stock(phases: &[(PhaseName, f64)]) -> Checkpoint {
    let mut stock = checkpoint(&[(MIB, 0.01)]);
    let launch = Command { program: "dmtcp_launch".into(), arguments: vec!["app".into()], ..Command::default() };
    stock.launch = Commands { launch: Some(launch), is_one_launch: true, ..Commands::default() }.into();
    stock.pause_s = Some(phases.iter().map(|phase| phase.1).sum());
    stock.images[0].pause_s = stock.pause_s;
    stock.images[0].phases = phases.iter().map(|&(name, seconds)| Phase { name, seconds }).collect();
    stock
}

fn under_job(options: &str, checkpoints: impl IntoIterator<Item = Checkpoint>) -> Report {
    let kept = |it| Checkpoint { custody: Some(Custody::Kept), synced: false, synced_by_job: true, ..it };
    let job = Supervision::of(vec![record(0.0, "/", options, &["1+"])]).map(Into::into);
    Report { job, ..history(checkpoints.into_iter().map(kept)) }
}

#[test]
fn job_is_offered_for_what_it_removes_and_for_no_more_than_that() {
    use PhaseName::*;
    let slow = stock(&[(Suspend, 0.09), (Compress, 4.0), (Write, 1.0), (Sync, 0.5), (Rename, 0.5)]);
    let finding = only(JobWouldSave, &history([slow.clone(), slow.clone()]));
    assert_eq!(finding.command, "ckptrace job --no-gzip --dir /scratch/ckptrace-job -- app");
    let stake_s = finding.seconds_at_stake.unwrap();
    assert!(stake_s > 2.0 * 2.0 && stake_s < 2.0 * (3.0 + 0.09 + 1.0), "{stake_s}");

    let stock_job = only(JobWouldSave, &under_job("--stock --no-gzip", [slow.clone(), slow.clone()]));
    assert_eq!(stock_job.command, "ckptrace job --no-gzip --dir ckptrace-job.2 -- ./app 'a b'");
    assert_eq!(stock_job.seconds_at_stake, Some(stake_s));
    silent(&under_job("", [slow.clone()]));
    silent(&history([Checkpoint { forked: true, background: true, ..slow.clone() }]));
    let mut open_mpi = slow;
    open_mpi.images[0].program = "/bin/orterun".into();
    silent(&history([open_mpi]));
    silent(&history(vec![stock(&[(Suspend, 0.09), (Write, 9.0), (Wait, 0.09)]); 50]));
}

#[test]
fn a_slow_plugin_is_not_taken_for_acknowledgements() {
    let slow = || [stock(&[(PhaseName::Suspend, 0.09), (PhaseName::Resume, 30.0)])];
    assert!(only(MostlyWaiting, &history(slow())).advice.contains("acknowledgement"));
    assert!(!only(MostlyWaiting, &under_job("", slow())).advice.contains("acknowledgement"));
}

#[test]
fn manas_long_suspend_is_acknowledgements() {
    let dmtcps = stock(&[(PhaseName::Suspend, 3.0)]);
    assert!(only(MostlyWaiting, &history([dmtcps.clone()])).advice.contains("slow to stop"));
    let found = findings(&history([Checkpoint { checkpointer: Checkpointer::Mana, ..dmtcps }]));
    assert_eq!(Vec::from_iter(found.iter().map(|finding| finding.kind)), [MostlyWaiting, JobWouldSave]);
    assert!(found[0].advice.contains("acknowledgement") && found[1].seconds_at_stake > Some(2.0), "{found:?}");
}

#[test]
fn a_job_that_chooses_its_interval_is_not_told_that_it_is_too_short() {
    let frequent = || vec![Checkpoint { since_previous_s: Some(4.0), ..usual() }; 4];
    only(TooFrequent, &under_job("--every 4s", frequent()));
    silent(&under_job("--mtbf 10s", frequent()));
}

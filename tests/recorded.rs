//! Traces of real jobs under MANA and on three hosts, against figures that were taken without ckptrace.
//!
//! They guard the analysis where DMTCP and MANA are not installed. `tests/fixtures/README.md` describes the runs.

use std::collections::BTreeMap;
use std::ops::Range;

use libtest_mimic::Trial;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::dmtcp::scene::{assert_nothing_lost, by_path, exactly, phases};
use crate::support::{Named, Sandbox, in_repository, list, needs, number, real, trial_if};

const MANA: Job = Job { name: "mana", checkpointer: "mana", restarts: 2, hosts_of_ranks: &["localhost", "localhost"] };
const THREE_HOSTS: Job =
    Job { name: "three-hosts", checkpointer: "dmtcp", restarts: 1, hosts_of_ranks: &["node1", "node2", "node3"] };

pub fn tests() -> Vec<Trial> {
    let tests: [Named<Job>; _] = [
        ("each_rank_has_its_host_and_its_writes", each_rank_has_its_host_and_its_writes),
        ("the_checkpoints_have_their_images", the_checkpoints_have_their_images),
        ("the_restart_reads_the_second_checkpoint", the_restart_reads_the_second_checkpoint),
        ("status_names_the_second_checkpoint", status_names_the_second_checkpoint),
        ("interval_takes_the_pauses", interval_takes_the_pauses),
        ("shards_give_the_same_checkpoints", shards_give_the_same_checkpoints),
    ];
    let trial = |job: &'static Job, (name, test): Named<Job>| {
        trial_if(needs::NONE, format!("recorded::{name}::{}", job.name), move || test(job))
    };
    let of_both = [&MANA, &THREE_HOSTS].into_iter().flat_map(|job| tests.map(|test| trial(job, test)));
    of_both
        .chain(trials![
            manas_reads_are_those_of_strace,
            manas_images_belong_to_their_ranks,
            a_restart_outside_run_is_not_measured,
            each_host_has_its_helpers_images
        ])
        .collect()
}

struct Job {
    name: &'static str,
    checkpointer: &'static str,
    restarts: usize,
    hosts_of_ranks: &'static [&'static str],
}

#[derive(Deserialize)]
struct Image {
    checkpoint: u32,
    path: String,
    host: String,
    stored_bytes: u64,
    logical_bytes: u64,
}

impl Job {
    fn path(&self, name: &str) -> String {
        in_repository(&format!("tests/fixtures/{}/{name}", self.name)).to_str().unwrap().into()
    }

    fn table<T: DeserializeOwned>(&self, name: &str) -> impl Iterator<Item = T> + use<T> {
        csv::Reader::from_path(self.path(name)).unwrap().into_deserialize().map(Result::unwrap)
    }

    fn images(&self, checkpoint: u32) -> Vec<Image> {
        self.table::<Image>("images.csv").filter(|image| image.checkpoint == checkpoint).collect()
    }

    fn stored_bytes(&self, checkpoint: u32) -> u64 {
        self.images(checkpoint).iter().map(|image| image.stored_bytes).sum()
    }

    /// The seconds since 1970 between which `what` happened.
    fn span(&self, what: &str) -> Range<f64> {
        let (_, before, after) = self.table::<(String, f64, f64)>("times.csv").find(|row| row.0 == what).unwrap();
        before..after
    }

    /// The least and the most that `what` can have taken. The shell waited for it, and did little else.
    fn seconds(&self, what: &str) -> Range<f64> {
        let span = self.span(what);
        0.5 * (span.end - span.start)..span.end - span.start
    }

    fn report(&self) -> Value {
        Sandbox::new().report(&self.path("trace"))
    }

    #[track_caller]
    fn assert_timed(&self, what: &str, report: &Value, start_s: &Value, seconds: &Value) {
        let (span, start) = (self.span(what), real(&report["started_at"]) + real(start_s));
        assert!(span.contains(&start) && span.contains(&(start + real(seconds))), "{start} + {seconds} in {span:?}");
        assert!(self.seconds(what).contains(&real(seconds)), "{seconds} s in {span:?}");
    }
}

fn each_rank_has_its_host_and_its_writes(job: &Job) {
    let report = job.report();
    assert_nothing_lost(&report);
    assert_eq!((&report["blind_spots"], &report["running_processes"]), (&json!([]), &json!(0)));
    let mut ranks = BTreeMap::<_, Vec<_>>::new();
    for (rank, host) in job.hosts_of_ranks.iter().enumerate() {
        ranks.entry(*host).or_default().push(rank);
        let file = Sandbox::new().file(&report, &format!("/home/user/job/out-{rank}"));
        assert_eq!(json!([file["ranks"], file["writes"], file["bytes_written"]]), json!([[rank], 3, 3000]));
    }
    let hosts = list(&report["hosts"]).iter().map(|host| (host["name"].as_str().unwrap(), host["ranks"].clone()));
    assert_eq!(Value::from_iter(hosts), json!(ranks));
    // The test hosts share one clock.
    assert!(list(&report["hosts"]).iter().all(|host| host["clock_corrected"] == false));
}

fn the_checkpoints_have_their_images(job: &Job) {
    let report = job.report();
    for (checkpoint, generation) in exactly::<2>(&report["checkpoints"]).iter().zip(1..) {
        let measured = |image: Image| (image.path, json!([image.host, image.stored_bytes, image.logical_bytes]));
        assert_eq!(
            by_path(checkpoint, |image| json!([image["host"], image["stored_bytes"], image["logical_bytes"]])),
            job.images(generation).into_iter().map(measured).collect()
        );
        assert_eq!(
            json!(["generation", "checkpointer", "complete", "stored_bytes"].map(|key| &checkpoint[key])),
            json!([generation, job.checkpointer, true, job.stored_bytes(generation)])
        );
        let of_ranks = list(&checkpoint["images"]).iter().filter(|image| image["role"] == "rank");
        let places: BTreeMap<_, _> = of_ranks.map(|image| (number(&image["rank"]), &image["host"])).collect();
        assert_eq!(json!(places), json!((0..).zip(job.hosts_of_ranks).collect::<BTreeMap<u64, _>>()));
        phases(checkpoint);
        let what = format!("checkpoint {generation}");
        job.assert_timed(&what, &report, &checkpoint["pause_start_s"], &checkpoint["pause_s"]);
    }
    assert_eq!(report["checkpoints"][0]["on_disk"], "replaced");
}

fn the_restart_reads_the_second_checkpoint(job: &Job) {
    let report = job.report();
    assert_eq!(list(&report["restarts"]).len(), job.restarts);
    let restart = &report["restarts"][0];
    assert_eq!(
        json!(["status", "measured", "generation", "bytes_written", "unobserved_hosts"].map(|key| &restart[key])),
        json!(["restored", true, 2, job.stored_bytes(2), []])
    );
    assert_eq!(
        by_path(restart, |image| json!([image["host"], image["bytes_written"]])),
        job.images(2).into_iter().map(|image| (image.path, json!([image.host, image.stored_bytes]))).collect()
    );
    let part = |image: &Value| json!([image["role"], image["rank"]]);
    assert_eq!(by_path(restart, part), by_path(&report["checkpoints"][1], part));
    phases(restart);
    job.assert_timed("restart 1", &report, &restart["start_s"], &restart["until_running_s"]);
}

fn status_names_the_second_checkpoint(job: &Job) {
    let status = Sandbox::new().json(&["status", &job.path("trace")]);
    let last = &status["last_checkpoint"];
    assert_eq!(
        json!(["generation", "images", "stored_bytes", "folder"].map(|key| &last[key])),
        json!([2, job.images(2).len(), job.stored_bytes(2), "/home/user/job"])
    );
    assert!(job.span("checkpoint 2").contains(&real(&last["finished_at"])), "{last:#}");
    // The images are not here, so nothing may vouch for them.
    assert_eq!(json!([status["running"], status["whole_checkpoint"]]), json!([false, null]));
}

fn interval_takes_the_pauses(job: &Job) {
    let answer = Sandbox::new().json(&["interval", "--trace", &job.path("trace"), "--mtbf", "1d"]);
    let measured = &answer["measured"];
    assert_eq!(
        json!([
            measured["basis"],
            measured["checkpointer"],
            measured["checkpoint"]["count"],
            measured["restart"]["count"]
        ]),
        json!(["pause", job.checkpointer, 2, 1])
    );
    let [first, second] = ["checkpoint 1", "checkpoint 2"].map(|what| job.seconds(what));
    let cost_s = real(&answer["cost_s"]);
    assert!((first.start.midpoint(second.start)..first.end.midpoint(second.end)).contains(&cost_s), "{cost_s}");
    assert!((f64::MIN_POSITIVE..job.seconds("restart 1").end).contains(&real(&answer["restart_s"])));
    // Young's formula. A restart of seconds hardly changes it.
    assert!((real(&answer["young_s"]) - (2.0 * cost_s * 86_400.0).sqrt()).abs() < 0.1);
}

fn shards_give_the_same_checkpoints(job: &Job) {
    let sandbox = Sandbox::new();
    for shard in ["0/3", "1/3", "2/3"] {
        sandbox.ckptrace(&["summarize", &job.path("trace"), "--shard", shard, "-o", "shards"]);
    }
    let (whole, joined) = (job.report(), sandbox.report("shards"));
    for key in ["checkpoints", "restarts", "hosts"] {
        assert!(whole[key] == joined[key], "{key}: {:#} and {:#}", whole[key], joined[key]);
    }
}

/// MANA reads parts of an image more than once, so the image's size does not tell.
fn manas_reads_are_those_of_strace() {
    let counted = MANA.table::<(String, u64, u64)>("reads.csv").map(|(path, reads, bytes)| (path, (reads, bytes)));
    let report = MANA.report();
    let reads = by_path(&report["restarts"][0], |image| (number(&image["reads"]), number(&image["bytes_read"])));
    assert_eq!(reads, counted.collect());
}

/// The restored ranks carry their tracer with them, so the trace knows of the restart that strace watched.
fn a_restart_outside_run_is_not_measured() {
    let restart = &MANA.report()["restarts"][1];
    assert_eq!(
        json!(["status", "generation", "measured", "duration_s"].map(|key| &restart[key])),
        json!(["restored", 2, false, null])
    );
    assert!(restart["reason"].as_str().unwrap().contains("mana_restart did not run under `ckptrace run`"));
}

fn manas_images_belong_to_their_ranks() {
    for checkpoint in exactly::<2>(&MANA.report()["checkpoints"]) {
        for image in list(&checkpoint["images"]) {
            assert!(image["path"].as_str().unwrap().contains(&format!("/ckpt_rank_{}/", image["rank"])), "{image}");
            assert_eq!(image["program"], "/home/user/job/stepper");
        }
        let saved =
            list(&checkpoint["saved_files"]).iter().map(|file| (file["path"].as_str().unwrap(), &file["bytes"]));
        assert_eq!(
            json!(saved.collect::<BTreeMap<_, _>>()),
            json!({"/home/user/job/ckpt_rank_0/header.mana": 4, "/home/user/job/ckpt_rank_1/header.mana": 4})
        );
    }
}

/// DMTCP names each image after its program. Processes of node2 and node3 have the same pids.
fn each_host_has_its_helpers_images() {
    let roles = [
        ("stepper", "rank"),
        ("mpiexec.hydra", "launcher"),
        ("hydra_pmi_proxy", "proxy"),
        ("dmtcp_ssh", "ssh"),
        ("dmtcp_sshd", "sshd"),
    ];
    let (report, images) = (THREE_HOSTS.report(), THREE_HOSTS.images(2));
    let (checkpoint, restart) = (&report["checkpoints"][1], &report["restarts"][0]);
    let read = by_path(restart, |image| json!([image["role"], image["logical_bytes"], image["bytes_read"]]));
    let mut stored = BTreeMap::<_, u64>::new();
    for image in &images {
        let (_, role) = roles.iter().find(|(program, _)| image.path.contains(&format!("/ckpt_{program}_"))).unwrap();
        // DMTCP reads one byte to learn the format, and then starts over.
        assert_eq!(read[&image.path], json!([role, image.logical_bytes, image.stored_bytes + 1]), "{}", image.path);
        *stored.entry(&image.host).or_default() += image.stored_bytes;
    }
    let nodes = list(&checkpoint["nodes"]).iter().map(|node| (node["host"].as_str().unwrap(), &node["stored_bytes"]));
    assert_eq!(json!(nodes.collect::<BTreeMap<_, _>>()), json!(stored));
    assert_eq!(restart["hosts"], json!(THREE_HOSTS.hosts_of_ranks));
}

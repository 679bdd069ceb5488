//! The restart observer, watching `tests/programs/static_loader.c` in place of DMTCP's `mtcp_restart`.
//!
//! These tests catch a regression where DMTCP is not installed. Only `dmtcp::restarts` tries the real loader.

use std::collections::HashMap;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::dmtcp::scene::exactly;
use crate::support::needs::{self, Group};
use crate::support::{Outcome, Sandbox, number, trial_if};

const IMAGE: &str = "ckpt_app_1-40000-1.dmtcp";
/// `dmtcp_restart` has read the header by the time that it starts the loader.
const HEADER_BYTES: usize = 4096;
/// With its header and its bytes, each order makes two calls or more. So these fill the probe's log several times.
const ORDERS: u64 = 1500;
const BARE: [&str; 6] =
    ["-static", "-nostdlib", "-ffreestanding", "-fno-pie", "-fno-stack-protector", "-fno-jump-tables"];

pub fn tests() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("the_probe_logs_each_call", || is_probed("USR1")),
        ("the_probe_rings_with_another_signal", || is_probed("URG")),
        ("each_call_stops_where_no_probe_can_ring", || is_stepped(&[], "URG,WINCH")),
        ("each_call_stops_in_an_unknown_program", || is_stepped(&["-DHIDDEN_NUMBERS"], "USR1")),
        ("each_call_stops_without_room_for_a_log", || is_stepped(&["-DNO_RESERVATION"], "USR1")),
        ("a_pipe_is_read_to_the_byte", a_pipe_is_read_to_the_byte),
        ("a_cut_image_is_named", a_cut_image_is_named),
        ("a_killed_loader_keeps_its_calls", a_killed_loader_keeps_its_calls),
        ("forbidden_ptrace_costs_only_the_figures", forbidden_ptrace_costs_only_the_figures),
        ("the_loader_outlives_its_observer", the_loader_outlives_its_observer),
    ];
    let needs = needs::programs(&["gcc"]).and(Group::Other.need("an x86-64 CPU", cfg!(target_arch = "x86_64")));
    tests.into_iter().map(|(name, test)| trial_if(&needs, format!("observer::{name}"), test)).collect()
}

/// As in the loader.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    End,
    Read,
    Pread,
    Skip,
    Map,
    Die,
}

/// A call on the image, as `export` shows it: its name, its offset, and the bytes that it read or mapped.
type Call = (String, u64, u64);

/// An image, with all that the loader must do on reading it.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    calls: Vec<Call>,
    loaded: Vec<u8>,
}

impl Image {
    fn of(kinds: &[Order], last: Order) -> Self {
        let (mut image, mut random) =
            (Self { bytes: vec![0; HEADER_BYTES], ..Self::default() }, fastrand::Rng::with_seed(1));
        for place in 0..ORDERS {
            let length = if place % 500 == 1 { 300_001 } else { random.usize(1..3000) };
            let contents: Vec<_> = std::iter::repeat_with(|| random.alphanumeric() as u8).take(length).collect();
            image.push(kinds[random.usize(..kinds.len())], &contents);
        }
        image.push(last, &[]);
        image
    }

    fn mixed(last: Order) -> Self {
        Self::of(&[Order::Read, Order::Read, Order::Pread, Order::Skip, Order::Map], last)
    }

    fn push(&mut self, order: Order, contents: &[u8]) {
        let (start, length) = (self.bytes.len() as u64, contents.len() as u64);
        self.bytes.extend([order as u64, length].map(u64::to_le_bytes).concat());
        self.bytes.extend(contents);
        let offset = start + 16;
        let (seek, lead) = (("lseek", offset + length, 0), offset % 4096);
        let calls = match order {
            Order::End | Order::Die => vec![],
            Order::Read => vec![("read", offset, length)],
            Order::Pread => vec![seek, ("pread", offset, length)],
            Order::Skip => vec![seek],
            Order::Map => vec![seek, ("mmap", offset - lead, lead + length)],
        };
        let calls = [("read", start, 16)].into_iter().chain(calls);
        self.calls.extend(calls.map(|(name, offset, bytes)| (name.to_owned(), offset, bytes)));
        if order != Order::Skip {
            self.loaded.extend(contents);
        }
    }

    fn bytes_read(&self) -> u64 {
        self.calls.iter().filter(|(name, ..)| name.ends_with("read")).map(|(.., bytes)| bytes).sum()
    }
}

struct Scene {
    sandbox: Sandbox,
    image: Image,
}

impl Scene {
    fn new(image: Image, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let flags = [&BARE, flags, &["-o", "mtcp_restart"]].concat();
        sandbox.compile_with(sandbox.compiler_for("static_loader.c"), "static_loader.c", &flags);
        // A report knows a restart by the name of the program that begins it. Unlike dash, bash keeps signals blocked.
        std::fs::copy(which::which("bash").unwrap(), sandbox.path("dmtcp_restart")).unwrap();
        sandbox.write(IMAGE, &image.bytes);
        let open = format!("exec 7<{IMAGE}; dd bs={HEADER_BYTES} count=1 status=none of=/dev/null <&7");
        sandbox.write("restart.sh", format!("{open}; exec ./mtcp_restart --fd 7"));
        Self { sandbox, image }
    }

    /// `outside` comes before `ckptrace run`, and `inside` after it.
    fn restart(&self, outside: &str, inside: &str) -> Outcome {
        self.sandbox.try_shell(&format!("{outside} ckptrace run -q -o trace -- {inside} ./dmtcp_restart restart.sh"))
    }

    /// Checks that the loader got every byte, and that nothing of the observer stayed on it.
    #[track_caller]
    fn assert_unharmed(&self, outcome: &Outcome) {
        assert!(outcome.status.success(), "{}: {}", outcome.status, outcome.stderr);
        assert!(outcome.stdout.as_bytes() == self.image.loaded, "the loader got other bytes");
        assert_eq!(["TracerPid", "SigPnd", "ShdPnd"].map(|name| status_field(outcome, name)), [0; 3]);
    }

    /// The probe calls for the observer with SIGURG or SIGWINCH, so blocking those chooses the observer's way.
    #[track_caller]
    fn assert_restarts_blocking(&self, signals: &str) {
        let outcome = self.restart("", &format!("env --block-signal={signals}"));
        self.assert_unharmed(&outcome);
        assert_eq!(status_field(&outcome, "SigBlk").count_ones() as usize, signals.split(',').count());
    }

    /// The loader's transfers and seeks in the trace. Checks that they follow one another in time.
    fn calls(&self) -> Vec<Call> {
        let events = self.sandbox.ckptrace(&["export", "trace", "--format", "csv"]).stdout;
        let rows = csv::Reader::from_reader(events.as_bytes()).into_deserialize::<HashMap<String, String>>();
        let is_wanted = |row: &HashMap<String, String>| {
            row["program"].ends_with("/mtcp_restart") && ["read", "pread", "lseek", "mmap"].contains(&&*row["op"])
        };
        let mut end = 0.0;
        let call = |row: HashMap<String, String>| {
            let [start, duration] = ["start_s", "duration_s"].map(|key| row[key].parse::<f64>().unwrap());
            assert!(start + 1e-9 >= end, "{row:?} begins before {end}");
            end = start + duration;
            let [offset, bytes] = ["offset", if row["op"] == "mmap" { "requested" } else { "size" }]
                .map(|key| row[key].parse().unwrap_or(0));
            (row["op"].clone(), offset, bytes)
        };
        rows.map(Result::unwrap).filter(is_wanted).map(call).collect()
    }

    #[track_caller]
    fn assert_calls_are(&self, expected: &[Call]) {
        let seen = self.calls();
        let first_difference = seen.iter().zip(expected).find(|(seen, expected)| seen != expected);
        assert_eq!((first_difference, seen.len()), (None, expected.len()));
    }

    fn reported(&self) -> Value {
        exactly::<1>(&self.sandbox.report("trace")["restarts"])[0].clone()
    }
}

/// A field of the loader's `/proc/self/status`, read as hexadecimal.
fn status_field(outcome: &Outcome, name: &str) -> u64 {
    let value = outcome.stderr.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
    u64::from_str_radix(value.unwrap(), 16).unwrap()
}

/// Checks a restart with the signals `blocked`, and returns how often it was stopped and how many calls it made.
#[track_caller]
fn assert_exact(flags: &[&str], blocked: &str) -> (u64, u64) {
    let scene = Scene::new(Image::mixed(Order::End), flags);
    scene.assert_restarts_blocking(blocked);
    scene.assert_calls_are(&scene.image.calls);
    let restart = scene.reported();
    let [image] = exactly(&restart["images"]);
    assert!(restart["measured"] == true && restart["status"] != "failed", "{restart:#}");
    assert_eq!(image["path"].as_str(), scene.sandbox.path(IMAGE).to_str());
    assert_eq!(image["bytes_read"], scene.image.bytes_read());
    (number(&image["observer_stops"]), scene.image.calls.len() as u64)
}

fn is_probed(blocked: &str) {
    let (stops, calls) = assert_exact(&[], blocked);
    // The probe also rings once a second, so a slow machine has more stops.
    assert!(stops < calls / 20, "{stops} stops for {calls} calls");
}

fn is_stepped(flags: &[&str], blocked: &str) {
    let (stops, calls) = assert_exact(flags, blocked);
    assert!(stops > 2 * calls, "{stops} stops for {calls} calls");
}

/// A compressed image comes through a pipe, in pieces of any size.
fn a_pipe_is_read_to_the_byte() {
    for blocked in ["USR1", "URG,WINCH"] {
        let scene = Scene::new(Image::of(&[Order::Read], Order::End), &[]);
        let script = format!("tail -c +{} {IMAGE} | ./mtcp_restart --fd 0", HEADER_BYTES + 1);
        scene.sandbox.write("restart.sh", script);
        scene.assert_restarts_blocking(blocked);
        assert_eq!(scene.calls().iter().map(|(.., bytes)| bytes).sum::<u64>(), scene.image.bytes_read());
    }
}

fn a_cut_image_is_named() {
    const KEPT_BYTES: usize = 1_000_000;
    for blocked in ["USR1", "URG,WINCH"] {
        let scene = Scene::new(Image::of(&[Order::Read], Order::End), &[]);
        scene.sandbox.write(IMAGE, &scene.image.bytes[..KEPT_BYTES]);
        assert_eq!(scene.restart("", &format!("env --block-signal={blocked}")).status.code(), Some(3));
        let report = scene.sandbox.report("trace");
        let [restart] = exactly(&report["restarts"]);
        assert_eq!((&restart["status"], &restart["exit_status"]), (&"failed".into(), &3.into()));
        assert_eq!(restart["bytes_read"], KEPT_BYTES - HEADER_BYTES);
        assert!(report["warnings"].to_string().contains("cut short"), "{}", report["warnings"]);
    }
}

/// The last calls are then only in the probe's log, in the memory of the dying process.
fn a_killed_loader_keeps_its_calls() {
    let scene = Scene::new(Image::mixed(Order::Die), &[]);
    assert!(!scene.restart("", "").status.success());
    scene.assert_calls_are(&scene.image.calls);
    let restart = scene.reported();
    assert_eq!((&restart["status"], &restart["signal"]), (&"failed".into(), &libc::SIGKILL.into()));
}

fn forbidden_ptrace_costs_only_the_figures() {
    let scene = Scene::new(Image::mixed(Order::End), &[]);
    scene.sandbox.compile("without_ptrace.c", &[]);
    scene.assert_unharmed(&scene.restart("./without_ptrace", ""));
    let restart = scene.reported();
    assert_eq!(restart["measured"], false);
    assert!(restart["reason"].as_str().unwrap().contains("ptrace is forbidden"), "{restart:#}");
}

/// The observer is killed before its first step, then before its second, and so on until it gets through.
fn the_loader_outlives_its_observer() {
    let scene = Scene::new(Image::of(&[Order::Read], Order::End), &[]);
    scene.sandbox.compile("mortal_observer.c", &["-shared", "-fPIC"]);
    let gets_through = |steps: &u32| {
        scene.sandbox.shell("rm -rf trace");
        let mortal = format!("OBSERVER_STEPS={steps} LD_PRELOAD=$PWD/mortal_observer");
        scene.assert_unharmed(&scene.restart(&mortal, ""));
        std::fs::remove_file(scene.sandbox.path("died")).is_err()
    };
    // It attaches, plants two probes, sets up the log and detaches.
    let steps = (0..200).find(gets_through).expect("the observer needs few steps");
    assert!(steps > 12, "{steps} steps");
    scene.assert_calls_are(&scene.image.calls);
}

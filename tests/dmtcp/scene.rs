//! A sandbox with one DMTCP, and checks of a report against what the job's script measured for itself.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::support::tools::{Dmtcp, Mana, Mpi};
use crate::support::{Outcome, Sandbox, in_repository, list, number, real};

pub const STEPS: &str = include_str!("steps.sh");

pub struct Scene<'a> {
    pub sandbox: Sandbox,
    bins: Vec<&'a Path>,
    /// Test hosts to play on, if any.
    hosts: Option<u32>,
}

/// What `stat` and `zcat -f` say of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub stored: u64,
    pub logical: u64,
}

impl<'a> Scene<'a> {
    /// With a `./stepper` of one process.
    pub fn single(dmtcp: &'a Dmtcp) -> Self {
        let sandbox = Sandbox::new();
        // DMTCP's libraries need the C library that they were built with, so never an older one.
        sandbox.compile_with(sandbox.compiler_for("stepper.c"), "stepper.c", &[]);
        Self { sandbox, bins: vec![&dmtcp.bin], hosts: None }
    }

    pub fn single_on_hosts(dmtcp: &'a Dmtcp, hosts: u32) -> Self {
        Self { hosts: Some(hosts), ..Self::single(dmtcp) }
    }

    /// With MPICH, and a `./stepper` that uses it.
    pub fn parallel(dmtcp: &'a Dmtcp) -> Self {
        Self::with_mpi(dmtcp, Mpi::mpich().unwrap(), None)
    }

    pub fn with_mpi(dmtcp: &'a Dmtcp, mpi: &'a Mpi, hosts: Option<u32>) -> Self {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, "stepper.c", &["-DWITH_MPI"]);
        Self { sandbox, bins: vec![&dmtcp.bin, &mpi.bin], hosts }
    }

    /// With MANA in place of DMTCP, and the habits of `mana_habits.c`.
    pub fn under(mana: &'a Mana) -> Self {
        let (sandbox, habits) = (Sandbox::new(), in_repository("tests/programs/mana_habits.c"));
        mana.mpi.compile(&sandbox, "stepper.c", &["-DWITH_MPI", habits.to_str().unwrap()]);
        Self { sandbox, bins: vec![&mana.bin, &mana.mpi.bin], hosts: None }
    }

    /// Runs `script` with the functions of `steps.sh`.
    #[track_caller]
    pub fn play(&self, script: &str) -> Outcome {
        let script = format!("{STEPS}\n{script}");
        match self.hosts {
            Some(hosts) => self.sandbox.job_on_hosts(hosts, &self.bins, &script),
            None => self.sandbox.job(&self.bins, &script),
        }
    }

    /// What the script's `report NAME` saved.
    pub fn report(&self, name: &str) -> Value {
        serde_json::from_str(&self.sandbox.read(&format!("{name}.json"))).unwrap()
    }

    /// What the script's `measure NAME` saved, by path.
    pub fn sizes(&self, name: &str) -> BTreeMap<String, Size> {
        let parse = |line: &str| {
            let [logical, stored, path] = line.rsplitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            (path.into(), Size { stored: stored.parse().unwrap(), logical: logical.parse().unwrap() })
        };
        self.sandbox.read(&format!("{name}.sizes")).lines().map(parse).collect()
    }

    /// Checks that `checkpoint` is complete, and wrote exactly the images of `measure NAME`.
    #[track_caller]
    pub fn assert_written(&self, checkpoint: &Value, name: &str) {
        let sizes = self.sizes(name);
        let size =
            |image: &Value| Size { stored: number(&image["stored_bytes"]), logical: number(&image["logical_bytes"]) };
        assert_eq!(by_path(checkpoint, size), sizes);
        assert_eq!(checkpoint["complete"], true, "{}", checkpoint["problems"]);
        assert_eq!(checkpoint["stored_bytes"], sizes.values().map(|size| size.stored).sum::<u64>());
        assert!(real(&checkpoint["duration_s"]) > 0.0);
        phases(checkpoint);
        for image in list(&checkpoint["images"]) {
            assert_eq!(image["stored_measured"], true);
            assert_eq!(burst_bytes(image), [8192, size(image).logical - 8192]);
        }
    }

    #[track_caller]
    pub fn assert_restored(&self, restart: &Value, name: &str) {
        self.assert_read(restart, name);
        assert_eq!(restart["status"], "restored");
        phases(restart);
    }

    /// Checks that `restart` was observed, and read the whole of each image of `measure NAME`.
    #[track_caller]
    pub fn assert_read(&self, restart: &Value, name: &str) {
        let sizes = self.sizes(name);
        assert_eq!(restart["measured"], true, "{}", restart["reason"]);
        assert!(real(&restart["duration_s"]) > 0.0);
        assert!(by_path(restart, |_| ()).keys().eq(sizes.keys()));
        for image in list(&restart["images"]) {
            let (size, bursts) = (sizes[image["path"].as_str().unwrap()], burst_bytes(image));
            // Before it reads the header in earnest, DMTCP probes the format with at most a page and a byte.
            let is_probed = |bytes: u64, size: u64| (size..=size + 4097).contains(&bytes);
            assert_eq!((&image["measured"], bursts.len()), (&true.into(), 2));
            assert!(is_probed(bursts.iter().sum(), size.logical), "{bursts:?} of {size:?}");
            assert!(is_probed(number(&image["bytes_read"]), size.stored), "{} of {size:?}", image["bytes_read"]);
        }
    }

    /// Checks that each rank's writes to its `out-RANK` are all in the report, and none twice.
    #[track_caller]
    pub fn assert_steps(&self, report: &Value, ranks: u64, steps: u64) {
        for name in (0..ranks).map(|rank| format!("out-{rank}")) {
            let file = self.sandbox.file(report, &name);
            assert_eq!(self.sandbox.size(&name), steps * 1000);
            assert_eq!((number(&file["writes"]), number(&file["bytes_written"])), (steps, steps * 1000), "{name}");
        }
    }
}

/// The `part` of each image of a checkpoint or restart.
pub fn by_path<T>(whole: &Value, part: impl Fn(&Value) -> T) -> BTreeMap<String, T> {
    let images = list(&whole["images"]);
    let parts: BTreeMap<_, _> =
        images.iter().map(|image| (image["path"].as_str().unwrap().into(), part(image))).collect();
    assert_eq!(parts.len(), images.len(), "an image is listed twice");
    parts
}

/// The phases of a checkpoint or a restart. Checks that they add up, and that little is unexplained.
#[track_caller]
pub fn phases(whole: &Value) -> BTreeMap<String, f64> {
    let entry = |phase: &Value| (phase["name"].as_str().unwrap().to_owned(), real(&phase["seconds"]));
    let phases: BTreeMap<_, _> = list(&whole["phases"]).iter().map(entry).collect();
    let total = whole["pause_s"].as_f64().or(whole["until_running_s"].as_f64()).unwrap_or(0.0);
    assert!((phases.values().sum::<f64>() - total).abs() < 1e-6, "{phases:?} of {total} s");
    assert!(phases.values().all(|&seconds| seconds >= 0.0), "{phases:?}");
    assert!(phases.get("other").is_none_or(|&other| other <= total / 10.0), "{phases:?}");
    phases
}

fn burst_bytes(image: &Value) -> Vec<u64> {
    list(&image["bursts"]).iter().map(|burst| number(&burst["bytes"])).collect()
}

/// The entries of a list that must have exactly `N`.
#[track_caller]
pub fn exactly<const N: usize>(entries: &Value) -> &[Value; N] {
    list(entries).try_into().unwrap_or_else(|_| panic!("expected {N} entries: {entries:#}"))
}

#[track_caller]
pub fn assert_nothing_lost(report: &Value) {
    let incomplete: Vec<_> = list(&report["processes"]).iter().filter(|entry| entry["state"] == "incomplete").collect();
    assert_eq!(report["incomplete_processes"], 0, "{incomplete:#?}");
    let losers: Vec<_> = list(&report["processes"]).iter().filter(|entry| entry["lost_events"] != 0).collect();
    assert_eq!(report["lost_events"], 0, "{losers:#?}");
    assert_eq!(report["warnings"], serde_json::json!([]));
}

/// Checks the roles of a job of `ranks` ranks on one node against the programs that DMTCP named the images after.
#[track_caller]
pub fn assert_roles(whole: &Value, ranks: u64) {
    let images = by_path(whole, |image| (image["role"].as_str().unwrap().to_owned(), image["rank"].as_u64()));
    // Hydra starts the ranks in order, and DMTCP's virtual pids, which are in the names, rise.
    let mut next_rank = 0..;
    for (path, (role, rank)) in &images {
        let expected = match path {
            _ if path.contains("/ckpt_mpiexec") => ("launcher", None),
            _ if path.contains("/ckpt_hydra_pmi_proxy") => ("proxy", None),
            _ => ("rank", next_rank.next()),
        };
        assert_eq!((role.as_str(), *rank), expected, "{path}");
    }
    assert_eq!((next_rank.start, images.len() as u64), (ranks, ranks + 2));
}

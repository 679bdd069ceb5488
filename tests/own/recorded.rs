//! The recorded traces of real programs that are too large to install for each test run.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::each;
use super::real::assert_counted;
use crate::support::{Sandbox, in_repository, list, real, trial_if};

const PROGRAMS: [&str; 10] =
    ["adios", "torch", "dcp", "dcp-async", "torchrun", "orbax", "orbax-async", "lammps", "gromacs", "h5py-open"];

pub fn tests() -> Vec<Trial> {
    let needs = crate::support::needs::programs(&["tar", "xz"]);
    PROGRAMS
        .map(|name| trial_if(&needs, format!("own::recorded::{name}"), move || agrees_with_the_program(name)))
        .into()
}

fn agrees_with_the_program(name: &str) {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("tar xJf '{}'", in_repository(&format!("tests/fixtures/own/{name}.tar.xz")).display()));
    let truth: Vec<Value> = sandbox.read("truth").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let report = sandbox.report("trace");
    assert_counted(name, &report, &truth);
    let is_background = name.ends_with("async");
    assert_eq!(each(&report, "background"), json!(vec![is_background; truth.len()]));
    for (checkpoint, save) in list(&report["checkpoints"]).iter().zip(&truth) {
        match save["pause_s"].as_f64() {
            _ if is_background => assert_eq!(checkpoint["pause_s"], Value::Null),
            // The ranks plan the save by messages before they open a file, and that time is not seen.
            Some(due) if name == "torchrun" => assert!((due / 2.0..=due).contains(&real(&checkpoint["pause_s"]))),
            Some(due) => {
                assert!((real(&checkpoint["pause_s"]) - due).abs() <= (due / 5.0).max(0.02), "{save} {checkpoint}")
            }
            None => assert!(real(&checkpoint["pause_s"]) > 0.0),
        }
    }
}

//! The structure checks, held against each format's real loader.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Sandbox, in_repository, list, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let libraries = [
        ("hdf5", "h5py"),
        ("netcdf", "netCDF4"),
        ("npy", "numpy"),
        ("zip", "numpy"),
        ("gzip", "numpy"),
        ("safetensors", "safetensors"),
    ];
    let cut = libraries.map(|(format, package)| {
        trial_if(needs::python(package), format!("verify::formats::cut_{format}"), move || cut_files(format))
    });
    let killed = [libraries[0], libraries[1]].map(|(format, package)| {
        trial_if(needs::python(package), format!("verify::formats::killed_{format}"), move || killed_writers(format))
    });
    cut.into_iter().chain(killed).collect()
}

/// For each file that the script makes: its name, whether its loader reads all of it, and its check.
fn compared(arguments: &str) -> Vec<(String, bool, Value)> {
    let sandbox = Sandbox::new();
    let made = sandbox.shell(&format!("python3 '{}' {arguments}", in_repository("tests/verify/formats.py").display()));
    let loads: BTreeMap<String, bool> = serde_json::from_str(&made.stdout).unwrap();
    let outcome = sandbox.try_ckptrace(&["verify", ".", "--checkpoint-files", "*", "--format", "json"]);
    let verdict: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let with_check = |(name, loads): (String, bool)| {
        let is_its =
            |check: &&Value| check["name"] == "structure" && check["path"].as_str() == sandbox.path(&name).to_str();
        let check = list(&verdict["checks"]).iter().find(is_its).unwrap_or_else(|| panic!("{name} was not checked"));
        (name, loads, check.clone())
    };
    loads.into_iter().map(with_check).collect()
}

fn cut_files(format: &str) {
    let files = compared(&format!("{format} 1 12"));
    assert!(files.iter().any(|file| file.1) && files.iter().any(|file| !file.1));
    for (name, loads, check) in files {
        assert_eq!(check["status"], if loads { "pass" } else { "fail" }, "{name}: {check}");
    }
}

fn killed_writers(format: &str) {
    for (name, loads, check) in compared(&format!("killed-{format}")) {
        // A classic netCDF file that was synced is just like one that was closed there.
        let is_as_if_closed = name.starts_with("NETCDF3") && name.ends_with("-flushed.nc");
        assert_eq!(check["status"] == "pass", loads || is_as_if_closed, "{name}: {check}");
        assert!(check["status"] != "not_checked" || check["doubt"] == true, "{name}: {check}");
        let is_refused = name.ends_with("-unflushed.h5") || name.starts_with("latest") && !loads;
        assert_eq!(check["status"] == "fail", is_refused, "{name}: {check}");
    }
}

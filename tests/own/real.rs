//! Real programs, judged by their own clocks and loaders, and by `stat`.

use std::path::PathBuf;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::{each, has_finding};
use crate::support::needs::{self, Group};
use crate::support::{Sandbox, in_repository, list, number, real, seeds, trial_if};

/// The names that `train.py` takes, each with the Python module that it needs.
const LIBRARIES: [(&str, &str); 11] = [
    ("h5py", "h5py"),
    ("h5py-open", "h5py"),
    ("netcdf", "netCDF4"),
    ("netcdf-levels", "netCDF4"),
    ("safetensors", "safetensors"),
    ("adios", "adios2"),
    ("torch", "torch"),
    ("dcp", "torch"),
    ("dcp-async", "torch"),
    ("orbax", "orbax"),
    ("orbax-async", "orbax"),
];
/// Lets Debian's Open MPI, which LAMMPS is built with, run on a loopback network.
const SETUP: &str = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader \
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_if_base_retain_loopback=1 PMIX_MCA_if_base_retain_loopback=1 \
    PYTHONDONTWRITEBYTECODE=1 STEP_S=0.5";

/// The `bin` of a Python that has the large libraries.
fn bin() -> PathBuf {
    std::env::var_os("REAL_PYTHON_ROOT").map(|root| PathBuf::from(root).join("bin")).unwrap_or_default()
}

pub fn tests() -> Vec<Trial> {
    let has = |module: &str| match module {
        "h5py" | "netCDF4" | "safetensors" => needs::python(module),
        _ => Group::RealPrograms.need(format!("{module} in REAL_PYTHON_ROOT"), bin().join("torchrun").is_file()),
    };
    let trial = |needs: needs::Needs, name: &str, test: Box<dyn Fn() + Send>| {
        trial_if(needs.and(needs::namespaces()), format!("own::real::{name}"), test)
    };
    let mut tests = Vec::new();
    for (library, module) in LIBRARIES {
        tests.push(trial(has(module), &format!("{library}::is_measured"), Box::new(move || is_measured(library))));
        for seed in seeds(1) {
            tests.push(trial(
                has(module),
                &format!("{library}::killed::seed_{seed}"),
                Box::new(move || library_is_killed(library, seed)),
            ));
        }
    }
    let program = |name| Group::RealPrograms.programs(&[name]);
    for seed in seeds(1) {
        tests.push(trial(
            program("lmp"),
            &format!("lammps::killed::seed_{seed}"),
            Box::new(move || lammps_is_killed(seed)),
        ));
        tests.push(trial(
            program("gmx"),
            &format!("gromacs::killed::seed_{seed}"),
            Box::new(move || gromacs_is_killed(seed)),
        ));
    }
    tests.extend([
        trial(program("lmp"), "lammps::is_measured", Box::new(lammps_is_measured)),
        trial(program("gmx"), "gromacs::is_measured", Box::new(gromacs_is_measured)),
        trial(has("torch"), "torchrun_has_ranks", Box::new(torchrun_has_ranks)),
        trial(needs::programs(&["gcc", "tar", "fio", "python3"]), "others_take_none", Box::new(others_take_none)),
    ]);
    tests
}

/// Runs `script`, in which `$REAL` is the folder of the programs. Its host keeps the name of this one.
fn run(sandbox: &Sandbox, script: &str) {
    let (real, host) = (in_repository("tests/programs/real"), nix::unistd::gethostname().unwrap());
    let bins = [bin()];
    let bins: Vec<_> = bins.iter().filter(|bin| bin.is_dir()).map(PathBuf::as_path).collect();
    sandbox.job(&bins, &format!("{SETUP} REAL='{}'\nhostname '{}'\n{script}", real.display(), host.display()));
}

fn truth(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("truth").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Sets `report` beside the lines that `train.py` printed.
pub fn assert_counted(library: &str, report: &Value, truth: &[Value]) {
    let total = |save: &Value| save["sizes"].as_object().unwrap().values().map(number).sum::<u64>();
    let mut sizes: Vec<_> = truth.iter().map(total).collect();
    if library == "h5py-open" {
        (1..sizes.len()).rev().for_each(|place| sizes[place] -= sizes[place - 1]);
    }
    assert_eq!(each(report, "stored_bytes"), json!(sizes), "{library}");
    assert_eq!(each(report, "complete"), json!(vec![true; truth.len()]), "{library}");
    assert_eq!(has_finding(report, "redundant_requests"), library == "netcdf-levels", "{library}");
}

fn is_measured(library: &str) {
    let sandbox = Sandbox::new();
    run(&sandbox, &format!("ckptrace run -o trace -- python3 $REAL/train.py {library} 4 >truth"));
    let (report, truth) = (sandbox.report("trace"), truth(&sandbox));
    assert_counted(library, &report, &truth);
    assert_eq!(each(&report, "on_disk"), json!(["whole", "whole", "whole", "whole"]));
    for (checkpoint, save) in list(&report["checkpoints"]).iter().zip(&truth) {
        println!(
            "{library}: a pause of {} by the trace, and of {} by the program",
            checkpoint["pause_s"], save["pause_s"]
        );
        // How close the two are depends on the machine's load.
        assert!(library.ends_with("async") || real(&checkpoint["pause_s"]) <= real(&save["pause_s"]) + 1e-3);
    }
    if library != "h5py-open" {
        run(&sandbox, &format!("ckptrace run -o trace -- python3 $REAL/train.py {library} 4 resume"));
        let restarts = &sandbox.report("trace")["restarts"];
        assert_eq!((list(restarts).len(), &restarts[0]["generation"]), (1, &json!(4)));
    }
}

/// Returns the newest checkpoint that `status` takes for whole, once `verify` is seen to agree.
fn newest_whole(sandbox: &Sandbox) -> Option<u64> {
    let json = |arguments: &[&str]| -> Value {
        serde_json::from_str(&sandbox.try_ckptrace(&[arguments, &["--format", "json"]].concat()).stdout).unwrap()
    };
    let (status, verdict) = (json(&["status", "trace"]), json(&["verify", ".", "--trace", "trace"]));
    let sound = list(&verdict["checkpoints"]).iter().find(|checkpoint| checkpoint["ok"] == true);
    let whole = status["whole_checkpoint"]["generation"].as_u64();
    assert_eq!(sound.and_then(|sound| sound["generation"].as_u64()), whole, "{status:#} {verdict:#}");
    whole
}

fn library_is_killed(library: &str, seed: u64) {
    let sandbox = Sandbox::new();
    let mebibytes = if library == "netcdf-levels" { 8 } else { 64 };
    run(
        &sandbox,
        &format!(
            "export MEBIBYTES={mebibytes}
            python3 $REAL/kill_in_save.py {seed} truth 3 ckptrace run -o trace -- python3 $REAL/train.py {library} 5
            python3 $REAL/train.py {library} 5 load >loads"
        ),
    );
    let loads: Vec<u64> = serde_json::from_str(sandbox.read("loads").lines().last().unwrap()).unwrap();
    let (whole, returned) = (newest_whole(&sandbox), truth(&sandbox).len() as u64);
    println!("{library}: {returned} saves returned, {loads:?} load, and {whole:?} is the newest whole one");
    assert!(whole.is_none_or(|whole| loads.contains(&whole)));
    // A kill while HDF5 rewrites its index may spoil all steps, and the trace cannot tell whether it has.
    assert!(whole >= Some(returned) || library == "h5py-open" && whole.is_none());
}

const MELT: &str = "lmp -in $REAL/melt.in -var cells";

fn lammps_is_measured() {
    for (launcher, names, files) in [
        ("", "melt.*", &["melt.#"][..]),
        ("/usr/bin/mpiexec --oversubscribe -n 2", "melt.%.*", &["melt.base.#", "melt.0.#", "melt.1.#"]),
    ] {
        let sandbox = Sandbox::new();
        run(&sandbox, &format!("ckptrace run -o trace -- {launcher} {MELT} 12 -var names '{names}'"));
        let size =
            |step: u32| files.iter().map(|name| sandbox.size(&name.replace('#', &step.to_string()))).sum::<u64>();
        assert_eq!(each(&sandbox.report("trace"), "stored_bytes"), json!([100, 200, 300, 400].map(size)));
    }
}

fn lammps_is_killed(seed: u64) {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        &format!(
            "python3 $REAL/kill_in_save.py {seed} 'melt.[0-9]*' 2 ckptrace run -o trace -- {MELT} 24 -var names 'melt.*'
            for step in 1 2 3 4; do
                if echo read_restart melt.${{step}}00 | timeout 20 lmp -log none >&2; then echo $step; fi
            done >loads"
        ),
    );
    let (whole, loads) = (newest_whole(&sandbox), sandbox.read("loads"));
    println!("lammps: {loads:?} load, and {whole:?} is the newest whole one");
    assert!(whole.is_some_and(|whole| whole >= 2 && loads.contains(&whole.to_string())));
}

fn gromacs_is_measured() {
    let sandbox = Sandbox::new();
    run(&sandbox, "bash $REAL/water.sh; ckptrace run -o trace -- gmx -quiet mdrun -nt 1 -cpt 0.02");
    let (report, logged) = (sandbox.report("trace"), sandbox.read("md.log").matches("Writing checkpoint").count());
    assert_eq!(each(&report, "stored_bytes"), json!(vec![sandbox.size("state.cpt"); logged]));
    assert_eq!(newest_whole(&sandbox), Some(logged as u64));
}

fn gromacs_is_killed(seed: u64) {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        &format!(
            "bash $REAL/water.sh
            python3 $REAL/kill_in_save.py {seed} 'state_step*' 2 ckptrace run -o trace -- gmx -quiet mdrun -nt 1 -cpt 0.01 -cpnum
            for file in $(ls -v state_step*); do if gmx -quiet check -f $file >&2; then echo 1; else echo 0; fi; done >loads"
        ),
    );
    let (whole, loads) = (newest_whole(&sandbox), sandbox.read("loads"));
    println!("gromacs: {loads:?} load, and {whole:?} is the newest whole one");
    assert!(whole.is_some_and(|whole| whole >= 2 && loads.lines().nth(whole as usize - 1) == Some("1")));
}

fn torchrun_has_ranks() {
    for launcher in ["", "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=0"] {
        let sandbox = Sandbox::new();
        let job = "torchrun --nproc-per-node 2 --master-addr 127.0.0.1 $REAL/train.py dcp 3";
        run(&sandbox, &format!("GLOO_SOCKET_IFNAME=lo ckptrace run -o trace -- env {launcher} {job} >truth"));
        let report = sandbox.report("trace");
        assert_counted("dcp", &report, &truth(&sandbox));
        let ranks = list(&report["processes"]).iter().filter(|process| process["role"] == "rank");
        let mut ranks: Vec<_> = ranks.map(|process| number(&process["rank"])).collect();
        ranks.sort_unstable();
        assert_eq!(ranks, [0, 1], "{launcher}");
    }
}

fn others_take_none() {
    for script in [
        "for n in 1 2 3 4; do (echo \"int t[9000] = {$n};\"; cat $REAL/../grower.c) >checkpoint$n.c; gcc -O2 -g -w -save-temps checkpoint$n.c -o restart$n; done",
        "for n in 1 2 3; do head -c 2M /dev/urandom >model_$n.pt.in; done; tar czf a.tgz --transform s/.in$// *.in; tar xzf a.tgz; python3 -m tarfile -e a.tgz copy",
        "fio --name=a --nrfiles=3 --size=24M --rw=randrw --loops=3 --thinktime=50",
        "fio --name=b --size=4M --rw=write --loops=4 --bs=1M --thinktime=300ms --thinktime_blocks=4 --fsync_on_close=1",
        "for n in 1 2 3 4; do sleep 0.2; seq 99999 >>run.log; seq 99999 >>journal; done",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("job", script);
        run(&sandbox, "ckptrace run -o trace -- bash -e job");
        let report = sandbox.report("trace");
        assert_eq!([&report["checkpoints"], &report["restarts"]], [&json!([]); 2], "{script}");
    }
}

//! An MPI library is followed however the program comes by it.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::losses::assert_whole;
use crate::support::needs::{self, Group};
use crate::support::tools::Mpi;
use crate::support::{Sandbox, in_repository, trial_if};

#[derive(Clone, Copy)]
struct Way {
    name: &'static str,
    /// For `mpi_plugin.c`.
    flags: &'static str,
    command: &'static str,
}

const WAYS: [Way; 13] = [
    Way { name: "linked_lazily", flags: "-DWITH_MAIN -Wl,-z,lazy", command: "./mpi_plugin" },
    Way { name: "linked_eagerly", flags: "-DWITH_MAIN -fno-plt -Wl,-z,now,-z,relro", command: "./mpi_plugin" },
    Way { name: "linked_and_looked_up", flags: "-DWITH_MAIN -DBY_DLSYM -no-pie", command: "./mpi_plugin" },
    Way { name: "local_lazy", flags: "", command: "./loader local_lazy" },
    Way { name: "local_now", flags: "-fno-plt -Wl,-z,now,-z,relro", command: "./loader local_now" },
    Way { name: "global_lazy", flags: "", command: "./loader global_lazy" },
    Way { name: "global_now", flags: "", command: "./loader global_now" },
    Way { name: "looked_up_on_a_handle", flags: "-DBY_DLSYM", command: "./loader local_lazy" },
    Way { name: "closed_and_loaded_again", flags: "", command: "./loader used_after_reload" },
    Way { name: "profiler_linked", flags: "-DWITH_MAIN ./profiler.so", command: "./mpi_plugin" },
    Way { name: "profiler_in_a_plugin", flags: "./profiler.so", command: "./loader local_now" },
    Way {
        name: "profiler_before_the_tracer",
        flags: "-DWITH_MAIN",
        command: "sh -c 'LD_PRELOAD=./profiler.so:$LD_PRELOAD exec ./mpi_plugin'",
    },
    Way {
        name: "profiler_after_the_tracer",
        flags: "-DWITH_MAIN",
        command: "sh -c 'LD_PRELOAD=$LD_PRELOAD:./profiler.so exec ./mpi_plugin'",
    },
];

pub fn tests() -> Vec<Trial> {
    let mut trials = Vec::new();
    let libraries = needs::each_mpi();
    for ((library, mpi, has_mpi), way) in libraries.iter().flat_map(|library| WAYS.map(|way| (library.clone(), way))) {
        let name = format!("mpi::loading::{}::{library}", way.name);
        trials.push(trial_if(has_mpi.and(needs::programs(&["gcc"])), name, move || is_followed(mpi.unwrap(), way)));
    }
    // Before version 4, MPICH has no functions with 64-bit counts.
    let old = Mpi::find(|mpi| mpi.is_mpich && mpi.version.starts_with("3."));
    let old = ("mpich_3", old, Group::Mpich3.need("a working MPICH 3 in MPI_ROOTS", old.is_some()));
    let has_mpi4py = needs::python("mpi4py");
    for (library, mpi, has_mpi) in libraries.into_iter().chain([old]) {
        let name = format!("mpi::loading::mpi4py_writes_its_file::{library}");
        trials.push(trial_if(has_mpi.and(&has_mpi4py), name, move || mpi4py_writes_its_file(mpi.unwrap())));
    }
    trials
}

fn is_followed(mpi: &Mpi, way: Way) {
    let (sandbox, is_profiled) = (Sandbox::new(), way.name.starts_with("profiler"));
    if is_profiled {
        mpi.compile(&sandbox, "mpi_profiler.c", &["-shared", "-fPIC", "-o", "profiler.so"]);
    }
    let mut flags: Vec<_> = ["-Wl,--no-as-needed", "-ldl"].into_iter().chain(way.flags.split_whitespace()).collect();
    if !flags.contains(&"-DWITH_MAIN") {
        flags.extend(["-shared", "-fPIC", "-o", "plugin.so"]);
        sandbox.compile("loader.c", &["-ldl"]);
    }
    mpi.compile(&sandbox, "mpi_plugin.c", &flags);

    for launch in ["ckptrace run -q -o trace --", r#"eval "$(ckptrace env -o trace)";"#] {
        sandbox.job(&[&mpi.bin], &format!("rm -rf trace shared profiled; {launch} mpiexec -n 2 {}", way.command));
        let report = sandbox.report("trace");
        assert_whole(&report);
        let file = sandbox.file(&report, "shared");
        let layer = &file["mpi_io"];
        assert_eq!([&sandbox.size("shared").into(), &file["bytes_written"], &layer["bytes_written"]], [8000; 3]);
        assert_eq!([&layer["collective_writes"], &layer["opens"]], [2, 2]);
        for rank in 0..2 {
            // Init, open, write, close and barrier, each once.
            let ticks: Vec<_> = sandbox.transfers(&format!("own-{rank}")).iter().map(|seen| seen.ticks.0).collect();
            assert_eq!(ticks, [5], "{launch}");
        }
        assert!(!is_profiled || sandbox.size("profiled") == 2 * 2);
    }
}

fn mpi4py_writes_its_file(mpi: &Mpi) {
    let (sandbox, program) = (Sandbox::new(), in_repository("tests/programs/mpi4py_write.py"));
    let job =
        format!("mpiexec -n 2 env LD_LIBRARY_PATH='{}/../lib' python3 '{}'", mpi.bin.display(), program.display());
    for launch in ["", "ckptrace run -q -o trace --"] {
        sandbox.job(&[&mpi.bin], &format!("rm -f shared; {launch} {job}"));
        assert_eq!(sandbox.read("shared"), "a".repeat(1000) + &"b".repeat(1000));
    }
    let report = sandbox.report("trace");
    let file = sandbox.file(&report, "shared");
    assert_eq!([&file["bytes_written"], &file["mpi_io"]["bytes_written"]], [2000; 2]);
    assert_eq!(file["mpi_io"]["ranks"], json!([0, 1]));
}

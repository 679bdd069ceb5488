//! Ranks, ticks and MPI-IO, under MPICH and Open MPI.

mod loading;

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::needs::{self, Group, Needs};
use crate::support::tools::Mpi;
use crate::support::witness::{STRACE, assert_agrees};
use crate::support::{Sandbox, list, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = loading::tests();
    for (library, mpi, has_mpi) in needs::each_mpi() {
        let mut add = |name: &str, more: Needs, test: fn(&Mpi)| {
            trials.push(trial_if(has_mpi.and(more), format!("mpi::{name}::{library}"), move || test(mpi.unwrap())));
        };
        add("both_layers_are_exact", needs::programs(&["strace"]), both_layers_are_exact);
        let fortran = Group::Mpi.need(format!("a working mpif90 of {library}"), mpi.is_some_and(Mpi::has_fortran));
        add("fortran_is_seen_and_unharmed", fortran, fortran_is_seen_and_unharmed);
    }
    trials
}

const BLOCK: u64 = 1 << 16;

fn both_layers_are_exact(mpi: &Mpi) {
    let sandbox = Sandbox::new();
    mpi.compile(&sandbox, "mpi_io.c", &[]);
    sandbox.job(&[&mpi.bin], &format!("{STRACE} ckptrace run -o trace -- mpiexec -n 4 ./mpi_io"));
    let report = sandbox.report("trace");
    assert_agrees(&sandbox, &report);
    assert_eq!(report["ranks"], json!([0, 1, 2, 3]));

    let file = sandbox.file(&report, "shared");
    let layer = &file["mpi_io"];
    assert_eq!(
        [sandbox.size("shared"), number(&file["bytes_written"]), number(&layer["bytes_written"])],
        [12 * BLOCK; 3]
    );
    assert_eq!(layer["bytes_read"], 4 * (BLOCK + 100));
    let counts = ["writes", "reads", "collective_writes", "collective_reads", "nonblocking", "opens", "syncs"];
    assert_eq!(counts.map(|key| number(&layer[key])), [12, 8, 4, 4, 4, 4, 4]);
    assert_eq!(layer["ranks"], report["ranks"]);
    // The nonblocking write may reach the kernel after its call has returned.
    assert!(number(&layer["posix"]["bytes_written"]) >= 8 * BLOCK);
    assert_eq!(layer["posix"]["bytes_read"], file["bytes_read"]);

    for rank in 0..4 {
        assert_eq!(sandbox.file(&report, &format!("r{rank}"))["ranks"], json!([rank]));
        // The program has made 13 calls that count, and then an open.
        let ticks: Vec<_> = sandbox.transfers(&format!("r{rank}")).iter().map(|seen| seen.ticks).collect();
        assert_eq!(ticks, [(13, 2), (13, 3)]);
    }
    assert_eq!(list(&report["processes"]).iter().filter(|process| process["role"] == "rank").count(), 4);
}

fn fortran_is_seen_and_unharmed(mpi: &Mpi) {
    let sandbox = Sandbox::new();
    mpi.compile(&sandbox, "mpi_records.f90", &["-w"]);
    let outcome = sandbox.job(&[&mpi.bin], "ckptrace run -o trace -- mpiexec -n 2 ./mpi_records | sort");
    assert_eq!(outcome.stdout, " 0 0 0 0 0 0 0\n 1 0 0 0 0 0 0\n");
    let report = sandbox.report("trace");
    for rank in 0..2 {
        let name = format!("record{rank}");
        let file = sandbox.file(&report, &name);
        assert_eq!([number(&file["bytes_written"]), sandbox.size(&name)], [4 + 4000 + 4; 2]);
        assert_eq!((&file["ranks"], number(&file["first_tick"])), (&json!([rank]), 1));
    }
    let shared = sandbox.file(&report, "shared");
    assert_eq!([&shared["bytes_written"], &shared["mpi_io"]["bytes_written"]], [8000; 2]);
}

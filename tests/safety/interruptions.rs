//! Hooks that are interrupted, or never return.

use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::{list, number};

pub fn tests() -> Vec<Trial> {
    trials![
        handlers_that_write_lose_nothing: ["gcc"],
        a_jump_out_of_a_hook_costs_one_counted_event: ["gcc"],
        a_handler_may_fork: ["gcc"],
        a_cancelled_thread_cleans_up: ["gcc"],
    ]
}

fn handlers_that_write_lose_nothing() {
    let case = Case::whole("hazards", "handlers");
    assert!(case.printed()[0] > 100);
    assert_eq!([case.count("handled", "writes"), case.count("data", "writes")], [case.printed()[0], 300_000]);
}

fn a_jump_out_of_a_hook_costs_one_counted_event() {
    let case = Case::run("hazards", "jumps");
    let size = case.sandbox.size("data");
    let missing = size - case.count("data", "bytes_written");
    assert!(missing <= case.lost() && case.lost() <= case.printed()[0], "{missing} missing, {} lost", case.lost());
    assert_eq!(case.sandbox.places("data").last(), Some(&(size - 7, 7)));
    case.assert_written_as_on_disk("after");
}

fn a_handler_may_fork() {
    let case = Case::run("hazards", "forks_in_handlers");
    let (size, kept) = (case.sandbox.size("data"), case.count("data", "bytes_written"));
    // Each of the 300 children may finish one write, and may count that one as lost.
    assert!(kept <= size && size - kept <= case.lost() && case.lost() <= 300, "{kept} of {size}, {} lost", case.lost());
    let parent = list(&case.report["processes"]).iter().find(|process| process["origin"] != "fork").unwrap();
    let by_parent = case.sandbox.transfers("data").iter().filter(|seen| parent["pid"] == seen.pid).count() as u64;
    assert_eq!((by_parent, number(&parent["lost_events"])), (case.printed()[0], 0));
}

fn a_cancelled_thread_cleans_up() {
    // With exceptions, the cleanup handler runs only if the unwinder gets through the tracer's frames.
    for flags in ["-fexceptions", "-fno-exceptions"] {
        let case = Case::try_run("hazards", "cancels", &[flags]);
        assert!(case.outcome.status.success(), "{:?}", case.outcome);
        assert_eq!([case.sandbox.size("data"), case.count("data", "bytes_written")], [2 * (1 + 11) + 100; 2]);
    }
}

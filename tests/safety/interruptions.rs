//! Hooks that are interrupted, or never return.

use libtest_mimic::Trial;
use serde_json::Value;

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

/// Only a few of a run's 300 forks come between the start of a hook and its call.
fn a_handler_may_fork() {
    for _ in 0..4 {
        let case = Case::run("hazards", "forks_in_handlers");
        let (printed, transfers) = (case.printed(), case.sandbox.transfers("data"));
        let kept = |process: &Value| transfers.iter().filter(|seen| process["pid"] == seen.pid).count() as u64;
        assert_eq!(case.sandbox.size("data"), printed[0] + printed[1..].len() as u64);
        assert_eq!(list(&case.report["processes"]).len(), 301);
        for process in list(&case.report["processes"]) {
            let (kept, lost) = (kept(process), number(&process["lost_events"]));
            if process["origin"] == "fork" {
                // A child cannot tell whether it or its parent made the interrupted call.
                let made = u64::from(printed[1..].contains(&number(&process["pid"])));
                assert!(kept <= made && made <= kept + lost && lost <= 2, "{made} made, {kept} kept, {lost} lost");
            } else {
                assert_eq!((kept, lost), (printed[0], 0));
            }
        }
    }
}

fn a_cancelled_thread_cleans_up() {
    // With exceptions, the cleanup handler runs only if the unwinder gets through the tracer's frames.
    for flags in ["-fexceptions", "-fno-exceptions"] {
        let case = Case::try_run("hazards", "cancels", &[flags]);
        assert!(case.outcome.status.success(), "{:?}", case.outcome);
        assert_eq!([case.sandbox.size("data"), case.count("data", "bytes_written")], [2 * (1 + 11) + 100; 2]);
    }
}

//! Runs one case of a program in `tests/programs` under the tracer.

use serde_json::Value;

use super::{Outcome, Sandbox, number};

pub struct Case {
    pub sandbox: Sandbox,
    pub outcome: Outcome,
    pub report: Value,
}

impl Case {
    /// Traces `./program case`, however it ends.
    pub fn try_run(program: &str, case: &str, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.compile(&format!("{program}.c"), flags);
        let outcome = sandbox.try_ckptrace(&["run", "-q", "-o", "trace", "--", &format!("./{program}"), case]);
        Self { report: sandbox.report("trace"), sandbox, outcome }
    }

    /// The case must succeed in silence.
    #[track_caller]
    pub fn run(program: &str, case: &str) -> Self {
        let case = Self::try_run(program, case, &[]);
        assert!(case.outcome.status.success() && case.outcome.stderr.is_empty(), "{:#?}", case.outcome);
        assert_eq!(number(&case.report["incomplete_processes"]), 0);
        case
    }

    /// As [`Case::run`], and no event may be lost.
    #[track_caller]
    pub fn whole(program: &str, case: &str) -> Self {
        let case = Self::run(program, case);
        assert_eq!(case.lost(), 0);
        case
    }

    pub fn lost(&self) -> u64 {
        number(&self.report["lost_events"])
    }

    #[track_caller]
    pub fn file(&self, name: &str) -> &Value {
        self.sandbox.file(&self.report, name)
    }

    #[track_caller]
    pub fn count(&self, name: &str, key: &str) -> u64 {
        number(&self.file(name)[key])
    }

    /// The numbers that the program printed.
    pub fn printed(&self) -> Vec<u64> {
        self.outcome.stdout.split_whitespace().map(|number| number.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_written_as_on_disk(&self, name: &str) {
        assert_eq!(self.count(name, "bytes_written"), self.sandbox.size(name), "{name}");
    }
}

//! The `ckptrace` binary. Only this crate holds the tracer, so that an edit of the tracer rebuilds nothing else.

use ckptrace_analyzer::Libraries;

const LIBRARIES: Libraries = Libraries {
    tracer: include_bytes!(concat!(env!("CKPTRACE_BUILT_LIBRARIES"), "/libckptrace_tracer.so")),
    plugin: include_bytes!(concat!(env!("CKPTRACE_BUILT_LIBRARIES"), "/libckptrace_nodes.so")),
};

fn main() -> std::process::ExitCode {
    ckptrace_gzip::stand_in::run_if_called().unwrap_or_else(|| ckptrace_analyzer::main(LIBRARIES))
}

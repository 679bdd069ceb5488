fn main() -> std::process::ExitCode {
    ckptrace_gzip::stand_in::run_if_called().unwrap_or_else(ckptrace::cli::main)
}

fn main() -> std::process::ExitCode {
    ckptrace::cli::main()
}

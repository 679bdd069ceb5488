//! Builds the tracer, so that the binary can carry it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let workspace = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by cargo")).join("..");
    let target_dir = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo")).join("tracer");
    for source in ["tracer", "shared/src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let status = Command::new(env::var_os("CARGO").expect("set by cargo"))
        .args(["build", "--package", "ckptrace-tracer", "--profile", "tracer", "--target-dir"])
        .arg(&target_dir)
        .current_dir(&workspace)
        // Sanitizers, coverage, clippy and this machine's CPU features must not reach a library that other nodes load.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_TARGET")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the tracer did not build");
    println!("cargo::rustc-env=CKPTRACE_BUILT_LIBRARY={}", target_dir.join("tracer/libckptrace_tracer.so").display());
}

//! Prepares what the binary carries: the tracer, and the plugin for several nodes.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    build_libraries(&out_dir.join("tracer"));
}

fn build_libraries(target_dir: &Path) {
    let workspace = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by cargo")).join("..");
    for source in ["tracer", "nodes", "shared/src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let target = env::var("TARGET").expect("set by cargo");
    let status = Command::new(env::var_os("CARGO").expect("set by cargo"))
        .args(["build", "--package", "ckptrace-tracer", "--package", "ckptrace-nodes", "--profile", "tracer"])
        .args(["--target", &target, "--target-dir"])
        .arg(target_dir)
        .current_dir(&workspace)
        // Sanitizers, coverage, clippy and this machine's CPU features must not reach a library that other nodes load.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_TARGET")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the libraries did not build");
    println!("cargo::rustc-env=CKPTRACE_BUILT_LIBRARIES={}", target_dir.join(target).join("tracer").display());
}

//! Tests that need the Python packages of `tests/requirements.txt`.

use std::process::Command;

/// Whether the `python3` on `PATH` has this top-level `package`.
pub fn has(package: &str) -> bool {
    let script = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)";
    // As bare an environment as a sandbox has, which hides the user's own site packages.
    let mut python = Command::new("python3");
    python.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).args(["-s", "-c", script, package]);
    python.output().is_ok_and(|output| output.status.success())
}

//! Links the library with its own layout, and with nothing that it does not need.

fn main() {
    let layout = concat!(env!("CARGO_MANIFEST_DIR"), "/layout.ld");
    println!("cargo::rerun-if-changed={layout}");
    for option in ["-nostartfiles", "-Wl,-z,norelro", "-Wl,-z,nodelete", "-T", layout, "-lc"] {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
}

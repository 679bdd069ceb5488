//! Links the library with nothing that it does not need.

fn main() {
    for option in ["-nostartfiles", "-Wl,-z,norelro", "-lc"] {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
}

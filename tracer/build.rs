//! DMTCP saves each mapping of the library with a 4 KiB header, so the library has as few as it can.

fn main() {
    for option in ["-nostartfiles", "-Wl,-z,norelro", "-Wl,-z,noseparate-code", "-Wl,-z,nodelete", "-lc"] {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
}

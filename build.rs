//! Links the command at a fixed address on Linux.
//!
//! Otherwise each start would first relocate 108,000 pointers, most of them in plugins that a small job never calls.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has =
        |name: &str, value: &str| env::var(name).is_ok_and(|all| all.split(',').any(|own| own == value));
    let uses_glibc = has("CARGO_CFG_TARGET_OS", "linux") && has("CARGO_CFG_TARGET_ENV", "gnu");
    if uses_glibc && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") && !has("CARGO_CFG_FEATURE", "pie") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

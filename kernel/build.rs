//! Gives the linker the kernel's layout, which arch has put where it looks.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "none") {
        println!("cargo::rustc-link-arg=-Tkernel.ld");
    }
}

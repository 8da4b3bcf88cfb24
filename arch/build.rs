//! Shows the linker where the kernel's layout is, and builds the vDSO that the kernel embeds.

use std::{env, path::PathBuf, process::Command};

fn main() {
    for source in ["src/x86_64/kernel.ld", "../vdso", "../abi/src/clock.rs"] {
        println!("cargo::rerun-if-changed={source}");
    }
    if variable("CARGO_CFG_TARGET_OS") != "none" {
        return;
    }
    println!("cargo::rustc-link-search={}/src/x86_64", variable("CARGO_MANIFEST_DIR"));

    // The bare-metal target refuses to make a shared library, so compile and link in two steps.
    let out = PathBuf::from(variable("OUT_DIR"));
    run(Command::new(variable("RUSTC"))
        .args(["../vdso/src/lib.rs", "--edition=2024", "--crate-type=lib", "--emit=obj", "-O"])
        .args(["--target=x86_64-unknown-none", "-Crelocation-model=pic", "-o"])
        .arg(out.join("vdso.o")));
    let sysroot = run(Command::new(variable("RUSTC")).arg("--print=sysroot"));
    run(Command::new(format!("{}/lib/rustlib/{}/bin/rust-lld", sysroot.trim(), variable("HOST")))
        .args(["-flavor", "gnu", "-shared", "--no-undefined", "--hash-style=both", "--strip-all"])
        .args(["-soname=linux-vdso.so.1", "-z", "rodynamic", "-T../vdso/vdso.ld", "-o"])
        .args([out.join("vdso.so"), out.join("vdso.o")]));
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

//! Shows the linker where the kernel's layout is, and builds the vDSO that the kernel embeds.

use std::{env, path::PathBuf, process::Command};

fn main() {
    for source in ["src/x86_64/kernel.ld", "src/arm64/kernel.ld", "../vdso", "../abi/src/clock.rs"]
    {
        println!("cargo::rerun-if-changed={source}");
    }
    if variable("CARGO_CFG_TARGET_OS") != "none" {
        return;
    }
    let (machine, source, layout) = match variable("CARGO_CFG_TARGET_ARCH").as_str() {
        "aarch64" => ("arm64", "../vdso/src/arm64.rs", "-T../vdso/arm64.ld"),
        _ => ("x86_64", "../vdso/src/lib.rs", "-T../vdso/x86_64.ld"),
    };
    println!("cargo::rustc-link-search={}/src/{machine}", variable("CARGO_MANIFEST_DIR"));

    // The bare-metal target refuses to make a shared library, so compile and link in two steps.
    let out = PathBuf::from(variable("OUT_DIR"));
    run(Command::new(variable("RUSTC"))
        .args([source, "--edition=2024", "--crate-type=lib", "--emit=obj", "-O"])
        .args(["--target", &variable("TARGET"), "-Crelocation-model=pic", "-o"])
        .arg(out.join("vdso.o")));
    let sysroot = run(Command::new(variable("RUSTC")).arg("--print=sysroot"));
    run(Command::new(format!("{}/lib/rustlib/{}/bin/rust-lld", sysroot.trim(), variable("HOST")))
        .args(["-flavor", "gnu", "-shared", "--no-undefined", "--hash-style=both", "--strip-all"])
        .args(["-soname=linux-vdso.so.1", "-zrodynamic", "-zmax-page-size=4096"])
        .args(["-T../vdso/vdso.ld", layout, "-o"])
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

//! Builds the kernel and the lessons for a bare machine, so that the command can carry them inside.
//! A cargo of its own does it, since they need another target and other flags.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command, process::exit};

const TARGET: &str = "x86_64-unknown-none";
/// The command carries these too: to show the source, to start labs from it, and for the quiz.
const SOURCES: [&str; 11] = [
    "abi",
    "arch",
    "kernel",
    "user",
    "vdso",
    "labs",
    "quiz",
    "Cargo.toml",
    "Cargo.lock",
    "rust-toolchain.toml",
    "rustfmt.toml",
];

fn main() {
    let root = path("CARGO_MANIFEST_DIR").parent().expect("cli/ is in the workspace").to_owned();
    for source in SOURCES.iter().chain(&[".cargo"]) {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    println!("cargo::rerun-if-env-changed=CARGO_PROFILE_GUEST_OVERFLOW_CHECKS");
    check_target();

    // At the top of target/, so that build, test and clippy share one copy.
    let out = path("OUT_DIR");
    let top =
        out.ancestors().take(6).filter(|folder| folder.join(".rustc_info.json").exists()).last();
    let build = top.unwrap_or(&out).join("guest");
    let status = Command::new(path("CARGO"))
        .current_dir(&root)
        .args(["build", "--locked", "--profile=guest", "--target", TARGET])
        .args(["-p", "ringside-kernel", "-p", "ringside-user", "--target-dir"])
        .arg(&build)
        // Either would take the place of the flags in .cargo/.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo runs");
    if !status.success() {
        exit(1);
    }

    let built = build.join(TARGET).join("guest");
    let mut code =
        format!("pub static KERNEL: &[u8] = include_bytes!({:?});\n", built.join("kernel"));
    code += &format!("pub static ROOT: &str = {root:?};\n");
    code += "pub static PROGRAMS: &[(&str, &[u8])] = &[\n";
    for name in programs(&root) {
        code += &format!("    ({name:?}, include_bytes!({:?})),\n", built.join(&name));
    }
    code += "];\npub static SOURCES: &[(&str, &str)] = &[\n";
    for file in SOURCES.iter().flat_map(|source| files_in(&root.join(source))) {
        let name = file.strip_prefix(&root).expect("it was found there");
        code += &format!("    ({name:?}, include_str!({file:?})),\n");
    }
    fs::write(out.join("embedded.rs"), code + "];\n").expect("OUT_DIR is writable");
}

fn path(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets it").into()
}

fn check_target() {
    let output = Command::new(path("RUSTC"))
        .args(["--print=target-libdir", "--target", TARGET])
        .output()
        .expect("rustc runs");
    if !Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists() {
        println!(
            "cargo::error=the kernel needs a Rust target that is not installed. Type: rustup target add {TARGET}"
        );
        exit(0);
    }
}

fn programs(root: &Path) -> Vec<String> {
    let folder = root.join("user/src/bin");
    let name = |file: &PathBuf| {
        Some(
            Path::new(file.strip_prefix(&folder).ok()?.iter().next()?)
                .file_stem()?
                .to_str()?
                .to_owned(),
        )
    };
    let mut names: Vec<String> = files_in(&folder).iter().filter_map(name).collect();
    names.dedup();
    names
}

/// Without the backups and lock files that editors leave about.
fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        let is_source = ["rs", "s", "ld", "toml", "lock", "md", "c"]
            .iter()
            .any(|end| path.extension().is_some_and(|is| is == *end));
        return Vec::from_iter(is_source.then(|| path.to_owned()));
    };
    let visible =
        entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<PathBuf> = visible.flat_map(|entry| files_in(&entry.path())).collect();
    files.sort();
    files
}

//! Builds the kernel and the lessons for a bare machine, so that the command can carry them inside.
//! A cargo of its own does it, since they need another target and other flags.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command, process::exit};

/// In the order of `abi::Arch`. The command can be built without the second.
const TARGETS: [&str; 2] = ["x86_64-unknown-none", "aarch64-unknown-none-softfloat"];
/// The command carries these too: to show the source, to start labs from it, and for the quiz.
const SOURCES: [&str; 17] = [
    "abi",
    "arch",
    "kernel",
    "user",
    "vdso",
    "labs",
    // Not the whole folder, since it may have a target/ in it.
    "examples/ring3/src",
    "examples/ring3/Cargo.toml",
    "examples/ring3/Cargo.lock",
    "examples/ring3/.cargo",
    "examples/ring3/rust-toolchain.toml",
    "examples/ring3/rustfmt.toml",
    "quiz",
    "Cargo.toml",
    "Cargo.lock",
    "rust-toolchain.toml",
    "rustfmt.toml",
];

fn main() {
    let root = path("CARGO_MANIFEST_DIR").ancestors().nth(2).expect("it is cli/running").to_owned();
    for source in SOURCES.iter().chain(&[".cargo"]) {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    println!("cargo::rerun-if-env-changed=CARGO_PROFILE_GUEST_OVERFLOW_CHECKS");
    let targets: Vec<&str> = TARGETS.into_iter().filter(|target| is_installed(target)).collect();
    if !targets.contains(&TARGETS[0]) {
        let fix = format!("rustup target add {}", TARGETS[0]);
        return println!(
            "cargo::error=the kernel needs a Rust target that is not installed. Type: {fix}"
        );
    }

    // At the top of target/, so that build, test and clippy share one copy.
    let out = path("OUT_DIR");
    let top =
        out.ancestors().take(6).filter(|folder| folder.join(".rustc_info.json").exists()).last();
    let build = top.unwrap_or(&out).join("guest");
    let status = Command::new(path("CARGO"))
        .current_dir(&root)
        .args(["build", "--locked", "--profile=guest"])
        .args(targets.iter().flat_map(|target| ["--target", target]))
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

    let mut code = format!("pub static ROOT: &str = {root:?};\n");
    code += "pub static BUILT: [&[(&str, &[u8])]; 2] = [\n";
    for target in TARGETS {
        code += "  &[\n";
        for name in ["kernel".into()]
            .into_iter()
            .chain(programs(&root))
            .filter(|_| targets.contains(&target))
        {
            let file = build.join(target).join("guest").join(&name);
            code += &format!("    ({name:?}, include_bytes!({file:?})),\n");
        }
        code += "  ],\n";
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

fn is_installed(target: &str) -> bool {
    let output =
        Command::new(path("RUSTC")).args(["--print=target-libdir", "--target", target]).output();
    let folder = PathBuf::from(String::from_utf8_lossy(&output.expect("rustc runs").stdout).trim());
    // rustup rewrites this list when it adds a target.
    let list = folder.ancestors().nth(2).map(|top| top.join("components"));
    list.iter()
        .filter(|list| list.exists())
        .for_each(|list| println!("cargo::rerun-if-changed={}", list.display()));
    folder.exists()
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
        let is_source = ["rs", "s", "S", "inc", "ld", "toml", "lock", "md", "c", "h"]
            .iter()
            .any(|end| path.extension().is_some_and(|is| is == *end));
        // A handout's key is for instructors, who read it in the repository.
        let is_source = (is_source || path.ends_with("Makefile")) && !path.ends_with("key.md");
        return Vec::from_iter(is_source.then(|| path.to_owned()));
    };
    let visible =
        entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<PathBuf> = visible.flat_map(|entry| files_in(&entry.path())).collect();
    files.sort();
    files
}

//! `ringside image`: a disk that boots on its own, and runs the lessons' programs.

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use coursework::tour;
use running::data_file::{self, Tree};
use running::job;
use running::options::RunOptions;
use running::output_file::OutputFile;
use running::program;
use running::style::{self, PLAIN, Progress};
use running::target::Target;

/// 0.11.17 does not build with this Rust. It must match the kernel's bootloader_api.
const MANIFEST: &str = "[package]\nname = 'maker'\nedition = '2024'\n\n[dependencies]\nbootloader = '=0.11.15'\n\n[workspace]\n";
/// These need a disk, someone typing, or the host to run them.
const NOT_SHOWN: [&str; 3] = ["power-cut", "device-interrupt", "cost"];

#[derive(Args)]
#[command(group = ArgGroup::new("kind").required(true).multiple(true))]
pub struct ImageOptions {
    /// Write a disk for a BIOS
    #[arg(long, value_name = "FILE", group = "kind")]
    bios: Option<PathBuf>,
    /// Write a disk for UEFI
    #[arg(long, value_name = "FILE", group = "kind")]
    uefi: Option<PathBuf>,
}

pub fn image(options: &ImageOptions) -> Result<u8> {
    let wanted = [("bios", &options.bios), ("uefi", &options.uefi)]
        .into_iter()
        .filter_map(|(kind, path)| Some((kind, path.as_ref()?)));
    let mut outputs = Vec::new();
    for (kind, path) in wanted {
        ensure!(
            !path.exists() || path.is_file(),
            "{} is not a regular file. Write a file, and copy it to a device yourself",
            path.display()
        );
        outputs.push((kind, path, OutputFile::create(path)?));
    }

    let lessons: Vec<&str> = tour::every_lesson()
        .map(|lesson| lesson.name)
        .filter(|name| !NOT_SHOWN.contains(name))
        .collect();
    let mut job = job::for_lesson(
        &RunOptions { uid: 0, ..RunOptions::default() },
        abi::Arch::X86_64,
        "showcase",
        &lessons,
    )?;
    lessons.iter().try_for_each(|name| {
        program::install_lesson(&mut job.files, &Target::default(), name).map(drop)
    })?;
    let folder = job.write_out()?;

    let maker = build_maker()?;
    strip_debug_information(&folder.path().join("kernel"), &maker)?;
    for (kind, path, mut output) in outputs {
        let made = Command::new(&maker)
            .args([kind, "kernel", "archive", "disk"])
            .current_dir(folder.path())
            .output()?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        io::copy(&mut File::open(folder.path().join("disk"))?, &mut output)?;
        output.keep()?;
        style::line(PLAIN, &format!("Wrote {}.", path.display()))?;
    }
    Ok(0)
}

/// Debug information is most of the kernel's file. The boot loader reads the whole file through the BIOS, which is slow.
fn strip_debug_information(kernel: &Path, maker: &Path) -> Result<()> {
    // rustup chooses a toolchain by the current folder. The one that built `maker` is sure to have llvm-tools.
    let folder = maker.parent().expect("it is a file");
    let libraries =
        Command::new("rustc").arg("--print=target-libdir").current_dir(folder).output()?.stdout;
    let objcopy = Path::new(str::from_utf8(&libraries)?.trim()).with_file_name("bin/llvm-objcopy");
    let stripped = Command::new(objcopy).arg("--strip-debug").arg(kernel).output();
    let stripped =
        stripped.context("cannot run llvm-objcopy. Type: rustup component add llvm-tools")?;
    ensure!(stripped.status.success(), "{}", String::from_utf8_lossy(&stripped.stderr));
    Ok(())
}

fn build_maker() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache
        .context("there is no home folder to keep the boot loader in")?
        .join("ringside/image-maker");
    data_file::write_tree(
        &folder,
        &Tree::from([
            ("Cargo.toml".into(), MANIFEST.into()),
            ("src/main.rs".into(), include_str!("maker.rs").into()),
        ]),
    )?;

    let progress = Progress::on_a_terminal();
    progress.show("building the boot loader; the first time takes minutes");
    let built = Command::new("cargo")
        .args(["build", "--quiet", "--target-dir=target"])
        .current_dir(&folder)
        .env("RUSTC_BOOTSTRAP", "1")
        .stdin(Stdio::null())
        .output();
    let built = built.context(
        "an image needs Rust, and cargo is not installed. To install it, see https://rustup.rs",
    )?;
    ensure!(
        built.status.success(),
        "the boot loader did not build. It needs: rustup component add rust-src llvm-tools\n{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Ok(fs::canonicalize(folder.join("target/debug/maker"))?)
}

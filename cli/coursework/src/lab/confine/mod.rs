//! Runs a compiler on a stranger's code. `include_str!`, `env!`, `#include` and `.incbin` would each put
//! the grader's secrets into an error message, and a `const` can loop for ever. So it gets no
//! environment, no files but its own and the system's, and only so much time and memory.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod system;

use anyhow::{Context, Result, ensure};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, time::Duration};

use running::data_file;

pub const MEMORY_MIB: u32 = 2048;
/// Where compilers and their libraries are installed.
const SYSTEM: [&str; 14] = [
    "/usr",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/dev/urandom",
    "/nix/store",
    "/opt/homebrew",
    "/home/linuxbrew/.linuxbrew",
    "/System/Library",
    "/System/Volumes/Preboot",
    "/Library/Developer",
    "/Applications/Xcode.app",
    "/private/var/select",
];

#[derive(Clone)]
pub struct Confinement {
    /// Of CPU time, for each process, so that a busy machine fails nobody.
    pub seconds: u32,
    /// The one folder that it may write in.
    pub folder: PathBuf,
    /// Rust's own folder, with the real cargo and rustc: rustup's stand-ins need a home.
    toolchain: PathBuf,
    /// Who to run as, if files' permissions are all that there is to go by.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    user: Option<u32>,
}

impl Confinement {
    /// `number` tells it from others that are in use at once. It may settle on another folder.
    pub fn new(number: usize, seconds: u32, folder: PathBuf) -> Result<Confinement> {
        system::prepare(
            Confinement { seconds, folder, toolchain: toolchain()?, user: None },
            number,
        )
    }

    pub fn with_seconds(&self, seconds: u32) -> Confinement {
        Confinement { seconds, ..self.clone() }
    }

    pub fn in_folder(&self, folder: PathBuf) -> Confinement {
        Confinement { folder, ..self.clone() }
    }

    /// Of `command`, the program and the arguments count. Its stderr is a pipe.
    pub fn spawn(&self, command: &Command, variables: &[(&str, String)]) -> Result<Child> {
        let mut readable: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
        readable.push(self.toolchain.clone());
        let mut path = vec![self.toolchain.join("bin")];
        for tool in [command.get_program(), "cc".as_ref()] {
            let Ok(found) = which::which(tool) else { continue };
            let real = found.canonicalize()?;
            // zig, and a compiler from a package manager, have their libraries nearby.
            let nearby = real.ancestors().skip(1).take(2).map(|folder| folder.join("lib"));
            readable.extend(
                nearby.filter(|folder| folder.join("std").exists() || folder.join("zig").exists()),
            );
            readable.push(real);
            path.extend(found.parent().map(PathBuf::from));
        }
        path.extend(["/usr/bin".into(), "/bin".into()]);

        // Not every system can limit memory.
        let limits = format!(
            "ulimit -c 0 && ulimit -S -t {} && ulimit -f {} || exit; ulimit -d {} 2>/dev/null; exec \"$@\"",
            self.seconds,
            MEMORY_MIB * 1024,
            MEMORY_MIB * 1024
        );
        let mut shell = system::shell(&readable, &self.folder);
        shell.args(["-c", &limits, "sh"]).arg(command.get_program()).args(command.get_args());
        shell.env_clear().env("PATH", env::join_paths(path)?).envs(variables.iter().cloned());
        shell.env("HOME", self.folder.join(".home")).env("TMPDIR", self.scratch());
        // From the top, so that cargo finds no settings in the folders above.
        shell.current_dir("/").process_group(0);
        shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        std::fs::create_dir_all(self.scratch())?;
        system::spawn(shell, &readable, self)
    }

    pub fn scratch(&self) -> PathBuf {
        self.folder.join(".scratch")
    }

    /// For a compiler that is blocked, and so uses no CPU time.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(20 * self.seconds as u64)
    }

    /// Tries it, rather than trusting that it is so.
    pub fn check_hides(&self, secret: &Path) -> Result<()> {
        let mut open = Command::new("/bin/sh");
        open.args(["-c", "exec <\"$0\""]).arg(secret.canonicalize().context("it has gone")?);
        ensure!(
            !self.spawn(&open, &[])?.wait()?.success(),
            "a submission's build could read {}. Move it into a folder that only you can open",
            secret.display()
        );
        Ok(())
    }
}

/// The folder of the Rust that this project names.
fn toolchain() -> Result<PathBuf> {
    let folder = tempfile::tempdir()?;
    data_file::write_tree(
        folder.path(),
        &data_file::only(running::embedded::project(), &["rust-toolchain.toml".into()]),
    )?;
    let output = Command::new("rustc").arg("--print=sysroot").current_dir(&folder).output();
    let output = output.context("the labs need Rust. To install it, see https://rustup.rs")?;
    ensure!(output.status.success(), "rustc failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

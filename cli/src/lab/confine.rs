//! Runs a compiler on a stranger's code. `include_str!`, `env!`, `#include` and `.incbin` would each put
//! the grader's secrets into an error message, and a `const` can loop for ever. So it gets no
//! environment, no files but its own and the system's, and only so much time and memory.

use anyhow::{Context, Result, ensure};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, time::Duration};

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
    pub toolchain: PathBuf,
}

impl Confinement {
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
        system::spawn(shell, &readable, &self.folder)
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

#[cfg(target_os = "linux")]
mod system {
    use super::*;
    use landlock::{
        ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
        path_beneath_rules,
    };

    const NOBODY: u32 = 65534;

    pub fn shell(_: &[PathBuf], _: &Path) -> Command {
        Command::new("/bin/sh")
    }

    /// Landlock binds a thread and its children for good, so this uses a thread of its own.
    pub fn spawn(mut shell: Command, readable: &[PathBuf], folder: &Path) -> Result<Child> {
        let confined = || {
            if !restrict_this_thread(readable, folder)? {
                become_nobody(&mut shell, folder)?;
            }
            shell.spawn().context("cannot start /bin/sh")
        };
        std::thread::scope(|scope| scope.spawn(confined).join().expect("it does not panic"))
    }

    /// Returns false if the kernel has no Landlock.
    fn restrict_this_thread(readable: &[PathBuf], folder: &Path) -> Result<bool> {
        let (read, all) = (AccessFs::from_read(ABI::V4), AccessFs::from_all(ABI::V4));
        let status = Ruleset::default()
            .handle_access(all)?
            .handle_access(AccessNet::from_all(ABI::V4))?
            .create()?
            .add_rules(path_beneath_rules(readable, read))?
            .add_rules(path_beneath_rules([folder, Path::new("/dev/null")], all))?
            .restrict_self()?;
        Ok(status.ruleset != RulesetStatus::NotEnforced)
    }

    /// A container often has no Landlock, but has root, who can lean on files' permissions instead.
    fn become_nobody(shell: &mut Command, folder: &Path) -> Result<()> {
        ensure!(
            rustix::process::geteuid().is_root(),
            "a submission's build can't be kept from your files: this Linux has no Landlock (it came in 5.13). Grade on one that has, or as root"
        );
        let owner = format!("{NOBODY}:{NOBODY}");
        let given = Command::new("chown").args(["-R", "-h", &owner]).arg(folder).status()?;
        ensure!(given.success(), "cannot give {} to the user nobody", folder.display());
        shell.uid(NOBODY).gid(NOBODY);
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    /// macOS's sandbox. The last rule that matches counts.
    pub fn shell(readable: &[PathBuf], folder: &Path) -> Command {
        let mut sandbox = Command::new("/usr/bin/sandbox-exec");
        let mut rules = String::from(
            r#"(version 1) (allow default) (deny network* file-read-data file-write*)
            (allow file-read-data (literal "/")) (allow file-read-data file-write* (literal "/dev/null"))"#,
        );
        let allowed = readable.iter().map(|path| (path.as_path(), ""));
        for (index, (path, more)) in allowed.chain([(folder, "file-write*")]).enumerate() {
            let mut parameter = std::ffi::OsString::from(format!("P{index}="));
            parameter.push(path.canonicalize().unwrap_or(path.into()));
            sandbox.arg("-D").arg(parameter);
            rules += &format!(r#"(allow file-read-data {more} (subpath (param "P{index}")))"#);
        }
        sandbox.args(["-p", &rules, "/bin/sh"]);
        sandbox
    }

    pub fn spawn(mut shell: Command, _: &[PathBuf], _: &Path) -> Result<Child> {
        shell.spawn().context("cannot start sandbox-exec")
    }
}

//! Confinement by Landlock. A container often has none, but has root, who can build as another user.

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    path_beneath_rules,
};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, thread};

use super::Confinement;
use crate::lab::compiler::succeed;

/// Ids from here down belong to no account.
const FIRST_USER: u32 = 65_000;
/// Root's own cache and Rust are in a home that no other user can enter.
const OPEN_CACHE: &str = "/var/cache/ringside";

pub fn prepare(confinement: Confinement, number: usize) -> Result<Confinement> {
    if in_own_thread(|| restrict_this_thread(&[], &confinement.folder))? {
        return Ok(confinement);
    }
    ensure!(
        rustix::process::geteuid().is_root(),
        "a submission's build can't be kept from your files: this Linux has no Landlock (it came in 5.13). Grade on one that has, or as root"
    );
    let moved = |path: &Path| Path::new(OPEN_CACHE).join(path.file_name().unwrap_or_default());
    let (folder, toolchain) = (moved(&confinement.folder), moved(&confinement.toolchain));
    fs::create_dir_all(&folder)?;
    fs::set_permissions(OPEN_CACHE, fs::Permissions::from_mode(0o755))?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
    if !toolchain.exists() {
        let unfinished = tempfile::tempdir_in(OPEN_CACHE)?;
        let parts = ["bin", "lib"].map(|part| confinement.toolchain.join(part));
        succeed(Command::new("cp").arg("-a").args(parts).arg(unfinished.path()))?;
        succeed(Command::new("chmod").args(["-R", "a+rX"]).arg(unfinished.path()))?;
        fs::rename(unfinished.keep(), &toolchain)?;
    }
    Ok(Confinement { folder, toolchain, user: Some(FIRST_USER - number as u32), ..confinement })
}

pub fn shell(_: &[PathBuf], _: &Path) -> Command {
    Command::new("/bin/sh")
}

pub fn spawn(mut shell: Command, readable: &[PathBuf], confinement: &Confinement) -> Result<Child> {
    if let Some(user) = confinement.user {
        succeed(
            Command::new("chown").args(["-R", "-h", &user.to_string()]).arg(&confinement.folder),
        )?;
        return shell.uid(user).gid(user).spawn().context("cannot start /bin/sh");
    }
    in_own_thread(|| {
        ensure!(restrict_this_thread(readable, &confinement.folder)?, "Landlock has gone");
        shell.spawn().context("cannot start /bin/sh")
    })
}

/// Landlock binds a thread, and its children, for good.
fn in_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().expect("it does not panic"))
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

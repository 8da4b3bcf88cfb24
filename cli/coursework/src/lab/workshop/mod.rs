//! Where students' code is built. One folder serves every lab, so only what differs is compiled.

mod own_kernel;

use abi::Arch;
use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use super::compiler::{Compiler, MissingTool, succeed};
use super::confine::Confinement;
use super::{project, release};
use running::cpu;
use running::data_file::{self, Tree};
use running::program::compile;
use running::style::Progress;
use running::target::Build;

pub const RUST_FLAGS: [&str; 3] =
    ["-Crelocation-model=static", "-Cforce-frame-pointers=yes", "-Aunused"];
const PACKAGES: [&str; 2] = ["ringside-kernel", "ringside-user"];
/// Each crate, and the folders whose source goes into it.
const CRATES: [(&str, &[&str]); 4] = [
    ("ringside-abi", &["abi/"]),
    ("ringside-arch", &["abi/", "arch/", "vdso/"]),
    ("ringside-kernel", &["abi/", "arch/", "kernel/", "vdso/"]),
    ("ringside-user", &["user/"]),
];

pub struct Workshop {
    folder: PathBuf,
    /// For other people's work.
    confinement: Option<Confinement>,
    /// One of several that are busy at once, so it shows no progress.
    is_quiet: bool,
}

impl Workshop {
    /// For the user's own work.
    pub fn shared() -> Result<Workshop> {
        Ok(Workshop {
            folder: make_folder("ringside-workshop")?,
            confinement: None,
            is_quiet: false,
        })
    }

    /// For so many threads. The first is the shared one.
    pub fn several(count: usize) -> Result<Vec<Workshop>> {
        let make = |number: usize| {
            let end = if number == 0 { String::new() } else { format!("-{number}") };
            let folder = make_folder(&format!("ringside-workshop{end}"))?;
            Ok(Workshop { folder, confinement: None, is_quiet: true })
        };
        (0..count).map(make).collect()
    }

    pub fn confined(number: usize, seconds: u32, secrets: &[PathBuf]) -> Result<Workshop> {
        let folder = make_folder(&format!("ringside-grading-{number}"))?;
        let confinement = Confinement::new(number, seconds, folder)?;
        let folder = confinement.folder.clone();
        secrets.iter().try_for_each(|secret| confinement.check_hides(secret))?;
        Ok(Workshop { folder, confinement: Some(confinement), is_quiet: true })
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    pub fn is_new(&self) -> bool {
        !self.built("kernel").exists()
    }

    pub fn progress(&self) -> Progress {
        if self.is_quiet { Progress::silent() } else { Progress::on_a_terminal() }
    }

    /// Builds `project`, which is trusted, with `changes` over it, which are not.
    pub fn build(&self, project: &Tree, changes: &Tree) -> Result<Build> {
        if !project.contains_key("kernel/Cargo.toml") {
            return self.annex()?.build_own_kernel(data_file::overlaid(project, changes));
        }
        let _lock = self.lock()?;
        let (sources, arch) = (data_file::overlaid(project, changes), project::machine_of(project));
        compile::check_rust_target(cpu::named(arch).tools.kernel_target)?;
        if self.is_confined() {
            self.forget_others_work(project, &sources)?;
        }
        self.lay_out(&sources)?;

        let (succeeded, complaints) = self.cargo("build", &PACKAGES, &RUST_FLAGS)?;
        if !succeeded {
            // A failed download is the machine's fault, and must not cost a student marks.
            let is_ours = ["compile `ringside-", "custom build command for `ringside-"];
            if self.is_confined() || is_ours.iter().any(|words| complaints.contains(words)) {
                bail!(self.compiler().failure(&complaints));
            }
            bail!("cargo failed:\n{complaints}");
        }

        let built = |name: &str| fs::read(self.built(name));
        let names = sources
            .keys()
            .filter_map(|path| path.strip_prefix("user/src/bin/")?.strip_suffix(".rs"));
        let programs = names.filter_map(|name| Some((name.into(), built(name).ok()?))).collect();
        let root = self.folder.display().to_string();
        Ok(Build { arch, kernel: built("kernel")?, programs, root, sources, ..Build::default() })
    }

    /// Copies in the libraries, since a confined build has no network.
    fn vendor(&self) -> Result<()> {
        let options = ["--respect-source-config", "--versioned-dirs", "--no-delete", ".vendor"];
        succeed(Command::new("cargo").arg("vendor").args(options).current_dir(&self.folder))
    }

    /// Builds one `.c` or `.rs` file of these as a Linux program.
    pub fn compile(&self, arch: Arch, files: &Tree, name: &str) -> Result<Vec<u8>> {
        let _lock = self.lock()?;
        let folder = self.folder.join(".program");
        _ = fs::remove_dir_all(&folder);
        data_file::write_tree(&folder, files)?;
        ensure!(files.contains_key(name), "there is no program or file called {name}");
        let program = folder.join("program");
        let command = compile::command(arch, &[&folder.join(name)], &program);
        let mut command = command.map_err(|error| MissingTool(format!("{error:#}")))?;
        let compiled = self.compiler().run(&mut command, &[]);
        let program = fs::read(program);
        fs::remove_dir_all(&folder)?;
        match compiled? {
            (true, _) => program.context("the compiler made no program"),
            (false, words) => bail!(
                self.compiler().failure(&words.replace(&format!("{}/", folder.display()), ""))
            ),
        }
    }

    /// Keeps a file for the student to look at, and returns where. A class's workshop keeps nothing.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Result<Option<String>> {
        if self.is_confined() {
            return Ok(None);
        }
        let path = self.folder.join(".kept").join(name.replace('/', "_"));
        fs::create_dir_all(self.folder.join(".kept"))?;
        fs::write(&path, bytes)?;
        Ok(Some(path.display().to_string()))
    }

    fn lock(&self) -> Result<File> {
        let lock = File::create(self.folder.with_added_extension("lock"))?;
        if lock.try_lock().is_err() {
            let progress = self.progress();
            progress.show("waiting for another build");
            lock.lock()?;
        }
        Ok(lock)
    }

    fn lay_out(&self, sources: &Tree) -> Result<()> {
        for path in data_file::paths_below(&self.folder)? {
            if !sources.contains_key(&*path.strip_prefix(&self.folder)?.to_string_lossy()) {
                fs::remove_file(path)?;
            }
        }
        data_file::write_tree(&self.folder, sources)
    }

    /// What was built from the last student's files must not be there for this one's to include.
    fn forget_others_work(&self, project: &Tree, sources: &Tree) -> Result<()> {
        // The last work may have been for the other machine, and then none of it would be built over.
        let last = self.folder.join("target").join(self.target());
        if self.target() != cpu::named(project::machine_of(project)).tools.kernel_target
            && last.exists()
        {
            fs::remove_dir_all(last)?;
        }
        let mut manifests = project.clone();
        manifests.retain(|path, _| path.contains("Cargo."));
        let pristine = self.folder.join(format!(".pristine-{}", release::fingerprint(&manifests)));
        if !pristine.exists() {
            self.stock(project, &pristine)?;
        }

        let last = data_file::read_sources(&self.folder)?;
        let differs =
            |folder: &&str| data_file::below(&last, folder) != data_file::below(sources, folder);
        let stale = CRATES.iter().filter(|(_, from)| from.iter().any(differs));
        self.lay_out(&data_file::overlaid(sources, &manifests))?;
        self.clean(&stale.map(|(name, _)| *name).collect::<Vec<&str>>())?;
        fs::create_dir_all(self.built(""))?;
        succeed(Command::new("cp").arg("-R").arg(pristine).arg(self.built("incremental")))
    }

    /// Builds the project, and keeps rustc's notes on that in `pristine`, from which each student's build is much
    /// quicker.
    fn stock(&self, project: &Tree, pristine: &Path) -> Result<()> {
        self.lay_out(project)?;
        self.vendor()?;
        self.clean(&CRATES.map(|(name, _)| name))?;
        let confinement = self.confinement.as_ref().map(|usual| usual.with_seconds(3600));
        let patient =
            Workshop { folder: self.folder.clone(), confinement, is_quiet: self.is_quiet };
        let (succeeded, complaints) = patient.cargo("build", &PACKAGES, &RUST_FLAGS)?;
        ensure!(succeeded, "even the starter does not build here:\n{complaints}");
        Ok(fs::rename(self.built("incremental"), pristine)?)
    }

    fn clean(&self, packages: &[&str]) -> Result<()> {
        // An earlier release has fewer.
        let manifest =
            |name: &str| self.folder.join(name.replace("ringside-", "")).join("Cargo.toml");
        let packages: Vec<&str> =
            packages.iter().copied().filter(|name| manifest(name).exists()).collect();
        if !packages.is_empty() {
            let (succeeded, complaints) = self.cargo("clean", &packages, &RUST_FLAGS)?;
            ensure!(succeeded, "cargo failed:\n{complaints}");
        }
        for folder in
            [self.built("incremental"), self.folder.join(".scratch"), self.folder.join(".program")]
        {
            if folder.exists() {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }

    fn built(&self, name: &str) -> PathBuf {
        self.folder.join(format!("target/{}/debug/{name}", self.target()))
    }

    /// For the project that is laid out now.
    fn target(&self) -> &'static str {
        let manifest = fs::read_to_string(self.folder.join("Cargo.toml")).unwrap_or_default();
        cpu::named(project::machine_of(&Tree::from([("Cargo.toml".into(), manifest)])))
            .tools
            .kernel_target
    }

    fn cargo(&self, verb: &str, packages: &[&str], flags: &[&str]) -> Result<(bool, String)> {
        let mut cargo = Command::new("cargo");
        cargo.args([verb, "--color=never", "--target", self.target()]).current_dir(&self.folder);
        cargo.arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(self.folder.join("target"));
        cargo.args(packages.iter().flat_map(|package| ["-p", package]));
        if self.is_confined() {
            let vendor = toml::Value::from(self.folder.join(".vendor").display().to_string());
            cargo.args(["--offline", "--config=source.crates-io.replace-with='copies'"]);
            cargo.arg(format!("--config=source.copies.directory={vendor}"));
        }
        // Optimising across a crate's parts would make each rebuild three times as long.
        let variables = [
            ("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")),
            ("CARGO_PROFILE_DEV_LTO", "off".into()),
        ];
        self.compiler().run(&mut cargo, &variables)
    }

    fn compiler(&self) -> Compiler<'_> {
        Compiler {
            confinement: self.confinement.as_ref(),
            progress: self.progress(),
            is_first: self.is_new(),
        }
    }
}

/// In the user's cache, or where RINGSIDE_WORK says.
fn make_folder(name: &str) -> Result<PathBuf> {
    let variable =
        |name: &str| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or(env::home_dir().map(|home| home.join(".cache")));
    let top = variable("RINGSIDE_WORK").or(cache.map(|cache| cache.join("ringside")));
    let folder =
        path::absolute(top.context("there is no home folder to build in: set RINGSIDE_WORK")?)?
            .join(name);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(|| {
        format!("cannot make {}. RINGSIDE_WORK can name another place", folder.display())
    })?;
    Ok(folder)
}

//! Builds a kernel that is all the student's, as in the lab `ring3`.

use anyhow::{Context, Result, bail};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::process::Command;

use super::Workshop;
use crate::lab::{compiler::succeed, release};
use running::data_file::{self, Tree};
use running::own_kernel::project::{MADE, make};
use running::program::compile;
use running::target::Build;

impl Workshop {
    /// A folder beside this one, so that the two kinds of kernel do not undo each other's builds.
    pub(super) fn annex(&self) -> Result<Workshop> {
        let folder = self.folder.with_added_extension("own-kernel");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let confinement = self.confinement.as_ref().map(|usual| usual.in_folder(folder.clone()));
        Ok(Workshop { folder, confinement, is_quiet: self.is_quiet })
    }

    /// It is a crate, or C with a Makefile. Only src/ is not trusted.
    pub(super) fn build_own_kernel(&self, sources: Tree) -> Result<Build> {
        let _lock = self.lock()?;
        // The last work may have had a folder where this one has a file.
        _ = fs::remove_dir_all(self.folder.join("src"));
        self.lay_out(&sources)?;
        let ((succeeded, complaints), kernel) = match sources.get("Cargo.toml") {
            Some(manifest) => {
                let manifest: toml::Table = manifest.parse()?;
                let name = manifest["package"]["name"].as_str().context("the crate has a name")?;
                (self.build_own_crate(&sources, name)?, self.built(name))
            }
            None => (self.compiler().run(&mut make(&self.folder)?, &[])?, self.folder.join(MADE)),
        };
        if !succeeded {
            bail!(self.compiler().failure(&complaints));
        }
        let root = self.folder.display().to_string();
        Ok(Build { kernel: fs::read(kernel)?, root, sources, ..Build::default() })
    }

    fn build_own_crate(&self, sources: &Tree, name: &str) -> Result<(bool, String)> {
        compile::check_rust_target(self.target())?;
        let settings: toml::Table = sources[".cargo/config.toml"].parse()?;
        let flags: Vec<String> =
            settings["target"][self.target()]["rustflags"].clone().try_into()?;
        let flags: Vec<&str> = flags.iter().map(String::as_str).chain(["-Awarnings"]).collect();
        // A failed download is the machine's fault, and must not look like the student's.
        if !self.is_confined() {
            succeed(Command::new("cargo").arg("fetch").current_dir(&self.folder))?;
        } else {
            // Gradescope has no network by now, so copy only for a new Cargo.lock.
            let stamp = self.folder.join(format!(
                ".vendored-{}",
                release::fingerprint(&data_file::only(sources, &["Cargo.lock".into()]))
            ));
            if !stamp.exists() {
                self.vendor().and_then(|()| Ok(fs::write(stamp, "")?))?;
            }
            // What was built from the last student's files must not be there for this one's to include.
            self.cargo("clean", &[name], &flags)?;
            _ = fs::remove_dir_all(self.built("incremental"));
        }
        self.cargo("build", &[name], &flags)
    }
}

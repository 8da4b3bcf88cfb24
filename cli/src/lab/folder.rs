//! A student's lab folder, and the submission that is packed from it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::definition::{FORMAT, Lab, RUST_FLAGS};
use super::workshop::Workshop;
use crate::data_file::{self, Tree};
use crate::output_file::OutputFile;

const MARKER: &str = "ringside-lab.toml";

/// Without the files, it is the marker that makes a folder a lab's.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    format: u32,
    pub lab: String,
    pub seed: String,
    #[serde(default, skip_serializing_if = "Tree::is_empty")]
    pub files: Tree,
}

pub struct Folder {
    pub path: PathBuf,
    pub marker: Submission,
}

impl Submission {
    pub fn new(lab: &Lab, files: Tree) -> Submission {
        Submission {
            format: FORMAT,
            lab: lab.name.clone(),
            seed: lab.seed.clone(),
            files: lab.editable(files),
        }
    }

    pub fn read(path: &Path) -> Result<Submission> {
        let submission: Submission = serde_json::from_str(&data_file::read(path)?)
            .context("it is not a file that `ringside lab submit` made")?;
        submission.checked()
    }

    fn checked(self) -> Result<Submission> {
        ensure!(
            self.format == FORMAT,
            "it has format {}, from a newer ringside; this one reads format {FORMAT}",
            self.format
        );
        Ok(self)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut file = OutputFile::create(path)?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.keep()
    }
}

impl Folder {
    pub fn start(lab: &Lab, path: &Path) -> Result<()> {
        let is_free =
            !path.exists() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            is_free,
            "{} already exists and is not an empty folder, and nothing there will be overwritten. Choose another name",
            path.display()
        );
        let mut tree = lab.starter()?;
        tree.insert(
            "README.md".into(),
            lab.files.get("handout.md").context("the lab has no handout.md")?.clone(),
        );
        tree.insert(MARKER.into(), toml::to_string(&Submission::new(lab, Tree::new()))?);
        tree.insert(".gitignore".into(), "/target\n".into());
        // For an editor's own cargo.
        tree.insert(
            ".cargo/config.toml".into(),
            format!("[build]\ntarget = \"x86_64-unknown-none\"\nrustflags = {RUST_FLAGS:?}\n"),
        );
        data_file::write_tree(path, &tree)
    }

    /// The lab folder that we are in or below, if any.
    pub fn around_here() -> Result<Option<Folder>> {
        let here = env::current_dir().unwrap_or_default();
        let Some(path) = here.ancestors().find(|folder| folder.join(MARKER).is_file()) else {
            return Ok(None);
        };
        let marker = toml::from_str::<Submission>(&data_file::read(&path.join(MARKER))?)
            .map_err(anyhow::Error::from)
            .and_then(Submission::checked);
        Ok(Some(Folder {
            path: path.into(),
            marker: marker.with_context(|| format!("in {MARKER}"))?,
        }))
    }

    pub fn here() -> Result<Folder> {
        Folder::around_here()?.context(
            "this is not a lab folder. Make one with `ringside lab start NAME DIR`, and cd into it",
        )
    }

    pub fn sources(&self) -> Result<Tree> {
        data_file::read_tree(&self.path, &|name| {
            data_file::is_source(name) && !name.ends_with(".md") && name != MARKER
        })
    }

    pub fn workshop(&self) -> Result<Workshop> {
        Workshop::new(&self.path.join("target"))
    }
}

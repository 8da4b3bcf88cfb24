//! A student's lab folder.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::carry::{self, Carried};
use super::catalogue::{Catalogue, is_inside};
use super::own_kernel::Start;
use super::project::Lab;
use super::release;
use super::work::{Origin, Work};
use super::workshop::{RUST_FLAGS, Workshop};
use super::{answers, export};
use running::data_file::{self, Tree};
use running::{cpu, target::Build};

pub const MARKER: &str = "ringside-lab.toml";
/// The starter as it was given, by which a later release tells what the student has changed.
const STARTER: &str = ".ringside/starter.json";
/// A private lab, without its answers.
const LAB: &str = ".ringside/lab.json";

pub struct Folder {
    pub path: PathBuf,
    pub origin: Origin,
}

impl Folder {
    pub fn start(
        catalogue: &Catalogue,
        name: &str,
        seed: &str,
        start: &Start,
        path: &Path,
    ) -> Result<Lab> {
        let lab = catalogue.find(name, seed)?;
        if catalogue.is_private(&lab.name) {
            lab.check_for_mistakes()?;
        }
        let is_free =
            !path.exists() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            is_free,
            "{} already exists and is not an empty folder, and nothing there will be overwritten. Choose another name",
            path.display()
        );
        let mut tree = lab.starter_for(start)?;
        tree.extend(furnishings(catalogue, &lab, seed, &tree)?);
        data_file::write_tree(path, &tree).map(|()| lab)
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(MARKER).is_file()
    }

    pub fn open(path: &Path) -> Result<Folder> {
        let parse = || -> Result<Origin> {
            let origin: Origin = toml::from_str(&data_file::read(&path.join(MARKER))?)?;
            origin.check().map(|()| origin)
        };
        Ok(Folder { path: path.into(), origin: parse().with_context(|| format!("in {MARKER}"))? })
    }

    /// The lab folder that we are in or below, if any.
    pub fn around_here() -> Result<Option<Folder>> {
        let here = env::current_dir().unwrap_or_default();
        let found = here.ancestors().find(|folder| Folder::is_at(folder));
        found.map(Folder::open).transpose()
    }

    pub fn here() -> Result<Folder> {
        Folder::around_here()?.context(
            "this is not a lab folder. Make one with `ringside lab start NAME DIR`, and cd into it",
        )
    }

    /// With the folder's own lab, if it has one.
    pub fn catalogue(&self, usual: &Catalogue) -> Result<Catalogue> {
        let (name, own) = (&self.origin.lab, self.stored(LAB)?);
        ensure!(
            own.is_some() || usual.has(name) || self.origin.is_format_1(),
            "the lab {name:?} came in the hidden file {LAB}, which is missing. Copy .ringside from the folder that you were given"
        );
        Ok(usual.with_lab(name, own.unwrap_or_default()))
    }

    /// The files that were the student's to change. No other is read, so no other can get in the way.
    pub fn work(&self, catalogue: &Catalogue) -> Result<Work> {
        let (editable, starter) = (self.origin.editable(catalogue)?, self.stored(STARTER)?);
        let answers = self.path.join(answers::FILE);
        Ok(Work {
            answers: if answers.exists() {
                data_file::read_prose(&answers)?.0
            } else {
                String::new()
            },
            origin: self.origin.clone(),
            files: data_file::read_named(&self.path, &editable)?,
            given: starter.as_ref().map_or(Tree::new(), |all| data_file::only(all, &editable)),
            starter,
        })
    }

    pub fn sources(&self) -> Result<Tree> {
        let mut sources = data_file::read_sources(&self.path)?;
        sources.retain(|name, _| !name.ends_with(".md") && name != MARKER);
        Ok(sources)
    }

    /// Builds the student's kernel and programs, as `run` and the other commands use them.
    pub fn build(&self, catalogue: &Catalogue, workshop: &Workshop) -> Result<Build> {
        self.origin.check_is_not_newer()?;
        let mut sources = self.runnable_sources(catalogue)?.files;
        if catalogue.has(&self.origin.lab) {
            // The grader's own programs, so that a failed check can be repeated. The student may have changed some.
            let lab = self.origin.lab(catalogue)?;
            if !lab.newer_programs.is_empty() {
                let (starter, mut programs) = (lab.starter()?, lab.newer_programs);
                programs.retain(|path, _| sources.get(path) == starter.get(path));
                sources.extend(programs);
            }
        }
        workshop.build(&sources, &Tree::new()).or_else(|error| {
            if self.origin.release() != release::FIRST {
                return Err(error);
            }
            self.blame(error, workshop)
        })
    }

    /// The folder's files, on a kernel that this command can talk to.
    pub fn runnable_sources(&self, catalogue: &Catalogue) -> Result<Carried> {
        let mut sources = self.sources()?;
        if self.origin.release() != release::FIRST {
            return Ok(Carried { files: sources, forced: Vec::new() });
        }
        let (given, later) = if catalogue.has(&self.origin.lab) {
            (self.given(catalogue)?, self.origin.lab(catalogue)?.starter()?)
        } else {
            // A private lab that is not to hand. Its own changes are carried along with the student's.
            let bare = |name| catalogue.as_of(name).context("it is built in")?.bare().starter();
            (bare(release::FIRST)?, bare(release::SECOND)?)
        };
        sources.remove("Cargo.lock"); // an editor's cargo rewrites it
        carry::carry(&given, &sources, later, self.origin.migration())
            .or_else(|error| self.blame(error, &Workshop::shared()?))
    }

    /// After a merge has failed, or its result has not built. If the student's own files have a mistake,
    /// that is the better error to report.
    pub fn blame<T>(&self, error: anyhow::Error, workshop: &Workshop) -> Result<T> {
        workshop.build(&self.sources()?, &Tree::new())?;
        let release = self.origin.release();
        Err(error.context(format!(
            "this folder is from release {release}, and its changes can't be merged onto a later kernel"
        )))
    }

    /// The starter that the student had.
    pub fn given(&self, catalogue: &Catalogue) -> Result<Tree> {
        match self.stored(STARTER)? {
            Some(starter) => Ok(starter),
            None => self.origin.recall_starter(catalogue)?.with_context(|| {
                format!("{STARTER} is missing, so the work can't be told from the starter")
            }),
        }
    }

    fn stored(&self, name: &str) -> Result<Option<Tree>> {
        let path = self.path.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let tree: Tree =
            serde_json::from_str(&data_file::read(&path)?).with_context(|| format!("in {name}"))?;
        ensure!(tree.keys().all(|path| is_inside(path)), "{name} names a file outside the folder");
        Ok(Some(tree))
    }
}

/// What a folder has besides the project.
pub fn furnishings(catalogue: &Catalogue, lab: &Lab, seed: &str, starter: &Tree) -> Result<Tree> {
    // For an editor's own cargo.
    let target = cpu::named(lab.definition.arch).tools.kernel_target;
    let config = format!("[build]\ntarget = {target:?}\nrustflags = {RUST_FLAGS:?}\n");
    let mut tree = Tree::from([
        (
            "README.md".into(),
            lab.files.get("handout.md").context("the lab has no handout.md")?.clone(),
        ),
        (MARKER.into(), toml::to_string(&Origin::new(lab, seed, starter))?),
        (STARTER.into(), serde_json::to_string(starter)?),
        (".gitignore".into(), "/target\n*.img\n".into()),
        (".cargo/config.toml".into(), config),
    ]);
    if lab.definition.is_own_kernel() {
        tree.remove(".cargo/config.toml");
        tree.insert(".gitignore".into(), "/target\n/kernel.elf\n".into());
    }
    tree.extend(answers::blank_form(&tree["README.md"]).map(|form| (answers::FILE.into(), form)));
    if catalogue.is_private(&lab.name) {
        // The checks' own programs, for a student to read and to run again.
        for check in lab.definition.check.iter().filter(|check| check.hidden != Some(true)) {
            let mut program = export::files_of_program(lab, check.program());
            program.retain(|path, _| !starter.contains_key(path) && !tree.contains_key(path));
            tree.extend(program);
        }
        tree.insert(LAB.into(), serde_json::to_string(&export::without_answers(lab, starter)?)?);
    }
    Ok(tree)
}

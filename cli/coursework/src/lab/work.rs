//! A student's work, as a folder or a submission records it, and the lab that it is built in.
//!
//! Format 1 has only the lab, the seed and whole files. The rest is worked out from release 0.1.0.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{io::Write, path::Path};

use super::carry::{self, Carried};
use super::catalogue::{Catalogue, Variant, is_inside};
use super::migration::{FIRST_TO_SECOND, Migration};
use super::project::Lab;
use super::release;
use running::data_file::{self, Tree};
use running::output_file::OutputFile;

const FORMAT: u32 = 2;
/// Comparing two files takes time in the square of their size.
const LARGEST_FILE: usize = 256 << 10;
const MOST_FILES: usize = 200;
const MOST_LINES: usize = 10_000;

/// What the work was begun from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    format: u32,
    pub lab: String,
    pub seed: String,
    #[serde(flatten)]
    recorded: Option<Recorded>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Recorded {
    release: String,
    /// The whole starter's fingerprint.
    starter: String,
    editable: Vec<String>,
    variant: Variant,
}

/// As it is written, this is a submission.
#[derive(Clone, Serialize, Deserialize)]
pub struct Work {
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(default)]
    pub files: Tree,
    /// The same files, as the starter had them. The work is the difference.
    #[serde(default, skip_serializing_if = "Tree::is_empty")]
    pub given: Tree,
    /// The text of answers.md.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub answers: String,
    /// The whole of that starter, if it is to hand. It is built, so a submission can't supply it.
    #[serde(skip)]
    pub starter: Option<Tree>,
}

impl Origin {
    pub fn new(lab: &Lab, seed: &str, starter: &Tree) -> Origin {
        let recorded = Recorded {
            release: lab.release.clone(),
            starter: release::fingerprint(starter),
            editable: lab.definition.editable.clone(),
            variant: lab.variant.clone(),
        };
        Origin {
            format: FORMAT,
            lab: lab.name.clone(),
            seed: seed.into(),
            recorded: Some(recorded),
        }
    }

    pub fn check(&self) -> Result<()> {
        let format = self.format;
        ensure!(
            format <= FORMAT,
            "it has format {format}, from a newer ringside; this one reads formats up to {FORMAT}"
        );
        ensure!(
            self.recorded.is_some() == (format == FORMAT),
            "it does not say which release, starter and variant it is from"
        );
        let mut editable = self.recorded.iter().flat_map(|recorded| &recorded.editable);
        ensure!(editable.all(|path| is_inside(path)), "it names a file outside the lab's folder");
        Ok(())
    }

    pub fn release(&self) -> &str {
        self.recorded.as_ref().map_or(release::FIRST, |recorded| &recorded.release)
    }

    pub fn check_is_not_newer(&self) -> Result<()> {
        let (release, this) = (self.release().escape_debug(), release::THIS);
        ensure!(
            !release::is_before(this, self.release()),
            "this folder is from release {release}, and this ringside is only {this}"
        );
        Ok(())
    }

    pub fn is_format_1(&self) -> bool {
        self.recorded.is_none()
    }

    pub fn is_from(&self, starter: &Tree) -> bool {
        let recorded = self.recorded.as_ref();
        recorded.is_some_and(|recorded| recorded.starter == release::fingerprint(starter))
    }

    pub fn variant(&self, catalogue: &Catalogue) -> Result<Variant> {
        match &self.recorded {
            Some(recorded) => Ok(recorded.variant.clone()),
            None => first_release(catalogue)?.variant_for(&self.lab, &self.seed),
        }
    }

    /// The files to take from the student. Grading accepts only those that the lab itself names.
    pub fn editable(&self, catalogue: &Catalogue) -> Result<Vec<String>> {
        match &self.recorded {
            Some(recorded) => Ok(recorded.editable.clone()),
            None => Ok(self.lab_as_given(catalogue)?.definition.editable),
        }
    }

    /// The lab that this work is built in and graded by.
    pub fn lab(&self, catalogue: &Catalogue) -> Result<Lab> {
        catalogue.for_work_from(self.release(), &self.lab, &self.variant(catalogue)?)
    }

    /// The lab as its release had it, with the handout and the hints that the student knows.
    pub fn lab_as_given(&self, catalogue: &Catalogue) -> Result<Lab> {
        let earlier = catalogue.as_of(self.release());
        earlier.as_ref().unwrap_or(catalogue).open(&self.lab, &self.variant(catalogue)?)
    }

    /// The starter of an earlier release.
    pub fn recall_starter(&self, catalogue: &Catalogue) -> Result<Option<Tree>> {
        if release::project(self.release()).is_none() {
            return Ok(None);
        }
        self.lab_as_given(catalogue)?.starter_as_far_as_it_fits().map(Some)
    }

    /// What has to be renamed in this work, for the kernel that it is built on.
    pub fn migration(&self) -> &'static Migration {
        static NOTHING: Migration = Migration::NONE;
        if self.release() == release::FIRST { &FIRST_TO_SECOND } else { &NOTHING }
    }

    /// What to do about work that can't be carried.
    pub fn advice(&self) -> String {
        let release = self.release().escape_debug();
        format!(
            "Grade it with the ringside that it was made with: in a checkout of release {release}, type `./ringside lab grade --submissions FILE`"
        )
    }
}

fn first_release(catalogue: &Catalogue) -> Result<Catalogue> {
    catalogue.as_of(release::FIRST).context("its source is built in")
}

impl Work {
    pub fn read(path: &Path) -> Result<Work> {
        let work: Work = serde_json::from_str(&data_file::read_source(path)?)
            .context("it is not a file that `ringside lab submit` made")?;
        work.origin.check().map(|()| work)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut file = OutputFile::create(path)?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.keep()
    }

    /// Adds what is known of its own release, and drops the files that were not the student's to change.
    pub fn completed(mut self, catalogue: &Catalogue) -> Result<Work> {
        let editable = self.origin.editable(catalogue)?;
        if self.starter.is_none() {
            self.starter = self.origin.recall_starter(catalogue)?;
        }
        let given =
            self.starter.as_ref().filter(|_| self.origin.is_format_1() || self.given.is_empty());
        self.given = data_file::only(given.unwrap_or(&self.given), &editable);
        self.files = data_file::only(&self.files, &editable);
        ensure!(
            self.files.len().max(self.given.len()) <= MOST_FILES,
            "it is over the limit of {MOST_FILES} files"
        );
        for (path, text) in self.files.iter().chain(&self.given) {
            // The student chooses the names in an editable folder, and they reach a shell through make.
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-./".contains(letter);
            let is_clash = self.files.keys().any(|other| other.starts_with(&format!("{path}/")));
            ensure!(
                editable.contains(path)
                    || (path.chars().all(is_plain) && is_inside(path) && !is_clash),
                "{path:?} needs another name, with only English letters, digits, `_`, `-` and `.`"
            );
            ensure!(
                text.len() <= LARGEST_FILE && text.lines().count() <= MOST_LINES,
                "{path:?} is over the limit of 256 KiB or {MOST_LINES} lines"
            );
        }
        ensure!(self.answers.len() <= LARGEST_FILE, "answers.md is over the limit of 256 KiB");
        Ok(self)
    }

    pub fn is_untouched(&self) -> bool {
        self.files.iter().all(|(path, text)| self.given.get(path) == Some(text))
    }

    /// Says which of the starter's editable files are not there, if any.
    pub fn missing(&self) -> Option<String> {
        // In an editable folder, the student may delete any file.
        let is_needed = |path: &&String| {
            self.origin.recorded.as_ref().is_none_or(|it| it.editable.contains(path))
        };
        let gone: Vec<&str> = self
            .given
            .keys()
            .filter(is_needed)
            .filter(|path| !self.files.contains_key(*path))
            .map(String::as_str)
            .collect();
        (!gone.is_empty()).then(|| format!("there is no {}", gone.join(" and no ").escape_debug()))
    }

    /// The lab's editable files, with this work in them. It is merged if it was begun from another starter.
    pub fn carry_onto(&self, lab: &Lab, starter: &Tree) -> Result<Carried> {
        if lab.definition.is_own_kernel() {
            return Ok(Carried { files: lab.editable(&self.files), ..Carried::default() });
        }
        let mut carried = if self.origin.is_from(starter) {
            Carried { files: lab.editable(&self.files), ..Carried::default() }
        } else {
            carry::carry(&self.given, &self.files, lab.editable(starter), self.origin.migration())?
        };
        for path in carried.files.keys() {
            ensure!(lab.definition.editable.contains(path), "the lab no longer has {path:?}");
        }
        carried.files = data_file::overlaid(&lab.editable(starter), &carried.files);
        Ok(carried)
    }
}

//! Finds labs: the built-in ones, an instructor's, and the variant of each that a student has.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::definition::{Check, Definition, FORMAT, MoreChecks, Variants};
use super::own_kernel::Expectation;
use super::project::Lab;
use super::{migration, release};
use crate::experiment::Fact;
use running::data_file::{self, Tree};
use running::embedded;

#[derive(Clone)]
pub struct Catalogue {
    /// One release's source, with its labs.
    project: Arc<Tree>,
    release: String,
    /// An instructor's files, in folders by lab. Each replaces a built-in file of the same name.
    private: Tree,
    pub private_folder: Option<PathBuf>,
}

/// Which task a seed gave. It is recorded, since a later list of variants would give another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// Empty in a lab that has no variants.
    pub id: String,
    pub digit: u8,
}

impl Catalogue {
    pub fn load(folder: Option<&Path>) -> Result<Catalogue> {
        let private = folder.map_or(Ok(Tree::new()), data_file::read_sources)?;
        let project = Arc::new(embedded::project().clone());
        let catalogue = Catalogue {
            project,
            release: release::THIS.into(),
            private,
            private_folder: folder.map(PathBuf::from),
        };
        for name in catalogue.private.keys().filter_map(|path| path.strip_suffix("/checks.toml")) {
            ensure!(
                catalogue.has(name),
                "{name}/checks.toml has checks for a lab that does not exist"
            );
        }
        for (path, text) in &catalogue.private {
            let (lab, name) = path.rsplit_once('/').unwrap_or_default();
            let is_read =
                name == "lab.toml" || catalogue.private.contains_key(&format!("{lab}/checks.toml"));
            ensure!(
                is_read || !path.ends_with(".toml") || !text.contains("[[check]]"),
                "the checks in {path} would not be used. --labs takes a folder with a folder for each lab, in which are lab.toml or checks.toml"
            );
        }
        Ok(catalogue)
    }

    /// The same private labs, on an earlier release.
    pub fn as_of(&self, release: &str) -> Option<Catalogue> {
        let project = release::project(release)?;
        Some(Catalogue { project, release: release.into(), ..self.clone() })
    }

    /// With a lab that came inside a student's folder, unless the instructor's own is here.
    pub fn with_lab(&self, name: &str, files: Tree) -> Catalogue {
        let mut catalogue = self.clone();
        if !self.is_private(name) {
            let named = files.into_iter().map(|(path, text)| (format!("{name}/{path}"), text));
            catalogue.private.extend(named);
        }
        catalogue
    }

    pub fn has(&self, name: &str) -> bool {
        self.files_of(name).contains_key("lab.toml")
    }

    /// Has the instructor done more to this lab than add checks?
    pub fn is_private(&self, name: &str) -> bool {
        self.private_files(name).keys().any(|path| path != "checks.toml")
    }

    pub fn private_files(&self, name: &str) -> Tree {
        data_file::below(&self.private, &format!("{name}/"))
    }

    pub fn files_of(&self, name: &str) -> Tree {
        let mut files = data_file::below(&self.project, &format!("labs/{name}/"));
        files.extend(self.private_files(name));
        files
    }

    pub fn all(&self) -> Result<Vec<Lab>> {
        let mut paths = data_file::below(&self.project, "labs/");
        paths.extend(self.private.clone());
        let names = paths.keys().filter_map(|path| path.strip_suffix("/lab.toml"));
        let mut labs: Vec<Lab> = names
            .map(|name| self.open(name, &self.variant_for(name, "")?))
            .collect::<Result<_>>()?;
        labs.sort_by_key(|lab| lab.definition.number);
        Ok(labs)
    }

    /// The lab that a new folder gets, by its name or its number.
    pub fn find(&self, word: &str, seed: &str) -> Result<Lab> {
        let is_it = |lab: &Lab| lab.name == word || lab.definition.number.to_string() == word;
        // A later release may give a built-in lab the number that an instructor's has.
        let found =
            self.all()?.into_iter().filter(is_it).min_by_key(|lab| !self.is_private(&lab.name));
        let lab = found.with_context(|| no_such_lab(word))?;
        self.newest(&lab.name, &self.variant_for(&lab.name, seed)?)
    }

    /// The lab on the newest kernel that it was written for. Format 1 is older than today's kernel, so such
    /// a lab stays on the last release that had that format, unless it fits only today's.
    pub fn newest(&self, name: &str, variant: &Variant) -> Result<Lab> {
        let lab = self.open(name, variant)?;
        if lab.definition.format > 1 {
            return Ok(lab);
        }
        let earlier = self.for_work_from(release::SECOND, name, variant)?;
        Ok(if earlier.check_fit().is_ok() { earlier } else { lab })
    }

    /// The lab on the kernel that work from `release` is built on, with today's checks.
    pub fn for_work_from(&self, release: &str, name: &str, variant: &Variant) -> Result<Lab> {
        let todays = self.open(name, variant)?;
        let earlier = self.as_of(release::kernel_for(release)).filter(|earlier| earlier.has(name));
        let Some(earlier) = earlier else { return Ok(todays) };
        let mut lab = earlier.open(name, variant)?;
        if !self.private_files(name).contains_key("lab.toml") {
            lab.take_checks_from(todays);
        } else if lab.starter().is_err() {
            // The instructor has rewritten it for a later kernel.
            return Ok(todays);
        }
        Ok(lab)
    }

    /// No lab at all: its starter is the finished project.
    pub fn bare(&self) -> Lab {
        Lab {
            name: String::new(),
            variant: Variant { id: String::new(), digit: 0 },
            definition: Definition::default(),
            files: Tree::new(),
            project: self.project.clone(),
            release: self.release.clone(),
            newer_programs: Tree::new(),
        }
    }

    /// Each one's id, and its values.
    pub fn variants(&self, name: &str) -> Result<Vec<(String, Tree)>> {
        let Variants { variant } = parse(name, &self.files_of(name), "variants.toml")?;
        let id = |values: &Tree| values.get("id").cloned().unwrap_or(release::fingerprint(values));
        let mut all: Vec<(String, Tree)> =
            variant.into_iter().map(|values| (id(&values), values)).collect();
        if all.is_empty() {
            all.push((String::new(), Tree::new()));
        }
        Ok(all)
    }

    pub fn variant_for(&self, name: &str, seed: &str) -> Result<Variant> {
        let all = self.variants(name)?;
        // Any fixed hash would do, but it must never change: format 1 records only the seed.
        let hash = seed.bytes().fold(0usize, |hash, byte| (hash * 31 + byte as usize) % 1_000_003);
        Ok(Variant { id: all[hash % all.len()].0.clone(), digit: (hash / all.len() % 10) as u8 })
    }

    pub fn open(&self, name: &str, variant: &Variant) -> Result<Lab> {
        ensure!(self.has(name), no_such_lab(name));
        let found = self.variants(name)?.into_iter().find(|(id, _)| *id == variant.id);
        let (_, mut values) = found.with_context(|| {
            format!(
                "the lab {name} no longer has the variant that this work is for. Put it back in variants.toml; or if it has only been reworded, give it `id = {:?}`",
                variant.id
            )
        })?;
        values.insert("digit".into(), variant.digit.to_string());
        let mut files = self.files_of(name);
        for text in files.values_mut() {
            for (key, value) in &values {
                *text = text.replace(&format!("<<{key}>>"), value);
            }
        }

        let mut definition: Definition = parse(name, &files, "lab.toml")?;
        let MoreChecks { check: more } = parse(name, &files, "checks.toml")?;
        for mut check in more {
            check.hidden.get_or_insert(true);
            definition.check.push(check);
        }
        if self.release == release::SECOND {
            migration::update(&mut definition, &self.project);
        }
        keep_hidden_programs_back(&definition, &mut files);
        validate(&definition).with_context(|| format!("in {name}/lab.toml"))?;
        check_facts(&definition, &files).with_context(|| format!("in the lab {name}"))?;
        Ok(Lab { name: name.into(), variant: variant.clone(), definition, files, ..self.bare() })
    }
}

fn no_such_lab(word: &str) -> String {
    format!("there is no lab called {word:?}. `ringside lab list` names them, and --labs adds more")
}

fn parse<T: DeserializeOwned + Default>(lab: &str, files: &Tree, name: &str) -> Result<T> {
    let Some(text) = files.get(name) else { return Ok(T::default()) };
    toml::from_str(text).with_context(|| format!("in {lab}/{name}"))
}

/// A program that only hidden checks use is no part of the starter, even if it was put in files/.
fn keep_hidden_programs_back(definition: &Definition, files: &mut Tree) {
    for check in definition.check.iter().filter(|check| check.hidden == Some(true)) {
        let name = check.program();
        let is_shown = |other: &Check| {
            let instead = other.if_changed.iter().map(|(_, run)| run);
            other.hidden != Some(true) && instead.chain([&other.run]).any(|run| run.contains(name))
        };
        let mut told =
            definition.editable.iter().chain(&definition.hints).chain(files.get("handout.md"));
        if !definition.check.iter().any(is_shown)
            && !told.any(|text| text.contains(name))
            && let Some(text) = files.remove(&format!("files/{name}"))
        {
            files.insert(name.into(), text);
        }
    }
}

fn validate(definition: &Definition) -> Result<()> {
    let format = definition.format;
    ensure!(
        (1..=FORMAT).contains(&format),
        "it has format {format}, and this ringside reads formats 1 to {FORMAT}"
    );
    let edited = definition.starter.iter().chain(&definition.solution).map(|edit| &edit.file);
    for path in definition.editable.iter().chain(edited) {
        ensure!(
            is_inside(path),
            "the path {path:?} must start inside the lab's folder, and have no `.` or `..`"
        );
    }
    for edit in definition.starter.iter().chain(definition.answers()) {
        edit.new_text().with_context(|| format!("in an edit of {}", edit.file))?;
    }
    let has = |name: &String| definition.milestone.iter().any(|milestone| milestone.name == *name);
    for Check { name, milestone, schedules, since, .. } in &definition.check {
        ensure!(!has(name), "{name} is the name of both a check and a milestone");
        ensure!(milestone.iter().all(has), "the check {name} has a milestone that does not exist");
        ensure!(
            since.iter().all(|since| release::is_known(since)),
            "in the check {name}, `since` must be a release of ringside, up to {}",
            release::THIS
        );
        ensure!(*schedules != Some(0), "the check {name} has 0 schedules");
    }
    for check in definition.check.iter().filter(|check| !check.needs_all()) {
        let exists = |name: &String| definition.check.iter().any(|other| other.name == *name);
        ensure!(
            check.needs.as_ref().is_none_or(exists),
            "the check {} needs a check that does not exist",
            check.name
        );
    }
    Ok(())
}

fn check_facts(definition: &Definition, files: &Tree) -> Result<()> {
    let arch = definition.arch;
    // A call that the student is to add is in the solution, which an exported lab lacks. Its handout has it too.
    let is_new_call = |call: &str| {
        let is_named = |(path, text): (&String, &String)| {
            text.contains(&format!("__NR_{call}")) || (path == "handout.md" && text.contains(call))
        };
        files.iter().any(is_named)
    };
    for check in &definition.check {
        let context = || format!("in the check {}", check.name);
        if definition.is_own_kernel() {
            Expectation::all_of(check, &|text| text.into()).with_context(context)?;
            continue;
        }
        for expected in check.expectations(arch, [20, 20]).with_context(context)? {
            let shown = expected.fact.check_is_shown(&check.with, arch, &is_new_call);
            shown.with_context(|| format!("{}, the fact {:?}", context(), expected.name))?;
        }
    }
    if let Some(diagnosis) = &definition.diagnosis {
        let fact = Fact::parse(&diagnosis.fact, arch);
        fact.and_then(|fact| fact.check_is_shown(&diagnosis.with, arch, &is_new_call))
            .context("in [diagnosis]")?;
    }
    Ok(())
}

pub fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

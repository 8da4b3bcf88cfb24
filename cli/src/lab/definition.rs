//! A lab as its folder describes it, and the projects that are derived from that and today's source.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Component, Path};

use crate::data_file::{self, Tree};
use crate::experiment::Setup;
use crate::{embedded, source};

/// The version of lab.toml, of a lab folder's marker and of a submission.
pub const FORMAT: u32 = 1;
/// Programs that a student has no use for, and that would only slow the build.
const LEFT_OUT: [&str; 4] = [
    "user/src/bin/bench/",
    "user/src/bin/probe/",
    "user/src/bin/fuzz/",
    "user/src/bin/showcase.rs",
];
const PROFILE: &str =
    "[dev]\nopt-level = 1\npanic = 'abort'\ndebug = 'line-tables-only'\ndebug-assertions = false\n";
pub const RUST_FLAGS: [&str; 3] =
    ["-Crelocation-model=static", "-Cforce-frame-pointers=yes", "-Aunused"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub format: u32,
    pub number: u32,
    pub title: String,
    pub editable: Vec<String>,
    #[serde(default)]
    pub hints: Vec<String>,
    #[serde(default)]
    gap: Vec<Gap>,
    /// Changes from the finished project to the starter, and to the solution.
    #[serde(default)]
    starter: Vec<Edit>,
    #[serde(default)]
    solution: Vec<Edit>,
    pub check: Vec<Check>,
    #[serde(default)]
    pub wrong: Vec<Wrong>,
}

/// A function or a label whose body the student writes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Gap {
    file: String,
    item: String,
    body: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    file: String,
    /// It must occur once. Empty means the whole file.
    #[serde(default)]
    find: String,
    replace: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub points: u32,
    pub run: String,
    /// Run this instead, if the student has changed that file.
    pub if_changed: Option<(String, String)>,
    #[serde(default)]
    pub with: Setup,
    #[serde(default)]
    pub kernel: Kernel,
    /// Facts, and what each should be.
    pub expect: BTreeMap<String, String>,
    /// Passes only if the run does NOT go as expected, a panic included.
    #[serde(default)]
    pub must_fail: bool,
    /// Earns nothing unless this earlier check passes too.
    pub needs: Option<String>,
    pub look: String,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    #[default]
    Student,
    Starter,
    Finished,
}

/// A plausible mistake, and the checks that should catch it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrong {
    pub name: String,
    edit: Vec<Edit>,
    pub loses: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Variants {
    variant: Vec<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MoreChecks {
    check: Vec<Check>,
}

pub struct Lab {
    pub name: String,
    pub seed: String,
    pub definition: Definition,
    /// The lab's own folder, with this seed's variant filled in.
    pub files: Tree,
    pub variants: usize,
}

/// The built-in labs, and over them an instructor's, in folders by name.
pub struct Catalogue(pub Tree);

impl Catalogue {
    pub fn load(private: Option<&Path>) -> Result<Catalogue> {
        let mut tree = data_file::below(embedded::project(), "labs/");
        tree.extend(
            private
                .map(|folder| data_file::read_tree(folder, &data_file::is_source))
                .transpose()?
                .unwrap_or_default(),
        );
        let catalogue = Catalogue(tree);
        for name in catalogue.0.keys().filter_map(|path| path.strip_suffix("/checks.toml")) {
            ensure!(
                catalogue.0.contains_key(&format!("{name}/lab.toml")),
                "{name}/checks.toml has checks for a lab that does not exist"
            );
        }
        Ok(catalogue)
    }

    pub fn all(&self) -> Result<Vec<Lab>> {
        let mut labs = self
            .0
            .keys()
            .filter_map(|path| path.strip_suffix("/lab.toml"))
            .map(|name| self.open(name, ""))
            .collect::<Result<Vec<Lab>>>()?;
        labs.sort_by_key(|lab| lab.definition.number);
        Ok(labs)
    }

    /// By its name or its number.
    pub fn find(&self, word: &str, seed: &str) -> Result<Lab> {
        let lab = self
            .all()?
            .into_iter()
            .find(|lab| lab.name == word || lab.definition.number.to_string() == word);
        self.open(
            &lab.with_context(|| {
                format!("there is no lab called {word:?}. `ringside lab list` names them")
            })?
            .name,
            seed,
        )
    }

    fn open(&self, name: &str, seed: &str) -> Result<Lab> {
        let mut files = data_file::below(&self.0, &format!("{name}/"));
        let Variants { variant } = parse(name, &files, "variants.toml")?.unwrap_or_default();
        // Any fixed hash would do, but it must never change: students' folders depend on it.
        let hash = seed.bytes().fold(0usize, |hash, byte| (hash * 31 + byte as usize) % 1_000_003);
        let mut values = variant.get(hash % variant.len().max(1)).cloned().unwrap_or_default();
        values.insert("digit".into(), (hash / variant.len().max(1) % 10).to_string());
        for text in files.values_mut() {
            *text = values.iter().fold(text.clone(), |text, (key, value)| {
                text.replace(&format!("<<{key}>>"), value)
            });
        }

        let mut definition: Definition =
            parse(name, &files, "lab.toml")?.context("it was listed")?;
        ensure!(
            definition.format == FORMAT,
            "{name}/lab.toml has format {}, and this ringside reads format {FORMAT}",
            definition.format
        );
        definition.check.extend(
            parse::<MoreChecks>(name, &files, "checks.toml")?.map_or(Vec::new(), |more| more.check),
        );
        let is_inside = |path: &String| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        ensure!(
            definition.editable.iter().all(is_inside),
            "{name}/lab.toml has an editable path that leaves the lab's folder"
        );
        Ok(Lab {
            name: name.into(),
            seed: seed.into(),
            definition,
            files,
            variants: variant.len().max(1),
        })
    }
}

fn parse<T: serde::de::DeserializeOwned>(lab: &str, files: &Tree, name: &str) -> Result<Option<T>> {
    files
        .get(name)
        .map(|text| toml::from_str(text).with_context(|| format!("in {lab}/{name}")))
        .transpose()
}

impl Lab {
    /// Today's kernel and lessons as a project of their own, with this lab's files added.
    fn finished(&self) -> Result<Tree> {
        let mut tree = embedded::project().clone();
        tree.retain(|path, _| {
            !["labs/", "quiz/"].iter().chain(&LEFT_OUT).any(|start| path.starts_with(start))
        });
        let mut manifest: toml::Table = tree["Cargo.toml"].parse()?;
        let workspace =
            manifest["workspace"].as_table_mut().context("Cargo.toml has a workspace")?;
        workspace.insert("members".into(), vec!["abi", "kernel", "user", "vdso"].into());
        workspace.remove("default-members");
        manifest.insert("profile".into(), PROFILE.parse::<toml::Table>()?.into());
        tree.insert("Cargo.toml".into(), manifest.to_string());
        tree.extend(data_file::below(&self.files, "files/"));
        Ok(tree)
    }

    pub fn starter(&self) -> Result<Tree> {
        let mut tree = self.finished()?;
        for Gap { file, item, body } in &self.definition.gap {
            let text = tree
                .get_mut(file)
                .with_context(|| format!("the lab has a gap in {file}, which does not exist"))?;
            let span = source::lines_of(file, text, item)
                .with_context(|| format!("the lab has a gap at {item}, which is not in {file}"))?;
            let mut lines: Vec<&str> = text.lines().collect();
            let opening = lines[span.clone()]
                .iter()
                .position(|line| line.ends_with('{'))
                .filter(|_| !file.ends_with(".s"));
            let inside = opening
                .map_or(span.start + 1..span.end, |opening| span.start + opening + 1..span.end - 1);
            lines.splice(inside, body.lines());
            *text = lines.join("\n") + "\n";
        }
        apply(tree, &self.definition.starter)
    }

    pub fn solution(&self) -> Result<Tree> {
        apply(self.finished()?, &self.definition.solution)
    }

    pub fn wrong_solution(&self, wrong: &Wrong) -> Result<Tree> {
        apply(self.solution()?, &wrong.edit)
    }

    /// The part of a project that is the student's to change.
    pub fn editable(&self, mut tree: Tree) -> Tree {
        tree.retain(|path, _| self.definition.editable.contains(path));
        tree
    }
}

fn apply(mut tree: Tree, edits: &[Edit]) -> Result<Tree> {
    for Edit { file, find, replace } in edits {
        let text = tree.entry(file.clone()).or_default();
        *text = match text.matches(find.as_str()).count() {
            _ if find.is_empty() => replace.clone(),
            1 => text.replace(find, replace),
            count => bail!("the lab changes {find:?} in {file}, where that occurs {count} times"),
        };
    }
    Ok(tree)
}

//! The kernel as it is after each chapter. All of these states are made from the one finished source.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde::Deserialize;

use crate::lab::{edit::Edit, project::Lab};
use running::data_file::{self, Tree};

const RUST_ROOT: &str = "src/main.rs";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    C,
}

/// Where a student starts.
#[derive(Args, Default)]
#[group(skip)]
pub struct Start {
    /// For the lab ring3: what to write the kernel in [default: rust]
    #[arg(long, ignore_case = true)]
    language: Option<Language>,
    /// For the lab ring3: start at this chapter, by its number or its name, with the earlier ones done
    #[arg(long, value_name = "CHAPTER")]
    chapter: Option<String>,
}

/// chapters.toml
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chapters {
    chapter: Vec<Chapter>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chapter {
    /// That of its milestone.
    name: String,
    #[serde(default)]
    adds: Vec<String>,
    undo: Vec<Edit>,
}

impl Language {
    pub fn of(files: &Tree) -> Language {
        let has_c = files.keys().any(|path| path.starts_with("src/") && path.ends_with(".c"));
        if has_c && !files.contains_key(RUST_ROOT) { Language::C } else { Language::Rust }
    }
}

impl Lab {
    /// The project with so many chapters done.
    pub fn after_chapters(&self, done: usize) -> Result<Tree> {
        let text = self.files.get("chapters.toml").context("the lab has no chapters.toml")?;
        let (Chapters { chapter }, mut tree) = (toml::from_str(text)?, self.finished()?);
        for milestone in self.definition.milestone[done..].iter().rev() {
            let name = &milestone.name;
            let found = chapter.iter().find(|chapter| chapter.name == *name);
            let Chapter { adds, undo, .. } =
                found.with_context(|| format!("chapters.toml has no {name}"))?;
            let modules =
                adds.iter().filter_map(|path| path.strip_prefix("src/")?.strip_suffix(".rs"));
            let declarations = modules.map(|module| Edit {
                file: RUST_ROOT.into(),
                item: Some(format!("mod {module}")),
                replace: Some(String::new()),
                ..Edit::default()
            });
            for edit in declarations.collect::<Vec<Edit>>().iter().chain(undo) {
                let context =
                    || format!("{}/chapters.toml does not fit, in the chapter {name}", self.name);
                edit.make(&mut tree, &self.files).with_context(context)?;
            }
            tree.retain(|path, _| !adds.contains(path));
        }
        Ok(tree)
    }

    pub fn starter_for(&self, start: &Start) -> Result<Tree> {
        if !self.definition.is_own_kernel() {
            let is_plain = start.language.is_none() && start.chapter.is_none();
            ensure!(is_plain, "--language and --chapter are for the lab ring3");
            return self.starter();
        }
        let done = start.chapter.as_deref().map_or(Ok(0), |word| self.chapter_index(word))?;
        if start.language != Some(Language::C) {
            return self.after_chapters(done);
        }
        ensure!(
            done == 0,
            "the chapters' solutions are in Rust, so a kernel in C starts at chapter 1"
        );
        Ok(self.starter_in_c())
    }

    fn starter_in_c(&self) -> Tree {
        let mut tree = data_file::below(&self.files, "c/");
        tree.extend(data_file::below(&self.files, "files/"));
        tree
    }

    /// The starter in the language of these files, with them added.
    pub fn starter_with(&self, files: &Tree) -> Result<Tree> {
        let starter =
            if Language::of(files) == Language::C { self.starter_in_c() } else { self.starter()? };
        Ok(data_file::overlaid(&starter, files))
    }

    /// The student's own files, with the lab's files that build them.
    pub fn project_around(&self, files: &Tree) -> Result<Tree> {
        let mut tree =
            if Language::of(files) == Language::C { self.starter_in_c() } else { self.finished()? };
        tree.retain(|path, _| !data_file::is_among(&self.definition.editable, path));
        Ok(data_file::overlaid(&tree, &self.editable(files)))
    }

    fn chapter_index(&self, word: &str) -> Result<usize> {
        let all = &self.definition.milestone;
        let is_it = |index: &usize| all[*index].name == word || (index + 1).to_string() == word;
        (0..all.len()).find(is_it).with_context(|| {
            let names: Vec<String> =
                (1..).zip(all).map(|(number, it)| format!("{number} ({})", it.name)).collect();
            format!("there is no chapter {word:?}. There are: {}", names.join(", "))
        })
    }
}

/// The chapter that this starter was made for, if not the first. `given` is its editable files.
pub fn started_from(lab: &Lab, given: &Tree) -> Option<usize> {
    let is_it =
        |done: &usize| lab.after_chapters(*done).is_ok_and(|tree| lab.editable(&tree) == *given);
    (0..lab.definition.milestone.len()).find(is_it).filter(|done| *done > 0).map(|done| done + 1)
}

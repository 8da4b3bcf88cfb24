//! What lab.toml holds. docs/own-labs.md describes it.

use abi::Arch;
use anyhow::Result;
use serde::Deserialize;
use std::collections::BTreeMap;

use super::edit::Edit;
use crate::experiment::{Fact, Setup};

/// A lab of format 1 was written for the kernel of 0.1.0 or 0.2.0.
pub const FORMAT: u32 = 2;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub format: u32,
    pub number: u32,
    pub title: String,
    #[serde(default)]
    pub arch: Arch,
    /// A folder of this project that holds a finished kernel, which the student writes again from the start.
    pub base: Option<String>,
    /// A path that ends in a slash stands for every file below it.
    pub editable: Vec<String>,
    #[serde(default)]
    pub hints: Vec<String>,
    /// Names that no solution needs. Work that uses one is flagged.
    #[serde(default)]
    pub off_limits: Vec<String>,
    /// A lab that has these is a project.
    #[serde(default)]
    pub milestone: Vec<Milestone>,
    /// Programs of the lab's own, and the names that each has in a /bin that would be empty.
    #[serde(default)]
    pub commands: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub gap: Vec<Gap>,
    /// Changes from the finished project to the starter, and to the solution.
    #[serde(default)]
    pub starter: Vec<Edit>,
    #[serde(default)]
    pub solution: Vec<Edit>,
    pub check: Vec<Check>,
    #[serde(default)]
    pub clue: Vec<Clue>,
    pub diagnosis: Option<Diagnosis>,
    #[serde(default)]
    pub right: Vec<Right>,
    #[serde(default)]
    pub wrong: Vec<Wrong>,
    #[serde(default)]
    pub harmless: Vec<Harmless>,
}

/// A part that can be graded by itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Milestone {
    pub name: String,
    pub title: String,
    #[serde(default)]
    pub hints: Vec<String>,
}

/// A function or a label whose body the student writes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gap {
    pub file: String,
    pub item: String,
    pub body: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub milestone: Option<String>,
    pub points: u32,
    pub run: String,
    /// It must pass with each seed from 1 to this.
    pub schedules: Option<u64>,
    /// How many millions a run may take, if not the usual.
    pub instructions: Option<u32>,
    /// How many different assertions the program makes on a correct kernel. The grader counts them through QEMU.
    #[serde(default)]
    pub assertions: usize,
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
    /// Earns nothing unless this other check passes too, or with `all`, every earlier one.
    pub needs: Option<String>,
    /// Work that was begun with an earlier release was not asked for this.
    pub since: Option<String>,
    /// Students don't see it until marks are out.
    pub hidden: Option<bool>,
    pub look: String,
}

/// One entry of a check's `expect`, with its fresh numbers filled in.
pub struct Expectation {
    pub name: String,
    pub fact: Fact,
    pub value: String,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    #[default]
    Student,
    Starter,
    Finished,
}

/// Better advice than a check's own, for when what happened has these words.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clue {
    pub saw: String,
    pub look: String,
}

/// A run that is made when a check fails. Its fact is `ok`, or else the cause.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diagnosis {
    pub run: String,
    #[serde(default)]
    pub with: Setup,
    pub fact: String,
}

/// A solution of another design.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Right {
    pub name: String,
    /// It is made from the finished project, and not from the first solution.
    #[serde(default)]
    pub from_finished: bool,
    /// A folder of the lab's, whose files are added to the starter of their language.
    pub folder: Option<String>,
    #[serde(default)]
    pub edit: Vec<Edit>,
}

/// A plausible mistake, and the checks that should catch it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrong {
    pub name: String,
    pub edit: Vec<Edit>,
    pub loses: Vec<String>,
    /// If not, it must lose no other.
    #[serde(default)]
    pub may_lose_more: bool,
    /// It is made from the starter, and not from the solution.
    #[serde(default)]
    pub from_starter: bool,
    /// Words that the report of each lost check must have.
    #[serde(default)]
    pub because: String,
}

/// Changes to the solution that no check catches, and why none should.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harmless {
    /// As `lab verify --mutate` names them.
    pub mutants: Vec<String>,
    pub why: String,
}

/// variants.toml
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variants {
    pub variant: Vec<BTreeMap<String, String>>,
}

/// checks.toml
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MoreChecks {
    pub check: Vec<Check>,
}

impl Definition {
    pub fn is_own_kernel(&self) -> bool {
        self.base.is_some()
    }

    pub fn edits_file_system(&self) -> bool {
        self.editable.iter().any(|path| path.starts_with("kernel/src/fs/ext3/"))
    }

    pub fn edits_paging(&self) -> bool {
        self.editable
            .iter()
            .any(|path| path.ends_with("/demand.rs") || path.ends_with("/page_table.rs"))
    }

    pub fn edits_kernel(&self) -> bool {
        let is_kernels = |path: &String| {
            ["abi/", "arch/", "kernel/", "vdso/"].iter().any(|top| path.starts_with(top))
        };
        self.editable.iter().any(is_kernels)
    }

    /// Every edit that holds some of an answer.
    pub fn answers(&self) -> impl Iterator<Item = &Edit> {
        let right = self.right.iter().flat_map(|right| &right.edit);
        self.solution.iter().chain(right).chain(self.wrong.iter().flat_map(|wrong| &wrong.edit))
    }
}

impl Gap {
    pub fn as_edit(&self) -> Edit {
        let Gap { file, item, body } = self;
        Edit {
            file: file.clone(),
            item: Some(item.clone()),
            body: Some(body.clone()),
            ..Edit::default()
        }
    }
}

/// Puts the two fresh numbers of a run into a check's text.
pub fn fill(text: &str, [a, b]: [u64; 2]) -> String {
    text.replace("{a}", &a.to_string()).replace("{b}", &b.to_string())
}

impl Check {
    pub fn expectations(&self, arch: Arch, numbers: [u64; 2]) -> Result<Vec<Expectation>> {
        let mut all: Vec<Expectation> = Vec::new();
        for (name, value) in &self.expect {
            let (name, value) = (fill(name, numbers), fill(value, numbers));
            let fact = Fact::parse(&name, arch)?;
            // Quotation marks show which of the words are the program's.
            let name = match &fact {
                Fact::WordAfter(text) => format!("word after {text:?}"),
                Fact::Printed(text) => format!("printed {text:?}"),
                _ => name,
            };
            all.push(Expectation { name, fact, value });
        }
        Ok(all)
    }

    /// The first word of `run`.
    pub fn program(&self) -> &str {
        self.run.split_whitespace().next().unwrap_or_default()
    }

    /// By its own name, or its milestone's.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.milestone.as_deref() == Some(name)
    }

    pub fn needs_all(&self) -> bool {
        self.needs.as_deref() == Some("all")
    }
}

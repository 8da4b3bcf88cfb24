//! The projects that a lab makes of a release's source: its starter, its solution, and wrong ones.

use abi::Arch;
use anyhow::{Context, Result, bail};
use std::sync::Arc;

use super::catalogue::Variant;
use super::definition::{Definition, Edit, Gap, Milestone, Right, Wrong};
use crate::data_file::{self, Tree};
use crate::source;

/// What a student has no use for, and would only slow the build. This and PROFILE also make the starters of
/// earlier releases, which must stay as they were.
const LEFT_OUT: [&str; 6] = [
    "labs/",
    "quiz/",
    "user/src/bin/bench/",
    "user/src/bin/probe/",
    "user/src/bin/fuzz/",
    "user/src/bin/showcase.rs",
];
const PROFILE: &str =
    "[dev]\nopt-level = 1\npanic = 'abort'\ndebug = 'line-tables-only'\ndebug-assertions = false\n";
/// What the programs behind every lab's checks are built with.
const SHARED_BY_CHECKS: [&str; 2] = ["user/src/checking.rs", "user/src/witness.rs"];

pub struct Lab {
    pub name: String,
    pub variant: Variant,
    pub definition: Definition,
    /// The lab's own folder, with the variant filled in.
    pub files: Tree,
    /// The source of `release`.
    pub project: Arc<Tree>,
    pub release: String,
    /// If that is an earlier release: the programs behind today's checks, which replace its own.
    pub newer_programs: Tree,
}

impl Lab {
    /// Gives a lab of an earlier release today's checks. Its kernel, handout and hints stay as they were.
    pub fn take_checks_from(&mut self, todays: Lab) {
        let is_program = |path: &str| path.starts_with("user/") || !path.contains('/');
        let mut programs = data_file::below(&todays.files, "files/");
        programs.extend(data_file::only(&todays.project, &SHARED_BY_CHECKS.map(String::from)));
        programs.retain(|path, _| is_program(path) && !self.definition.editable.contains(path));
        self.newer_programs = programs;

        let Definition { check, clue, diagnosis, commands, .. } = todays.definition;
        let own = std::mem::take(&mut self.definition);
        self.definition = Definition { check, clue, diagnosis, commands, ..own };
    }

    /// Fails if an edit of the starter or of any solution has no place in the kernel. It builds nothing.
    pub fn check_fit(&self) -> Result<()> {
        self.starter()?;
        self.solution()?;
        for right in &self.definition.right {
            self.right_solution(right)?;
        }
        for wrong in &self.definition.wrong {
            self.wrong_solution(wrong)?;
        }
        Ok(())
    }

    /// The kernel and the lessons as a project of their own, with this lab's files added.
    pub fn finished(&self) -> Result<Tree> {
        let mut tree = Tree::clone(&self.project);
        tree.retain(|path, _| !LEFT_OUT.iter().any(|start| path.starts_with(start)));
        let mut manifest: toml::Table = tree["Cargo.toml"].parse()?;
        let workspace =
            manifest["workspace"].as_table_mut().context("Cargo.toml has a workspace")?;
        if let Some(toml::Value::Array(members)) = workspace.get_mut("members") {
            members.retain(|member| !matches!(member.as_str(), Some("boot" | "cli")));
        }
        workspace.remove("default-members");
        if self.definition.arch != Arch::default() {
            let machine = toml::Table::from_iter([(
                "arch".into(),
                toml::Value::try_from(self.definition.arch)?,
            )]);
            workspace.insert("metadata".into(), machine.into());
        }
        manifest.insert("profile".into(), PROFILE.parse::<toml::Table>()?.into());
        tree.insert("Cargo.toml".into(), manifest.to_string());
        tree.extend(data_file::below(&self.files, "files/"));
        Ok(tree)
    }

    pub fn starter(&self) -> Result<Tree> {
        let mut tree = self.finished()?;
        for (index, gap) in self.definition.gap.iter().enumerate() {
            open_gap(&mut tree, gap).with_context(|| self.misfit("gap", index))?;
        }
        self.apply(tree, "starter", &self.definition.starter)
    }

    /// For a private lab on an earlier release. It may since have been brought up to date.
    pub fn starter_as_far_as_it_fits(&self) -> Result<Tree> {
        let mut tree = self.finished()?;
        self.definition.gap.iter().for_each(|gap| _ = open_gap(&mut tree, gap));
        self.definition.starter.iter().for_each(|edit| _ = self.make_edit(&mut tree, edit));
        Ok(tree)
    }

    pub fn solution(&self) -> Result<Tree> {
        self.apply(self.finished()?, "solution", &self.definition.solution)
    }

    pub fn right_solution(&self, right: &Right) -> Result<Tree> {
        let base = if right.from_finished { self.finished() } else { self.solution() };
        self.apply(base?, "right.edit", &right.edit)
            .with_context(|| format!("in the right solution {:?}", right.name))
    }

    pub fn wrong_solution(&self, wrong: &Wrong) -> Result<Tree> {
        self.apply(self.solution()?, "wrong.edit", &wrong.edit)
            .with_context(|| format!("in the wrong solution {:?}", wrong.name))
    }

    pub fn milestone(&self, name: &str) -> Result<&Milestone> {
        let all = &self.definition.milestone;
        let names: Vec<&str> = all.iter().map(|milestone| milestone.name.as_str()).collect();
        all.iter().find(|milestone| milestone.name == name).with_context(|| match names[..] {
            [] => format!("the lab {} has no milestones", self.name),
            _ => format!("there is no milestone called {name:?}. There are: {}", names.join(", ")),
        })
    }

    /// The part of a project that is the student's to change.
    pub fn editable(&self, tree: &Tree) -> Tree {
        data_file::only(tree, &self.definition.editable)
    }

    fn apply(&self, mut tree: Tree, table: &str, edits: &[Edit]) -> Result<Tree> {
        for (index, edit) in edits.iter().enumerate() {
            self.make_edit(&mut tree, edit).with_context(|| self.misfit(table, index))?;
        }
        Ok(tree)
    }

    fn make_edit(&self, tree: &mut Tree, Edit { file, find, replace, from }: &Edit) -> Result<()> {
        let replace = match (replace, from) {
            (Some(text), None) => text,
            (None, Some(path)) => self.files.get(path).context(format!("there is no {path}"))?,
            _ => bail!("it needs either `replace` or `from`"),
        };
        let text = tree.get(file).map_or("", String::as_str);
        let text = match text.matches(find.as_str()).count() {
            _ if find.is_empty() => replace.clone(),
            1 => text.replace(find, replace),
            0 => bail!("{find:?} is not in {file}. {}", where_text_is(tree, find)),
            count => bail!("{find:?} is in {file} {count} times, and must be there once"),
        };
        tree.insert(file.clone(), text);
        Ok(())
    }

    fn misfit(&self, table: &str, index: usize) -> String {
        format!(
            "[[{table}]] number {} of {}/lab.toml does not fit this kernel",
            index + 1,
            self.name
        )
    }
}

/// The machine that a lab's project is built for.
pub fn machine_of(project: &Tree) -> Arch {
    let named = || {
        let manifest: toml::Table = project.get("Cargo.toml")?.parse().ok()?;
        manifest.get("workspace")?.get("metadata")?.get("arch")?.clone().try_into().ok()
    };
    named().unwrap_or_default()
}

fn open_gap(tree: &mut Tree, Gap { file, item, body }: &Gap) -> Result<()> {
    let Some(span) = tree.get(file).and_then(|text| source::lines_of(file, text, item)) else {
        bail!("{item} is not in {file}. {}", where_item_is(tree, item));
    };
    let mut lines: Vec<&str> = tree[file].lines().collect();
    let opening = lines[span.clone()].iter().position(|line| line.ends_with('{'));
    let inside = match opening {
        Some(opening) if !file.ends_with(".s") => span.start + opening + 1..span.end - 1,
        _ => span.start + 1..span.end,
    };
    lines.splice(inside, body.lines());
    tree.insert(file.clone(), lines.join("\n") + "\n");
    Ok(())
}

fn where_item_is(tree: &Tree, item: &str) -> String {
    let place = |(file, text): (&String, &String)| {
        Some(format!("{file}:{}", source::lines_of(file, text, item)?.start + 1))
    };
    let places: Vec<String> = tree.iter().filter_map(place).collect();
    if places.is_empty() {
        return where_text_is(tree, &format!("fn {item}("));
    }
    format!("It is now at {}", places.join(" and "))
}

/// The line that is most like the text's longest.
fn where_text_is(tree: &Tree, text: &str) -> String {
    let wanted = text.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or_default();
    let mut lines: Vec<(String, &str)> = Vec::new();
    for (file, text) in tree {
        let place = |index: usize| format!("{file}:{}", index + 1);
        lines.extend(text.lines().enumerate().map(|(index, line)| (place(index), line.trim())));
    }
    if let Some((place, _)) = lines.iter().find(|(_, line)| line.contains(wanted)) {
        return format!("{wanted:?} is now at {place}");
    }
    let texts: Vec<&str> = lines.iter().map(|(_, line)| *line).collect();
    let closest = similar::get_close_matches(wanted, &texts, 1, 0.6);
    match lines.iter().find(|(_, line)| closest.contains(line)) {
        Some((place, line)) => format!("The line most like it is now {place}: {line}"),
        None => "Nothing like it is in any other file".into(),
    }
}

//! The projects that a lab makes of a release's source: its starter, its solution, and wrong ones.

use abi::Arch;
use anyhow::{Context, Result, ensure};
use std::sync::Arc;

use super::catalogue::Variant;
use super::definition::{Definition, Milestone, Right, Wrong};
use super::edit::Edit;
use running::data_file::{self, Tree};

/// What a student has no use for, and would only slow the build. This and PROFILE also make the starters of
/// earlier releases, which must stay as they were.
const LEFT_OUT: [&str; 7] = [
    "examples/",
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
const SHARED_BY_CHECKS: [&str; 3] =
    ["user/src/checking.rs", "user/src/names.rs", "user/src/witness.rs"];

/// Functions that the checks' advice names, each with the name that it has in the kernel of 0.2.0.
const EARLIER_NAMES: [(&str, &str); 4] = [
    ("make_pte", "make_slot"),
    ("find_pte", "find_slot"),
    ("handle_fault", "serve_fault"),
    ("start_time_slice", "start_turns"),
];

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

        let Definition { mut check, clue, diagnosis, commands, off_limits, .. } = todays.definition;
        for check in &mut check {
            for (today, earlier) in EARLIER_NAMES {
                check.look = check.look.replace(today, earlier);
            }
        }
        let own = std::mem::take(&mut self.definition);
        self.definition = Definition { check, clue, diagnosis, commands, off_limits, ..own };
    }

    /// Those that an author can make and that show without a build. A lab of format 1 stays as it always was.
    pub fn check_for_mistakes(&self) -> Result<()> {
        let (lab, name) = (&self.definition, &self.name);
        if lab.format == 1 {
            return Ok(());
        }
        self.check_fit()?;
        let (starter, solution) = (self.starter()?, self.solution()?);
        for path in &lab.editable {
            let exists = starter
                .keys()
                .chain(solution.keys())
                .any(|file| data_file::is_among(std::slice::from_ref(path), file));
            ensure!(exists, "in {name}/lab.toml, `editable` has {path}, and there is no such file");
        }
        for (index, check) in lab.check.iter().enumerate() {
            let (program, is_new) =
                (check.program(), lab.check[..index].iter().all(|other| other.name != check.name));
            ensure!(is_new, "{name} has two checks called {}", check.name);
            let is_source = program.ends_with(".c") || program.ends_with(".rs");
            let exists = self.files.contains_key(program)
                || starter.contains_key(program.trim_start_matches("files/"));
            ensure!(
                exists || !is_source,
                "the check {} runs {program}, and {name} has no such file",
                check.name
            );
        }
        Ok(())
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
        if let Some(base) = &self.definition.base {
            let kernel = data_file::below(&self.project, &format!("{base}/"));
            ensure!(
                !kernel.is_empty(),
                "in {}/lab.toml, `base` is no folder of ringside's",
                self.name
            );
            return Ok(data_file::overlaid(&kernel, &data_file::below(&self.files, "files/")));
        }
        let mut tree = Tree::clone(&self.project);
        tree.retain(|path, _| !LEFT_OUT.iter().any(|start| path.starts_with(start)));
        let mut manifest: toml::Table = tree["Cargo.toml"].parse()?;
        let workspace =
            manifest["workspace"].as_table_mut().context("Cargo.toml has a workspace")?;
        if let Some(toml::Value::Array(members)) = workspace.get_mut("members") {
            // The host's crates are not among the files.
            members.retain(|member| {
                member.as_str().is_some_and(|name| name != "boot" && !name.starts_with("cli"))
            });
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
        if self.definition.is_own_kernel() {
            return self.after_chapters(0);
        }
        let mut tree = self.finished()?;
        for (index, gap) in self.definition.gap.iter().enumerate() {
            gap.as_edit()
                .make(&mut tree, &self.files)
                .with_context(|| self.misfit("gap", index))?;
        }
        self.apply(tree, "starter", &self.definition.starter)
    }

    /// For a private lab on an earlier release. It may since have been brought up to date.
    pub fn starter_as_far_as_it_fits(&self) -> Result<Tree> {
        let mut tree = self.finished()?;
        self.definition.gap.iter().for_each(|gap| _ = gap.as_edit().make(&mut tree, &self.files));
        self.definition.starter.iter().for_each(|edit| _ = edit.make(&mut tree, &self.files));
        Ok(tree)
    }

    pub fn solution(&self) -> Result<Tree> {
        self.apply(self.finished()?, "solution", &self.definition.solution)
    }

    pub fn right_solution(&self, right: &Right) -> Result<Tree> {
        let base = match &right.folder {
            Some(folder) => {
                self.starter_with(&data_file::below(&self.files, &format!("{folder}/")))
            }
            None if right.from_finished => self.finished(),
            None => self.solution(),
        };
        self.apply(base?, "right.edit", &right.edit)
            .with_context(|| format!("in the right solution {:?}", right.name))
    }

    pub fn wrong_solution(&self, wrong: &Wrong) -> Result<Tree> {
        let base = if wrong.from_starter { self.starter() } else { self.solution() };
        self.apply(base?, "wrong.edit", &wrong.edit)
            .with_context(|| format!("in the wrong solution {:?}", wrong.name))
    }

    pub fn ensure_has_checks(&self) -> Result<()> {
        ensure!(
            !self.definition.check.is_empty(),
            "the lab {} has no checks, and so no marks",
            self.name
        );
        Ok(())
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
            edit.make(&mut tree, &self.files).with_context(|| self.misfit(table, index))?;
        }
        Ok(tree)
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

#[cfg(test)]
mod tests {
    use super::super::catalogue::Catalogue;
    use super::super::{carry, release, work::Work};
    use super::*;

    /// Each lab, in each of its variants.
    fn built_in_labs() -> Vec<Lab> {
        let (catalogue, mut labs) = (Catalogue::load(None).unwrap(), Vec::new());
        for name in catalogue.all().unwrap().into_iter().map(|lab| lab.name) {
            for (id, _) in catalogue.variants(&name).unwrap() {
                labs.push(catalogue.open(&name, &Variant { id, digit: 0 }).unwrap());
            }
        }
        labs
    }

    #[test]
    fn every_lab_fits_the_kernel_whatever_its_comments_say() {
        let mut reworded = running::embedded::project().clone();
        for (path, text) in reworded.iter_mut().filter(|(path, _)| !path.starts_with("labs/")) {
            let mark = if path.ends_with(".rs") { "// " } else { carry::comment_mark(path) };
            let reword = |line: &str| match line.split_once(mark) {
                Some((code, _)) if !code.contains('"') => {
                    format!("{code}{mark} fn new( limits rsp {{\n")
                }
                _ => format!("{line}\n"),
            };
            if path.ends_with(".rs") || path.ends_with(".s") {
                *text = text.lines().map(reword).collect();
            }
        }
        let reworded = Arc::new(reworded);
        for mut lab in built_in_labs() {
            let code = |lab: &Lab| -> Vec<String> {
                lab.check_fit().unwrap();
                let trees = [lab.starter().unwrap(), lab.solution().unwrap()];
                let files = trees
                    .iter()
                    .flatten()
                    .filter(|(path, _)| data_file::is_among(&lab.definition.editable, path));
                let lines = files
                    .flat_map(|(path, text)| text.lines().map(|line| carry::code_of(path, line)));
                lines.filter(|line| !line.is_empty()).collect()
            };
            let before = code(&lab);
            lab.project = reworded.clone();
            assert_eq!(code(&lab), before, "{}", lab.name);
        }
    }

    #[test]
    fn a_built_in_lab_quotes_only_text_of_its_own() {
        // The small kernel changes only with its lab.
        for lab in built_in_labs().into_iter().filter(|lab| !lab.definition.is_own_kernel()) {
            let edits = || lab.definition.starter.iter().chain(lab.definition.answers());
            for edit in edits().filter(|edit| !edit.find.is_empty()) {
                let supplies = |other: &Edit| {
                    other.file == edit.file && other.is_for_whole_file() && other.from.is_some()
                };
                let is_own = lab.files.contains_key(&format!("files/{}", edit.file))
                    || edits().any(supplies);
                assert!(is_own, "{} quotes {}", lab.name, edit.file);
            }
        }
    }

    #[test]
    fn advice_names_only_what_the_students_kernel_has() {
        let catalogue = Catalogue::load(None).unwrap();
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words
                .filter(|word| word.contains('_') && !word.starts_with('_'))
                .map(String::from)
                .collect()
        };
        let mut unknown = Vec::new();
        for todays in built_in_labs().into_iter().filter(|lab| !lab.definition.is_own_kernel()) {
            let earlier =
                catalogue.for_work_from(release::SECOND, &todays.name, &todays.variant).unwrap();
            for lab in [todays, earlier] {
                let (solution, handout) = (lab.solution().unwrap(), &lab.files["handout.md"]);
                let texts =
                    || solution.values().chain(lab.newer_programs.values()).chain([handout]);
                let of_checks = lab.definition.check.iter().map(|check| &check.look);
                let of_clues = lab.definition.clue.iter().map(|clue| &clue.look);
                for name in of_checks.chain(of_clues).flat_map(|look| words(look)) {
                    let is_there = texts().any(|text| text.contains(&name));
                    if !is_there {
                        unknown.push(format!("{name}, in {} of {}", lab.name, lab.release));
                    }
                }
            }
        }
        assert!(unknown.is_empty(), "{unknown:#?}");
    }

    /// Then that work is built as it is, with nothing to merge.
    #[test]
    fn the_starters_of_0_2_0_are_made_again_exactly() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/released/0.2.0.zip");
        let mut zip = zip::ZipArchive::new(std::fs::File::open(path).unwrap()).unwrap();
        let catalogue = Catalogue::load(None).unwrap();
        assert_eq!(zip.len(), 21);
        for index in 0..zip.len() {
            let work: Work = serde_json::from_reader(zip.by_index(index).unwrap()).unwrap();
            let lab = work.origin.lab(&catalogue).unwrap();
            assert_eq!(lab.release, release::SECOND);
            assert!(work.origin.is_from(&lab.starter().unwrap()), "{}", lab.name);
        }
    }
}

//! One check: boot the student's kernel, and if the run is not as expected, say why and where to look.

use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::compiler::BuildFailure;
use super::complaints::{self, Complaint, tidy};
use super::definition::{Check, Kernel};
use super::{export, project::Lab, workshop::Workshop};
use crate::data_file::{self, Tree};
use crate::embedded::{self, Build};
use crate::experiment::{Observation, Setup};
use crate::options::RunOptions;

/// Of instructions: many times what most checks take on a correct kernel.
const USUAL_MILLIONS: u32 = 250;
/// Under a seed, the kernel spends hundreds of instructions on each one of the program's.
const SEEDED_MILLIONS: u32 = 1000;
/// Of a panic whose cause is known.
const MOST_LINES: usize = 6;

pub struct Checker<'a> {
    lab: &'a Lab,
    starter: Tree,
    workshop: &'a Workshop,
    build: Build,
    /// The `.c` and `.rs` programs so far, or why each did not build.
    compiled: BTreeMap<String, Result<Vec<u8>, BuildFailure>>,
    /// For each cause so far, the check that gave it.
    first_to_see: BTreeMap<String, String>,
    /// What the lab's diagnosis found, once it has been run.
    diagnosis: Option<Option<String>>,
}

impl<'a> Checker<'a> {
    pub fn new(lab: &'a Lab, files: &Tree, workshop: &'a Workshop) -> Result<Checker<'a>> {
        embedded::kernel(lab.definition.arch)?;
        let starter = data_file::overlaid(&lab.starter()?, &lab.newer_programs);
        let mut build = workshop.build(&starter, &lab.editable(files))?;
        build.commands = lab.definition.commands.clone();
        let (compiled, first_to_see) = (BTreeMap::new(), BTreeMap::new());
        Ok(Checker { lab, starter, workshop, build, compiled, first_to_see, diagnosis: None })
    }

    /// Returns the problem, if there is one.
    pub fn check(&mut self, check: &Check) -> Result<Option<String>> {
        // Fresh numbers each time, so that no answer can be learned by heart.
        let [a, b] =
            [0, 1].map(|which| (RandomState::new().hash_one(which) % 100 + 20).to_string());
        let fill = |text: &str| text.replace("{a}", &a).replace("{b}", &b);
        let command = fill(match &check.if_changed {
            Some((file, instead)) if self.build.sources.get(file) != self.starter.get(file) => {
                instead
            }
            _ => &check.run,
        });
        let expected: Vec<(String, String)> =
            check.expect.iter().map(|(fact, value)| (fill(fact), fill(value))).collect();

        for setup in check.with.under_schedules(check.schedules) {
            let setup = Setup { input: fill(&setup.input), ..setup };
            if let Some(problem) = self.try_once(check, &command, &setup, &expected)? {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }

    fn try_once(
        &mut self,
        check: &Check,
        command: &str,
        setup: &Setup,
        expected: &[(String, String)],
    ) -> Result<Option<String>> {
        let usual = if setup.schedule.is_some() { SEEDED_MILLIONS } else { USUAL_MILLIONS };
        let millions = check.instructions.unwrap_or(usual);
        let observation = match self.observe(command, setup, check.kernel, millions) {
            Err(error) => return Ok(Some(error.downcast::<BuildFailure>()?.to_string())),
            Ok(observation) => observation,
        };
        let mut complaints = complaints::about(&observation, expected, millions)?;
        if check.must_fail != complaints.is_empty() {
            return Ok(None);
        }
        if check.must_fail {
            let wanted = "the program to show that something is wrong";
            complaints.push((wanted.into(), "it ran to its end, and all seemed well".into()));
        }
        Ok(Some(self.how_it_ran(command, setup) + &self.explain(check, complaints)?))
    }

    /// With the options that would repeat it, the seed among them.
    fn how_it_ran(&self, command: &str, setup: &Setup) -> String {
        let root = if self.build.commands.is_empty() { "" } else { "--root none " };
        let options = RunOptions { machine: None, ..setup.options() }.as_words();
        let name = command.split_whitespace().next().unwrap_or_default();
        let [first_on, second_on] = [setup.first_on_finished, setup.second_on_finished]
            .map(|is_so| if is_so { " (on the finished kernel)" } else { "" });
        let mut text = String::new();
        text.extend(
            setup
                .first
                .iter()
                .map(|words| labelled("first ran", &format!("{name} {words}{first_on}"))),
        );
        text += &labelled("ran", &format!("{root}{options}{command}{second_on}"));
        text.extend((!setup.input.trim().is_empty()).then(|| labelled("input", &setup.input)));
        text.extend(setup.then.iter().map(|words| labelled("judge", &format!("{name} {words}"))));
        text
    }

    fn explain(&mut self, check: &Check, complaints: Vec<Complaint>) -> Result<String> {
        let seen: Vec<&str> = complaints.iter().map(|(_, got)| got.as_str()).collect();
        let cause =
            self.diagnose()?.filter(|_| !check.expect.keys().all(|fact| fact.starts_with("cpu ")));
        let look =
            self.advice(check, &format!("{}\n{}", cause.as_deref().unwrap_or(""), seen.join("\n")));
        let cause = cause.filter(|cause| !seen.iter().any(|got| got.contains(cause)));

        let mut text = String::new();
        for (wanted, got) in &complaints {
            // With the cause known, a panic's registers would only be in the way.
            let lines = got.lines().filter(|line| cause.is_none() || !is_register_dump(line));
            let mut got = lines
                .take(if cause.is_some() { MOST_LINES } else { usize::MAX })
                .collect::<Vec<&str>>()
                .join("\n");
            if got.lines().count() > 2 {
                got = self.unless_repeated(check, &got);
            }
            text += &(labelled("expected", wanted) + &labelled("happened", &got));
        }
        if let Some(cause) = cause {
            text += &format!("because   {}\n", self.unless_repeated(check, &cause));
        }
        Ok(text + "look at   " + &look)
    }

    fn diagnose(&mut self) -> Result<Option<String>> {
        if let (None, Some(how)) = (&self.diagnosis, &self.lab.definition.diagnosis) {
            let fact = self
                .observe(&how.run, &how.with, Kernel::Student, USUAL_MILLIONS)?
                .fact(&how.fact)?;
            self.diagnosis = Some((fact != "ok").then(|| tidy(&fact)));
        }
        Ok(self.diagnosis.clone().flatten())
    }

    /// A clue of the lab's; or the line of the student's that a panic names; or the check's own.
    fn advice(&self, check: &Check, seen: &str) -> String {
        let definition = &self.lab.definition;
        if let Some(clue) = definition.clue.iter().find(|clue| seen.contains(&clue.saw)) {
            return clue.look.clone();
        }
        let words = seen.split([' ', '\n', '(', ')']);
        let is_editable = |word: &&str| {
            word.split_once(':')
                .is_some_and(|(file, _)| definition.editable.iter().any(|path| path == file))
        };
        let quoted = words.filter(is_editable).find_map(|place| {
            let mut parts = place.split(':');
            let (file, line) = (parts.next()?, parts.next()?.parse::<usize>().ok()?);
            let code = self.build.sources.get(file)?.lines().nth(line.checked_sub(1)?)?.trim();
            let is_given = self.starter.get(file)?.lines().any(|given| given.trim() == code);
            (!is_given).then(|| format!("{file}:{line}, which is `{}`", tidy(code)))
        });
        quoted.unwrap_or(check.look.clone())
    }

    /// One mistake can fail every check in the same way, which is worth reading once.
    fn unless_repeated(&mut self, check: &Check, text: &str) -> String {
        let cause: Vec<&str> = text.lines().take(2).collect();
        match self.first_to_see.entry(cause.join("\n")).or_insert(check.name.clone()) {
            first if *first != check.name => format!("the same as in the check \"{first}\""),
            _ => text.into(),
        }
    }

    fn observe(
        &mut self,
        command: &str,
        setup: &Setup,
        kernel: Kernel,
        millions: u32,
    ) -> Result<Observation> {
        let program = self.program(command.split_whitespace().next().unwrap_or_default())?;
        let edits_file_system = self.lab.definition.edits_file_system();
        let setup = Setup { arch: Some(self.build.arch), edits_file_system, ..setup.clone() };
        let mut job = setup.job(command, program)?;
        let instructions = millions as u64 * 1_000_000;
        (job.icount, job.instruction_limit) = (true, Some(instructions));
        job.launch.linger = Some(instructions / 4); // an instruction is a nanosecond
        self.build.install_commands(&mut job.files)?;
        job.kernel = match kernel {
            Kernel::Student => self.build.kernel.clone().into(),
            Kernel::Starter => {
                let built = self.workshop.build(&self.starter, &Tree::new());
                built.map_err(|error| anyhow::anyhow!("the starter: {error:#}"))?.kernel.into()
            }
            Kernel::Finished => job.kernel,
        };
        let observation = setup.observe(&mut job)?;
        if observation.failure.as_ref().is_some_and(|error| error.is::<boot::Reset>()) {
            // Once more, with QEMU logging every exception: too slow to do every time.
            job.log_exceptions = true;
            return setup.observe(&mut job);
        }
        Ok(observation)
    }

    /// A lab's own programs are built with the student's code. Any other is the original.
    fn program(&mut self, name: &str) -> Result<Vec<u8>> {
        if !name.ends_with(".c") && !name.ends_with(".rs") {
            let source = format!("user/src/bin/{name}.rs");
            let is_labs = self.lab.files.contains_key(&format!("files/{source}"))
                || self.lab.newer_programs.contains_key(&source);
            let program = if is_labs {
                self.build.programs.get(name).map(Vec::as_slice)
            } else {
                embedded::program(self.build.arch, name)
            };
            return program
                .map(<[u8]>::to_vec)
                .with_context(|| format!("there is no program called {name}"));
        }
        if !self.compiled.contains_key(name) {
            // Not the whole lab: the student's code could include its answers.
            let files =
                data_file::overlaid(&export::files_of_program(self.lab, name), &self.build.sources);
            let program = match self.workshop.compile(
                self.build.arch,
                &files,
                name.trim_start_matches("files/"),
            ) {
                Ok(program) => Ok(program),
                Err(error) => Err(error.downcast::<BuildFailure>()?),
            };
            self.compiled.insert(name.into(), program);
        }
        Ok(self.compiled[name].clone()?)
    }
}

fn labelled(label: &str, text: &str) -> String {
    format!("{label:<10}{}\n", text.trim_end().replace('\n', "\n          "))
}

fn is_register_dump(line: &str) -> bool {
    line.split_whitespace()
        .nth(1)
        .is_some_and(|word| word.len() == 16 && u64::from_str_radix(word, 16).is_ok())
}

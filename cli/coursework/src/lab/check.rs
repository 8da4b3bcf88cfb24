//! One check: boot the student's kernel, and if the run is not as expected, say why and where to look.

use anyhow::{Context, Result};
use boot::Watch;
use std::collections::BTreeMap;

use super::compiler::BuildFailure;
use super::complaints::{self, Complaint, labelled, tidy};
use super::definition::{Check, Expectation, Kernel, fill};
use super::evidence::{Doubt, Evidence};
use super::{export, project::Lab, repeat, workshop::Workshop};
use crate::experiment::{Fact, Observation, Setup};
use running::data_file::{self, Tree};
use running::{embedded, target::Build};

/// Of instructions: many times what most checks take on a correct kernel.
const USUAL_MILLIONS: u32 = 250;
/// Under a seed, the kernel in work from 0.2.0 spends hundreds of instructions on each one of the program's.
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
    /// How many the last check that passed was seen to make.
    pub assertions: usize,
    /// The next check that passes is to be run again, to see that the program's code was not changed.
    watches_code: bool,
}

#[derive(Clone, Copy)]
struct Run<'a> {
    command: &'a str,
    setup: &'a Setup,
    kernel: Kernel,
    /// The most instructions that it may take.
    millions: u32,
}

impl<'a> Checker<'a> {
    pub fn new(lab: &'a Lab, files: &Tree, workshop: &'a Workshop) -> Result<Checker<'a>> {
        embedded::kernel(lab.definition.arch)?;
        let starter = data_file::overlaid(&lab.starter()?, &lab.newer_programs);
        let mut build = workshop.build(&starter, &lab.editable(files))?;
        build.commands = lab.definition.commands.clone();
        let (compiled, first_to_see) = (BTreeMap::new(), BTreeMap::new());
        Ok(Checker {
            lab,
            starter,
            workshop,
            build,
            compiled,
            first_to_see,
            diagnosis: None,
            assertions: 0,
            watches_code: true,
        })
    }

    /// Returns the problem, if there is one.
    pub fn check(&mut self, check: &Check) -> Result<Option<String>> {
        // Fresh numbers each time, so that no answer can be learned by heart.
        let numbers = [0, 1].map(|_| fastrand::u64(20..120));
        let command = match &check.if_changed {
            Some((file, instead)) if self.build.sources.get(file) != self.starter.get(file) => {
                instead
            }
            _ => &check.run,
        };
        let (command, expected) =
            (fill(command, numbers), check.expectations(self.build.arch, numbers)?);

        for setup in check.with.under_schedules(check.schedules) {
            let setup = Setup { input: fill(&setup.input, numbers), ..setup };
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
        expected: &[Expectation],
    ) -> Result<Option<String>> {
        let usual = if setup.schedule.is_some() { SEEDED_MILLIONS } else { USUAL_MILLIONS };
        let millions = check.instructions.unwrap_or(usual);
        let run = Run { command, setup, kernel: check.kernel, millions };
        let observation = match self.observe(run, None) {
            Err(error) => return Ok(Some(error.downcast::<BuildFailure>()?.to_string())),
            Ok(observation) => observation,
        };
        let mut complaints = complaints::about(&observation, expected, millions)?;
        if check.must_fail && !complaints.is_empty() {
            return Ok(None);
        } else if check.must_fail {
            let wanted = "the program to show that something is wrong";
            complaints.push((wanted.into(), "it ran to its end, and all seemed well".into()));
        } else if complaints.is_empty() {
            let Some(doubt) = self.doubt(check, run, &observation)? else {
                return Ok(None);
            };
            complaints
                .push(("the program to run to its end, and be satisfied".into(), doubt.describe()));
        }
        let name = format!("{}-{}.img", self.lab.name, check.name);
        let disk =
            observation.image.map(|bytes| self.workshop.keep(&name, &bytes)).transpose()?.flatten();
        let how =
            repeat::describe(command, setup, observation.has_failed_in_first, disk.as_deref());
        Ok(Some(how + &self.explain(check, complaints)?))
    }

    /// The run looks right. But a student's kernel could make any run look so.
    fn doubt(
        &mut self,
        check: &Check,
        run: Run,
        observation: &Observation,
    ) -> Result<Option<Doubt>> {
        // If the student writes only a program, then the kernel is ours, and what it reports is true.
        if run.kernel != Kernel::Student || !self.lab.definition.edits_kernel() {
            return Ok(None);
        }
        let (program, lab) = (self.program(run.command)?, self.lab);
        let evidence = Evidence::of(&program, &lab.definition.editable)?;
        self.assertions = evidence.assertions(&observation.run.watched);
        let doubt_about = |observation: &Observation| {
            let mut others = observation.other_runs.iter();
            let doubt = others.find_map(|run| evidence.doubt(run, 0));
            doubt.or_else(|| evidence.doubt(&observation.run.watched, check.assertions))
        };
        Ok(match (doubt_about(observation), evidence.code()) {
            // An instructor's program may end by a bare system call. Then it does so on any kernel.
            (Some(Doubt::NoExit(status)), _) => {
                let on_finished = self.observe(Run { kernel: Kernel::Finished, ..run }, None)?;
                doubt_about(&on_finished).is_none().then_some(Doubt::NoExit(status))
            }
            (None, Some(code)) if self.watches_code => {
                let again = self.observe(run, Some(code))?;
                let mut runs = again.other_runs.iter().chain([&again.run.watched]);
                let doubt = runs.find_map(|run| evidence.doubt_about_code(run));
                // It doubles the time, which is worth it for a class's marks and not for a student's own.
                self.watches_code = doubt.is_some() || self.workshop.is_confined();
                doubt
            }
            (doubt, _) => doubt,
        })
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
            // The report of a triple fault has its own causes, in its later lines.
            let is_cut = cause.is_some() && !got.starts_with("a triple fault");
            let mut got = lines
                .take(if is_cut { MOST_LINES } else { usize::MAX })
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
                .observe(
                    Run {
                        command: &how.run,
                        setup: &how.with,
                        kernel: Kernel::Student,
                        millions: USUAL_MILLIONS,
                    },
                    None,
                )?
                .value(&Fact::parse(&how.fact, self.build.arch)?)?;
            self.diagnosis = Some((fact != "ok").then(|| tidy(&fact)));
        }
        Ok(self.diagnosis.clone().flatten())
    }

    /// A clue of the lab's, or else the check's own advice. Before that comes the first line of the student's in
    /// a backtrace, though the mistake may have been made long before that line ran.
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
        quoted.map_or(check.look.clone(), |line| format!("{line}\n{:<10}{}", "and at", check.look))
    }

    /// One mistake can fail every check in the same way, which is worth reading once.
    fn unless_repeated(&mut self, check: &Check, text: &str) -> String {
        let cause: Vec<&str> = text.lines().take(2).collect();
        match self.first_to_see.entry(cause.join("\n")).or_insert(check.name.clone()) {
            first if *first != check.name => format!("the same as in the check \"{first}\""),
            _ => text.into(),
        }
    }

    /// With no `watch`, it watches for the program's reports.
    fn observe(
        &mut self,
        Run { command, setup, kernel, millions }: Run,
        mut watch: Option<Watch>,
    ) -> Result<Observation> {
        let program = self.program(command)?;
        if watch.is_none() && self.lab.definition.edits_kernel() {
            watch = Some(Evidence::of(&program, &[])?.arrivals());
        }
        let edits_file_system = self.lab.definition.edits_file_system();
        let setup = Setup { edits_file_system, ..setup.clone() };
        // `ringside run` names a program so too, and a longer name would shift a seeded schedule.
        let (name, arguments) = command.trim_start().split_once(' ').unwrap_or((command, ""));
        let name = name.trim_end_matches(".rs").trim_end_matches(".c");
        let mut job = setup.job(self.build.arch, &format!("{name} {arguments}"), program)?;
        job.watch = watch;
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
    fn program(&mut self, command: &str) -> Result<Vec<u8>> {
        let name = command.split_whitespace().next().unwrap_or_default();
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

fn is_register_dump(line: &str) -> bool {
    line.split_whitespace()
        .nth(1)
        .is_some_and(|word| word.len() == 16 && u64::from_str_radix(word, 16).is_ok())
}

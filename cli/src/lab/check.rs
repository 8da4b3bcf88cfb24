//! One check: boot the student's kernel, hold the run against what was expected, and advise.

use anyhow::{Context, Result};
use boot::Ending;
use linux_raw_sys::general::SIGILL;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::compiler::BuildFailure;
use super::definition::{Check, Kernel};
use super::{export, project::Lab, workshop::Workshop};
use crate::data_file::{self, Tree};
use crate::embedded::{self, Build};
use crate::experiment::{self, Observation, Setup};
use crate::strace::signals;

/// Many times what any check takes on a correct kernel.
const INSTRUCTIONS: u64 = 250_000_000;
const LONGEST_QUOTE: usize = 600;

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

/// What was expected, and what happened.
type Complaint = (String, String);

impl<'a> Checker<'a> {
    pub fn new(lab: &'a Lab, files: &Tree, workshop: &'a Workshop) -> Result<Checker<'a>> {
        let starter = lab.starter()?;
        let build = workshop.build(&starter, &lab.editable(files))?;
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

        let observation = match self.observe(&command, &check.with, check.kernel) {
            Err(error) => return Ok(Some(error.downcast::<BuildFailure>()?.to_string())),
            Ok(observation) => observation,
        };
        let mut complaints = match breakdown(&observation, &self.build.kernel)? {
            Some(what) => {
                let all: Vec<String> =
                    expected.iter().map(|(fact, value)| state(fact, value)).collect();
                vec![(all.join("; "), what)]
            }
            None => compare(&observation, &expected)?,
        };
        if check.must_fail != complaints.is_empty() {
            return Ok(None);
        }
        if check.must_fail {
            let wanted = "the program to show that something is wrong";
            complaints.push((wanted.into(), "it ran to its end, and all seemed well".into()));
        }
        Ok(Some(format!("ran       {command}\n{}", self.explain(check, complaints)?)))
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
            let got = match cause {
                Some(_) => got.lines().take(2).collect::<Vec<&str>>().join("\n"),
                None if got.lines().count() > 2 => self.unless_repeated(check, got),
                None => got.clone(),
            };
            text +=
                &format!("expected  {wanted}\nhappened  {}\n", got.replace('\n', "\n          "));
        }
        if let Some(cause) = cause {
            text += &format!("because   {}\n", self.unless_repeated(check, &cause));
        }
        Ok(text + "look at   " + &look)
    }

    fn diagnose(&mut self) -> Result<Option<String>> {
        if let (None, Some(how)) = (&self.diagnosis, &self.lab.definition.diagnosis) {
            let fact = self.observe(&how.run, &how.with, Kernel::Student)?.fact(&how.fact)?;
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
        let mut words = seen.split([' ', '\n', '(', ')']);
        let is_editable = |word: &&str| {
            word.split_once(':')
                .is_some_and(|(file, _)| definition.editable.iter().any(|path| path == file))
        };
        let quoted = words.find(is_editable).and_then(|place| {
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

    fn observe(&mut self, command: &str, setup: &Setup, kernel: Kernel) -> Result<Observation> {
        let program = self.program(command.split_whitespace().next().unwrap_or_default())?;
        let mut job = setup.job(command, program)?;
        (job.icount, job.instruction_limit) = (true, Some(INSTRUCTIONS));
        job.launch.linger = Some(INSTRUCTIONS / 4); // an instruction is a nanosecond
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
            let is_labs = self.lab.files.contains_key(&format!("files/user/src/bin/{name}.rs"));
            let program = if is_labs {
                self.build.programs.get(name).map(Vec::as_slice)
            } else {
                embedded::program(name)
            };
            return program
                .map(<[u8]>::to_vec)
                .with_context(|| format!("there is no program called {name}"));
        }
        if !self.compiled.contains_key(name) {
            // Not the whole lab: the student's code could include its answers.
            let files =
                data_file::overlaid(&export::files_of_program(self.lab, name), &self.build.sources);
            let program = match self.workshop.compile(&files, name.trim_start_matches("files/")) {
                Ok(program) => Ok(program),
                Err(error) => Err(error.downcast::<BuildFailure>()?),
            };
            self.compiled.insert(name.into(), program);
        }
        Ok(self.compiled[name].clone()?)
    }
}

/// What happened, if the run came to no proper end.
fn breakdown(observation: &Observation, kernel: &[u8]) -> Result<Option<String>> {
    Ok(match (&observation.failure, observation.run.ending) {
        (Some(failure), _) => {
            // If the finished kernel boots, the machine is fine, and the fault is the student's.
            crate::doctor::boot_once()?;
            Some(format!("{failure:#}").lines().map(tidy).collect::<Vec<String>>().join("\n"))
        }
        (_, Ending::Stuck(stuck)) if stuck.is_halted => {
            Some(format!("it hung: the CPU was {}", stuck.describe(kernel)))
        }
        (_, Ending::Stuck(stuck)) => Some(format!(
            "it hung: after {} million instructions it was {}",
            INSTRUCTIONS / 1_000_000,
            stuck.describe(kernel)
        )),
        (_, Ending::TimedOut) => Some("it had not ended after five minutes".into()),
        _ => None,
    })
}

fn compare(observation: &Observation, expected: &[(String, String)]) -> Result<Vec<Complaint>> {
    let mut complaints = Vec::new();
    for (fact, wanted) in expected {
        let got = observation.fact(fact)?;
        if !satisfies(&got, wanted) {
            complaints.push((state(fact, wanted), state(fact, &got)));
        }
    }
    // A check that asks how the program ended, or about a fault, may mean it to die.
    let is_about_death =
        |fact: &str| fact == "status" || fact.starts_with("fault ") || fact.ends_with(" signal");
    let may_die = expected.iter().any(|(fact, _)| is_about_death(fact));
    match (death(observation), complaints.first_mut()) {
        (Some(death), Some((_, got))) => *got += &format!("\n{death}"),
        (Some(death), None) if !may_die => {
            complaints.push(("the program to live to its end".into(), death))
        }
        _ => {}
    }
    Ok(complaints)
}

fn death(observation: &Observation) -> Option<String> {
    let run = &observation.run;
    Some(match (run.ending, run.faults().last()) {
        (_, Some(fault))
            if experiment::verdict(fault.frame()).is_some()
                && run.ending == Ending::Killed(SIGILL) =>
        {
            return None;
        }
        (Ending::Killed(_), Some(fault)) if fault.signal().is_some() => {
            format!("it died: {}", crate::trace::headline(&run.kernel, fault, Default::default()).1)
        }
        (Ending::Killed(signal), _) => format!("it was killed by {}", signals::name(signal)),
        (Ending::OutOfMemory, _) => "it was killed, since memory had run out".into(),
        (Ending::CannotExecute(errno), _) => {
            format!("the kernel could not start it: {}", errno.describe().1)
        }
        _ => return None,
    })
}

/// `wanted` is a value, or such as "at most 20".
fn satisfies(got: &str, wanted: &str) -> bool {
    let bound = |words: &str| {
        Some((got.parse::<i64>().ok()?, wanted.strip_prefix(words)?.parse::<i64>().ok()?))
    };
    match (bound("at most "), bound("at least ")) {
        (Some((value, most)), _) => value <= most,
        (_, Some((value, least))) => value >= least,
        _ => got == wanted,
    }
}

fn state(fact: &str, value: &str) -> String {
    format!("{fact}: {}", if value.is_empty() { "(none)".into() } else { tidy(value) })
}

/// A guest's words may hold anything, so they are cut short and can't control a terminal.
fn tidy(text: &str) -> String {
    let plain = |letter: char| if letter.is_control() && letter != '\n' { '?' } else { letter };
    text.chars().take(LONGEST_QUOTE).map(plain).collect()
}

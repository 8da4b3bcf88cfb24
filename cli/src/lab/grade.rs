//! Grading: build the student's files into the original project, boot it, and judge what it does.

use anyhow::{Context, Result, anyhow};
use boot::{Ending, Job, Stuck};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::definition::{Check, Kernel, Lab};
use super::workshop::{CompileError, Workshop};
use crate::data_file::{self, Tree};
use crate::embedded::{self, Build};
use crate::experiment::Observation;
use crate::failure::BadProgram;
use crate::program::compile;
use crate::style::Progress;

/// Many times what any check takes on a correct kernel.
const INSTRUCTIONS: u64 = 250_000_000;
const LONGEST_QUOTE: usize = 600;

pub struct Mark {
    pub name: String,
    pub points: u32,
    /// What was expected, what happened, and where to look. None if it passed.
    pub problem: Option<String>,
}

impl Mark {
    pub fn score(&self) -> u32 {
        if self.problem.is_none() { self.points } else { 0 }
    }
}

pub fn total(marks: &[Mark]) -> (u32, u32) {
    (marks.iter().map(Mark::score).sum(), marks.iter().map(|mark| mark.points).sum())
}

struct Grader<'a> {
    lab: &'a Lab,
    starter: Tree,
    workshop: &'a Workshop,
    build: Build,
    /// For each diagnosis so far, the check that gave it.
    first_to_see: RefCell<BTreeMap<String, String>>,
}

/// Of `files`, only the editable ones count. An error means that the grader failed, not the student.
pub fn grade(lab: &Lab, files: Tree, workshop: &Workshop, only: Option<&str>) -> Result<Vec<Mark>> {
    let checks: Vec<&Check> = lab
        .definition
        .check
        .iter()
        .filter(|check| only.is_none_or(|name| check.name == name))
        .collect();
    let mark = |check: &Check, problem: Option<String>| Mark {
        name: check.name.clone(),
        points: check.points,
        problem,
    };
    let starter = lab.starter()?;
    let build =
        match workshop.build(starter.clone().into_iter().chain(lab.editable(files)).collect()) {
            Err(error) if error.is::<CompileError>() => {
                let problems = [error.to_string()]
                    .into_iter()
                    .chain(std::iter::repeat("it does not compile".into()));
                return Ok(checks
                    .iter()
                    .zip(problems)
                    .map(|(check, problem)| mark(check, Some(problem)))
                    .collect());
            }
            other => other?,
        };

    let (grader, progress, mut marks) = (
        Grader { lab, starter, workshop, build, first_to_see: RefCell::default() },
        Progress,
        Vec::<Mark>::new(),
    );
    for check in checks {
        progress.show(&format!("checking {}", check.name));
        let unmet = check
            .needs
            .as_ref()
            .filter(|name| marks.iter().any(|mark| mark.name == **name && mark.problem.is_some()));
        let problem = match unmet {
            Some(name) => Some(format!("this counts only once {name} passes")),
            None => grader.check(check).with_context(|| format!("in the check {}", check.name))?,
        };
        marks.push(mark(check, problem));
    }
    Ok(marks)
}

impl Grader<'_> {
    fn check(&self, check: &Check) -> Result<Option<String>> {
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

        let mut complaints = Vec::new();
        match self.observe(check, &command)? {
            Ok(observation) => {
                for (fact, wanted) in &expected {
                    let got = observation.fact(fact)?;
                    if !satisfies(&got, wanted) {
                        complaints.push((
                            format!("{fact}: {}", tidy(wanted)),
                            format!("{fact}: {}", tidy(&got) + &death(&observation, fact)),
                        ));
                    }
                }
            }
            Err(diagnosis) => complaints.push((
                expected
                    .iter()
                    .map(|(fact, wanted)| format!("{fact}: {}", tidy(wanted)))
                    .collect::<Vec<_>>()
                    .join("; "),
                self.unless_repeated(&check.name, diagnosis),
            )),
        }
        let complaints = match (check.must_fail, complaints.is_empty()) {
            (true, true) => vec![(
                "the program to show that something is wrong".into(),
                "it ran to its end, and all seemed well".into(),
            )],
            (false, false) => complaints,
            _ => return Ok(None),
        };
        let lines: String = complaints
            .iter()
            .map(|(wanted, got)| {
                format!("expected  {wanted}\nhappened  {}\n", got.replace('\n', "\n          "))
            })
            .collect();
        Ok(Some(format!("ran       {command}\n{lines}look at   {}", check.look)))
    }

    /// One broken stub fails every check with the same panic, which is worth reading once.
    fn unless_repeated(&self, check: &str, diagnosis: String) -> String {
        let cause: Vec<&str> = diagnosis.lines().take(2).collect();
        let mut seen = self.first_to_see.borrow_mut();
        match seen.entry(cause.join("\n")).or_insert(check.into()) {
            first if first != check && diagnosis.lines().count() > 2 => {
                format!("the same as in the check \"{first}\"")
            }
            _ => diagnosis,
        }
    }

    /// The inner error is a diagnosis, for a run that came to no proper end.
    fn observe(&self, check: &Check, command: &str) -> Result<Result<Observation, String>> {
        let program = match self.program(command.split_whitespace().next().unwrap_or_default()) {
            Err(error) if error.is::<BadProgram>() => return Ok(Err(error.to_string())),
            other => other?,
        };
        let mut job = check.with.job(command, program)?;
        (job.icount, job.instruction_limit) = (true, Some(INSTRUCTIONS));
        job.launch.linger = Some(INSTRUCTIONS / 4); // an instruction is a nanosecond
        job.kernel = match check.kernel {
            Kernel::Student => self.build.kernel.clone().into(),
            Kernel::Starter => self.workshop.build(self.starter.clone())?.kernel.into(),
            Kernel::Finished => job.kernel,
        };

        let mut outcome = check.with.observe(&mut job);
        if outcome.as_ref().is_err_and(|error| error.is::<boot::Reset>()) {
            // Once more, with QEMU logging every exception: too slow to do every time.
            job.log_exceptions = true;
            outcome = check.with.observe(&mut job);
        }
        Ok(match outcome {
            Ok(observation) => match observation.run.ending {
                Ending::Stuck(stuck) => Err(describe_hang(stuck, &job)),
                Ending::TimedOut => Err("it had not ended after five minutes".into()),
                _ => Ok(observation),
            },
            // If the finished kernel boots, the machine is fine, and the fault is the student's.
            Err(error) => crate::doctor::boot_once().map(|_| Err(format!("{error:#}")))?,
        })
    }

    /// A lab's own programs are built with the student's code. Any other is the original.
    fn program(&self, name: &str) -> Result<Vec<u8>> {
        if name.ends_with(".c") || name.ends_with(".rs") {
            let folder = tempfile::tempdir()?;
            data_file::write_tree(
                folder.path(),
                &self.lab.files.clone().into_iter().chain(self.build.sources.clone()).collect(),
            )?;
            return compile::quietly(&folder.path().join(name));
        }
        let is_labs = self.lab.files.contains_key(&format!("files/user/src/bin/{name}.rs"));
        let program = if is_labs {
            self.build.programs.get(name).map(Vec::as_slice)
        } else {
            embedded::program(name)
        };
        program.map(<[u8]>::to_vec).ok_or_else(|| anyhow!("there is no program called {name}"))
    }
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

/// A guest's words may hold anything, so they are cut short and can't control a terminal.
fn tidy(text: &str) -> String {
    let shown: String = text
        .chars()
        .take(LONGEST_QUOTE)
        .map(|letter| if letter.is_control() && letter != '\n' { '?' } else { letter })
        .collect();
    if shown.is_empty() { "(none)".into() } else { shown }
}

/// Missing output is often explained by how the program ended.
fn death(observation: &Observation, fact: &str) -> String {
    let run = &observation.run;
    match (run.ending, run.faults().last()) {
        (Ending::Killed(_), Some(fault)) if matches!(fact, "output" | "status") => format!(
            "\nthe last fault: {}",
            crate::trace::headline(&run.kernel, fault, Default::default()).1
        ),
        (Ending::CannotExecute(errno), _) => {
            format!("\nthe kernel could not start the program: {}", errno.describe().1)
        }
        _ => String::new(),
    }
}

fn describe_hang(stuck: Stuck, job: &Job) -> String {
    let after = if stuck.is_halted {
        "the CPU".into()
    } else {
        format!("after {} million instructions it", INSTRUCTIONS / 1_000_000)
    };
    format!("it hung: {after} was {}", stuck.describe(&job.kernel))
}

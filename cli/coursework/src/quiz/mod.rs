//! `ringside quiz`: it asks, then runs the experiment, and the trace is the answer.

mod answers;
mod clauses;
mod evidence;
pub mod interview;
mod kinds;
mod numbers;
mod prompt;

use abi::Arch;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::experiment::{Fact, Observation, Setup};
use crate::tour;
use crate::tour::stage::{Scene, replay};
use answers::Judgement;
use running::data_file;
use running::program::compile;
use running::style::{self, BAD, CROSSING, GOOD, HEADING, PLAIN, QUIET};
use running::target::Target;
use running::{embedded, ready};

const FORMAT: u32 = 1;

#[derive(Args)]
pub struct QuizOptions {
    /// The topics to ask about; all of them if none is named
    #[arg(value_name = "TOPIC")]
    topics: Vec<String>,
    /// Name the topics
    #[arg(long)]
    list: bool,
    /// Add the topics in this file, or in this folder's .toml files
    #[arg(long, value_name = "PATH")]
    questions: Vec<PathBuf>,
    /// Ask nothing: run each experiment, and check that it agrees with its key
    #[arg(long)]
    verify: bool,
}

/// One file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    format: u32,
    #[serde(default = "last")]
    order: u32,
    pub name: String,
    title: String,
    /// The lesson that teaches it, if one does.
    lesson: Option<String>,
    pub question: Vec<Question>,
    #[serde(skip)]
    folder: PathBuf,
}

fn last() -> u32 {
    u32::MAX
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// It is asked only when this is the machine that was chosen.
    only: Option<Arch>,
    /// The machine that it runs on.
    #[serde(skip)]
    arch: Arch,
    ask: String,
    run: String,
    #[serde(default)]
    with: Setup,
    /// Try the seeds from 1 to this, and stop at the first for which the fact is `yes`.
    schedules: Option<u64>,
    /// As for `-e trace=`.
    show: String,
    fact: String,
    key: String,
    explain: String,
}

/// How someone is getting on.
#[derive(Default)]
pub struct Score {
    asked: usize,
    right: usize,
    /// By topic: the lesson for it, and how many were missed.
    missed: BTreeMap<String, (Option<String>, usize)>,
}

pub fn load(more: &[PathBuf], chosen: Arch) -> Result<Vec<Topic>> {
    let mut files: Vec<(PathBuf, String)> = data_file::below(embedded::project(), "quiz/")
        .into_iter()
        .map(|(name, text)| (name.into(), text))
        .collect();
    for path in more {
        let found = if path.is_dir() {
            data_file::paths_below(path)?
                .into_iter()
                .filter(|file| file.extension().is_some_and(|end| end == "toml"))
                .collect()
        } else {
            vec![path.clone()]
        };
        ensure!(!found.is_empty(), "there are no .toml files in {}", path.display());
        files.extend(
            found
                .into_iter()
                .map(|file| Ok((file.clone(), data_file::read(&file)?)))
                .collect::<Result<Vec<_>>>()?,
        );
    }
    let mut topics = files
        .iter()
        .map(|(path, text)| parse(path, text).with_context(|| format!("in {}", path.display())))
        .collect::<Result<Vec<Topic>>>()?;
    for topic in &mut topics {
        topic.question.retain(|question| question.only.is_none_or(|arch| arch == chosen));
        for question in &mut topic.question {
            question.arch = question.with.arch.unwrap_or(chosen);
        }
    }
    topics.sort_by_key(|topic| topic.order);
    Ok(topics)
}

fn parse(path: &Path, text: &str) -> Result<Topic> {
    let topic: Topic = toml::from_str(text)?;
    ensure!(
        topic.format == FORMAT,
        "it has format {}, and this ringside reads format {FORMAT}",
        topic.format
    );
    topic.lesson.as_deref().map(tour::find).transpose()?;
    for (index, question) in topic.question.iter().enumerate() {
        let shown = Scene::new(&question.run, &question.show).selection();
        shown.and(question.check_fact()).with_context(|| format!("in question {}", index + 1))?;
    }
    Ok(Topic { folder: path.parent().unwrap_or(path).into(), ..topic })
}

pub fn quiz(options: &QuizOptions, target: &Target) -> Result<u8> {
    let mut topics = load(&options.questions, target.arch())?;
    for name in &options.topics {
        ensure!(
            topics.iter().any(|topic| topic.name == *name),
            "there is no topic called {name:?}. `ringside quiz --list` names them"
        );
    }
    topics.retain(|topic| options.topics.is_empty() || options.topics.contains(&topic.name));
    if options.list {
        return topics
            .iter()
            .try_for_each(|topic| {
                style::line(
                    PLAIN,
                    &format!(
                        "{:<10} {:2} questions  {}",
                        topic.name,
                        topic.question.len(),
                        topic.title
                    ),
                )
            })
            .map(|()| 0);
    }

    let mut ready = Vec::new();
    for topic in topics {
        let mut machines =
            Vec::from_iter(topic.question.iter().filter_map(|question| question.with.arch));
        machines.dedup();
        match machines.into_iter().try_for_each(ready::check_machine) {
            Err(problem) if options.topics.is_empty() && !options.verify => style::paragraph(
                "",
                &format!("The topic {} is left out, since {problem:#}.\n", topic.name),
            )?,
            outcome => {
                outcome?;
                let is_empty = topic.question.is_empty() && !options.topics.is_empty();
                ensure!(
                    !is_empty,
                    "the topic {} has no questions for {}",
                    topic.name,
                    target.cpu().name
                );
                ready.push(topic)
            }
        }
    }
    let questions =
        ready.iter().flat_map(|topic| topic.question.iter().map(move |question| (topic, question)));
    let (count, mut score) = (questions.clone().count(), Score::default());
    let progress = style::Progress::on_a_terminal();
    for (index, (topic, question)) in questions.enumerate() {
        if options.verify {
            progress.show(&format!("question {} of {count}", index + 1));
            let (.., observed) = question.experiment(topic)?;
            ensure!(
                observed == question.key,
                "the key is {:?} but the run says {observed:?}, for: {}",
                question.key,
                question.ask
            );
        } else if !score.ask(topic, question, &format!("Question {} of {count}", index + 1))? {
            break;
        }
    }
    drop(progress);
    if options.verify {
        style::line(GOOD, &format!("all {count} keys agree with their runs"))
    } else {
        score.report(target)
    }
    .map(|()| 0)
}

impl Question {
    fn fact(&self) -> Result<Fact> {
        Fact::parse(&self.fact, self.arch)
    }

    /// A question that names no machine may have been written with only one in mind.
    fn check_fact(&self) -> Result<()> {
        let check =
            |arch| Fact::parse(&self.fact, arch)?.check_is_shown(&self.with, arch, &|_| false);
        match self.with.arch.or(self.only) {
            Some(arch) => check(arch),
            None => check(Arch::Arm64).or_else(|_| check(Arch::X86_64)),
        }
    }

    /// The run, and the answer that it gives.
    fn experiment(&self, topic: &Topic) -> Result<(Setup, Observation, String)> {
        let name = self.run.split_whitespace().next().unwrap_or_default();
        let arch = self.arch;
        let program = match embedded::program(arch, name) {
            Some(bytes) => bytes.to_vec(),
            None => compile::quietly(arch, &topic.folder.join(name))?,
        };
        let mut last = None;
        for setup in self.with.under_schedules(self.schedules) {
            let mut observation =
                setup.observe(&mut setup.job(arch, &self.run, program.clone())?)?;
            observation.failure.take().map_or(Ok(()), Err)?;
            let observed = observation.value(&self.fact()?)?;
            if last.insert((setup, observation, observed)).2 == "yes" {
                break;
            }
        }
        last.context("`schedules` is 0")
    }
}

impl Score {
    /// Returns whether to go on.
    pub fn ask(&mut self, topic: &Topic, question: &Question, number: &str) -> Result<bool> {
        style::line(HEADING, &format!("{number}: {}", topic.title))?;
        style::paragraph("", &question.ask)?;
        let Some(typed) = prompt::read_answer(question)? else { return Ok(false) };

        let (setup, observation, observed) = question.experiment(topic)?;
        if let Some(seed) = question.schedules.and(setup.schedule) {
            style::line(QUIET, &format!("  Schedules tried: {seed}. The last was:"))?;
        }
        style::line(
            QUIET,
            &format!(
                "  $ ringside {} {}{}",
                if question.with.crash { "crash" } else { "trace -f" },
                setup.options().as_words(question.arch),
                question.run
            ),
        )?;
        replay(&observation.run, &Scene::new(&question.run, &question.show).with_refusals())?;
        if let Some(evidence) =
            evidence::of(&observation, &question.fact()?, &question.fact, &observed)
        {
            let lines = evidence
                .lines()
                .map(|line| style::wrap(line, style::WIDE + 2, "  ", "        ") + "\n");
            style::line(CROSSING, &lines.collect::<String>())?;
        }
        self.asked += 1;
        if !typed.is_empty() && answers::judge(&typed, question, &observed) == Judgement::Right {
            self.right += 1;
            style::line(GOOD, &format!("Right: {observed}."))?;
        } else {
            self.missed.entry(topic.title.clone()).or_insert((topic.lesson.clone(), 0)).1 += 1;
            style::line(BAD, &format!("The run says: {observed}."))?;
        }
        style::paragraph("", &question.explain)?;
        style::line(PLAIN, "").map(|()| true)
    }

    pub fn report(&self, target: &Target) -> Result<()> {
        style::line(HEADING, &format!("{} right out of {}.", self.right, self.asked))?;
        if !self.missed.is_empty() {
            style::line(PLAIN, "To revisit:")?;
        }
        self.missed.iter().try_for_each(|(title, (lesson, count))| {
            let lesson = lesson.as_ref().map_or(String::new(), |name| {
                format!(": ringside tour {}{name}", target.arch_option())
            });
            style::line(PLAIN, &format!("  {title} ({count} missed){lesson}"))
        })
    }
}

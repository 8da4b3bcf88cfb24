//! What a lesson can do: say something, run a program, and check what happened.

use anyhow::Result;
use boot::{Ending, Job};
use std::{fmt, time::Duration};

use crate::crossing::Tracker;
use crate::explain::Explainer;
use crate::options::RunOptions;
use crate::page::Page;
use crate::recording::{self, Item, Recording, Script};
use crate::strace::{Style, printer::Printer, selection::Selection};
use crate::style::{self, CROSSING, PLAIN, QUIET};

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Stage {
    pub page: Option<Page>,
}

/// One run in a lesson.
#[derive(Clone, Default)]
pub struct Scene<'a> {
    /// A program from user/, and its arguments.
    pub command: &'a str,
    /// As for `-e trace=`. Empty runs it untraced, for when its timing matters.
    pub show: &'a str,
    /// Show faults that killed or were fixed up, even if the routine ones are not wanted.
    pub show_refusals: bool,
    /// Show the writes that are the program's own output too.
    pub show_output_calls: bool,
    /// Show nothing after the output that has these words.
    pub last_line: Option<&'a str>,
    pub options: RunOptions,
    pub script: Script<'a>,
}

/// The run was not what the lesson says it will be.
#[derive(Debug)]
pub struct WrongOutcome(String);

impl fmt::Display for WrongOutcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "expected {}", self.0)
    }
}

impl std::error::Error for WrongOutcome {}

pub fn expect(is_so: bool, what: &str) -> Result<()> {
    found(is_so.then_some(()), what)
}

pub fn found<T>(thing: Option<T>, what: &str) -> Result<T> {
    thing.ok_or_else(|| WrongOutcome(what.into()).into())
}

impl<'a> Scene<'a> {
    pub fn new(command: &'a str, show: &'a str) -> Scene<'a> {
        Scene { command, show, ..Scene::default() }
    }

    pub fn with_refusals(self) -> Scene<'a> {
        Scene { show_refusals: true, ..self }
    }

    pub fn job(&self) -> Result<Job> {
        let words: Vec<&str> = self.command.split(' ').collect();
        let mut job = RunOptions { timeout: Some(TIME_LIMIT), ..self.options.clone() }
            .lesson_job(words[0], &words[1..])?;
        if !self.show.is_empty() {
            recording::trace_in_full(&mut job);
        }
        Ok(job)
    }
}

impl Stage {
    pub fn say(&mut self, text: &str) -> Result<()> {
        if let Some(page) = &mut self.page {
            page.add_note(text)?;
        }
        style::paragraph("", text)?;
        style::line(PLAIN, "")
    }

    /// Values from the run, as they are.
    pub fn show(&mut self, text: &str) -> Result<()> {
        text.lines().try_for_each(|line| {
            style::line(CROSSING, style::wrap(line, style::WIDE + 2, "  ", "        ").trim_end())
        })?;
        style::line(PLAIN, "")
    }

    pub fn run(&mut self, scene: &Scene) -> Result<Recording> {
        let job = scene.job()?;
        let run = recording::record(&job, scene.script)?;
        self.present(if scene.show.is_empty() { "run" } else { "trace -f" }, scene, &job, &run)?;
        Ok(run)
    }

    /// Shows a run as that of `ringside WORDS`, and checks how it ended.
    pub fn present(
        &mut self,
        words: &str,
        scene: &Scene,
        job: &Job,
        run: &Recording,
    ) -> Result<()> {
        style::line(
            QUIET,
            &format!("  $ ringside {words} {}{}", scene.options.as_words(), scene.command),
        )?;
        replay(run, scene)?;
        if let Some(page) = &mut self.page {
            page.begin_scene(&format!("{}{}", scene.options.as_words(), scene.command))?;
            let mut explainer = Explainer::new(job, Style::default());
            run.crossings
                .iter()
                .try_for_each(|crossing| page.add(&mut explainer, &run.kernel, crossing))?;
        }
        let wanted = if scene.script.cut_power_after.is_some() {
            Ending::PowerCut
        } else {
            Ending::Exited(0)
        };
        expect(run.ending == wanted, &format!("the ending {wanted:?}, not {:?}", run.ending))
    }
}

/// Shows the chosen crossings among the program's output, whose lines start with `>`.
pub fn replay(run: &Recording, scene: &Scene) -> Result<()> {
    let mut selection = Selection::parse(if scene.show.is_empty() { "none" } else { scene.show })?;
    (selection.follow, selection.hide_output, selection.show_refusals) =
        (true, !scene.show_output_calls, scene.show_refusals);
    let (mut tracker, mut printer, mut output) =
        (Tracker::default(), Printer::new(selection, Style::default()), String::new());
    printer.is_for_lesson = true;
    let is_last = |item: &Item| matches!((item, scene.last_line), (Item::Output(text), Some(words)) if text.contains(words));
    for item in
        &run.items[..run.items.iter().position(is_last).map_or(run.items.len(), |last| last + 1)]
    {
        match item {
            Item::Output(text) => output += text,
            Item::Disk(..) => {}
            Item::Trace(record) => {
                tracker.feed(record);
                printer.feed(&tracker, record);
            }
        }
        for (text, style, mark) in
            [(&mut printer.text, CROSSING, "  "), (&mut output, PLAIN, "  > ")]
        {
            let whole: String = text.drain(..text.rfind('\n').map_or(0, |end| end + 1)).collect();
            whole.lines().try_for_each(|line| {
                style::line(style, &style::wrap(line, style::WIDE, mark, "        "))
            })?;
        }
    }
    style::line(PLAIN, &if output.is_empty() { output } else { format!("  > {output}\n") })
}

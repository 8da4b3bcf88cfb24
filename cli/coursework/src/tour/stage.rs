//! What a lesson can do: say something, run a program, and check what happened.

use abi::Arch;
use anyhow::Result;
use boot::{Ending, Job};
use std::fmt;

use running::crossing::{Crossing, Tracker};
use running::options::RunOptions;
use running::recording::{self, Item, Recording, Script};
use running::style::{self, CROSSING, PLAIN, QUIET};
use running::target::Target;
use running::{cpu::Words, embedded, job};
use showing::explain::Explainer;
use showing::page::{Form, Page};
use showing::strace::{Style, printer::Printer, selection::Selection, selection::Verdict};

/// So many calls are told with the line that made them.
const STACKS: u32 = 100;

pub struct Stage {
    /// Its kernel is always the built-in one.
    pub target: Target,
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
    /// If not, the stage's.
    pub machine: Option<Arch>,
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

    pub fn selection(&self) -> Result<Selection> {
        let mut selection = Selection::parse(
            if self.show.is_empty() { "none" } else { self.show },
            embedded::project(),
        )?;
        (selection.follow, selection.hide_output, selection.show_refusals) =
            (true, !self.show_output_calls, self.show_refusals);
        Ok(selection)
    }

    pub fn job(&self, arch: Arch) -> Result<Job> {
        let words: Vec<&str> = self.command.split(' ').collect();
        let mut job =
            job::for_lesson(&self.options, self.machine.unwrap_or(arch), words[0], &words[1..])?;
        if !self.show.is_empty() {
            recording::trace_in_full(&mut job);
            (job.launch.trace.stacks, job.launch.trace.file_names) = (STACKS, true);
        }
        Ok(job)
    }
}

impl Stage {
    pub fn arch(&self) -> Arch {
        self.target.arch()
    }

    pub fn words(&self) -> &'static Words {
        &self.target.cpu().words
    }

    /// For prose that differs between the machines.
    pub fn on<T>(&self, x86_64: T, arm64: T) -> T {
        match self.arch() {
            Arch::X86_64 => x86_64,
            Arch::Arm64 => arm64,
        }
    }

    pub fn say(&mut self, text: &str) -> Result<()> {
        self.add_to_page(Form::Prose, text)?;
        style::paragraph("", text)?;
        style::line(PLAIN, "")
    }

    /// Values from the run, as they are.
    pub fn show(&mut self, text: &str) -> Result<()> {
        self.add_to_page(Form::Values, text)?;
        text.lines().try_for_each(|line| {
            style::line(CROSSING, style::wrap(line, style::WIDE + 2, "  ", "        ").trim_end())
        })?;
        style::line(PLAIN, "")
    }

    /// What `ringside WORDS` prints, for a command that is not one run.
    pub fn transcript(&mut self, words: &str, text: &str) -> Result<()> {
        self.add_to_page(Form::Transcript, &format!("$ ringside {words}\n{text}"))?;
        style::line(QUIET, &format!("  $ ringside {words}"))?;
        text.lines().try_for_each(|line| {
            style::line(PLAIN, style::wrap(line, style::WIDE + 2, "  ", "        ").trim_end())
        })?;
        style::line(PLAIN, "")
    }

    pub fn add_to_page(&mut self, form: Form, text: &str) -> Result<()> {
        self.page.as_mut().map_or(Ok(()), |page| page.add_text(form, text))
    }

    /// On a page, the last run opens on this crossing. Otherwise it is the first that the lesson shows.
    pub fn point_at(&mut self, crossing: &Crossing) -> Result<()> {
        self.page.as_mut().map_or(Ok(()), |page| page.open_on(crossing))
    }

    pub fn run(&mut self, scene: &Scene) -> Result<Recording> {
        let job = scene.job(self.arch())?;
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
        let command = format!("{}{}", scene.options.as_words(job.arch()), scene.command);
        style::line(QUIET, &format!("  $ ringside {words} {command}"))?;
        let transcript = replay(run, scene)?;
        self.add_to_page(Form::Transcript, &format!("$ ringside {words} {command}\n{transcript}"))?;
        if let Some(page) = self.page.as_mut().filter(|_| !run.crossings.is_empty()) {
            page.begin_run(&command, run.kernel.machine())?;
            let (mut explainer, selection) =
                (Explainer::new(job, &self.target, Style::default()), scene.selection()?);
            for crossing in &run.crossings {
                page.add(&mut explainer, &run.kernel, crossing.clone(), true)?;
            }
            page.end_run(&mut explainer, &run.kernel)?;
            let is_shown = |crossing: &&Crossing| {
                crossing.entry.from_user && selection.judge(&run.kernel, crossing) == Verdict::Show
            };
            run.crossings.iter().find(is_shown).map(|first| page.open_on(first)).transpose()?;
        }
        let wanted = if scene.script.cut_power_after.is_some() {
            Ending::PowerCut
        } else {
            Ending::Exited(0)
        };
        expect(run.ending == wanted, &format!("the ending {wanted:?}, not {:?}", run.ending))
    }
}

/// Shows the chosen crossings among the program's output, whose lines start with `>`. Returns that as text.
pub fn replay(run: &Recording, scene: &Scene) -> Result<String> {
    let (selection, mut transcript) = (scene.selection()?, String::new());
    let (mut tracker, mut printer, mut output) =
        (Tracker::default(), Printer::new(selection, Style::default()), String::new());
    printer.is_for_lesson = true;
    let is_last = |item: &Item| matches!((item, scene.last_line), (Item::Output(_, bytes), Some(words)) if String::from_utf8_lossy(bytes).contains(words));
    for item in
        &run.items[..run.items.iter().position(is_last).map_or(run.items.len(), |last| last + 1)]
    {
        match item {
            Item::Output(_, bytes) => output += &String::from_utf8_lossy(bytes),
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
                transcript +=
                    &format!("{}\n", style::wrap(line, style::WIDE, &mark[2..], "      "));
                style::line(style, &style::wrap(line, style::WIDE, mark, "        "))
            })?;
        }
    }
    let rest = if output.is_empty() { output } else { format!("  > {output}\n") };
    style::line(PLAIN, &rest).map(|()| transcript + rest.trim_start())
}

//! `ringside trace`: turns the kernel's events into whichever forms were asked for.

mod perfetto;
mod summary;
mod timeline;

use abi::trace::{Event, Level, MAX_STRING, Record, Settings};
use anyhow::{Context, Result, ensure};
use boot::{Ending, Job, stdio::Tracer};
use clap::{Args, value_parser};
use linux_raw_sys::general::{SIGINT, SIGPIPE};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use perfetto::Perfetto;
use running::crossing::{Crossing, Way};
use running::guest_files::HOME;
use running::job;
use running::options::ProgramOptions;
use running::output_file::OutputFile;
use running::target::Target;
use running::{failure, program};
use showing::coroner::Coroner;
use showing::strace::selection::{Selection, Verdict};
use showing::strace::{Style, printer::Printer, signals};
use summary::Summary;
use timeline::Timeline;

/// So many calls are told with the line that made them.
const STACKS: u32 = 2000;

#[derive(Args)]
#[command(next_help_heading = "Tracing")]
pub struct TraceOptions {
    /// Follow child processes and threads
    #[arg(short = 'f')]
    follow: bool,
    /// Count the crossings instead of listing them
    #[arg(short = 'c', conflicts_with = "explain")]
    count: bool,
    /// Choose crossings: names, %file and the like, %syscall, %fault, %irq, %switch, %schedule; ! negates
    #[arg(short = 'e', value_name = "trace=LIST", overrides_with = "selection")]
    selection: Option<String>,
    /// Only calls that use this path in the guest
    #[arg(short = 'P', value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the file behind each descriptor
    #[arg(short = 'y')]
    file_names: bool,
    /// Only calls that failed
    #[arg(short = 'Z')]
    only_failed: bool,
    /// Show the time that each call took
    #[arg(short = 'T')]
    times: bool,
    /// How much of a string to show
    #[arg(short = 's', value_name = "BYTES", default_value_t = 32, value_parser = value_parser!(u32).range(..=MAX_STRING as i64))]
    string_limit: u32,
    /// Write the trace here instead of to stderr
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// Narrate each chosen crossing, step by step
    #[arg(long)]
    explain: bool,
    /// Write a timeline, as one page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the Trace Event format, for Perfetto
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Running")]
    program: ProgramOptions,
}

/// Wherever the trace is going.
struct Outputs {
    selection: Selection,
    style: Style,
    coroner: Coroner,
    narrate: bool,
    lines: Option<Printer>,
    summary: Option<Summary>,
    timeline: Option<Timeline>,
    perfetto: Option<Perfetto>,
    file: Option<File>,
    /// For the file, or stderr.
    text: String,
    /// Until its first call, the program that runs is only the launcher.
    has_begun: bool,
    /// A hang is told on the terminal too, if the trace is not going there.
    also_to_terminal: bool,
    ending: Option<Ending>,
}

pub fn trace(options: &TraceOptions, target: &Target) -> Result<u8> {
    let mut job = job::for_command(&options.program.run, target, &options.program.command)?;
    let target = &Target { chosen: Some(job.arch()), ..target.as_run_with(&options.program.run) };
    let mut outputs = Outputs::new(options, &job, target)?;
    let launcher = program::install_lesson(&mut job.files, target, "launch")?;
    job.launch.arguments.splice(0..0, launcher.into_iter().map(|word| word.into_vec()));
    job.scheduling.has_launcher = true;
    let level = if options.explain || options.html.is_some() || options.json.is_some() {
        Level::Full
    } else if options.count && options.paths.is_empty() {
        Level::Counts
    } else {
        Level::Arguments
    };
    job.launch.trace = Settings {
        level,
        string_limit: options.string_limit,
        file_names: options.file_names || !options.paths.is_empty() || options.html.is_some(),
        stacks: if options.explain || options.html.is_some() { STACKS } else { 0 },
        ..Settings::OFF
    };

    let ending = boot::stdio::run(job, false, &mut outputs);
    if let (Ok(Ending::Killed(signal)), false) = (&ending, outputs.has_begun) {
        eprintln!("ringside: killed by {} before the program had started", signals::name(*signal));
    }
    failure::exit_status(ending?)
}

impl Outputs {
    fn new(options: &TraceOptions, job: &Job, target: &Target) -> Result<Outputs> {
        let mut selection = options
            .selection
            .as_deref()
            .map(|list| Selection::parse(list, target.sources()))
            .transpose()?
            .unwrap_or_default();
        ensure!(
            job.launch.schedule.is_some() || !selection.asks_for("schedule"),
            "%schedule is a schedule's preemptions, so it needs --schedule SEED. All others are in %switch"
        );
        let draws = options.html.is_some() || options.json.is_some();
        selection.follow = options.follow || draws;
        selection.only_failed = options.only_failed;
        for path in &options.paths {
            let absolute: PathBuf = Path::new(HOME).join(path).components().collect();
            selection
                .paths
                .extend([path.clone(), absolute].map(|path| path.into_os_string().into_vec()));
        }

        let style =
            Style { string_limit: options.string_limit as usize, file_names: options.file_names };
        let mut coroner = Coroner::new(job, target);
        coroner.explainer.style = style;
        let mut printer = Printer::new(selection.clone(), style);
        (printer.show_times, printer.is_for_file) = (options.times, options.output.is_some());
        let timeline = |path: &Path| Timeline::create(path, &options.program.command, target);
        Ok(Outputs {
            selection,
            style,
            coroner,
            narrate: options.explain,
            lines: (!options.count && !options.explain && (!draws || options.output.is_some()))
                .then_some(printer),
            summary: options.count.then(Summary::default),
            timeline: options.html.as_deref().map(timeline).transpose()?,
            perfetto: options
                .json
                .as_deref()
                .map(|path| Perfetto::new(OutputFile::create(path)?))
                .transpose()?,
            file: options
                .output
                .as_ref()
                .map(|path| {
                    File::create(path).with_context(|| format!("cannot write {}", path.display()))
                })
                .transpose()?,
            text: String::new(),
            has_begun: false,
            also_to_terminal: options.output.is_some() && io::stderr().is_terminal(),
            ending: None,
        })
    }

    fn feed_one(&mut self, record: &Record) -> Result<()> {
        self.has_begun |= match &record.event {
            Event::Enter(entry) => Way::of(entry) == Way::SystemCall,
            event => matches!(event, Event::Result(_)),
        };
        if !self.has_begun
            && !matches!(
                record.event,
                Event::Begin { .. } | Event::Remapped { .. } | Event::Mapped { .. }
            )
        {
            return Ok(());
        }
        // Counting alone has no entries to match results with.
        let is_only_counted = matches!(record.event, Event::Result(_))
            && self.summary.is_some()
            && self
                .coroner
                .tracker
                .current(record.tid)
                .is_none_or(|crossing| crossing.way() != Way::SystemCall);
        let (finished, hang) =
            if is_only_counted { (None, None) } else { self.coroner.follow(record) };
        if let Some(printer) = &mut self.lines {
            printer.feed(&self.coroner.tracker, record);
        }
        if let Some(summary) = &mut self.summary {
            summary.feed(&self.selection, &self.coroner.tracker, record);
        }
        if let Some(report) = hang {
            self.tell(|first, later| report.text(first, later));
        }
        finished.map_or(Ok(()), |crossing| self.add(crossing))
    }

    /// `text` is given what goes before its first line, and before each other one.
    fn tell(&mut self, text: impl Fn(&str, &str) -> String) {
        if self.also_to_terminal {
            eprint!("{}", text("ringside: ", ""));
        }
        self.lines.iter_mut().for_each(Printer::interrupt_open_line);
        *self.lines.as_mut().map_or(&mut self.text, |printer| &mut printer.text) +=
            &text("*** ", "*** ");
    }

    /// The crossing in which the program itself was killed, and the signal.
    fn death(&self) -> Option<(Crossing, u32)> {
        let Some(Ending::Killed(signal)) = self.ending else { return None };
        Some((self.coroner.deaths.get(&signal)?.clone(), signal))
    }

    fn tell_of_death(&mut self) {
        let Some((crossing, signal)) = self.death() else { return };
        let is_told = self.narrate
            && self.selection.judge(&self.coroner.tracker.kernel, &crossing) == Verdict::Show;
        // Counting keeps no record of a call, so the last crossing may be from long before.
        let is_known = self.summary.is_none()
            || (crossing.way() == Way::Exception
                && !crossing.is_routine()
                && crossing.signal() == Some(signal));
        if is_known && !is_told && !matches!(signal, SIGINT | SIGPIPE) {
            let obituary = self.coroner.explainer.obituary(&crossing, signal);
            // Scripts read a file as they read strace's, and it has the signal already.
            if !self.lines.as_ref().is_some_and(|printer| printer.is_for_file) {
                self.tell(|first, later| {
                    format!("{first}killed by {}\n", obituary.replace('\n', &format!("\n{later}")))
                });
            } else if self.also_to_terminal {
                eprintln!("ringside: killed by {obituary}");
            }
        }
    }

    fn add(&mut self, crossing: Crossing) -> Result<()> {
        if !self.narrate && self.timeline.is_none() && self.perfetto.is_none() {
            return Ok(());
        }
        let kernel = &self.coroner.tracker.kernel;
        let verdict = self.selection.judge(kernel, &crossing);
        if self.narrate && verdict == Verdict::Show {
            self.text += &self.coroner.explainer.narrate(kernel, &crossing);
        }
        // A picture has room for the routine crossings too.
        if let Some(perfetto) = self.perfetto.as_mut().filter(|_| verdict != Verdict::Hide) {
            perfetto.add(kernel, &crossing, self.style)?;
        }
        let Some(timeline) = &mut self.timeline else { return Ok(()) };
        timeline.add(&mut self.coroner.explainer, kernel, crossing, verdict != Verdict::Hide)
    }

    fn take_text(&mut self) -> Vec<u8> {
        let text = self.lines.as_mut().map_or(&mut self.text, |printer| &mut printer.text);
        std::mem::take(text).into_bytes()
    }
}

impl Tracer for Outputs {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        records.iter().try_for_each(|record| self.feed_one(record))?;
        Ok(self.take_text())
    }

    fn watch(&mut self, event: &boot::Event) -> Result<()> {
        match event {
            boot::Event::Output(_, bytes) if let Some(timeline) = &mut self.timeline => {
                timeline.add_output(bytes)
            }
            boot::Event::Ended(ending) => self.ending = Some(*ending),
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        self.coroner.tracker.finish().into_iter().try_for_each(|crossing| self.add(crossing))?;
        if let Some(report) =
            self.ending.and_then(|ending| self.coroner.hangs.at_the_end(ending)).cloned()
        {
            self.tell(|first, later| report.text(first, later));
        }
        self.tell_of_death();
        self.lines.iter_mut().for_each(Printer::finish);
        self.text.extend(
            self.summary
                .as_ref()
                .map(|summary| summary.report(&self.selection, &self.coroner.tracker.kernel)),
        );
        if let Some(timeline) = self.timeline.take() {
            let fatal = self.death().map(|(crossing, _)| crossing);
            let hang = self.ending.and_then(|ending| self.coroner.hangs.last_word(ending));
            timeline.finish(
                &mut self.coroner.explainer,
                &self.coroner.tracker.kernel,
                self.ending,
                fatal,
                hang,
            )?;
        }
        self.perfetto.take().map(Perfetto::finish).transpose()?;
        Ok(self.take_text())
    }

    fn take_file(&mut self) -> Option<File> {
        self.file.take()
    }
}

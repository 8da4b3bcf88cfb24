//! `ringside tour`. A lesson says what it will do, runs a program from user/, shows the crossings,
//! and checks that they are the ones it is about to explain.

mod boundary;
mod disks;
mod files;
mod prices;
mod protection;
mod race;
mod server;
pub mod stage;
mod switching;
mod two_machines;

use anyhow::{Context, Result};
use clap::Args;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use running::style::{self, BAD, HEADING, PLAIN, QUIET};
use running::target::Target;
use showing::page::{Form, Page};
use stage::{Stage, WrongOutcome};

#[derive(Args, Default)]
pub struct TourOptions {
    /// The lessons to take; those on the boundary itself if none is named
    #[arg(value_name = "LESSON")]
    lessons: Vec<String>,
    /// Take every lesson
    #[arg(long, conflicts_with = "lessons")]
    all: bool,
    /// Name the lessons
    #[arg(long)]
    list: bool,
    /// Take a route of about 45 minutes through lessons and interview questions
    #[arg(long, conflicts_with_all = ["lessons", "all", "list", "html"])]
    pub interview: bool,
    /// Also write the lessons' timelines, as one page. With no lesson named, it has them all
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub struct Lesson {
    pub name: &'static str,
    pub title: &'static str,
    teach: fn(&mut Stage) -> Result<()>,
}

/// The first is the tour itself. The others are offered at its end.
#[rustfmt::skip]
const SUBJECTS: &[(&str, &[Lesson])] = &[
    ("the boundary", &[
        Lesson { name: "rings", title: "Two modes, and the tables that define them", teach: boundary::rings },
        Lesson { name: "write", title: "One system call, there and back", teach: boundary::write },
        Lesson { name: "enosys", title: "A system call is a number", teach: boundary::enosys },
        Lesson { name: "efault", title: "The kernel trusts no pointer", teach: boundary::efault },
        Lesson { name: "privileged", title: "What a program may not do", teach: protection::privileged },
        Lesson { name: "isolation", title: "What a program may not see", teach: protection::isolation },
        Lesson { name: "root", title: "Root is not the kernel", teach: protection::root },
        Lesson { name: "page-fault", title: "A fault that nobody notices", teach: protection::page_fault },
        Lesson { name: "timer", title: "Taking the CPU back", teach: switching::timer },
        Lesson { name: "mode-switch", title: "A mode switch is not a context switch", teach: switching::mode_switch },
        Lesson { name: "device-interrupt", title: "A crossing that the program did not ask for", teach: switching::device_interrupt },
        Lesson { name: "signal", title: "Catching your own fault", teach: switching::signal },
    ]),
    ("crossing less", &[
        Lesson { name: "vdso", title: "An answer with no crossing", teach: boundary::vdso },
        Lesson { name: "read-file", title: "What one line of a runtime costs", teach: files::read_file },
        Lesson { name: "buffering", title: "Crossing less often", teach: files::buffering },
        Lesson { name: "system-time", title: "Stuck in system time", teach: files::system_time },
    ]),
    ("disks", &[
        Lesson { name: "power-cut", title: "Written is not saved", teach: disks::power_cut },
        Lesson { name: "atomic-save", title: "Every way that a save can be cut", teach: disks::atomic_save },
    ]),
    ("threads", &[
        Lesson { name: "server", title: "Who blocks, and who wakes whom", teach: server::server },
        Lesson { name: "race", title: "Between two instructions", teach: race::race },
    ]),
    ("what it costs", &[
        Lesson { name: "cost", title: "What a crossing costs", teach: prices::cost },
        Lesson { name: "ptrace", title: "Why strace is slow", teach: prices::ptrace },
        Lesson { name: "pti", title: "The price of hiding the kernel", teach: prices::pti },
    ]),
    ("x86-64 and ARM64", &[
        Lesson { name: "two-machines", title: "What belongs to the hardware", teach: two_machines::two_machines },
    ]),
];

pub fn every_lesson() -> impl Iterator<Item = &'static Lesson> {
    SUBJECTS.iter().flat_map(|(_, lessons)| *lessons)
}

pub fn find(name: &str) -> Result<&'static Lesson> {
    every_lesson().find(|lesson| lesson.name == name).with_context(|| {
        format!("there is no lesson called {name:?}. `ringside tour --list` names them")
    })
}

pub fn tour(options: &TourOptions, target: &Target) -> Result<u8> {
    if options.list {
        return every_lesson()
            .try_for_each(|lesson| {
                style::line(PLAIN, &format!("{:<17} {}", lesson.name, lesson.title))
            })
            .map(|()| 0);
    }
    let is_short = options.lessons.is_empty() && !options.all && options.html.is_none();
    let lessons: Vec<&Lesson> = if is_short {
        SUBJECTS[0].1.iter().collect()
    } else if options.lessons.is_empty() {
        every_lesson().collect()
    } else {
        options.lessons.iter().map(|name| find(name)).collect::<Result<_>>()?
    };
    target.kernel()?;
    let mut stage = Stage {
        target: target.clone(),
        page: options.html.as_deref().map(|path| Page::create(path, target)).transpose()?,
    };

    let mut all_went_right = true;
    for (index, lesson) in lessons.iter().enumerate() {
        if index > 0
            && options.html.is_none()
            && !pause(&format!("Enter for the next lesson, {}; q to stop: ", lesson.name))?
        {
            return Ok(!all_went_right as u8);
        }
        all_went_right &= lesson.take(&mut stage, &format!("{}/{}", index + 1, lessons.len()))?;
    }
    stage.page.map(Page::finish).transpose()?;
    if options.lessons.is_empty() {
        style::paragraph(
            "",
            &format!(
                "That is the tour. Now write a program of your own, and try `ringside run {0}yours.c`, then `ringside trace {0}--explain yours.c`.",
                target.arch_option()
            ),
        )?;
    }
    if is_short {
        offer_more(target)?;
    }
    Ok(!all_went_right as u8)
}

fn offer_more(target: &Target) -> Result<()> {
    style::line(PLAIN, "\nThere are more lessons, and `ringside tour --all` takes every one:")?;
    SUBJECTS[1..].iter().try_for_each(|(subject, lessons)| {
        let names: Vec<&str> = lessons.iter().map(|lesson| lesson.name).collect();
        let command = format!("ringside tour {}{}", target.arch_option(), names.join(" "));
        style::line(PLAIN, &format!("  {subject:<17} {command}"))
    })
}

impl Lesson {
    /// Returns whether the run went as the lesson teaches.
    pub fn take(&self, stage: &mut Stage, number: &str) -> Result<bool> {
        style::line(HEADING, &format!("{number}  {}: {}\n", self.name, self.title))?;
        if let Some(page) = &mut stage.page {
            page.begin_lesson(self.name, self.title)?;
        }
        match (self.teach)(stage) {
            Ok(()) => Ok(true),
            Err(error) if error.is::<WrongOutcome>() => {
                let complaint =
                    format!("The run of {} did not go as the lesson teaches: {error}\n", self.name);
                stage.add_to_page(Form::Trouble, &complaint)?;
                style::line(BAD, &complaint).map(|()| false)
            }
            Err(error) => Err(error),
        }
    }
}

/// Waits only for a person. Returns whether to go on.
pub fn pause(prompt: &str) -> Result<bool> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Ok(true);
    }
    write!(anstream::stdout(), "{QUIET}{prompt}{QUIET:#}")?;
    io::stdout().flush()?;
    let mut answer = String::new();
    let count = io::stdin().read_line(&mut answer)?;
    style::line(PLAIN, "")?;
    Ok(count > 0 && !answer.trim().eq_ignore_ascii_case("q"))
}

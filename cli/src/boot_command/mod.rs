//! `ringside boot`: boots anyone's x86-64 kernel, and says why it died.

mod debug;

use anyhow::{Result, ensure};
use boot::standalone::{Ending, Event, Kernel, Machine, Options, SUCCESS};
use clap::Args;
use signal_hook::consts::SIGINT;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use running::failure::{self, cannot_execute, not_found};
use running::own_kernel::{project, ramdisk};
use running::style;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A BIOS takes seconds to read a kernel from a disk.
const TIMEOUT_FOR_A_DISK: Duration = Duration::from_secs(30);
const TRIPLE_FAULT: u8 = 125;

#[derive(Args)]
pub struct BootOptions {
    /// Put this in the kernel's ramdisk, a tar archive. A .c or .s file is built first
    #[arg(long = "program", value_name = "FILE")]
    programs: Vec<PathBuf>,
    /// Stop after so long, say where the kernel is, and exit with 124; 0 means never [default: 10; for a disk, 30]
    #[arg(long, value_name = "SECONDS", value_parser = running::options::seconds)]
    timeout: Option<Duration>,
    /// Print each change of ring, and each exception with its cause
    #[arg(long, conflicts_with = "debug")]
    trace: bool,
    /// Start gdb, with the commands `ring`, `pagewalk` and `crossing`
    #[arg(long)]
    debug: bool,
    /// Have gdb run this command. gdb then exits after the last such command
    #[arg(long = "ex", value_name = "COMMAND", requires = "debug")]
    commands: Vec<OsString>,
    /// A kernel's folder, its ELF file, or a BIOS disk image
    kernel: PathBuf,
}

pub fn boot(options: &BootOptions) -> Result<u8> {
    let kernel = open(&options.kernel)?;
    ensure!(
        options.programs.is_empty() || !kernel.is_disk(),
        "--program can't add to a disk image. Give the kernel's ELF file or its folder"
    );
    ensure!(
        !options.trace || kernel.executable.is_some(),
        "--trace needs the kernel's ELF file, and {} does not contain one",
        options.kernel.display()
    );
    let programs = ramdisk::read_programs(&options.programs)?;
    let usual = if kernel.is_disk() { TIMEOUT_FOR_A_DISK } else { USUAL_TIMEOUT };
    let timeout = options.timeout.or((!options.debug).then_some(usual));
    let settings = Options {
        timeout: timeout.filter(|time| !time.is_zero()),
        trace: options.trace,
        takes_input: !options.debug,
        ..ramdisk::options_for(&programs)?
    };
    signal_hook::flag::register(SIGINT, settings.is_interrupted.clone())?;
    if options.debug {
        return debug::debug(&kernel, settings, &options.commands);
    }
    run_and_report(&mut Machine::start(&kernel, settings)?, false)
}

fn open(path: &Path) -> Result<Kernel> {
    if !path.exists() {
        return Err(not_found(format!("there is no file or folder called {}", path.display())));
    }
    let file = if path.is_dir() { project::build(path)? } else { path.into() };
    let mut kernel = Kernel::read(&file)
        .map_err(|why| cannot_execute(format!("cannot boot {}: {why:#}", file.display())))?;
    if let Some(executable) = kernel.executable.as_mut().filter(|_| path.is_dir()) {
        executable.source_folder = path.canonicalize()?.display().to_string();
    }
    Ok(kernel)
}

/// Returns our exit status.
fn run_and_report(machine: &mut Machine, is_debugged: bool) -> Result<u8> {
    let (printer, thread) = start_printer();
    let mut has_printed = false;
    let ending = machine.run(&mut |event| match event {
        Event::Output(bytes) => {
            has_printed = true;
            printer.send(Text::Serial(bytes.into())).is_ok()
        }
        Event::Crossing(text) => {
            printer.send(Text::Ours(style::wrap_report(&text, style::WIDE))).is_ok()
        }
        Event::Exception(_) => true,
    })?;

    if is_debugged && ending == Ending::Interrupted {
        drop(printer);
        return Ok(thread.join().expect("it does not panic").map(|()| 0)?);
    }
    let snapshot = machine.snapshot()?;
    let explanation = machine.explain(&snapshot, ending);
    let mut notes: Vec<String> =
        Vec::from_iter((!explanation.is_empty()).then(|| explanation.clone()));
    if is_debugged && notes.is_empty() {
        notes.push("the kernel has ended the run, with success".into());
    }
    let screen =
        if has_printed || notes.is_empty() { String::new() } else { snapshot.screen_text() };
    if screen.lines().any(|line| {
        !line.is_empty() && !line.starts_with("SeaBIOS") && !line.starts_with("Booting from")
    }) {
        notes.push(format!("nothing came through the serial port. The screen has:\n{screen}"));
    }
    let warnings = boot::diagnosis::warnings(&snapshot, &machine.history);
    let new = warnings.iter().filter(|warning| !explanation.contains(*warning));
    notes.extend(new.map(|warning| format!("warning: {warning}")));
    for note in notes {
        _ = printer.send(Text::Ours(style::wrap_report(
            &format!("ringside: {}", note.trim_end()),
            style::WIDE,
        )));
    }
    drop(printer);
    thread.join().expect("it does not panic")?;

    Ok(match ending {
        Ending::Exited(SUCCESS) => 0,
        Ending::Exited(_) | Ending::ShutDown | Ending::Stopped => 1,
        Ending::TripleFault => TRIPLE_FAULT,
        Ending::FaultLoop | Ending::Halted | Ending::TimedOut => failure::TIMED_OUT,
        Ending::Interrupted => 128 + SIGINT as u8,
    })
}

enum Text {
    Serial(Vec<u8>),
    /// Whole lines, for stderr.
    Ours(String),
}

/// A thread prints, so that a slow reader does not hold up the machine while its time runs out.
fn start_printer() -> (Sender<Text>, JoinHandle<io::Result<()>>) {
    let (sender, texts) = mpsc::channel();
    let thread = thread::spawn(move || {
        let mut is_mid_line = false;
        for text in texts {
            match text {
                Text::Serial(bytes) => {
                    io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?;
                    is_mid_line = !bytes.ends_with(b"\n");
                }
                Text::Ours(lines) => {
                    let start = if std::mem::take(&mut is_mid_line) { "\n" } else { "" };
                    writeln!(io::stderr(), "{start}{lines}")?;
                }
            }
        }
        Ok(())
    });
    (sender, thread)
}

//! The `ringside` command. Each module here is one subcommand. The work is done by three crates beside this
//! folder: running/ runs a program, showing/ shows a run, and coursework/ has `tour`, `quiz` and `lab`.

mod bench;
mod boot_command;
mod crash;
mod debug;
mod disk;
mod doctor;
mod image;
mod race;
mod run;
mod shell;
mod trace;

use abi::Arch;
use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use coursework::{lab, quiz, tour};
use running::{cpu, failure, options, target};

/// A teaching kernel that runs Linux programs in QEMU, and shows every crossing between user mode
/// and kernel mode. With no command, it gives the tour.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:\n  ringside\n  ringside run hello.c\n  ringside trace --explain -e trace=write hello.c"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The machine to boot. An executable picks its own; otherwise x86-64
    #[arg(long, global = true, value_parser = machines())]
    arch: Option<Arch>,
}

fn machines() -> impl TypedValueParser<Value = Arch> {
    let names = cpu::ALL.map(|cpu| PossibleValue::new(cpu.option).alias(cpu.tools.rust_name));
    PossibleValuesParser::new(names).try_map(|word| {
        let is_it = |cpu: &&cpu::Cpu| [cpu.option, cpu.tools.rust_name].contains(&word.as_str());
        cpu::ALL.into_iter().find(is_it).map(|cpu| cpu.arch).ok_or("no such machine")
    })
}

#[derive(Subcommand)]
enum Command {
    /// Take the lessons
    #[command(
        after_help = "Examples:\n  ringside tour --list\n  ringside tour efault timer\n  ringside tour --html tour.html"
    )]
    Tour(tour::TourOptions),
    /// Run a program in user mode
    #[command(
        after_help = "Examples:\n  ringside run hello.c\n  ringside run --file notes.txt /usr/bin/wc notes.txt\n  ringside run --save out.txt:out.txt report.py\n  ringside run --publish 8000 python3 -m http.server"
    )]
    Run(options::ProgramOptions),
    /// Run a program, and show its crossings
    #[command(
        after_help = "Examples:\n  ringside trace hello.c\n  ringside trace -c dd if=/dev/zero of=/dev/null bs=1 count=100000\n  ringside trace --explain -Z efault\n  ringside trace --html timeline.html timer"
    )]
    Trace(trace::TraceOptions),
    /// Step through a program and the kernel in gdb
    #[command(
        after_help = "Examples:\n  ringside debug hello.c\n  ringside debug --ex crossing --ex 'stepi 27' --ex trapframe write"
    )]
    Debug(debug::DebugOptions),
    /// Boot any x86-64 kernel, and say why it died
    #[command(
        after_help = "Examples:\n  ringside boot examples/ring3\n  ringside boot --program hello.c examples/ring3\n  ringside boot --trace my-kernel.elf"
    )]
    Boot(boot_command::BootOptions),
    /// Open a shell in the guest
    #[command(
        after_help = "Examples:\n  ringside shell\n  ringside shell --file work -- -c 'ls work | wc -l'"
    )]
    Shell {
        #[command(flatten)]
        options: options::RunOptions,
        /// Arguments for the shell
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARG")]
        arguments: Vec<OsString>,
    },
    /// Make a disk for --mount
    #[command(subcommand, after_help = "Examples:\n  ringside disk new disk.img --size 64")]
    Disk(disk::DiskCommand),
    /// Show every way in which a power cut could leave a program's files
    #[command(
        after_help = "Examples:\n  ringside crash --mount disk.img save.c\n  ringside crash --mount disk.img --then check.py save.py"
    )]
    Crash(crash::CrashOptions),
    /// Search a program's schedules for a race or a deadlock
    #[command(
        after_help = "Examples:\n  ringside race counter.c\n  CC=gcc ringside race philosophers.c 3\n  ringside race --schedules 50000 --file data.txt update.c"
    )]
    Race(race::RaceOptions),
    /// Measure what each kind of crossing costs
    #[command(
        after_help = "Examples:\n  ringside bench\n  ringside bench getppid pipe --linux /boot/vmlinuz\n  ringside bench --icount --json growth"
    )]
    Bench(bench::BenchOptions),
    /// Do coursework that grades itself
    #[command(
        after_help = "Examples:\n  ringside lab list\n  ringside lab start syscall my-lab\n  ringside lab grade"
    )]
    Lab(lab::LabOptions),
    /// Answer questions, and have the kernel mark them
    #[command(
        after_help = "Examples:\n  ringside quiz --list\n  ringside quiz efault vdso\n  ringside quiz --questions mine.toml --verify"
    )]
    Quiz(quiz::QuizOptions),
    /// Make a disk that boots on its own, and runs the lessons' programs
    #[command(
        after_help = "Examples:\n  ringside image --bios bios.img --uefi uefi.img\n  qemu-system-x86_64 -nic none -drive format=raw,file=bios.img -serial stdio"
    )]
    Image(image::ImageOptions),
    /// Print a script that completes these commands in your shell
    #[command(
        after_help = "Examples:\n  source <(ringside completions bash)\n  ringside completions fish > ~/.config/fish/completions/ringside.fish"
    )]
    Completions { shell: clap_complete::Shell },
    /// Say what is missing, and how to install it
    #[command(after_help = "Examples:\n  ringside doctor")]
    Doctor,
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { failure::OWN_FAILURE } else { 0 });
        }
    };
    ExitCode::from(obey(cli).unwrap_or_else(|error| {
        // As in `ringside tour | head`, which is no failure worth a word.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return failure::CLOSED_PIPE;
        }
        _ = writeln!(io::stderr(), "ringside: {error:#}");
        failure::status_of(&error)
    }))
}

fn obey(Cli { command, arch }: Cli) -> Result<u8> {
    if let Some(arch) = arch {
        ensure!(
            !matches!(command, Some(Command::Lab(_))),
            "each lab is for its own machine, so `lab` takes no --arch"
        );
        ensure!(
            arch == Arch::X86_64 || !matches!(command, Some(Command::Image(_))),
            "`image` makes disks for a PC, so it is for x86-64 only"
        );
        ensure!(
            arch == Arch::X86_64 || !matches!(command, Some(Command::Boot(_))),
            "`boot` is for x86-64 kernels only"
        );
    }
    let mut target = target::Target { chosen: arch, own: None };
    if matches!(
        command,
        Some(
            Command::Run(_)
                | Command::Trace(_)
                | Command::Debug(_)
                | Command::Shell { .. }
                | Command::Crash(_)
                | Command::Race(_)
        )
    ) {
        target = lab::students_kernel(target)?;
    }
    match command.unwrap_or(Command::Tour(tour::TourOptions::default())) {
        Command::Tour(options) if options.interview => {
            quiz::interview::take(&target).map(|went_right| !went_right as u8)
        }
        Command::Tour(options) => tour::tour(&options, &target),
        Command::Run(options) => run::run(&options, &target),
        Command::Trace(options) => trace::trace(&options, &target),
        Command::Debug(options) => debug::debug(&options, &target),
        Command::Boot(options) => boot_command::boot(&options),
        Command::Shell { options, arguments } => shell::shell(&options, &target, &arguments),
        Command::Disk(command) => disk::disk(&command),
        Command::Crash(options) => crash::crash(&options, &target),
        Command::Race(options) => race::race(&options, &target),
        Command::Bench(options) => bench::bench(&options, target.arch()),
        Command::Lab(options) => lab::lab(&options),
        Command::Quiz(options) => quiz::quiz(&options, &target),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ringside", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| 0)?)
        }
        Command::Image(options) => image::image(&options),
        Command::Doctor => doctor::doctor(target.cpu()),
    }
}

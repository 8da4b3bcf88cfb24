//! One run of a kernel in QEMU. However the run ends, the machine is only paused, so that it can be read.

use abi::Arch;
use anyhow::{Context, Result, bail};
use rustix::{process::getpgrp, termios::tcgetpgrp};
use std::io::{self, PipeReader, Read};
use std::path::{self, Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::kernel::Start;
use super::{Kernel, MEMORY_MIB, loader, outputs::Outputs, stub::Stub, trace::Tracer};
use crate::inspect::{Exception, Executable, History, Snapshot};
use crate::monitor::{Monitor, SharedMonitor};
use crate::qemu::{self, Qemu};
use crate::{TempFolder, diagnosis, private_folder};

/// The value for port 0xf4 that means that all went well.
pub const SUCCESS: u8 = 0x10;
const LOOK_AGAIN: Duration = Duration::from_millis(20);
const LOOKS_ASLEEP: u32 = 50;
/// A run that has a time limit ends sooner if one fault comes so often with the very same registers.
const FAULTS_IN_A_LOOP: u64 = 100_000;
/// After so many, that fault is the likely reason for any timeout.
const SUSPICIOUS_FAULTS: u64 = 500;
/// The machine can get ahead of a trace that has no breakpoints, and the trace must not fall ever further behind.
const MOST_TRACED_AT_ONCE: usize = 50;

#[derive(Default)]
pub struct Options {
    pub ramdisk: Vec<u8>,
    /// The ELF files in the ramdisk, for their symbols.
    pub programs: Vec<Executable>,
    pub timeout: Option<Duration>,
    /// With this, the guest's clocks count instructions, so a run repeats exactly.
    pub instruction_limit: Option<u64>,
    pub trace: bool,
    /// Our stdin goes to the serial port.
    pub takes_input: bool,
    /// The machine waits, before its first instruction, for gdb to connect here.
    pub gdb_socket: Option<PathBuf>,
    /// The run ends before the instruction at this address. It needs an instruction limit.
    pub stop_at: Option<u64>,
    pub is_interrupted: Arc<AtomicBool>,
}

pub enum Event<'a> {
    Output(&'a [u8]),
    Exception(&'a Exception),
    /// With `Options::trace`.
    Crossing(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// It wrote this to port 0xf4.
    Exited(u8),
    TripleFault,
    FaultLoop,
    /// With interrupts off.
    Halted,
    /// It reset the machine, or switched it off.
    ShutDown,
    TimedOut,
    Interrupted,
    /// The listener has seen enough, or the CPU is at `Options::stop_at`.
    Stopped,
}

/// It returns whether the run should go on.
type Listener<'a> = &'a mut dyn FnMut(Event) -> bool;

pub struct Machine {
    options: Options,
    monitor: SharedMonitor,
    executables: Vec<Executable>,
    pub history: History,
    outputs: Outputs,
    complaints: PipeReader,
    stub: Option<Stub>,
    tracer: Option<Tracer>,
    /// The count of instructions then, and for how many looks the CPU has been halted with that count.
    last_look: (Option<u64>, u32),
    _qemu: (Qemu, ChildStdin, TempFolder),
}

impl Machine {
    pub fn start(kernel: &Kernel, options: Options) -> Result<Machine> {
        let folder = private_folder()?;
        let is_counted = options.instruction_limit.is_some();
        let mut command = qemu::machine(Arch::X86_64, MEMORY_MIB, is_counted, false);
        add_kernel(&mut command, kernel, &options.ramdisk, folder.path())?;
        let outputs = Outputs::connect(&mut command)?;

        let mut stub = None;
        if let Some(socket) = &options.gdb_socket {
            qemu::wait_for_gdb(&mut command, socket);
        } else if options.trace || is_counted {
            stub = Some(Stub::new(qemu::add_chardev(&mut command, "gdb")?));
            command.args(["-gdb", "chardev:gdb", "-S"]);
        }
        let ((input, mut to_guest), (complaints, errors)) = (io::pipe()?, io::pipe()?);
        command.stdin(input).stderr(errors);
        let (qemu, monitor, lifeline) = Qemu::spawn(Arch::X86_64, command)?;
        // A job in the background that reads its terminal would be stopped.
        let is_in_background = tcgetpgrp(io::stdin()).is_ok_and(|group| group != getpgrp());
        if options.takes_input && !is_in_background {
            thread::spawn(move || io::copy(&mut io::stdin(), &mut to_guest));
        }

        let mut machine = Machine {
            monitor: SharedMonitor::new(Monitor::new(Arch::X86_64, monitor)),
            executables: kernel.executable.iter().chain(&options.programs).cloned().collect(),
            options,
            history: History::default(),
            outputs,
            complaints,
            stub,
            tracer: None,
            last_look: (None, 0),
            _qemu: (qemu, lifeline, folder),
        };
        if machine.outputs.keep_reading(|| machine.monitor.lock().status())?.is_none() {
            return Err(machine.why_qemu_ended());
        }
        if let Some(stub) = &mut machine.stub {
            machine.options.stop_at.into_iter().try_for_each(|address| stub.break_at(address))?;
            if machine.options.trace {
                let snapshot = Snapshot::take(&machine.monitor, &machine.executables)?;
                machine.tracer = Some(Tracer::new(snapshot, stub)?);
            }
        }
        Ok(machine)
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::take(&self.monitor, &self.executables)
    }

    /// For a thread of its own, while another is in `run`.
    pub fn camera(&self) -> impl Fn() -> Result<Snapshot> + Send + use<> {
        let (monitor, executables) = (self.monitor.clone(), self.executables.clone());
        move || Snapshot::take(&monitor, &executables)
    }

    /// After a run with an instruction limit: the next `run` goes on from `pc`, with that stack if one is given.
    pub fn divert(&mut self, pc: u64, stack: Option<u64>) -> Result<()> {
        let stub = self.stub.as_mut().context("the machine has no debugger")?;
        stack.into_iter().try_for_each(|stack| stub.set_register(7, stack))?;
        stub.set_register(16, pc)
    }

    pub fn run(&mut self, listener: Listener) -> Result<Ending> {
        self.stub.iter_mut().try_for_each(Stub::resume)?;
        let mut ending = self.follow(listener)?;
        self.outputs.keep_reading(|| self.monitor.lock().pause())?;

        // The CPU has run on for a moment. It may have halted, say, after an exit that we had not seen yet.
        if let Ending::Exited(_) = ending {
            self.read_log(listener, 0)?;
        } else if let Some(later @ (Ending::Exited(_) | Ending::TripleFault)) =
            self.read_news(listener)?
        {
            ending = later;
        }
        self.outputs.prepare_for_exit()?;
        Ok(ending)
    }

    fn follow(&mut self, listener: Listener) -> Result<Ending> {
        let (start, mut looked_at) = (Instant::now(), Instant::now());
        loop {
            let waited = self.outputs.wait(self.stub.as_ref().map(Stub::socket), LOOK_AGAIN);
            let has_stopped = waited.ok_or_else(|| self.why_qemu_ended())?;
            let mut ending = self.read_news(listener)?;
            if ending.is_none() && has_stopped {
                ending = self.pass_breakpoint(listener)?;
            }
            if ending.is_none() && looked_at.elapsed() >= LOOK_AGAIN {
                (ending, looked_at) = (self.look()?, Instant::now());
            }
            if let Some(ending) = ending {
                return Ok(ending);
            } else if self.options.is_interrupted.load(SeqCst) {
                return Ok(Ending::Interrupted);
            } else if self.options.timeout.is_some_and(|most| start.elapsed() > most) {
                return Ok(Ending::TimedOut);
            }
        }
    }

    /// An exception is logged before its handler prints anything. So read the output first, and pass it on last.
    fn read_news(&mut self, listener: Listener) -> Result<Option<Ending>> {
        let (output, exit) = self.outputs.take_serial()?;
        // The CPU runs on after the exit, so only the first entry can be from before it.
        let mut goes_on =
            self.read_log(listener, if exit.is_some() { 1 } else { MOST_TRACED_AT_ONCE })?;
        goes_on &= output.is_empty() || listener(Event::Output(&output));

        let is_looping =
            self.history.repeats() >= FAULTS_IN_A_LOOP && self.options.timeout.is_some();
        Ok(match exit {
            Some(value) => Some(Ending::Exited(value)),
            None if self.history.is_triple_fault => Some(Ending::TripleFault),
            None if is_looping => Some(Ending::FaultLoop),
            None => (!goes_on).then_some(Ending::Stopped),
        })
    }

    fn read_log(&mut self, listener: Listener, most_traced: usize) -> Result<bool> {
        let (mut goes_on, mut count) = (true, 0);
        for line in self.outputs.take_log()?.lines() {
            let Some(exception) = self.history.read_line(line) else { continue };
            goes_on &= listener(Event::Exception(&exception));
            count += 1;
            if let Some(tracer) = self.tracer.as_mut().filter(|_| count <= most_traced) {
                let text =
                    self.outputs.keep_reading(|| tracer.exception(&self.history, &exception))??;
                goes_on &= text.is_none_or(|text| listener(Event::Crossing(text)));
            }
        }
        if self.tracer.is_some() && most_traced == MOST_TRACED_AT_ONCE && count > most_traced {
            listener(Event::Crossing(format!(
                "({} more came too quickly to trace)",
                count - most_traced
            )));
        }
        Ok(goes_on)
    }

    /// For the endings that write nothing.
    fn look(&mut self) -> Result<Option<Ending>> {
        let limit = self.options.instruction_limit;
        let (status, cpu, count) = self.outputs.keep_reading(|| {
            let mut monitor = self.monitor.lock();
            (
                monitor.status(),
                monitor.cpu().unwrap_or_default(),
                limit.and_then(|_| monitor.instructions()),
            )
        })?;
        // When clocks count instructions, a timer wakes a halted CPU at once. So this one has no timer.
        let is_asleep = cpu.is_halted && count.is_some() && count == self.last_look.0;
        self.last_look = (count, if is_asleep { self.last_look.1 + 1 } else { 0 });
        Ok(match status.as_deref() {
            Some("shutdown") => Some(Ending::ShutDown),
            _ if cpu.is_halted && !cpu.interrupts_on => Some(Ending::Halted),
            _ => (count > limit || self.last_look.1 > LOOKS_ASLEEP).then_some(Ending::TimedOut),
        })
    }

    fn pass_breakpoint(&mut self, listener: Listener) -> Result<Option<Ending>> {
        let stub = self.stub.as_mut().context("the machine has no debugger")?;
        if !stub.is_at_breakpoint()? {
            return Ok(Some(Ending::ShutDown));
        }
        let Some(tracer) = &mut self.tracer else { return Ok(Some(Ending::Stopped)) };
        let crossing = tracer.pass_breakpoint(stub)?;
        let goes_on = crossing.is_none_or(|text| listener(Event::Crossing(text)));
        let ending = self.read_news(listener)?.or((!goes_on).then_some(Ending::Stopped));
        self.stub.iter_mut().filter(|_| ending.is_none()).try_for_each(Stub::resume)?;
        Ok(ending)
    }

    fn why_qemu_ended(&mut self) -> anyhow::Error {
        let mut said = String::new();
        _ = self.complaints.read_to_string(&mut said);
        let error = qemu::check_version(Arch::X86_64).err();
        error.unwrap_or_else(|| anyhow::anyhow!("QEMU ended: {}", said.trim_end()))
    }

    /// Why the run ended. It is empty for a success.
    pub fn explain(&self, machine: &Snapshot, ending: Ending) -> String {
        let (history, hang) = (&self.history, || diagnosis::hang(machine, &self.history));
        match ending {
            Ending::Exited(SUCCESS) | Ending::Stopped => String::new(),
            Ending::Exited(value) => format!(
                "the kernel wrote {value:#x} to port 0xf4, which means that it failed.\n{}",
                diagnosis::failure(machine, history)
            ),
            Ending::TripleFault => diagnosis::triple_fault(machine, history),
            Ending::FaultLoop => diagnosis::fault_loop(machine, history),
            Ending::TimedOut if history.repeats() >= SUSPICIOUS_FAULTS => {
                diagnosis::fault_loop(machine, history)
            }
            Ending::Halted => {
                format!("the kernel has halted, and nothing can wake it.\n{}", hang())
            }
            Ending::ShutDown => {
                "the kernel reset the machine or switched it off, and wrote nothing to port 0xf4.\n"
                    .into()
            }
            Ending::TimedOut if self.tracer.is_some() => {
                format!(
                    "the time ran out. A trace makes each crossing slow, so it may need more.\n{}",
                    hang()
                )
            }
            Ending::TimedOut => format!("the time ran out.\n{}", hang()),
            Ending::Interrupted => format!("the run was interrupted.\n{}", hang()),
        }
    }
}

fn add_kernel(command: &mut Command, kernel: &Kernel, ramdisk: &[u8], folder: &Path) -> Result<()> {
    let mut add_file = |option: &str, bytes: &[u8]| -> Result<()> {
        // Multiboot gives a space or a comma in this name a meaning, so it is named from the folder.
        command.current_dir(folder).args([option, &option[1..]]);
        fs::write(folder.join(&option[1..]), bytes).context("cannot write a temporary file")
    };
    match &kernel.start {
        Start::BootloaderApi(file) => return add_file("-kernel", &loader::load(file, ramdisk)?),
        Start::Direct(file) if ramdisk.is_empty() => add_file("-kernel", file)?,
        Start::Direct(file) => add_file("-kernel", file).and(add_file("-initrd", ramdisk))?,
        Start::Disk(_) if !ramdisk.is_empty() => bail!("a disk image has its own ramdisk"),
        Start::Disk(path) => {
            // With a snapshot, what the guest writes never reaches the file.
            let drive =
                qemu::option("format=raw,snapshot=on,file.filename=", &path::absolute(path)?);
            command.arg("-drive").arg(drive).env("TMPDIR", folder);
        }
    }
    command.args(["-vga", "std"]);
    Ok(())
}

//! Process 1. It never goes to ring 3: it starts the program, collects the orphans, and when the
//! program ends, tells the host.

use abi::{archive::Launch, channel::ToHost, errno::Errno, frame::TrapFrame};
use linux_raw_sys::general::{AT_FDCWD, SIGKILL, WEXITED};

use crate::arch::{context::Segments, sync::Lock};
use crate::fs::{console, disk, path};
use crate::process::exec::{self, Strings};
use crate::process::wait::{self, Children};
use crate::process::{self, Credentials, current, exit, fork, scheduler};
use crate::{arch::cpu, host, trace, trap};

pub const PID: process::Pid = 1;
const PROGRAM_PID: process::Pid = 2;

static LAUNCH: Lock<Option<Launch>> = Lock::new(None);

pub fn start(launch: Launch) -> ! {
    *LAUNCH.lock() = Some(launch);
    scheduler::start(fork::first_thread(run).expect("too little memory to boot"))
}

fn launch() -> Launch {
    LAUNCH.lock().clone().expect("set at boot")
}

extern "C" fn run(frame: &mut TrapFrame) {
    let launch = launch();
    let me = current().process.clone();
    *me.directory.lock() =
        path::find(AT_FDCWD, &launch.directory, true).expect("no working directory");
    console::open_streams(&mut me.files.lock()).expect("too little memory to boot");
    fork::new_process(frame, Segments::default(), run_program, false)
        .expect("too little memory to boot");

    let program = loop {
        match wait::wait_for_child(Children::Any, WEXITED) {
            Ok(Some(child)) if child.pid == PROGRAM_PID => break child,
            _ => continue,
        }
    };

    trace::flush();
    host::save::send_all(&launch.saves);
    let ending = ToHost::Ended {
        wait_status: program.status,
        out_of_memory: exit::last_killed_for_memory() == PROGRAM_PID,
        input_used: console::input_used() as u64,
        disk: disk::write_back(),
    };
    host::send(&ending, &[]);
    cpu::power_off()
}

extern "C" fn run_program(frame: &mut TrapFrame) {
    if let Err(errno) = load_program(frame, launch()) {
        host::send(&ToHost::CannotExecute(errno), &[]);
        cpu::power_off();
    }
    trap::return_to_ring3(frame);
}

fn load_program(frame: &mut TrapFrame, launch: Launch) -> Result<(), Errno> {
    current().process.credentials.set(Credentials::of_user(launch.uid));
    let (arguments, environment) =
        (Strings::of(&launch.arguments)?, Strings::of(&launch.environment)?);
    let executable = exec::open(AT_FDCWD, &launch.arguments[0])?;
    exec::execute(frame, executable, &launch.arguments[0], arguments, environment)?;
    if launch.populate {
        current().process.memory().lock().populate();
    }
    trace::start(launch.trace);
    Ok(())
}

/// The host has run out of patience.
pub fn stop() {
    for process in process::all().iter().filter(|process| process.pid != PID) {
        exit::end_process(process, SIGKILL);
    }
}

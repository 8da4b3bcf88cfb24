//! Process 1. It never goes to ring 3: it starts the program, and collects the orphans.

use abi::{archive::Launch, channel::ToHost, errno::Errno, frame::TrapFrame};
use linux_raw_sys::general::{AT_FDCWD, WEXITED};

use crate::arch::{context::Segments, sync::Lock};
use crate::fs::{console, path};
use crate::process::exec::{self, Strings};
use crate::process::wait::{self, Children};
use crate::process::{self, Credentials, current, exit, fork, scheduler};
use crate::{arch::cpu, host, shutdown, trace, trap};

pub const PID: process::Pid = 1;
pub const PROGRAM_PID: process::Pid = 2;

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
    shutdown::finish(&launch, program.status, exit::last_killed_for_memory() == PROGRAM_PID)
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

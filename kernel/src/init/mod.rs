//! Process 1, which does what the host asks. It never goes to user mode: it starts the program, collects the
//! orphans, and hands back what is to be kept.

mod mount;
mod rollback;
mod save;
mod search;
mod shutdown;
mod unpack;

pub use unpack::unpack;

use abi::channel::{ToGuest, ToHost};
use abi::schedule::{Plan, Scheduling};
use abi::{archive::Launch, errno::Errno};
use alloc::rc::Rc;
use arch::{Context, cpu};
use linux_raw_sys::general::{AT_FDCWD, O_RDWR, SIGCHLD, SIGINT, SIGQUIT, SIGTERM, WEXITED};
use spin::Once;

use crate::fs::{File, ext3, input, stream::Stream};
use crate::linux::{job_control, terminal};
use crate::observe::{record, snapshot};
use crate::process::exec::{self, Executable, Strings};
use crate::process::wait::{self, Children};
use crate::process::{self, Credentials, PROGRAM, Thread, caller, current, exit, fork};
use crate::sched::{seeded, seeded::Schedule};
use crate::{host, memory, net::publish, signal::debugger, trace};

static LAUNCH: Once<Launch> = Once::new();
static SCHEDULING: Once<Scheduling> = Once::new();

pub fn first_thread(launch: Launch, scheduling: Scheduling) -> Rc<Thread> {
    LAUNCH.call_once(|| launch);
    SCHEDULING.call_once(|| scheduling);
    fork::first_thread(run).expect("too little memory to boot")
}

fn run() {
    let launch = LAUNCH.wait();
    if let Some(mount) = launch.mount.as_ref().filter(|mount| mount.only_recovers) {
        mount::recover_on_request(mount);
    }
    let Scheduling { plan, has_launcher } = SCHEDULING.wait();
    if let Some(seed) = launch.schedule {
        trace::observe_crossings();
        let schedule = match plan {
            Plan::None => Schedule::Seed(seed),
            Plan::Follow(switches) => Schedule::Switches(switches.clone()),
            Plan::Search => search::run_on_request(launch),
        };
        seeded::start(schedule, *has_launcher);
    }
    let wait_status = run_to_its_end(launch);
    shutdown::finish(launch, wait_status, exit::last_killed_for_memory() == PROGRAM)
}

/// Returns the program's wait status.
fn run_to_its_end(launch: &Launch) -> u32 {
    start_program(launch).expect("too little memory to boot");
    loop {
        match wait::wait_for_child(Children::Any, WEXITED) {
            Ok(Some(child)) if child.pid == PROGRAM => return child.status,
            _ => continue,
        }
    }
}

fn start_program(launch: &Launch) -> Result<(), Errno> {
    for (number, is_terminal) in (0..).zip(launch.terminals) {
        let file = if is_terminal {
            File::open(caller::find(AT_FDCWD, b"/dev/tty", true)?, O_RDWR)?
        } else {
            Stream(number).as_file()?
        };
        caller::add_file(file, false)?;
    }
    fork::new_process(Context::new(current().user(), None, run_program)?, SIGCHLD).map(drop)
}

fn run_program() {
    if let Err(errno) = load_program(LAUNCH.wait()) {
        _ = ext3::unmount();
        host::send(&ToHost::CannotExecute(errno), &[]);
        cpu::power_off();
    }
}

fn load_program(launch: &Launch) -> Result<(), Errno> {
    // Here and not in process 1, since it may take a while, and a signal needs a program to wait in.
    mount::mount(launch)?;
    let directory = caller::find(AT_FDCWD, &launch.directory, true)?;
    // Process 1 is there too, since the paths that it saves at the end start from it.
    for process in process::all() {
        *process.directory.lock() = directory.clone();
    }
    current().process.credentials.set(Credentials::of_user(launch.uid));
    let (arguments, environment) =
        (Strings::of(&launch.arguments)?, Strings::of(&launch.environment)?);
    let path = &launch.arguments[0];
    exec::execute(Executable::open(path)?, path, arguments, environment)?;
    if launch.is_debugged {
        debugger::attach();
        memory::populate(&caller::memory());
    }
    record::start(search::trace_settings(launch));
    Ok(())
}

pub fn act_on_message(message: ToGuest, payload: &[u8]) {
    match message {
        ToGuest::Input(answer) => input::answered(answer, payload),
        ToGuest::InputChanged => input::changed(),
        ToGuest::Written { stream, count } => Stream(stream).written(count as usize),
        ToGuest::Closed(stream) => Stream(stream).closed(),
        ToGuest::Signal(number) => {
            if matches!(number, SIGINT | SIGQUIT | SIGTERM) {
                snapshot::take(false);
            }
            trace::from_host(Some(number));
            job_control::signal_foreground(number);
            shutdown::note_signal(number);
            host::send(&ToHost::SignalSent, &[]);
        }
        ToGuest::Resize(size) => terminal::resize(size),
        ToGuest::Connect { link, port } => publish::connect(link, port),
        ToGuest::Link(link, news) => publish::hear(link, news, payload),
        ToGuest::RecoverAgain => mount::recover_again(),
        ToGuest::DebuggerIsReady => debugger::is_ready(),
        ToGuest::Try => search::try_this(payload),
        ToGuest::Stop => {
            snapshot::take(false);
            trace::from_host(None);
            shutdown::kill_everyone()
        }
    }
}

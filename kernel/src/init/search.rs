//! For `ringside race`, which has thousands of schedules to try and no time to boot for each. Process 1 runs the
//! program again and again, and each run must go just as it would after a boot.

use abi::archive::Launch;
use abi::channel::ToHost;
use abi::schedule::Trial;
use abi::trace::Settings;
use arch::sync::Lock;

use super::{rollback::Files, shutdown};
use crate::process::{self, PROGRAM, current, exit};
use crate::sched::{WaitQueue, seeded, timer};
use crate::{fs::input, host, net, trace};

static TRIAL: Lock<Option<Trial>> = Lock::new(None);
static ASKED: WaitQueue = WaitQueue::new();

pub fn run_on_request(launch: &Launch) -> ! {
    let files = Files::as_they_are();
    loop {
        while TRIAL.lock().is_none() {
            ASKED.wait_through_signals();
        }
        forget_the_last_run();
        TRIAL.lock().iter().for_each(seeded::start_trial);
        let wait_status = super::run_to_its_end(launch);
        shutdown::wait_for_others(wait_status, None);
        let (out_of_memory, steps) = (exit::last_killed_for_memory() == PROGRAM, seeded::steps());

        *TRIAL.lock() = None;
        trace::start(Settings::OFF);
        trace::flush();
        let is_clean = files.restore() && timer::next_due().is_none() && !out_of_memory;
        host::send(&ToHost::Tried { wait_status, out_of_memory, steps, is_clean }, &[]);
    }
}

/// Whatever else a program can see was its own, and has ended with it.
fn forget_the_last_run() {
    current().process.close_all(|_| true);
    process::restart_ids();
    net::restart_spare_ports();
    input::restart();
    shutdown::forget_signal();
}

pub fn try_this(message: &[u8]) {
    *TRIAL.lock() = Some(postcard::from_bytes(message).expect("a bad frame from the host"));
    ASKED.wake_all();
}

/// A trial has its own.
pub fn trace_settings(launch: &Launch) -> Settings {
    TRIAL.lock().as_ref().map_or(launch.trace, |trial| trial.trace)
}

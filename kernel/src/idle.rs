//! The idle thread, which has the CPU when no other thread can run.

use crate::sched::{scheduler, seeded, timer};
use crate::{observe::snapshot, trace, trap};

/// Only an interrupt can make a thread ready now, so the CPU halts until one comes. This is the one place where the
/// kernel has interrupts on.
pub fn idle() {
    loop {
        trap::handle_interrupts();
        if scheduler::is_anyone_ready() {
            snapshot::no_longer_stuck();
            timer::start_time_slice();
            scheduler::block();
        } else {
            snapshot::if_stuck();
            trace::flush();
            trap::interrupt(seeded::wait_for_interrupt());
        }
    }
}

//! Finds out how fast the time-stamp counter and the APIC's timer run, by racing them against the
//! HPET, a timer that states its own speed.

use abi::clock::Clock;
use core::{hint::black_box, ptr::NonNull};
use volatile::VolatilePtr;

use super::{apic, cpu, irq, kernel_map::map_device};
use crate::clock;

const HPET: u64 = 0xfed0_0000;
const FEMTOSECONDS_PER_COUNT: u64 = 0x04;
const CONFIGURATION: u64 = 0x10;
const COUNTER: u64 = 0xf0;
const RACE_NANOS: u64 = 4_000_000;

#[derive(Clone, Copy)]
struct Reading {
    hpet: u32,
    tsc: u64,
    apic: u32,
}

pub(super) fn start_clocks(date_at_boot: u64) {
    let ticks_at_boot = cpu::ticks();
    let base = map_device(HPET, 1024);
    // SAFETY: these are the HPET's registers, just mapped.
    let register = |offset: u64| unsafe {
        VolatilePtr::new(NonNull::new_unchecked((base + offset) as *mut u32))
    };
    let period = register(FEMTOSECONDS_PER_COUNT).read() as u64;
    assert!((1..=100_000_000).contains(&period), "this machine has no HPET");
    register(CONFIGURATION).write(1);

    loop {
        apic::start_timer(u32::MAX);
        let start = read_all(register(COUNTER));
        let nanos_until = |hpet: u32| hpet.wrapping_sub(start.hpet) as u64 * period / 1_000_000;
        while nanos_until(register(COUNTER).read()) < RACE_NANOS {
            // Under emulation a device's register is slow, so don't read it all the time.
            (0..1000).for_each(|round| _ = black_box(round));
        }
        let end = read_all(register(COUNTER));
        apic::start_timer(0);

        // If the host paused us for so long that the APIC's timer ran out, race again.
        if end.apic != 0 {
            let nanos = nanos_until(end.hpet) as u128;
            let apic_ticks = (start.apic - end.apic) as u128;
            irq::TIMER_TICKS_PER_NANO.set(((apic_ticks << 32) / nanos) as u64);
            let scale = ((nanos << 32) / (end.tsc - start.tsc) as u128) as u64;
            return clock::init(Clock { ticks_at_boot, scale, date_at_boot });
        }
    }
}

/// The three can't be read at one instant, so keep the quickest of several tries.
fn read_all(counter: VolatilePtr<u32>) -> Reading {
    let attempt = |_| {
        let tsc = cpu::ticks();
        let reading = Reading { tsc, hpet: counter.read(), apic: apic::timer_count() };
        (cpu::ticks() - tsc, reading)
    };
    (0..32).map(attempt).min_by_key(|(took, _)| *took).expect("there were tries").1
}

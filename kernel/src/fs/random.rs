//! Random bytes, stretched from a seed that the host supplies.

use abi::errno::Errno;
use arch::{cpu, sync::Lock};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::memory::UserBuffer;
use crate::sched::{scheduler, seeded};

static GENERATOR: Lock<Option<ChaCha20Rng>> = Lock::new(None);

/// A disk image has one seed for all its boots, so the moment of booting goes in too.
pub fn init(mut seed: [u8; 32]) {
    seed.iter_mut().zip(cpu::ticks().to_le_bytes()).for_each(|(byte, tick)| *byte ^= tick);
    *GENERATOR.lock() = Some(ChaCha20Rng::from_seed(seed));
}

/// Random numbers steer a program too, if only through a hash table. So under a seeded schedule they
/// depend on the seed and the process, and not on what ran before, such as a tracer's launcher.
pub fn begin_program() {
    if let Some(seed) = seeded::seed() {
        let mut generator = ChaCha20Rng::seed_from_u64(seed);
        generator.set_stream(scheduler::current().tid() as u64);
        *GENERATOR.lock() = Some(generator);
    }
}

pub fn bytes<const COUNT: usize>() -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    GENERATOR.lock().as_mut().expect("seeded at boot").fill_bytes(&mut bytes);
    bytes
}

/// Linux promises that no signal cuts 256 bytes short.
pub fn fill(buffer: &mut UserBuffer) -> Result<(), Errno> {
    buffer.repeat(|buffer| buffer.copy_out(&bytes::<256>()))
}

/// Mixes a program's bytes into the seed.
pub fn stir(buffer: &mut UserBuffer) -> Result<(), Errno> {
    buffer.repeat(|buffer| {
        let (mut given, mut seed) = ([0; 256], bytes::<32>());
        buffer.copy_in(&mut given)?;
        (0..).zip(given).for_each(|(at, byte): (usize, u8)| seed[at % 32] ^= byte);
        init(seed);
        Ok(())
    })
}

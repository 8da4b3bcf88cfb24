//! An ordinary program, on Rust's standard library and a C library. It is a store that saves itself as Redis
//! does: a child writes out what was there at the fork, while the parent goes on. Run it with `--memory 64`,
//! and there is no room for two copies.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::collections::BTreeMap;
use std::{fs, process};

const KEYS: u32 = 7000;

// SAFETY: as the C library declares them. There is one thread.
unsafe extern "C" {
    safe fn fork() -> i32;
    safe fn wait(status: &mut i32) -> i32;
}

fn total(store: &BTreeMap<u32, Vec<u8>>) -> u32 {
    store.values().map(|value| value[2000] as u32).sum()
}

fn main() {
    let mut store: BTreeMap<u32, Vec<u8>> = (0..KEYS).map(|key| (key, vec![1; 4000])).collect();
    let mut is_right = true;
    for round in 1..=3 {
        let before = total(&store);
        match fork() {
            -1 => panic!("fork failed: {}", std::io::Error::last_os_error()),
            0 => process::exit(fs::write("saved", total(&store).to_string()).is_err() as i32),
            _ => store.values_mut().step_by(20).for_each(|value| value.fill(1 + round)),
        }
        wait(&mut 0);
        let saved = fs::read_to_string("saved").unwrap_or_default();
        println!("saved {saved}, and now has {}", total(&store));
        is_right &= saved == before.to_string() && total(&store) == before + KEYS / 20;
    }
    if is_right {
        witness::finished();
    }
}

//! An ordinary program, on Rust's standard library and a C library. A server answers a client over a socket,
//! while two builds compute, one of them at a lower priority. Run it with `--icount`.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

// SAFETY: as the C library declares it.
unsafe extern "C" {
    safe fn nice(increment: i32) -> i32;
}

static IS_OVER: AtomicBool = AtomicBool::new(false);

fn build(niceness: i32) -> u64 {
    nice(niceness);
    let mut steps = 0;
    while !IS_OVER.load(SeqCst) {
        steps = black_box(steps + 1);
    }
    steps
}

fn main() -> io::Result<()> {
    let builds = [0, 6].map(|niceness| thread::spawn(move || build(niceness)));
    let (mut client, server) = UnixStream::pair()?;
    thread::spawn(move || io::copy(&mut &server, &mut &server));

    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..40 {
        thread::sleep(Duration::from_millis(6));
        let start = Instant::now();
        client.write_all(b"ping")?;
        client.read_exact(&mut [0; 4])?;
        times.push(start.elapsed());
    }
    IS_OVER.store(true, SeqCst);
    times.sort();
    let [urgent, other] = builds.map(|build| build.join().unwrap());
    let (microseconds, percent) = (times[35].as_micros(), 100 * other / (urgent + other));
    println!("nine in ten answers came within {microseconds} microseconds");
    println!("the nicer build had {percent} percent");
    if microseconds <= 4000 && (14..=28).contains(&percent) {
        witness::finished();
    }
    Ok(())
}

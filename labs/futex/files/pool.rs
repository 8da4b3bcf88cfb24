//! An ordinary program, on Rust's standard library and a C library. A pool of threads counts primes. Every
//! lock, channel and join in it comes down to your kernel's `wait` and `wake`.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::sync::{Arc, Barrier, Mutex, RwLock, mpsc};
use std::thread;

const WORKERS: usize = 3;

fn main() {
    let (jobs, queue) = mpsc::sync_channel::<u32>(1);
    let queue = Arc::new(Mutex::new(queue));
    let (primes, start) =
        (Arc::new(RwLock::new(Vec::<u32>::new())), Arc::new(Barrier::new(WORKERS)));
    let hire = |_| {
        let (queue, primes, start) = (queue.clone(), primes.clone(), start.clone());
        thread::spawn(move || {
            start.wait();
            loop {
                let Ok(number) = queue.lock().unwrap().recv() else { return };
                if (2..number).all(|divisor| number % divisor != 0) {
                    primes.write().unwrap().push(number);
                }
            }
        })
    };
    let workers: Vec<thread::JoinHandle<()>> = (0..WORKERS).map(hire).collect();
    (2..20).for_each(|number| jobs.send(number).unwrap());
    drop(jobs);
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    let total: u32 = primes.read().unwrap().iter().sum();
    println!("the primes below 20 add up to {total}");
    if total == 77 {
        witness::finished();
    }
}

use std::sync::{Arc, Mutex, mpsc};
use std::{collections::HashMap, fs, thread, time::Duration};

fn main() {
    let (total, (sender, receiver)) = (Arc::new(Mutex::new(0)), mpsc::channel());
    let workers: Vec<_> = (1..=4u64)
        .map(|number| {
            let (total, sender) = (total.clone(), sender.clone());
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(number));
                (0..10_000).for_each(|_| *total.lock().unwrap() += number);
                sender.send((number, number * number)).unwrap();
            })
        })
        .collect();
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    let squares: HashMap<u64, u64> = receiver.try_iter().collect();
    fs::write("result", format!("{} {}", total.lock().unwrap(), squares[&3])).unwrap();
    println!("{}", fs::read_to_string("result").unwrap());
}

//! Which thread has the CPU: the scheduler, the timer, and sleeping.

pub mod scheduler;
pub mod seeded;
mod sleep_lock;
pub mod timer;
pub mod usage;
mod wait_queue;

pub use sleep_lock::{Guard, SleepLock};
pub use wait_queue::{WaitQueue, Watcher, let_others_run, sleep, wait_while_stopped};

/// Processes and threads are numbered from one series. A process's first thread has the process's number.
pub type Pid = i32;

//! The schedules that are still to be tried, and the order to try them in.
//!
//! Most races need only one or two preemptions, so schedules are sorted into classes by how far they depart from
//! the usual order. That is preemption bounding, as in CHESS (Musuvathi and Qadeer, 2007). One class can be too large
//! to finish, so all of them get a share of the work, and the simplest get the most.

use abi::schedule::Switch;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub preemptions: u32,
    /// How many of those are inside a library's function.
    pub in_library: u32,
    /// How often another thread than the usual one runs, when a thread blocks, yields or ends.
    pub choices: u32,
    /// How many of those only keep to what the switch before them did, which was to run the newest thread. A ring
    /// of threads, such as the dining philosophers, needs many of these, and there are few ways to make them.
    pub newest_first: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// To see how it ends.
    Try,
    /// To find the places for one more preemption.
    Observe,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub purpose: Purpose,
    pub class: Class,
    pub switches: Vec<Switch>,
    /// Its last switch is to the newest thread that was ready.
    pub ends_with_newest: bool,
}

#[derive(Default)]
struct Queue {
    /// The first pass through a loop comes before the second. Then the order is random, so that a class which is
    /// not finished has been sampled evenly. The last number is an index into `Frontier::tasks`.
    waiting: BinaryHeap<Reverse<(u32, u32, usize)>>,
    work_done: u64,
}

pub struct Frontier {
    queues: BTreeMap<(Class, Purpose), Queue>,
    tasks: Vec<Option<Task>>,
    dice: fastrand::Rng,
}

/// What has been tried in full, leaving aside preemptions inside libraries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    Everything,
    /// With any choices, or with up to so many.
    UpTo {
        preemptions: u32,
        choices: Option<u32>,
    },
    /// Not even each single preemption.
    Little,
}

/// The class of the schedules that a task is work on.
fn aim(class: Class, purpose: Purpose) -> Class {
    Class { preemptions: class.preemptions + (purpose == Purpose::Observe) as u32, ..class }
}

/// A class gets a share of the work that is in inverse proportion to this.
fn weight(Class { preemptions, in_library, choices, newest_first }: Class) -> f64 {
    2f64.powi((2 * preemptions + 4 * in_library + choices - newest_first) as i32)
}

impl Frontier {
    pub fn new() -> Frontier {
        Frontier { queues: BTreeMap::new(), tasks: Vec::new(), dice: fastrand::Rng::with_seed(0) }
    }

    pub fn add(&mut self, task: Task, pass: u32) {
        let queue = self.queues.entry((task.class, task.purpose)).or_default();
        queue.waiting.push(Reverse((pass, self.dice.u32(..), self.tasks.len())));
        self.tasks.push(Some(task));
    }

    /// `work` says what a task with each purpose is likely to cost.
    pub fn take(&mut self, work: impl Fn(Purpose) -> u64) -> Option<Task> {
        let debt = |(class, purpose): (Class, Purpose), queue: &Queue| {
            (queue.work_done + work(purpose)) as f64 * weight(aim(class, purpose))
        };
        let open = self.queues.iter_mut().filter(|(_, queue)| !queue.waiting.is_empty());
        let debts = open.map(|(key, queue)| (debt(*key, queue), *key, queue));
        let (_, (_, purpose), queue) = debts.min_by(|one, other| one.0.total_cmp(&other.0))?;
        let Reverse((_, _, index)) = queue.waiting.pop()?;
        queue.work_done += work(purpose);
        self.tasks[index].take()
    }

    /// Whatever would have come from a task that is still waiting is in its class, or in a later one.
    pub fn coverage(&self) -> Coverage {
        let open = self.queues.iter().filter(|(_, queue)| !queue.waiting.is_empty());
        let open: Vec<Class> = open
            .map(|((class, purpose), _)| aim(*class, *purpose))
            .filter(|class| class.in_library == 0)
            .collect();
        let fewest_choices =
            open.iter().filter(|class| class.preemptions <= 1).map(|class| class.choices).min();
        match (open.iter().map(|class| class.preemptions).min(), fewest_choices) {
            (None, _) => Coverage::Everything,
            (Some(fewest), None) => Coverage::UpTo { preemptions: fewest - 1, choices: None },
            (_, Some(0)) => Coverage::Little,
            (_, Some(fewest)) => Coverage::UpTo { preemptions: 1, choices: Some(fewest - 1) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(purpose: Purpose, [preemptions, in_library, choices]: [u32; 3]) -> Task {
        let class = Class { preemptions, in_library, choices, newest_first: 0 };
        Task { purpose, class, switches: Vec::new(), ends_with_newest: false }
    }

    #[test]
    fn coverage_stops_short_of_whatever_is_waiting() {
        let up_to = |preemptions, choices| Coverage::UpTo { preemptions, choices };
        let mut frontier = Frontier::new();
        for (waiting, coverage) in [
            (task(Purpose::Try, [1, 1, 0]), Coverage::Everything),
            (task(Purpose::Observe, [2, 0, 5]), up_to(2, None)),
            (task(Purpose::Try, [2, 0, 0]), up_to(1, None)),
            (task(Purpose::Try, [0, 0, 3]), up_to(1, Some(2))),
            (task(Purpose::Observe, [0, 0, 0]), Coverage::Little),
        ] {
            frontier.add(waiting, 0);
            assert_eq!(frontier.coverage(), coverage);
        }
    }

    #[test]
    fn a_simple_class_gets_most_of_the_work_but_not_all() {
        let mut frontier = Frontier::new();
        for class in [[1, 0, 0], [2, 0, 0]].repeat(100) {
            frontier.add(task(Purpose::Try, class), 0);
        }
        let taken = (0..100).map(|_| frontier.take(|_| 1).unwrap());
        assert_eq!(taken.filter(|task| task.class.preemptions == 1).count(), 80);
    }
}

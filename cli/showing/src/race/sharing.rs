//! Which memory the threads share, as far as the observed runs have shown, and so where a preemption can matter.
//! Between two operations that other threads could notice, one place to preempt a thread is as good as another.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::footprint::{Access, Footprint, Operation, Space};

const WORD_BYTES: u64 = 4;
/// Of a buffer that the kernel copies.
const MOST_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
struct User {
    tid: i32,
    is_write: bool,
    is_on_own_stack: bool,
}

#[derive(Default)]
pub struct Sharing {
    words: HashMap<(Space, u64), Vec<User>>,
    /// Each with the thread that unmapped it, its address and its size.
    unmapped: HashSet<(Space, i32, u64, u64)>,
}

/// A place to preempt a thread.
pub struct Point<'a> {
    pub at: u64,
    /// It is inside a library's function, after that has begun to do what other threads could notice.
    pub is_in_library: bool,
    pub before: &'a Operation,
}

impl User {
    /// Threads that come one after the other often get the same stack, and that is no sharing.
    fn conflicts_with(self, other: User) -> bool {
        self.tid != other.tid
            && (self.is_write || other.is_write)
            && !(self.is_on_own_stack && other.is_on_own_stack)
    }
}

fn words_of(access: &Access) -> RangeInclusive<u64> {
    let last = access.address.saturating_add(access.size.clamp(1, MOST_BYTES) - 1);
    access.address / WORD_BYTES..=last / WORD_BYTES
}

fn user(tid: i32, access: &Access) -> User {
    User { tid, is_write: access.is_write, is_on_own_stack: access.is_on_own_stack() }
}

impl Sharing {
    /// Returns whether more is now known to be shared.
    pub fn learn(&mut self, footprint: &Footprint) -> bool {
        let by_instructions = footprint
            .operations
            .iter()
            .flat_map(|operation| operation.accesses.iter().map(|access| (operation.tid, *access)));
        let mut has_grown = false;
        for (tid, access) in by_instructions.chain(footprint.copies.iter().copied()) {
            for word in words_of(&access) {
                let (users, new) =
                    (self.words.entry((access.space, word)).or_default(), user(tid, &access));
                if !users.contains(&new) {
                    has_grown |= users.iter().any(|old| old.conflicts_with(new));
                    users.push(new);
                }
            }
        }
        for (tid, range) in &footprint.unmapped {
            has_grown |= self.unmapped.insert((range.space, *tid, range.address, range.size));
        }
        has_grown
    }

    fn is_shared(&self, tid: i32, access: &Access) -> bool {
        let mut users =
            words_of(access).filter_map(|word| self.words.get(&(access.space, word))).flatten();
        // A thread's own stack is unmapped only once it has ended.
        let unmaps_it = |&(space, other, start, size): &(Space, i32, u64, u64)| {
            let holds = |address: u64| address.wrapping_sub(start) < size;
            space == access.space
                && other != tid
                && holds(access.address)
                && !holds(access.stack_pointer)
        };
        users.any(|other| other.conflicts_with(user(tid, access)))
            || self.unmapped.iter().any(unmaps_it)
    }

    /// One before each system call and each access to shared memory. Of the places that are as good, it takes
    /// the one that is easiest to explain: the start of a line, or else an instruction of the user's own.
    pub fn points<'a>(&self, footprint: &'a Footprint) -> Vec<Point<'a>> {
        let (mut points, mut previous) = (Vec::new(), 0);
        for operation in &footprint.operations {
            if !operation.is_call
                && !operation.accesses.iter().any(|access| self.is_shared(operation.tid, access))
            {
                continue;
            }
            let earliest = previous.max(operation.stretch_start) + 1;
            let own = [operation.line_start, operation.own_instruction]
                .into_iter()
                .find(|at| *at >= earliest);
            if operation.at >= earliest {
                points.push(Point {
                    at: own.unwrap_or(operation.at),
                    is_in_library: own.is_none(),
                    before: operation,
                });
            }
            previous = operation.at;
        }
        points
    }
}

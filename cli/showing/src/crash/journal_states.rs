//! Which of the kernel's own writes a power cut could leave on the disk. These states test a journal.
//!
//! A flush is a wall: all before it is there if anything after it is. Between two walls, any write may be lost.
//!
//! The recorded run commits after every call, as some run might. Another might not have committed at all,
//! and then what the calls wrote over could reach the disk in any order. So those writes are tried by
//! themselves too, on top of each earlier commit, as far back as the last that every run has.

use abi::disk::{Holding, Note};
use std::rc::Rc;

use super::log::Log;
use super::state::{self, Chosen, Cut, Source};

/// With no more writes than these between two walls, every choice of them is tried.
const ALL_CHOICES_UP_TO: usize = 4;
const ALL_CHOICES_OF_OVERWRITES_UP_TO: usize = 6;
/// On top of a commit that not every run has, only the next so many are tried.
const MOST_OVERWRITES_AHEAD: usize = 32;

#[derive(Clone)]
pub struct State {
    /// All writes before this one are there.
    prefix: usize,
    /// And so are some of these.
    doubtful: Rc<[usize]>,
    choice: Choice,
}

#[derive(Clone, Copy)]
enum Choice {
    Bits(u64),
    First(usize),
    AllBut(usize),
    Only(usize),
    Random(u64),
}

impl State {
    fn after(prefix: usize) -> State {
        State { prefix, doubtful: Rc::new([]), choice: Choice::Bits(0) }
    }

    /// Those past the prefix, in order.
    fn more_writes(&self) -> Vec<usize> {
        let mut dice =
            fastrand::Rng::with_seed(if let Choice::Random(seed) = self.choice { seed } else { 0 });
        let chosen = self.doubtful.iter().enumerate().filter(|(index, _)| match self.choice {
            Choice::Bits(bits) => bits >> index & 1 == 1,
            Choice::First(count) => *index < count,
            Choice::AllBut(lost) => *index != lost,
            Choice::Only(kept) => *index == kept,
            Choice::Random(_) => dice.bool(),
        });
        chosen.map(|(_, write)| *write).collect()
    }

    pub fn cut(&self, log: &Log) -> Cut {
        let more = self.more_writes().into_iter();
        let blocks = more.map(|write| (log.writes[write].offset, Source::Write(write))).collect();
        let (from, until) = self.span(log);
        Cut { prefix: self.prefix, blocks, sizes: Vec::new(), from, until }
    }

    fn last_write(&self) -> Option<usize> {
        self.more_writes().pop().or(self.prefix.checked_sub(1))
    }

    fn span(&self, log: &Log) -> (Option<usize>, Option<usize>) {
        let first_lost = self.prefix
            + (self.prefix..)
                .zip(self.more_writes())
                .take_while(|(index, write)| index == write)
                .count();
        let from = self
            .last_write()
            .filter(|last| *last >= start(log))
            .map(|last| log.writes[last].moment);
        // A student's journal may call a change settled without a flush.
        let is_wall = |mark: &&(Note, usize, usize)| mark.0 == Note::Flush && mark.1 > first_lost;
        let mut later = log.marks.iter().skip_while(|mark| !is_wall(mark));
        let settled = later.find(|mark| mark.0 == Note::Settled);
        (from, settled.map(|(_, _, moment)| *moment))
    }
}

/// What comes before this is the mount's own work.
fn start(log: &Log) -> usize {
    let mounted = log.marks.iter().find(|mark| mark.0 == Note::Settled && !log.cuts_the_mount);
    mounted.map_or(0, |mark| mark.1)
}

pub fn choose(log: &Log, most: usize) -> Chosen {
    // Where all that has been written is there; overwrites by themselves; and the middles of commits.
    let (mut whole, mut overwritten, mut torn) = (vec![start(log)], Vec::new(), Vec::new());
    let (mut flushed, mut commits, mut has_gaps) = (start(log), vec![start(log)], false);
    for &(note, before, _) in log.marks.iter().filter(|mark| mark.1 > start(log)) {
        if note == Note::Flush {
            has_gaps |= before - flushed > ALL_CHOICES_UP_TO;
            torn.extend(choices(flushed, (flushed..before).collect(), ALL_CHOICES_UP_TO, 0));
            torn.push(State::after(before));
            flushed = before;
            continue;
        }
        let last = whole[whole.len() - 1];
        if log.writes[last..before].iter().any(|write| write.holding == Holding::Commit) {
            commits.push(before);
        }
        if last != before {
            whole.push(before);
            torn.pop_if(|state: &mut State| state.prefix == before);
        }
        if note == Note::Settled {
            let all: Vec<usize> = (commits[0]..before)
                .filter(|write| log.writes[*write].holding == Holding::Overwrite)
                .collect();
            has_gaps |= all.len() > ALL_CHOICES_OF_OVERWRITES_UP_TO;
            for (index, &commit) in commits.iter().enumerate() {
                let later = all[all.partition_point(|write| *write < commit)..].iter().copied();
                let writes: Rc<[usize]> = later
                    .take(if index == 0 { usize::MAX } else { MOST_OVERWRITES_AHEAD })
                    .collect();
                let every_one = State {
                    prefix: commit,
                    doubtful: writes.clone(),
                    choice: Choice::First(writes.len()),
                };
                overwritten.extend((!writes.is_empty()).then_some(every_one));
                overwritten.extend(choices(commit, writes, ALL_CHOICES_OF_OVERWRITES_UP_TO, 2));
            }
            commits = vec![before];
        }
    }

    // A sample takes from the three kinds in turn, and always has the first state and the last.
    let mut kinds = [whole.into_iter().map(State::after).collect(), overwritten, torn];
    let (out_of, mut dice) =
        (kinds.iter().map(Vec::len).sum::<usize>(), fastrand::Rng::with_seed(0));
    let mut states: Vec<State> = vec![kinds[0].remove(0)];
    states.extend(kinds[0].pop());
    kinds.iter_mut().for_each(|kind| dice.shuffle(kind));
    for turn in 0.. {
        if states.len() >= most.min(out_of) {
            break;
        }
        states.extend(kinds[turn % 3].pop());
    }
    states.sort_by_key(|state| state.prefix);
    let is_cut_short = states.len() < out_of;
    Chosen {
        states: states.into_iter().map(state::State::Journal).collect(),
        is_cut_short,
        has_gaps,
    }
}

/// Some of them, but neither none nor all. Of many, each prefix, each one lost, each one alone, and so many
/// random choices for each.
fn choices(
    prefix: usize,
    doubtful: Rc<[usize]>,
    all_up_to: usize,
    random_each: usize,
) -> Vec<State> {
    let count = doubtful.len();
    let choices: Vec<Choice> = if count <= all_up_to {
        (1..(1 << count) - 1).map(Choice::Bits).collect()
    } else {
        let singles = (0..count).flat_map(|index| [Choice::AllBut(index), Choice::Only(index)]);
        singles
            .chain((2..count - 1).map(Choice::First))
            .chain((0..(random_each * count) as u64).map(Choice::Random))
            .collect()
    };
    choices.into_iter().map(|choice| State { prefix, doubtful: doubtful.clone(), choice }).collect()
}

//! One way in which a power cut could leave the disk.

use super::{ext4_states, journal_states, log::Log};

/// Which states are looked at.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Model {
    /// For judging a program: what Linux could leave of its calls.
    #[default]
    Ext4,
    /// For judging a student's journal: what this kernel's own writes could leave, for it to recover.
    Journal,
}

#[derive(Clone)]
pub enum State {
    Ext4(ext4_states::Recipe),
    Journal(journal_states::State),
}

/// A state, spelled out.
pub struct Cut {
    /// All of the log's writes before this one are there.
    pub prefix: usize,
    /// On top of those: blocks by their offsets, and the sizes of files by their inodes.
    pub blocks: Vec<(u64, Source)>,
    pub sizes: Vec<(u32, u64)>,
    /// The first and last moments at which the power could have been cut. None is before the program, or for good.
    pub from: Option<usize>,
    pub until: Option<usize>,
}

/// What a block holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Original,
    /// An index in `Log::writes`.
    Write(usize),
    Zeros,
}

/// The first is the state that the program starts from.
pub struct Chosen {
    pub states: Vec<State>,
    /// There are more, and a larger number would take them.
    pub is_cut_short: bool,
    /// There are more, that no number would take.
    pub has_gaps: bool,
}

pub fn choose(log: &Log, most: usize) -> Chosen {
    if log.model == Model::Journal {
        return journal_states::choose(log, most);
    }
    let (recipes, is_whole) = ext4_states::choose(&log.history, most);
    Chosen {
        states: recipes.into_iter().map(State::Ext4).collect(),
        is_cut_short: !is_whole,
        has_gaps: false,
    }
}

impl State {
    pub fn cut(&self, log: &Log) -> Cut {
        match self {
            State::Ext4(recipe) => recipe.cut(&log.history),
            State::Journal(state) => state.cut(log),
        }
    }
}

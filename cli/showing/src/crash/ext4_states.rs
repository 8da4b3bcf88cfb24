//! The states that Linux's ext4, in ordered mode, could leave of a run.
//!
//! - Changes of metadata reach the disk in order, so a state has some first part of them.
//! - Data waits in the page cache, whatever is committed. Each block has any of the versions that it has had.
//! - A file's size is any that it has had since it was last truncated. It may be committed before the new data is
//!   written, and then the end of the file reads as zeros. "Ordered" promises only that it is not another file's.
//! - A sync rules out the older choices, but only for what it names.
//!
//! So a state is a series of choices. They are all tried if that comes to few enough, and otherwise a sample.

use abi::PAGE_SIZE;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::history::{Block, Change, History, SizeChange};
use super::state::{Cut, Source};

/// Some choices come to the same state. A search ends after this many tries for each state that is wanted.
const TRIES_FOR_A_STATE: usize = 20;

/// A state can differ from a commit in every block of a large file, so only the way to make it is kept.
#[derive(Clone)]
pub struct Recipe {
    /// The power is cut before this sync returns.
    sync: usize,
    choices: Choices,
}

#[derive(Clone)]
enum Choices {
    /// Each choice in order, where 0 is the oldest option. Those past the end are 0.
    Listed(Vec<usize>),
    /// Of the metadata, and of the rest: the newest, or else the oldest.
    Extreme(bool, bool),
    Random(u64),
}

/// Returns the states, and whether those are all that there are.
pub fn choose(history: &History, most: usize) -> (Vec<Recipe>, bool) {
    let last = history.syncs.len();
    let mut found = Found { history, most, recipes: Vec::new(), seen: HashSet::new() };
    found.add_first_and_last();
    if (0..last).all(|sync| found.add_all_before(sync)) {
        return (found.recipes, true);
    }

    found.recipes.clear();
    found.seen.clear();
    found.add_first_and_last();
    // Most mistakes show when all that could be lost is lost, or all of the data. Those get half of the sample.
    let mut dice = fastrand::Rng::with_seed(0);
    let mut syncs: Vec<usize> = (0..last).collect();
    dice.shuffle(&mut syncs[..last - 1]);
    for sync in syncs.into_iter().rev() {
        for (metadata, rest) in [(false, false), (true, false), (false, true), (true, true)] {
            if found.recipes.len() <= most / 2 {
                found.add(Recipe { sync, choices: Choices::Extreme(metadata, rest) });
            }
        }
    }
    for _ in 0..TRIES_FOR_A_STATE * most {
        if !found.add(Recipe { sync: dice.usize(..last), choices: Choices::Random(dice.u64(..)) }) {
            break;
        }
    }
    found.recipes[1..].sort_by_key(|recipe| recipe.sync);
    (found.recipes, false)
}

struct Found<'a> {
    history: &'a History,
    most: usize,
    recipes: Vec<Recipe>,
    seen: HashSet<u64>,
}

impl Found<'_> {
    fn add_first_and_last(&mut self) {
        self.add(Recipe { sync: 0, choices: Choices::Extreme(false, false) });
        self.add(Recipe { sync: self.history.syncs.len(), choices: Choices::Extreme(true, true) });
    }

    /// Returns false if it is a new state, and there is no room for it.
    fn add(&mut self, recipe: Recipe) -> bool {
        let (cut, mut hasher) = (recipe.cut(self.history), DefaultHasher::new());
        (cut.prefix, cut.blocks, cut.sizes).hash(&mut hasher);
        if !self.seen.insert(hasher.finish()) {
            return true;
        }
        let has_room = self.recipes.len() < self.most;
        self.recipes.extend(has_room.then_some(recipe));
        has_room
    }

    /// Counts through the choices as an odometer does. Returns false if there are too many.
    fn add_all_before(&mut self, sync: usize) -> bool {
        let mut choices: Vec<usize> = Vec::new();
        loop {
            if !self.add(Recipe { sync, choices: Choices::Listed(choices.clone()) }) {
                return false;
            }
            let mut options: Vec<usize> = Vec::new();
            build(self.history, sync, &mut |_, count| {
                options.push(count);
                *choices.get(options.len() - 1).unwrap_or(&0)
            });
            choices.resize(options.len(), 0);
            let Some(wheel) = (0..options.len()).rfind(|at| choices[*at] + 1 < options[*at]) else {
                return true;
            };
            choices.truncate(wheel + 1);
            choices[wheel] += 1;
        }
    }
}

impl Recipe {
    pub fn cut(&self, history: &History) -> Cut {
        match self.choices {
            Choices::Listed(ref listed) => {
                let mut listed = listed.iter().copied();
                build(history, self.sync, &mut |_, _| listed.next().unwrap_or(0))
            }
            Choices::Extreme(metadata, rest) => {
                build(history, self.sync, &mut |is_metadata, count| {
                    if (is_metadata && metadata) || (!is_metadata && rest) { count - 1 } else { 0 }
                })
            }
            // Mostly the newest or mostly the oldest, with anything from a few exceptions to all.
            Choices::Random(seed) => {
                let mut dice = fastrand::Rng::with_seed(seed);
                let (is_mostly_new, one_in) =
                    (dice.bool(), 1 << dice.u32(..=history.blocks.len().max(1).ilog2()));
                build(history, self.sync, &mut |is_metadata, count| {
                    if is_metadata || dice.usize(..one_in) == 0 {
                        dice.usize(..count)
                    } else if is_mostly_new {
                        count - 1
                    } else {
                        0
                    }
                })
            }
        }
    }
}

/// Is told whether a choice is that of the metadata, and how many options it has. Returns one of them.
type Choose<'a> = &'a mut dyn FnMut(bool, usize) -> usize;

/// One state, while it is being chosen.
struct Builder<'a> {
    history: &'a History,
    sync: usize,
    choose: Choose<'a>,
    /// The latest point that the run had reached, and the latest before a change of metadata that was lost.
    now: usize,
    last_kept: usize,
    /// The earliest commit that has all the metadata that is needed.
    base: usize,
    /// The latest moment of anything that is kept, and the first sync that waits for anything that is lost.
    from: Option<usize>,
    until: usize,
}

fn build(history: &History, sync: usize, choose: Choose) -> Cut {
    let now = history.syncs.get(sync).map_or(history.points.len() - 1, |sync| sync.point);
    let mut builder = Builder {
        history,
        sync,
        choose,
        now,
        last_kept: now,
        base: 0,
        from: None,
        until: usize::MAX,
    };
    builder.choose_metadata();
    let mut inodes: Vec<u32> = history.files.keys().copied().collect();
    inodes.sort_unstable();
    let sizes: HashMap<u32, usize> = inodes
        .iter()
        .map(|inode| (*inode, builder.choose_size(&history.files[inode].sizes)))
        .collect();
    let versions: Vec<Option<usize>> = history
        .blocks
        .iter()
        .map(|block| {
            builder.choose_version(block, &history.files[&block.inode].sizes, sizes[&block.inode])
        })
        .collect();

    // The state is that commit, with whatever was chosen otherwise put on top.
    let Builder { base, from, until, .. } = builder;
    let until = history.syncs.get(until).map(|sync| sync.moment);
    let mut cut =
        Cut { prefix: history.points[base], blocks: Vec::new(), sizes: Vec::new(), from, until };
    for inode in inodes {
        let changes = &history.files[&inode].sizes;
        if sizes[&inode] != changes.partition_point(|size| size.change.point <= base) {
            cut.sizes.push((inode, size_after(changes, sizes[&inode])));
        }
    }
    for (block, count) in history.blocks.iter().zip(versions) {
        let in_base = block.versions.partition_point(|version| version.change.point <= base);
        match count.filter(|count| *count != in_base) {
            None => {}
            Some(0) if block.allocated.is_some() => cut.blocks.push((block.at, Source::Zeros)),
            Some(0) => cut.blocks.push((block.at, Source::Original)),
            Some(count) => {
                cut.blocks.push((block.at, Source::Write(block.versions[count - 1].write)))
            }
        }
    }
    cut
}

fn size_after(changes: &[SizeChange], count: usize) -> u64 {
    match count {
        0 => changes.first().map_or(u64::MAX, |first| first.from),
        _ => changes[count - 1].to,
    }
}

impl Builder<'_> {
    /// Each of these chooses how many of a series of changes are on the disk.
    fn choose_between(&mut self, is_metadata: bool, least: usize, most: usize) -> usize {
        if most > least { least + (self.choose)(is_metadata, most - least + 1) } else { least }
    }

    fn note(&mut self, last_kept: Option<&Change>, first_lost: Option<&Change>) {
        self.from = self.from.max(last_kept.map(|change| change.moment));
        self.until = self.until.min(first_lost.map_or(usize::MAX, |change| change.durable_at));
    }

    fn choose_metadata(&mut self) {
        let changes = &self.history.metadata;
        let least = changes.partition_point(|change| change.durable_at < self.sync);
        let most = changes.partition_point(|change| change.point <= self.now);
        let (kept, lost) = changes.split_at(self.choose_between(true, least, most));
        self.note(kept.last(), lost.first());
        self.base = kept.last().map_or(0, |change| change.point);
        self.last_kept = self.now.min(lost.first().map_or(usize::MAX, |change| change.point - 1));
    }

    fn choose_size(&mut self, changes: &[SizeChange]) -> usize {
        let most = changes.partition_point(|size| size.change.point <= self.last_kept);
        let durable = changes.partition_point(|size| size.change.durable_at < self.sync);
        let least = durable.max(changes[..most].last().map_or(0, |size| size.truncated));
        let (kept, lost) = changes.split_at(self.choose_between(false, least, most));
        self.note(kept.last().map(|size| &size.change), lost.first().map(|size| &size.change));
        self.base = self.base.max(kept.last().map_or(0, |size| size.change.point));
        kept.len()
    }

    /// `count` of the file's `sizes` are on the disk. None if the block is no part of this state.
    fn choose_version(
        &mut self,
        block: &Block,
        sizes: &[SizeChange],
        count: usize,
    ) -> Option<usize> {
        let is_kept = |point: usize| point <= self.last_kept;
        if block.freed.is_some_and(is_kept) || !block.allocated.is_none_or(is_kept) {
            return None;
        }
        let (size, versions) = (size_after(sizes, count), &block.versions);
        if block.offset >= size {
            return block.allocated.map(|_| 0);
        }
        let made_by = |point: usize| versions.partition_point(|it| it.change.point <= point);
        let durable = versions.partition_point(|version| version.change.durable_at < self.sync);
        let least = durable.max(last_cut_in_page(&sizes[..count], block.offset).map_or(0, made_by));
        // A version that differs only past the end of the file would be the same state again.
        let later = (least..made_by(self.now)).filter(|index| versions[*index].differs_at < size);
        let options: Vec<usize> = [least].into_iter().chain(later.map(|index| index + 1)).collect();
        let (kept, lost) =
            versions.split_at(options[self.choose_between(false, 0, options.len() - 1)]);
        let first_lost = lost.iter().find(|version| version.differs_at < size);
        self.note(kept.last().map(|it| &it.change), first_lost.map(|it| &it.change));
        // That commit has the block in the file, and the time of the write in the inode.
        self.base = self.base.max(kept.last().map_or(0, |it| it.change.point.min(self.last_kept)));
        Some(kept.len())
    }
}

/// Truncating a file writes zeros over the rest of its new last page, and the commit waits for that page.
/// Returns the point of the latest of these sizes that did so to the page with this offset.
fn last_cut_in_page(mut sizes: &[SizeChange], offset: u64) -> Option<usize> {
    let start = offset - offset % PAGE_SIZE;
    loop {
        let (size, earlier) = sizes[..sizes.last()?.truncated].split_last()?;
        if size.to < size.from && (start + 1..start + PAGE_SIZE).contains(&size.to) {
            return Some(size.change.point);
        }
        sizes = earlier;
    }
}

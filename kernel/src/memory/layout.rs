//! Which mapping is where, and where there is room for another.

use abi::errno::{ENOMEM, Errno};
use alloc::collections::{BTreeMap, BTreeSet};
use arch::{USER_END, heap};
use core::{cmp::Reverse, ops::Range};

use super::{Mapping, Source};

/// Nothing is ever mapped below this, so a null pointer always faults.
pub const LOWEST_ADDRESS: u64 = 0x10000;
pub const STACK_TOP: u64 = USER_END;
/// Where mmap looks for room. It leaves the bottom to the program, and 128 MiB for the stack to grow into.
const MMAP_AREA: Range<u64> = 1 << 32..STACK_TOP - (128 << 20);
pub const MAX_MAPPINGS: usize = 65_530;

#[derive(Clone)]
pub struct Layout {
    /// By start address. No two overlap.
    mappings: BTreeMap<u64, Mapping>,
    /// The size and end of each gap in `MMAP_AREA`, so that finding room need not pass every mapping.
    gaps: BTreeSet<(u64, Reverse<u64>)>,
}

impl Layout {
    pub fn new() -> Layout {
        Layout { mappings: BTreeMap::new(), gaps: gap_key(MMAP_AREA).into_iter().collect() }
    }

    pub fn fork(&self) -> Result<Layout, Errno> {
        heap::check_room(2 * self.mappings.len() * size_of::<Mapping>())?;
        Ok(self.clone())
    }

    /// Those that start at `address` or above, in order.
    pub fn from(&self, address: u64) -> impl Iterator<Item = &Mapping> {
        self.mappings.range(address..).map(|(_, mapping)| mapping)
    }

    pub fn last_before(&self, address: u64) -> Option<&Mapping> {
        self.mappings.range(..address).next_back().map(|(_, mapping)| mapping)
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        self.last_before(address.saturating_add(1)).filter(|mapping| address < mapping.end)
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        range.start >= LOWEST_ADDRESS
            && range.end <= USER_END
            && self.last_before(range.end).is_none_or(|mapping| mapping.end <= range.start)
    }

    /// The top of the smallest gap that will do, and of those the highest.
    pub fn find_room(&self, size: u64) -> Result<u64, Errno> {
        let (_, Reverse(end)) =
            self.gaps.range((size, Reverse(u64::MAX))..).next().ok_or(ENOMEM)?;
        Ok(end - size)
    }

    pub fn check_room(&self) -> Result<(), Errno> {
        if self.mappings.len() >= MAX_MAPPINGS {
            return Err(ENOMEM);
        }
        heap::check_room(size_of::<Mapping>())
    }

    /// Its range must be free.
    pub fn add(&mut self, mapping: Mapping) {
        let (Range { start, end }, gap) = (mapping.range(), self.gap_around(mapping.start));
        self.forget_gap(gap.clone());
        self.note_gap(gap.start..start);
        self.note_gap(end..gap.end);
        self.mappings.insert(start, mapping);
        if end == gap.end {
            self.join_at(end);
        }
        if start == gap.start {
            self.join_at(start);
        }
    }

    /// Takes out the mapping that starts at `start`.
    pub fn take(&mut self, start: u64) -> Option<Mapping> {
        let mapping = self.mappings.remove(&start)?;
        let gap = self.gap_around(start);
        self.forget_gap(gap.start..start);
        self.forget_gap(mapping.end..gap.end);
        self.note_gap(gap);
        Some(mapping)
    }

    pub fn remove(&mut self, range: Range<u64>) -> Result<(), Errno> {
        // Most often it is just one mapping.
        if self.mappings.get(&range.start).is_some_and(|mapping| mapping.end == range.end) {
            self.take(range.start);
            return Ok(());
        }
        self.split_at(range.start)?;
        self.split_at(range.end)?;
        while let Some((&start, _)) = self.mappings.range(range.clone()).next() {
            self.take(start);
        }
        Ok(())
    }

    /// The range must lie in one mapping.
    pub fn change(
        &mut self,
        range: Range<u64>,
        change: impl FnOnce(&mut Mapping),
    ) -> Result<(), Errno> {
        self.split_at(range.start)?;
        self.split_at(range.end)?;
        self.mappings.entry(range.start).and_modify(change);
        self.join_at(range.end);
        self.join_at(range.start);
        Ok(())
    }

    pub fn set_stack_floor(&mut self, address: u64) {
        for mapping in self.mappings.values_mut() {
            if let Source::Stack { floor } = &mut mapping.source {
                *floor = address;
            }
        }
    }

    /// Makes sure that no mapping straddles `address`.
    fn split_at(&mut self, address: u64) -> Result<(), Errno> {
        if let Some(mapping) = self.last_before(address).filter(|mapping| mapping.end > address) {
            self.check_room()?;
            let (start, rest) = (mapping.start, mapping.starting_at(address));
            self.mappings.entry(start).and_modify(|mapping| mapping.end = address);
            self.mappings.insert(address, rest);
        }
        Ok(())
    }

    /// The reverse, where the two sides are alike. It keeps a growing heap one mapping.
    fn join_at(&mut self, address: u64) {
        if let (Some(first), Some(second)) =
            (self.last_before(address), self.mappings.get(&address))
            && first.continues_into(second)
        {
            let (start, end) = (first.start, second.end);
            self.mappings.remove(&address);
            self.mappings.entry(start).and_modify(|mapping| mapping.end = end);
        }
    }

    fn gap_around(&self, address: u64) -> Range<u64> {
        let start = self.last_before(address).map_or(0, |below| below.end);
        start..self.from(address).next().map_or(USER_END, |above| above.start)
    }

    fn note_gap(&mut self, gap: Range<u64>) {
        if let Some(key) = gap_key(gap) {
            self.gaps.insert(key);
        }
    }

    fn forget_gap(&mut self, gap: Range<u64>) {
        if let Some(key) = gap_key(gap) {
            self.gaps.remove(&key);
        }
    }
}

/// None if none of the gap is in `MMAP_AREA`.
fn gap_key(gap: Range<u64>) -> Option<(u64, Reverse<u64>)> {
    let (start, end) = (gap.start.max(MMAP_AREA.start), gap.end.min(MMAP_AREA.end));
    (start < end).then(|| (end - start, Reverse(end)))
}

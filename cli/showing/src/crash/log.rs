//! What one run asked of its disk, and what the program was doing at the time.

use abi::disk::{FileNote, Holding, Note};
use abi::trace::{self, INIT, Record};
use anyhow::{Context, Result};
use boot::{Event, stdio::Tracer};
use std::collections::{HashMap, HashSet};
use std::{fs::File, os::unix::fs::FileExt};

use super::{history::History, state::Model, state::Source};
use crate::strace::{Call, Style, selection::FIRST_TID};
use running::crossing::{Tracker, Way};

/// No more of the program's output is kept for a judge.
pub const MOST_OUTPUT: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Write {
    pub offset: u64,
    pub holding: Holding,
    /// An index in `Log::moments`.
    pub moment: usize,
}

pub struct Moment {
    /// None once the program has ended.
    pub call: Option<String>,
    /// How much it had printed. For a sync, by the time that the call returned.
    pub printed: usize,
    /// The thread, and when it entered the kernel. Other threads can cut one call into several moments.
    crossing: Option<(i32, u64)>,
}

pub struct Log {
    pub model: Model,
    pub history: History,
    /// Each is one block.
    pub writes: Vec<Write>,
    /// Flushes and commits: how many writes had come before each, and its moment.
    pub marks: Vec<(Note, usize, usize)>,
    pub moments: Vec<Moment>,
    pub output: Vec<u8>,
    pub has_missed_output: bool,
    pub has_missed_stores: bool,
    /// How long the run took, in nanoseconds.
    pub length: u64,
    /// The power may be cut during the mount's own work too.
    pub cuts_the_mount: bool,
    by_offset: HashMap<u64, Vec<usize>>,
    block_size: usize,
    /// The disk as it was before the run.
    original: File,
    /// The writes' bytes, which may be more than memory holds.
    bytes: File,
    tracker: Tracker,
    running: i32,
    /// The moments of the syncs that have not yet returned.
    syncing: Vec<usize>,
    /// The last moment is over.
    has_moved_on: bool,
}

impl Log {
    pub fn new(model: Model, original: File) -> Result<Log> {
        let (writes, marks, moments, output, length, by_offset, tracker) = Default::default();
        let bytes = tempfile::tempfile().context("cannot make a temporary file")?;
        Ok(Log {
            model,
            history: History::default(),
            original,
            has_missed_output: false,
            has_missed_stores: false,
            writes,
            marks,
            moments,
            output,
            length,
            by_offset,
            cuts_the_mount: false,
            block_size: 0,
            bytes,
            tracker,
            running: INIT,
            syncing: Vec::new(),
            has_moved_on: true,
        })
    }

    pub fn add_record(&mut self, record: &Record) {
        self.tracker.feed(record);
        self.length = record.time;
        let before = self.running;
        self.running =
            if let trace::Event::Switch { to, .. } = record.event { to } else { record.tid };
        let is_entry = matches!(&record.event, trace::Event::Enter(entry) if entry.from_user);
        self.has_moved_on |= is_entry || (self.running == INIT && before != INIT);
    }

    pub fn add_output(&mut self, bytes: &[u8]) {
        self.has_missed_output |= self.output.len() + bytes.len() > MOST_OUTPUT;
        self.output.extend(bytes.iter().take(MOST_OUTPUT - self.output.len()));
        let is_open = |(tid, start): (i32, u64)| {
            self.tracker.current(tid).is_some_and(|it| it.start == start)
        };
        self.syncing.retain(|moment| self.moments[*moment].crossing.is_some_and(is_open));
        for moment in &self.syncing {
            self.moments[*moment].printed = self.output.len();
        }
    }

    pub fn add_note(&mut self, note: Note, bytes: &[u8]) -> Result<()> {
        let is_for_ext4 = matches!(
            note,
            Note::Committed { .. } | Note::Touched { .. } | Note::File(..) | Note::SyncedAll
        );
        self.has_missed_stores |= note == Note::MissedStores;
        if note == Note::MissedStores || (is_for_ext4 && self.model == Model::Journal) {
            return Ok(());
        }
        if let Note::Touched { offset } = note {
            return self.add_to_last_commit(offset, bytes);
        }
        let crossing = self.tracker.current(self.running).map(|it| (it.tid, it.start));
        let is_another_call =
            crossing.is_some() && self.moments.last().is_some_and(|last| last.crossing != crossing);
        if std::mem::take(&mut self.has_moved_on) || is_another_call {
            self.moments.push(Moment { call: self.doing(), printed: self.output.len(), crossing });
        }
        let moment = self.moments.len() - 1;
        if matches!(note, Note::SyncedAll | Note::File(_, FileNote::Synced { .. })) {
            self.syncing.push(moment);
        }
        match note {
            Note::Write { offset, holding } => {
                self.add_write(Write { offset, holding, moment }, bytes)?
            }
            // As if it had gone straight home. Then a state needs no recovery.
            Note::Committed { offset } => {
                self.add_write(Write { offset, holding: Holding::Metadata, moment }, bytes)?
            }
            Note::File(inode, note) => self.history.add_note(inode, note, moment),
            Note::SyncedAll => self.history.sync_all(moment),
            _ => {
                self.marks.push((note, self.writes.len(), moment));
                self.history.points.extend((note != Note::Flush).then_some(self.writes.len()));
            }
        }
        Ok(())
    }

    /// Unless something else has been written since.
    fn add_to_last_commit(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(end) = self.history.points.last_mut().filter(|end| **end == self.writes.len())
        else {
            return Ok(());
        };
        *end += 1;
        let moment = self.moments.len() - 1;
        self.add_write(Write { offset, holding: Holding::Metadata, moment }, bytes)
    }

    fn add_write(&mut self, write: Write, bytes: &[u8]) -> Result<()> {
        let (index, Write { offset, holding, moment }) = (self.writes.len(), write);
        self.block_size = bytes.len();
        self.bytes
            .write_all_at(bytes, (index * bytes.len()) as u64)
            .context("cannot write a temporary file")?;
        if self.model == Model::Ext4
            && matches!(holding, Holding::Data | Holding::Append | Holding::Overwrite)
        {
            let is_fresh = holding == Holding::Data && self.history.is_first_write(offset);
            let before = self.bytes_of(
                offset,
                if is_fresh { Source::Zeros } else { self.source(offset, index) },
            )?;
            let differs_at = before.iter().zip(bytes).position(|(old, new)| old != new);
            self.history.add_write(offset, index, is_fresh, differs_at, moment);
        }
        if self.model == Model::Journal || !matches!(holding, Holding::Copies | Holding::Commit) {
            self.by_offset.entry(offset).or_default().push(index);
        }
        self.writes.push(write);
        Ok(())
    }

    /// The run is over, and some seconds later everything is on the disk.
    pub fn finish(&mut self) -> Result<()> {
        let (.., moment) =
            self.marks.last().context("the run ended before the disk was mounted")?;
        self.history.sync_all(*moment);
        // A state is held only to the first sync that it breaks, and that may have returned after a later one.
        let mut least = self.output.len();
        for sync in self.history.syncs.iter().rev() {
            least = least.min(self.moments[sync.moment].printed);
            self.moments[sync.moment].printed = least;
        }
        Ok(())
    }

    fn doing(&self) -> Option<String> {
        let crossing = self.tracker.current(self.running)?;
        if crossing.way() != Way::SystemCall {
            return Some("a store through a mapping".into());
        }
        let call = Call::on_entry(
            &self.tracker.kernel,
            crossing,
            Style { string_limit: 16, file_names: true },
        );
        let thread = if self.running == FIRST_TID {
            String::new()
        } else {
            format!("thread {}'s ", self.running)
        };
        Some(format!("{thread}{})", call.head().trim_end_matches(", ")))
    }

    /// One of several calls that look alike gets its number among them.
    pub fn call_at(&self, moment: usize) -> Option<String> {
        let call = self.moments[moment].call.as_ref()?;
        let alike = |moments: &[Moment]| {
            let same = moments.iter().filter(|other| other.call.as_ref() == Some(call));
            same.map(|other| other.crossing).collect::<HashSet<Option<(i32, u64)>>>().len()
        };
        Some(if alike(&self.moments) == 1 {
            call.clone()
        } else {
            format!("{call} #{}", alike(&self.moments[..=moment]))
        })
    }

    /// What a block holds after the writes before `end`.
    pub fn source(&self, offset: u64, end: usize) -> Source {
        let writes = self.by_offset.get(&offset).map_or(&[][..], Vec::as_slice);
        let last = writes[..writes.partition_point(|write| *write < end)].last();
        last.map_or(Source::Original, |write| Source::Write(*write))
    }

    pub fn bytes_of(&self, offset: u64, source: Source) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.block_size];
        match source {
            Source::Original => self.original.read_exact_at(&mut bytes, offset)?,
            Source::Write(write) => {
                self.bytes.read_exact_at(&mut bytes, (write * self.block_size) as u64)?
            }
            Source::Zeros => {}
        }
        Ok(bytes)
    }

    pub fn count(&self, note: Note) -> usize {
        self.marks.iter().filter(|mark| mark.0 == note).count()
    }
}

impl Tracer for Log {
    fn feed(&mut self, records: Vec<Record>) -> Result<Vec<u8>> {
        records.iter().for_each(|record| self.add_record(record));
        Ok(Vec::new())
    }

    fn watch(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Output(1, bytes) => self.add_output(bytes),
            Event::Disk(note, bytes) => self.add_note(*note, bytes)?,
            _ => {}
        }
        Ok(())
    }
}

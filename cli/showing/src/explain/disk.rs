//! What the file system asked of its disk.

use abi::disk::{Holding, Request};
use abi::trace::Event;

use super::Story;

const JOURNAL: &str = "kernel/src/fs/ext3/journal.rs commit";
const CHECKPOINT: &str = "kernel/src/fs/ext3/journal.rs checkpoint";

impl Story<'_> {
    /// `last` is the request before it in this crossing, which is what a flush is for.
    pub(super) fn disk(&mut self, event: &Event, last: Option<&Event>) {
        let Event::Disk { request, holding, block, count } = *event else { return };
        let blocks = if count == 1 {
            format!("block {block}")
        } else {
            format!("blocks {block} to {}", block + count.saturating_sub(1))
        };
        let written = if let Some(Event::Disk { request: Request::Write, holding, .. }) = last {
            Some(*holding)
        } else {
            None
        };
        let (place, text) = match (request, holding) {
            (Request::Read, Holding::Data) => ("kernel/src/fs/ext3/data.rs read_pages", format!("The page cache lacks this part of the file, so the disk is asked for {blocks}.")),
            (Request::Read, _) => ("kernel/src/fs/ext3/cache.rs frame", format!("The file system's own {blocks} is not in its cache, so the disk is asked for it.")),
            (Request::Write, Holding::Data) => ("kernel/src/fs/ext3/data.rs write_pages", format!("Dirty pages go from the page cache to {blocks}. No inode on the disk points there yet, so a power cut now would change no file.")),
            (Request::Write, Holding::Append) => ("kernel/src/fs/ext3/data.rs write_pages", format!("Dirty pages go from the page cache to {blocks}. The size on the disk is still the old one, so a power cut now would not show the new bytes.")),
            (Request::Write, Holding::Overwrite) => ("kernel/src/fs/ext3/data.rs write_pages", format!("Dirty pages go from the page cache to {blocks}, over what the file had there. The journal does not guard data.")),
            (Request::Write, Holding::Copies) => (JOURNAL, format!("The inodes, bitmaps and folders that have changed are copied to the journal, at {blocks}, after a list of where each belongs.")),
            (Request::Write, Holding::Commit) => (JOURNAL, format!("Writes the commit block, {blocks}. Recovery replays the transaction if this is there, and ignores it if not.")),
            (Request::Write, Holding::Metadata) => (CHECKPOINT, format!("What the journal has of {blocks} is written in its own place.")),
            (Request::Write, Holding::JournalHeader) => (CHECKPOINT, format!("The journal's header, {blocks}, now says that the log is empty.")),
            (Request::Flush, _) => match written {
                Some(Holding::Copies) => (JOURNAL, "Flushes the disk's own cache, which may write in any order. All of that must be safe before the commit block is.".into()),
                Some(Holding::Commit) => (JOURNAL, "Flushes again. From here on the change survives a power cut.".into()),
                _ => ("kernel/src/fs/ext3/device.rs flush", "Flushes the disk's own cache, so that what was written survives a power cut.".into()),
            },
        };
        let waits = if last.is_none() {
            " The thread sleeps after each request, until the disk's interrupt."
        } else {
            ""
        };
        self.kernel(place, text + waits);
    }
}

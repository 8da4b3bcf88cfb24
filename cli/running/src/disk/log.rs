//! The log of an ext3 image, for the checks of the project `journal`.

use abi::ext3::journal::{COMMIT, DESCRIPTOR, Header, MAGIC, Superblock};
use anyhow::{Context, Result};
use std::{fs::File, os::unix::fs::FileExt, path::Path};
use zerocopy::FromBytes;

use super::read::Reader;

pub struct Log {
    file: File,
    /// The number that the next mount will give its first transaction.
    next_transaction: u32,
    /// Each block after the journal's header: where it is in the file, and what it holds.
    blocks: Vec<(u64, Vec<u8>)>,
}

impl Log {
    pub fn open(image: &Path) -> Result<Log> {
        let file = File::options().read(true).write(true).open(image)?;
        let (reader, mut blocks) = (Reader::new(&file)?, Vec::new());
        for (_, block) in reader.blocks(&reader.inode(reader.superblock.journal_inode)?)? {
            blocks.push((reader.start_of(block), reader.block(block)?));
        }
        let header = blocks.first().and_then(|(_, bytes)| Superblock::read_from_prefix(bytes).ok());
        let next_transaction = header.context("the disk has no journal")?.0.transaction.get();
        Ok(Log { file, next_transaction, blocks: blocks.split_off(1) })
    }

    /// An empty log may hold anything, and a student's journal must not count on zeros.
    pub fn fill_with_rubbish(&self) -> Result<()> {
        for (start, bytes) in &self.blocks {
            self.file.write_all_at(&vec![0xa5; bytes.len()], *start)?;
        }
        Ok(())
    }

    /// As if the power had been cut just before that block was written.
    pub fn erase_last_commit(&self) -> Result<()> {
        let commits = self.headers().filter(|(_, header)| header.kind == COMMIT);
        let last = commits.max_by_key(|(_, header)| header.transaction.get());
        let (start, _) = last.context("the log has no commit block to erase")?;
        Ok(self.file.write_all_at(&[0; size_of::<Header>()], start)?)
    }

    /// How many old transactions a later mount could take for its own.
    pub fn reused_transactions(&self) -> usize {
        let descriptors = self.headers().filter(|(_, header)| header.kind == DESCRIPTOR);
        descriptors.filter(|(_, header)| header.transaction.get() >= self.next_transaction).count()
    }

    fn headers(&self) -> impl Iterator<Item = (u64, Header)> {
        self.blocks.iter().filter_map(|(start, bytes)| {
            let (header, _) = Header::read_from_prefix(bytes).ok()?;
            (header.magic == MAGIC).then_some((*start, header))
        })
    }
}

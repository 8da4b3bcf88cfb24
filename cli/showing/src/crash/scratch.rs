//! A copy of the user's disk, which is turned into one state after another.

use abi::ext3::DiskInode;
use anyhow::{Context, Result};
use boot::{Image, TempFolder};
use rustix::fs::{SeekFrom, seek};
use std::collections::{HashMap, HashSet};
use std::{fs::File, os::unix::fs::FileExt, path::Path};
use zerocopy::IntoBytes;

use super::log::Log;
use super::state::{Cut, Source};
use running::disk::read::Reader;

pub struct Scratch {
    pub original: File,
    pub file: File,
    /// By offset, what each block that has been set holds, and those that the kernel has written since.
    holds: HashMap<u64, Source>,
    spoiled: HashSet<u64>,
    /// Of the last state: its prefix, and where its other writes went.
    prefix: usize,
    more: Vec<u64>,
    pub image: Image,
    _folder: TempFolder,
}

impl Scratch {
    pub fn copy_of(path: &Path) -> Result<Scratch> {
        let (original, folder) = (Image::claim(path, false)?, boot::private_folder()?);
        if let Err(reason) = Reader::new(&original) {
            anyhow::bail!(Image::refusal(path, &reason.to_string()));
        }
        let image = Image { path: folder.path().join("disk"), name: path.into(), is_scratch: true };
        let file = File::options().read(true).write(true).create_new(true).open(&image.path)?;
        copy_sparsely(&original, &file)
            .with_context(|| format!("cannot make a copy of {}", path.display()))?;
        let (holds, spoiled, prefix, more) = Default::default();
        Ok(Scratch { original, file, holds, spoiled, prefix, more, image, _folder: folder })
    }

    pub fn note_write(&mut self, offset: u64) {
        self.spoiled.insert(offset);
    }

    /// Says what a block holds without reading it, unless the kernel has written it since.
    pub fn version(&self, offset: u64) -> Option<Source> {
        (!self.spoiled.contains(&offset))
            .then(|| *self.holds.get(&offset).unwrap_or(&Source::Original))
    }

    /// It writes only the blocks that differ from the last state's.
    pub fn set(&mut self, log: &Log, cut: &Cut) -> Result<()> {
        let more: HashMap<u64, Source> = cut.blocks.iter().copied().collect();
        let between = &log.writes[cut.prefix.min(self.prefix)..cut.prefix.max(self.prefix)];
        let doubtful: HashSet<u64> = between
            .iter()
            .map(|write| write.offset)
            .chain(more.keys().chain(&self.more).chain(&self.spoiled).copied())
            .collect();
        // A student's recovery may ask for any block at all, and the disk refuses one past its end.
        let size = self.original.metadata()?.len();
        for offset in doubtful.into_iter().filter(|offset| *offset < size) {
            let wanted =
                more.get(&offset).copied().unwrap_or_else(|| log.source(offset, cut.prefix));
            if self.version(offset) != Some(wanted) {
                self.holds.insert(offset, wanted);
                let bytes = log.bytes_of(offset, wanted)?;
                self.file.write_all_at(&bytes, offset).context("cannot write a temporary file")?;
            }
        }
        (self.prefix, self.more) = (cut.prefix, more.into_keys().collect());
        self.spoiled.clear();
        self.set_sizes(&cut.sizes)
    }

    fn set_sizes(&mut self, sizes: &[(u32, u64)]) -> Result<()> {
        if sizes.is_empty() {
            return Ok(());
        }
        let disk = Reader::new(&self.file)?;
        for &(number, size) in sizes {
            let inode = DiskInode {
                size: size as u32,
                size_high: (size >> 32) as u32,
                ..disk.inode(number)?
            };
            let at = disk.inode_at(number)?;
            self.file.write_all_at(inode.as_bytes(), at)?;
            self.spoiled.insert(at - at % disk.superblock.block_size() as u64);
        }
        Ok(())
    }
}

/// A large disk is mostly holes.
fn copy_sparsely(from: &File, to: &File) -> Result<()> {
    to.set_len(from.metadata()?.len())?;
    let (mut bytes, mut offset) = (vec![0; 64 << 10], 0);
    while let Ok(start) = seek(from, SeekFrom::Data(offset)) {
        let count = from.read_at(&mut bytes, start)?;
        to.write_all_at(&bytes[..count], start)?;
        offset = start + count.max(1) as u64;
    }
    Ok(())
}

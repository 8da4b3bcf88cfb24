//! A mapping is a range of addresses that a program may use, with its permissions and the source of its contents. Linux
//! calls one a VMA. It takes no memory until a page is touched.

use alloc::{rc::Rc, vec::Vec};
use arch::Rights;
use core::ops::Range;

use super::PageCache;

#[derive(Clone)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub rights: Rights,
    pub source: Source,
    pub marks: Marks,
}

/// What mlock and madvise have said of a mapping.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Marks {
    pub is_locked: bool,
    /// A child does not get it at all, or gets it filled with zeros.
    pub skipped_by_fork: bool,
    pub wiped_by_fork: bool,
}

#[derive(Clone)]
pub enum Source {
    Zeros,
    /// Zeros too, but it grows downwards when touched, as far as this address.
    Stack {
        floor: u64,
    },
    /// A write goes to a private copy of the page.
    File {
        file: MappedFile,
        offset: u64,
    },
    /// A write goes to the file, if it was opened for that.
    SharedFile {
        file: MappedFile,
        offset: u64,
        may_write: bool,
    },
}

/// To memory, a file is only its pages.
#[derive(Clone)]
pub struct MappedFile {
    pub pages: Rc<PageCache>,
    pub name: Rc<dyn FileName>,
}

/// The rest of a mapped file: how it is listed, in /proc and in a trace, and its times.
pub trait FileName {
    fn path(&self) -> Vec<u8>;

    fn inode_number(&self) -> u64 {
        0
    }

    /// A page has been written through a shared mapping.
    fn note_store(&self) {}
}

impl FileName for &str {
    fn path(&self) -> Vec<u8> {
        self.as_bytes().to_vec()
    }
}

impl Mapping {
    pub fn new(Range { start, end }: Range<u64>, rights: Rights, source: Source) -> Mapping {
        Mapping { start, end, rights, source, marks: Marks::default() }
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    pub fn size(&self) -> u64 {
        self.end - self.start
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.source, Source::SharedFile { .. })
    }

    pub fn may_write(&self) -> bool {
        !matches!(self.source, Source::SharedFile { may_write: false, .. })
    }

    /// What RLIMIT_DATA counts.
    pub fn is_data(&self) -> bool {
        self.rights.write && matches!(self.source, Source::Zeros | Source::File { .. })
    }

    /// The file behind `address`, and the offset in it.
    pub fn file_at(&self, address: u64) -> Option<(&MappedFile, u64)> {
        match &self.source {
            Source::File { file, offset } | Source::SharedFile { file, offset, .. } => {
                Some((file, offset + (address - self.start)))
            }
            Source::Zeros | Source::Stack { .. } => None,
        }
    }

    /// The part from `address` on.
    pub fn starting_at(&self, address: u64) -> Mapping {
        let mut rest = Mapping { start: address, ..self.clone() };
        if let Source::File { offset, .. } | Source::SharedFile { offset, .. } = &mut rest.source {
            *offset += address - self.start;
        }
        rest
    }

    /// Could this and the one after it be a single mapping?
    pub fn continues_into(&self, next: &Mapping) -> bool {
        let same_source = match (self.file_at(self.end), next.file_at(next.start)) {
            (Some((a, a_offset)), Some((b, b_offset))) => {
                Rc::ptr_eq(&a.pages, &b.pages)
                    && Rc::ptr_eq(&a.name, &b.name)
                    && a_offset == b_offset
                    && self.may_write() == next.may_write()
            }
            _ => true,
        };
        self.end == next.start
            && (self.rights, self.marks) == (next.rights, next.marks)
            && core::mem::discriminant(&self.source) == core::mem::discriminant(&next.source)
            && same_source
    }
}

//! What ext3 looks like on a disk. Both machines are little-endian, as it is.
//!
//! The disk is cut into groups of blocks, and each group is laid out so:
//!
//! ```text
//! | superblock | descriptors | block bitmap | inode bitmap | inode table | data ... |
//!  \__ in the first group, and as spares in a few others
//! ```

use zerocopy::{FromBytes, Immutable, IntoBytes, big_endian::U32 as Big};

/// In bytes, whatever the size of a block.
pub const SUPERBLOCK_AT: u64 = 1024;
pub const MAGIC: u16 = 0xef53;
/// Inodes are numbered from 1.
pub const ROOT_INODE: u32 = 2;
/// An inode has this many pointers to data, and then three more: to trees one, two and three deep.
pub const DIRECT: usize = 12;

/// Bits of `Superblock::state`.
pub const IS_CLEAN: u16 = 1;
pub const HAS_ERRORS: u16 = 2;
/// Bits of `compatible`.
pub const HAS_JOURNAL: u32 = 0x4;
pub const ATTRIBUTES: u32 = 0x8;
pub const RESIZABLE: u32 = 0x10;
pub const MAY_INDEX: u32 = 0x20;
/// Bits of `incompatible`.
pub const TYPED_ENTRIES: u32 = 0x2;
pub const NEEDS_RECOVERY: u32 = 0x4;
/// Bits of `read_only_compatible`.
pub const FEW_SPARES: u32 = 0x1;
pub const LARGE_FILES: u32 = 0x2;
/// In a directory's `flags`: Linux has hidden a hash tree in it, in what looks like unused room.
pub const IS_INDEXED: u32 = 0x1000;

#[repr(C)]
#[derive(Clone, FromBytes, IntoBytes, Immutable)]
pub struct Superblock {
    pub inodes: u32,
    pub blocks: u32,
    pub reserved_blocks: u32,
    pub free_blocks: u32,
    pub free_inodes: u32,
    /// Where the first group starts: 1 if a block is 1 KiB, and otherwise 0.
    pub first_block: u32,
    /// A block is 1,024 bytes, doubled so many times.
    pub block_shift: u32,
    pub cluster_shift: u32,
    pub blocks_per_group: u32,
    pub clusters_per_group: u32,
    pub inodes_per_group: u32,
    pub mounted_at: u32,
    pub written_at: u32,
    pub mounts: u16,
    pub mounts_between_checks: u16,
    pub magic: u16,
    pub state: u16,
    pub on_errors: u16,
    pub minor_revision: u16,
    pub checked_at: u32,
    pub check_interval: u32,
    pub creator: u32,
    pub revision: u32,
    pub reserved_for: [u16; 2],
    /// Those below it are the file system's own.
    pub first_inode: u32,
    pub inode_size: u16,
    pub this_group: u16,
    /// Three sets of features. A kernel that does not know one may still write, may not even read, or
    /// may only read.
    pub compatible: u32,
    pub incompatible: u32,
    pub read_only_compatible: u32,
    pub uuid: [u8; 16],
    pub labels: [u8; 86],
    /// Room for more descriptors, so that the disk can grow.
    pub spare_descriptor_blocks: u16,
    pub journal_uuid: [u8; 16],
    pub journal_inode: u32,
    pub journal_device: u32,
    /// The start of a list of inodes that recovery has to finish with.
    pub last_orphan: u32,
    pub hash_seed: [u8; 16],
    pub hash_kind: u8,
    pub has_journal_backup: u8,
    pub unused: [u8; 14],
    /// The journal's pointers, and its size.
    pub journal_backup: [u32; 17],
    pub unused_too: [u8; 16],
    pub flags: u32,
}

#[repr(C)]
#[derive(Clone, FromBytes, IntoBytes, Immutable)]
pub struct Group {
    pub block_bitmap: u32,
    pub inode_bitmap: u32,
    pub inode_table: u32,
    pub free_blocks: u16,
    pub free_inodes: u16,
    pub directories: u16,
    pub unused: [u8; 14],
}

#[repr(C)]
#[derive(Clone, Default, FromBytes, IntoBytes, Immutable)]
pub struct DiskInode {
    pub mode: u16,
    pub uid: u16,
    pub size: u32,
    /// Seconds since 1970.
    pub accessed: i32,
    pub changed: i32,
    pub modified: i32,
    /// In a free inode, this is when it was deleted.
    pub next_orphan: u32,
    pub gid: u16,
    pub links: u16,
    /// How much of the disk it takes, in units of 512 bytes.
    pub sectors: u32,
    pub flags: u32,
    pub version: u32,
    /// Block numbers, where 0 is a hole. A short symlink has its text here instead.
    pub pointers: [u32; DIRECT + 3],
    pub generation: u32,
    /// A block of extended attributes, which several inodes may share.
    pub attributes: u32,
    pub size_high: u32,
    pub unused: [u32; 2],
    pub uid_high: u16,
    pub gid_high: u16,
    pub unused_too: u32,
}

/// What follows that, in an inode of 256 bytes.
#[repr(C)]
#[derive(Default, FromBytes, IntoBytes, Immutable)]
pub struct InodeTail {
    /// How many bytes are in use, from here.
    pub length: u16,
    pub checksum: u16,
    /// Changed, modified and accessed: the nanoseconds, and below them two more bits for the seconds.
    pub fine_times: [u32; 3],
}

/// A directory's blocks are filled with these, each followed by its name.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
pub struct EntryHeader {
    /// 0 if the entry is unused.
    pub inode: u32,
    /// From here to the next, so it takes in any free room between them.
    pub length: u16,
    pub name_length: u8,
    /// An index in `ENTRY_KINDS`.
    pub kind: u8,
}

/// The top four bits of a mode: unknown, file, directory, two kinds of device, pipe, socket and symlink.
pub const ENTRY_KINDS: [u8; 8] = [0, 8, 4, 2, 6, 1, 12, 10];

impl Superblock {
    /// Is it ext3, and can its numbers be used without a second look? If not, says why.
    pub fn check(&self) -> Result<(), &'static str> {
        const HARMLESS: u32 = HAS_JOURNAL | ATTRIBUTES | RESIZABLE | MAY_INDEX | 0x3;
        let unknown = self.compatible & !HARMLESS
            | self.incompatible & !(TYPED_ENTRIES | NEEDS_RECOVERY)
            | self.read_only_compatible & !(FEW_SPARES | LARGE_FILES);
        match self {
            _ if self.magic != MAGIC => Err("it holds no ext3 file system"),
            _ if unknown != 0 => Err("it uses features of ext4, such as extents or checksums"),
            _ if self.compatible & HAS_JOURNAL == 0 => {
                Err("it is ext2, which has no journal. `tune2fs -j` adds one")
            }
            _ if self.journal_inode == 0 => Err("its journal is on another disk"),
            _ if (3..=6).contains(&self.block_shift) => {
                Err("its blocks are larger than a page of 4 KiB, which Linux refuses too")
            }
            _ if self.block_shift > 6 || !self.adds_up() => Err("its superblock is damaged"),
            _ if self.state & (IS_CLEAN | HAS_ERRORS) != IS_CLEAN => Err("it is marked as damaged"),
            _ => Ok(()),
        }
    }

    fn adds_up(&self) -> bool {
        let in_a_bitmap = 8..=8 * self.block_size() as u32;
        self.revision == 1
            && self.first_block == (self.block_shift == 0) as u32
            && self.blocks > self.first_block
            && in_a_bitmap.contains(&self.blocks_per_group)
            && in_a_bitmap.contains(&self.inodes_per_group)
            && self.groups().checked_mul(self.inodes_per_group) == Some(self.inodes)
            && (11..=self.inodes).contains(&self.first_inode)
            && self.inodes < u32::MAX
            && self.inode_size.is_power_of_two()
            && (size_of::<DiskInode>()..=self.block_size()).contains(&(self.inode_size as usize))
            && self.header_blocks(0) < self.blocks_in(0)
    }

    /// Its bitmaps and its table must lie in the group, and apart.
    pub fn is_sound(&self, group: u32, descriptor: &Group) -> bool {
        let mut parts = [
            (descriptor.block_bitmap, 1),
            (descriptor.inode_bitmap, 1),
            (descriptor.inode_table, self.table_blocks()),
        ];
        parts.sort_unstable();
        let mut end = self.group_start(group) as u64 + self.header_blocks(group) as u64;
        for (start, length) in parts {
            if (start as u64) < end {
                return false;
            }
            end = start as u64 + length as u64;
        }
        end <= (self.group_start(group) + self.blocks_in(group)) as u64
            && descriptor.free_blocks as u32 <= self.blocks_in(group)
            && descriptor.free_inodes as u32 <= self.inodes_per_group
    }

    pub fn block_size(&self) -> usize {
        1024 << self.block_shift
    }

    pub fn groups(&self) -> u32 {
        (self.blocks - self.first_block).div_ceil(self.blocks_per_group)
    }

    pub fn group_start(&self, group: u32) -> u32 {
        self.first_block + group * self.blocks_per_group
    }

    /// The last group may be short.
    pub fn blocks_in(&self, group: u32) -> u32 {
        self.blocks_per_group.min(self.blocks - self.group_start(group))
    }

    /// In bytes, from the start of the disk.
    pub fn descriptor_at(&self, group: u32) -> u64 {
        let first = (self.first_block as usize + 1) * self.block_size();
        (first + group as usize * size_of::<Group>()) as u64
    }

    /// How many blocks at the start of this group hold the superblock and the descriptors.
    pub fn header_blocks(&self, group: u32) -> u32 {
        let is_power = |base: u32| group == base.pow(group.ilog(base));
        if group > 1
            && self.read_only_compatible & FEW_SPARES != 0
            && ![3, 5, 7].into_iter().any(is_power)
        {
            return 0;
        }
        let descriptors = (self.groups() as usize * size_of::<Group>()).div_ceil(self.block_size());
        1 + descriptors as u32 + self.spare_descriptor_blocks as u32
    }

    pub fn table_blocks(&self) -> u32 {
        (self.inodes_per_group * self.inode_size as u32).div_ceil(self.block_size() as u32)
    }
}

impl DiskInode {
    /// The user and the group. Each id is stored as two halves.
    pub fn owner(&self) -> (u32, u32) {
        let join = |high: u16, low: u16| (high as u32) << 16 | low as u32;
        (join(self.uid_high, self.uid), join(self.gid_high, self.gid))
    }

    /// S_IFREG, S_IFDIR or the like.
    pub fn kind(&self) -> u32 {
        self.mode as u32 & 0o170000
    }

    pub fn size(&self) -> u64 {
        (self.size_high as u64) << 32 | self.size as u64
    }
}

impl EntryHeader {
    /// The bytes that an entry with such a name needs.
    pub fn room_for(name_length: usize) -> usize {
        (size_of::<EntryHeader>() + name_length).next_multiple_of(4)
    }
}

/// The journal is a file of blocks in a format of its own, in which numbers are big-endian.
pub mod journal {
    use super::*;

    pub const MAGIC: u32 = 0xc03b_3998;

    /// Kinds of block.
    pub const DESCRIPTOR: u32 = 1;
    pub const COMMIT: u32 = 2;
    pub const SUPERBLOCK: u32 = 4;
    pub const REVOKE: u32 = 5;
    /// A bit of `incompatible`.
    pub const MAY_REVOKE: u32 = 1;
    /// Bits of a tag's `flags`. The block began with `MAGIC`, so its copy has zeros there.
    pub const IS_ESCAPED: u32 = 1;
    /// Without this, 16 bytes follow the tag.
    pub const HAS_NO_UUID: u32 = 2;
    pub const IS_LAST: u32 = 8;

    /// The start of each block that is not a copy.
    #[repr(C)]
    #[derive(Clone, PartialEq, FromBytes, IntoBytes, Immutable)]
    pub struct Header {
        pub magic: Big,
        pub kind: Big,
        pub transaction: Big,
    }

    impl Header {
        pub fn new(kind: u32, transaction: u32) -> Header {
            Header { magic: MAGIC.into(), kind: kind.into(), transaction: transaction.into() }
        }
    }

    #[repr(C)]
    #[derive(Clone, FromBytes, IntoBytes, Immutable)]
    pub struct Superblock {
        pub header: Header,
        pub block_size: Big,
        pub blocks: Big,
        /// The log is a ring, from this block to the journal's end.
        pub first: Big,
        /// The oldest transaction in the log, and where it starts. 0 is for no log at all.
        pub transaction: Big,
        pub start: Big,
        pub errno: Big,
        pub compatible: Big,
        pub incompatible: Big,
        pub read_only_compatible: Big,
        pub uuid: [u8; 16],
        pub users: Big,
    }

    /// A descriptor has one for each copy that follows it.
    #[repr(C)]
    #[derive(FromBytes, IntoBytes, Immutable)]
    pub struct Tag {
        pub home: Big,
        pub flags: Big,
    }
}

#[test]
fn the_layouts_are_as_long_as_linux_has_them() {
    assert_eq!(core::mem::offset_of!(Superblock, journal_uuid), 0xd0);
    assert_eq!(core::mem::offset_of!(Superblock, flags), 0x160);
    assert_eq!((size_of::<Group>(), size_of::<DiskInode>()), (32, 128));
}

//! Maps the vDSO (vdso/ in the source) into a program, with the clock's data in the page below it.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::rc::Rc;

use super::{AddressSpace, Mapping, Source, page_up};
use crate::arch::{page_table::Rights, plain::Plain, sync::Lock};
use crate::{clock, fs::Inode};

static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vdso.so"));
/// The data and the code, as nameless files that every process maps.
static FILES: Lock<Option<(Rc<Inode>, Rc<Inode>)>> = Lock::new(None);

pub fn init() {
    let data = Inode::holding(b"[vvar]", clock::parameters().as_bytes());
    *FILES.lock() = data.ok().zip(Inode::holding(b"[vdso]", IMAGE).ok());
}

/// Returns the address of the vDSO's ELF header.
pub fn map(space: &mut AddressSpace) -> Result<u64, Errno> {
    let (data, code) = FILES.lock().clone().expect("made at boot");
    let size = page_up(IMAGE.len() as u64);
    let start = space.find_room(PAGE_SIZE + size)? + PAGE_SIZE;
    let source = Source::SharedFile { inode: data, offset: 0, may_write: false };
    space.map(Mapping { start: start - PAGE_SIZE, end: start, rights: Rights::READ, source })?;
    let source = Source::File { inode: code, offset: 0 };
    space.map(Mapping { start, end: start + size, rights: Rights::READ_EXECUTE, source })?;
    Ok(start)
}

//! Maps the vDSO (vdso/ in the source) into a program, with the clock's data in the page below it.

use abi::{PAGE_SIZE, errno::Errno};
use alloc::rc::Rc;
use arch::{Rights, VDSO, clock, sync::Lock};

use super::{AddressSpace, MappedFile, Mapping, PageCache, Source, page_up};

/// The data and the code, as nameless files that every process maps.
static FILES: Lock<Option<(MappedFile, MappedFile)>> = Lock::new(None);

pub fn init() {
    let (data, code) = (PageCache::default(), PageCache::anonymous(VDSO.len() as u64));
    data.adopt(PAGE_SIZE, [clock::page_for_vdso()].into_iter());
    for (index, bytes) in (0..).zip(VDSO.chunks(PAGE_SIZE as usize)) {
        code.page(index).expect("too little memory to boot").write(0, bytes);
    }
    *FILES.lock() = Some((
        MappedFile { pages: Rc::new(data), name: Rc::new("[vvar]") },
        MappedFile { pages: Rc::new(code), name: Rc::new("[vdso]") },
    ));
}

/// Returns the address of the vDSO's ELF header.
pub fn map(space: &mut AddressSpace) -> Result<u64, Errno> {
    let (data, code) = FILES.lock().clone().expect("made at boot");
    let size = page_up(VDSO.len() as u64);
    let start = space.find_room(PAGE_SIZE + size)? + PAGE_SIZE;
    let source = Source::SharedFile { file: data, offset: 0, may_write: false };
    space.map(Mapping::new(start - PAGE_SIZE..start, Rights::READ, source))?;
    let source = Source::File { file: code, offset: 0 };
    space.map(Mapping::new(start..start + size, Rights::READ_EXECUTE, source))?;
    space.vdso = start;
    Ok(start)
}

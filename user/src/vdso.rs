//! Finds a function in the vDSO, as a C library does when a program starts.

use core::ffi::CStr;
use linux_raw_sys::auxvec::AT_SYSINFO_EHDR;
use linux_raw_sys::{elf::*, general::timespec};

use crate::start::auxiliary_value;

pub type ClockFunction = extern "C" fn(u32, &mut timespec) -> i32;

pub fn clock_gettime() -> ClockFunction {
    let address = find(c"__vdso_clock_gettime")
        .or_else(|| find(c"__kernel_clock_gettime"))
        .expect("the kernel offers no vDSO");
    // SAFETY: that is this function's type.
    unsafe { core::mem::transmute(address) }
}

pub fn find(name: &CStr) -> Option<usize> {
    let base = auxiliary_value(AT_SYSINFO_EHDR)?;
    // SAFETY: the kernel mapped a well-formed shared library there, linked at address 0.
    unsafe {
        let header = &*(base as *const Elf_Ehdr);
        let segments = core::slice::from_raw_parts(
            (base + header.e_phoff) as *const Elf_Phdr,
            header.e_phnum as usize,
        );
        let dynamic = (base + segments.iter().find(|segment| segment.p_type == PT_DYNAMIC)?.p_vaddr)
            as *const [usize; 2];
        let table = |tag: usize| {
            let mut entries =
                (0..).map(|index| *dynamic.add(index)).take_while(|[key, _]| *key != DT_NULL);
            entries.find(|[key, _]| *key == tag).map(|[_, address]| base + address)
        };

        // The second word of the hash table counts the symbols.
        let count = *(table(DT_HASH)? as *const u32).add(1) as usize;
        let (symbols, names) = (
            core::slice::from_raw_parts(table(DT_SYMTAB)? as *const Elf_Sym, count),
            table(DT_STRTAB)?,
        );
        let symbol = symbols
            .iter()
            .find(|symbol| CStr::from_ptr((names + symbol.st_name as usize) as *const _) == name)?;
        Some(base + symbol.st_value)
    }
}

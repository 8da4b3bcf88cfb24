//! A page table for each program. The lower half is the program's own. The upper half is the
//! kernel's, and is the same in every one.

use x86_64::PhysAddr;
use x86_64::registers::control::{Cr3, Cr3Flags};
use x86_64::structures::paging::page_table::PageTableEntry;
use x86_64::structures::paging::{PageTable, PageTableFlags as Flags, PhysFrame};

use crate::frames::{self, PAGE_SIZE};

/// Programs live below this address. The last page of the lower half is left out, as on Linux: after
/// a `syscall` at its very end, the address to return to would not be canonical.
pub const USER_END: u64 = 0x7fff_ffff_f000;

pub struct AddressSpace {
    level_4: PhysAddr,
}

impl AddressSpace {
    pub fn new() -> Result<AddressSpace, &'static str> {
        let level_4 = frames::allocate()?;
        // SAFETY: these are two different level 4 tables, and nothing else is using either.
        let (new, current) = unsafe { (table(level_4), table(Cr3::read().0.start_address())) };

        // An entry to the kernel does not change CR3, so the kernel must be mapped here too. These
        // entries lack the USER bit, and so ring 3 can reach nothing through them.
        for index in 256..512 {
            new[index] = current[index].clone();
        }
        Ok(AddressSpace { level_4 })
    }

    /// Gives the program `size` bytes of zeros at `start`. It can always read them.
    pub fn map(
        &mut self,
        start: u64,
        size: u64,
        is_writable: bool,
        is_executable: bool,
    ) -> Result<(), &'static str> {
        if !is_user_range(start, size) {
            return Err("an address is outside the program's half of memory");
        }
        for page in (start - start % PAGE_SIZE..start + size).step_by(PAGE_SIZE as usize) {
            let entry = self.walk(page)?;
            if entry.is_unused() {
                let read_only = Flags::PRESENT | Flags::USER_ACCESSIBLE | Flags::NO_EXECUTE;
                entry.set_addr(frames::allocate()?, read_only);
            }
            // Two ranges may share a page, which then needs the permissions of both.
            if is_writable {
                entry.set_flags(entry.flags() | Flags::WRITABLE);
            }
            if is_executable {
                entry.set_flags(entry.flags() - Flags::NO_EXECUTE);
            }
        }
        Ok(())
    }

    /// Fills mapped pages. It writes through the direct map, so it works on read-only pages, and in
    /// an address space that is not active.
    pub fn write(&mut self, mut address: u64, mut bytes: &[u8]) -> Result<(), &'static str> {
        while !bytes.is_empty() {
            let entry = self.walk(address)?;
            assert!(entry.flags().contains(Flags::USER_ACCESSIBLE), "the page is not mapped");

            // The next page may be in any frame, so copy only as far as the end of this one.
            let offset = address % PAGE_SIZE;
            let count = bytes.len().min((PAGE_SIZE - offset) as usize);
            // SAFETY: the frame is this program's, and the bytes fit in it.
            unsafe { frames::pointer_to(entry.addr() + offset).copy_from(bytes.as_ptr(), count) };
            address += count as u64;
            bytes = &bytes[count..];
        }
        Ok(())
    }

    /// Loading CR3 also flushes the TLB, which is the CPU's cache of translations.
    pub fn activate(&self) {
        // SAFETY: the kernel's code, data and stack are at the same addresses in the new table.
        unsafe { Cr3::write(PhysFrame::containing_address(self.level_4), Cr3Flags::empty()) };
    }

    /// Finds the level 1 entry for an address, as the CPU does, and adds any table that is missing.
    fn walk(&mut self, address: u64) -> Result<&mut PageTableEntry, &'static str> {
        let mut frame = self.level_4;
        for level in [4, 3, 2] {
            // SAFETY: the frame holds one of this address space's tables.
            let entry = unsafe { &mut table(frame)[index(address, level)] };
            if entry.is_unused() {
                // The CPU allows an access only if all four levels do. So the upper levels allow
                // everything, and level 1 decides.
                let everything = Flags::PRESENT | Flags::WRITABLE | Flags::USER_ACCESSIBLE;
                entry.set_addr(frames::allocate()?, everything);
            }
            frame = entry.addr();
        }
        // SAFETY: as above.
        Ok(unsafe { &mut table(frame)[index(address, 1)] })
    }
}

/// Is all of the range in the program's half? The program chose both numbers, so their sum may
/// overflow.
pub fn is_user_range(start: u64, size: u64) -> bool {
    start.checked_add(size).is_some_and(|end| end <= USER_END)
}

/// An address has 12 bits of offset, and above them 9 bits of index for each level.
fn index(address: u64, level: u32) -> usize {
    (address >> (12 + 9 * (level - 1))) as usize % 512
}

/// # Safety
///
/// The frame must hold a page table, to which there is no other reference.
unsafe fn table(frame: PhysAddr) -> &'static mut PageTable {
    // SAFETY: the caller has promised that.
    unsafe { &mut *frames::pointer_to(frame).cast::<PageTable>() }
}

//! Thread-local storage, which on x86-64 is what is left of the segment registers.

use abi::errno::{EINVAL, EPERM, Errno};
use core::arch::asm;
use x86_64::VirtAddr;
use x86_64::registers::model_specific::{FsBase, GsBase};

use crate::{USER_END, uaccess::UserPtr};

/// How a C library sets it up. No other machine has this call.
pub fn sys_arch_prctl(command: u32, address: u64) -> Result<u64, Errno> {
    const SET_GS: u32 = 0x1001;
    const SET_FS: u32 = 0x1002;
    const GET_FS: u32 = 0x1003;
    const GET_GS: u32 = 0x1004;
    let mut segments = Segments::current();
    match command {
        SET_FS => segments.fs_base = check_base(address)?,
        SET_GS => segments.gs_base = check_base(address)?,
        GET_FS => UserPtr(address).write(&segments.fs_base)?,
        GET_GS => UserPtr(address).write(&segments.gs_base)?,
        _ => return Err(EINVAL),
    }
    segments.load();
    Ok(0)
}

pub(super) fn check_base(address: u64) -> Result<u64, Errno> {
    if address < USER_END { Ok(address) } else { Err(EPERM) }
}

/// FS's base is how a thread finds its thread-local variables.
#[derive(Clone, Copy, Default)]
pub(super) struct Segments {
    pub fs_base: u64,
    pub gs_base: u64,
    /// DS, ES, FS and GS. They do nothing in 64-bit mode, but a program can set and read them.
    pub selectors: [u16; 4],
}

fn selectors() -> [u16; 4] {
    let [ds, es, fs, gs]: [u16; 4];
    // SAFETY: this only reads registers.
    unsafe {
        asm!("mov {:x}, ds; mov {:x}, es; mov {:x}, fs; mov {:x}, gs",
             out(reg) ds, out(reg) es, out(reg) fs, out(reg) gs, options(nomem, nostack));
    }
    [ds, es, fs, gs]
}

impl Segments {
    pub(super) fn current() -> Segments {
        // SAFETY: reading these MSRs changes nothing. They are taken as plain numbers, because QEMU
        // lets `wrgsbase` store one that is not an address.
        let (fs_base, gs_base) = unsafe { (FsBase::MSR.read(), GsBase::MSR.read()) };
        Segments { fs_base, gs_base, selectors: selectors() }
    }

    pub(super) fn load(self) {
        if self.selectors != selectors() {
            let [ds, es, fs, gs] = self.selectors;
            // SAFETY: each is 0 or was read from the CPU, and the GDT never changes.
            unsafe {
                asm!("mov ds, {:x}; mov es, {:x}; mov fs, {:x}; mov gs, {:x}",
                     in(reg) ds, in(reg) es, in(reg) fs, in(reg) gs, options(nomem, nostack));
            }
        }
        // After the selectors, because loading one also sets its base. The kernel uses neither.
        FsBase::write(VirtAddr::new_truncate(self.fs_base));
        GsBase::write(VirtAddr::new_truncate(self.gs_base));
    }
}

//! The CPU's protection switches, and single instructions that the rest of the kernel needs.

use abi::trace::CpuSetup;
use alloc::{format, string::String};
use core::arch::x86_64::{__cpuid, __cpuid_count, _rdtsc};
use x86_64::instructions::{hlt, port::Port};
use x86_64::registers::control::{Cr0, Cr0Flags, Cr2, Cr3, Cr4, Cr4Flags};
use x86_64::registers::model_specific::{Efer, EferFlags};
use x86_64::registers::rflags::{self, RFlags};
use zerocopy::IntoBytes;

// SAFETY: from kernel.ld. Between them is the address of every `stac` and `clac`.
unsafe extern "C" {
    static smap_sites_start: *mut [u8; 3];
    static smap_sites_end: *mut [u8; 3];
}

pub(super) fn enable_protection() {
    let mut cr4 = Cr4::read() | Cr4Flags::PAGE_GLOBAL;
    if __cpuid(0).eax >= 7 {
        let has = __cpuid_count(7, 0);
        // SMEP: ring 0 can't run a program's code.
        cr4.set(Cr4Flags::SUPERVISOR_MODE_EXECUTION_PROTECTION, has.ebx & 1 << 7 != 0);
        // SMAP: ring 0 can't touch a program's data, except between `stac` and `clac`.
        cr4.set(Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION, has.ebx & 1 << 20 != 0);
        // UMIP: ring 3 can't ask where the GDT and the IDT are.
        cr4.set(Cr4Flags::USER_MODE_INSTRUCTION_PREVENTION, has.ecx & 1 << 2 != 0);
        // Ring 3 may set its own FS and GS base, as on Linux.
        cr4.set(Cr4Flags::FSGSBASE, has.ebx & 1 != 0);
    }
    if !cr4.contains(Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION) {
        erase_smap_instructions();
    }

    // SAFETY: the CPU has these features, and the kernel does nothing that they forbid.
    unsafe {
        Cr4::write(cr4);
        // Without WP, ring 0 ignores read-only pages, and copy_to_user would defeat copy-on-write.
        Cr0::update(|cr0| cr0.insert(Cr0Flags::WRITE_PROTECT | Cr0Flags::ALIGNMENT_MASK));
        Efer::update(|efer| efer.insert(EferFlags::NO_EXECUTE_ENABLE));
    }
}

/// Without SMAP, `stac` and `clac` are invalid opcodes. Like Linux, we write over them once, rather
/// than test at every copy.
fn erase_smap_instructions() {
    const THREE_BYTE_NOP: [u8; 3] = [0x0f, 0x1f, 0x00];
    // SAFETY: each site is one three-byte instruction, which has not run yet. WP comes back on next.
    unsafe {
        Cr0::update(|cr0| cr0.remove(Cr0Flags::WRITE_PROTECT));
        let mut site = &raw const smap_sites_start;
        while site < &raw const smap_sites_end {
            site.read().write_volatile(THREE_BYTE_NOP);
            site = site.add(1);
        }
    }
}

pub(super) fn has_smap() -> bool {
    Cr4::read().contains(Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION)
}

/// Is SMAP lifted?
pub(crate) fn is_user_memory_open() -> bool {
    rflags::read().contains(RFlags::ALIGNMENT_CHECK)
}

/// For the trace.
pub fn setup() -> CpuSetup {
    CpuSetup::X86_64(super::inspect::cpu_setup())
}

/// What Linux gives programs as AT_HWCAP.
pub fn feature_bits() -> u64 {
    __cpuid(1).edx as u64
}

/// The time-stamp counter.
pub fn ticks() -> u64 {
    // SAFETY: it only reads a counter that every x86-64 has.
    unsafe { _rdtsc() }
}

/// The address that the last page fault was about.
pub(super) fn cr2() -> u64 {
    Cr2::read_raw()
}

/// The physical address of the page table in use: CR3.
pub fn page_table() -> u64 {
    Cr3::read_raw().0.start_address().as_u64()
}

pub fn power_off() -> ! {
    // SAFETY: the host puts QEMU's exit device on this port, which is otherwise unused.
    unsafe { Port::<u8>::new(0xf4).write(0) };
    loop {
        hlt();
    }
}

/// For /proc/cpuinfo.
pub fn describe() -> String {
    let text = |words: &[u32]| String::from_utf8_lossy(words.as_bytes()).replace('\0', "");
    let maker = __cpuid(0);
    let model = [2, 3, 4]
        .map(|leaf| __cpuid(0x8000_0000 + leaf))
        .map(|it| [it.eax, it.ebx, it.ecx, it.edx]);
    format!(
        "vendor_id\t: {}\nmodel name\t: {}\n",
        text(&[maker.ebx, maker.edx, maker.ecx]),
        text(model.as_flattened()).trim()
    )
}

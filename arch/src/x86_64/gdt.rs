//! The global descriptor table (GDT) says what the rings are. The task state segment (TSS) says which stack ring 0 uses.
//!
//! In 64-bit mode a segment no longer divides memory. What is left of it is a privilege level: the
//! CPU is in the ring of the segment that CS selects.

use core::arch::asm;
use x86_64::VirtAddr;
use x86_64::instructions::segmentation::{CS, DS, ES, FS, GS, SS, Segment};
use x86_64::instructions::tables::{lgdt, load_tss};
use x86_64::structures::gdt::{Descriptor, DescriptorFlags, SegmentSelector};
use x86_64::structures::{DescriptorTablePointer, tss::TaskStateSegment};

// A selector is an offset into the GDT, plus a ring in its low two bits. These are Linux's values.
// `syscall` and `sysretq` dictate their order: each finds two segments from one number in STAR.
pub const KERNEL_CODE: u16 = 0x10;
pub const KERNEL_DATA: u16 = 0x18;
pub const USER_DATA: u16 = 0x28 | 3;
pub const USER_CODE: u16 = 0x30 | 3;
const TASK_STATE: u16 = 0x40;

/// Entries of the TSS's interrupt stack table. These two events can strike while RSP is useless:
/// after a stack overflow, or just after `syscall`, when RSP is still the program's.
pub const DOUBLE_FAULT_STACK: u16 = 0;
pub const NMI_STACK: u16 = 1;

#[repr(align(16))]
struct EmergencyStack(#[expect(dead_code, reason = "the CPU uses it")] [u8; 16 * 1024]);

#[unsafe(link_section = ".entry.data")]
static mut GDT: [u64; 10] = [0; 10];
#[unsafe(link_section = ".entry.data")]
#[unsafe(no_mangle)] // for gdb
pub(super) static mut TSS: TaskStateSegment = TaskStateSegment::new();
#[unsafe(link_section = ".entry.data")]
static mut EMERGENCY_STACKS: [EmergencyStack; 2] = [const { EmergencyStack([0; _]) }; 2];

pub(super) fn init() {
    // SAFETY: this runs once, before anything else uses the statics, which last for ever. Each
    // selector is loaded after its descriptor is in place.
    unsafe {
        for stack in [DOUBLE_FAULT_STACK as usize, NMI_STACK as usize] {
            let top = (&raw const EMERGENCY_STACKS[stack]).add(1); // C's `&stacks[i] + 1`
            TSS.interrupt_stack_table[stack] = VirtAddr::from_ptr(top);
        }

        // A code segment and a data segment for each ring.
        GDT[index(KERNEL_CODE)] = DescriptorFlags::KERNEL_CODE64.bits();
        GDT[index(KERNEL_DATA)] = DescriptorFlags::KERNEL_DATA.bits();
        GDT[index(USER_DATA)] = DescriptorFlags::USER_DATA.bits();
        GDT[index(USER_CODE)] = DescriptorFlags::USER_CODE64.bits();
        // The TSS's descriptor takes two entries. Its stack for ring 0 is set later, by `set_kernel_stack`.
        // The TSS ends before any I/O permission bitmap, so ring 3 may use no port at all.
        if let Descriptor::SystemSegment(low, high) =
            Descriptor::tss_segment_unchecked(&raw const TSS)
        {
            GDT[index(TASK_STATE)] = low;
            GDT[index(TASK_STATE) + 1] = high;
        }

        // Tell the CPU where the table is, and load each segment register from it.
        let limit = size_of::<[u64; 10]>() as u16 - 1;
        lgdt(&DescriptorTablePointer { limit, base: VirtAddr::from_ptr(&raw const GDT) });
        CS::set_reg(SegmentSelector(KERNEL_CODE));
        SS::set_reg(SegmentSelector(KERNEL_DATA));
        DS::set_reg(SegmentSelector::NULL);
        ES::set_reg(SegmentSelector::NULL);
        FS::set_reg(SegmentSelector::NULL);
        GS::set_reg(SegmentSelector::NULL);
        load_tss(SegmentSelector(TASK_STATE));
        // After a reset the CPU has a local table too, at address 0, where a program could write one.
        asm!("lldt {:x}", in(reg) 0, options(nostack, preserves_flags));
    }
}

fn index(selector: u16) -> usize {
    selector as usize / 8
}

/// Sets the stack that the next entry from ring 3 will use. A program's own stack won't do: its RSP
/// may point anywhere, and its other threads could rewrite what the kernel keeps there.
pub(super) fn set_kernel_stack(top: u64) {
    // SAFETY: only an entry from ring 3 reads these, and we are in ring 0.
    unsafe {
        TSS.privilege_stack_table[0] = VirtAddr::new_truncate(top);
        TSS.privilege_stack_table[1] = VirtAddr::new_truncate(top); // there is no ring 1: for pti.s
    }
}

pub(super) fn kernel_stack() -> u64 {
    // SAFETY: nothing else is running.
    unsafe { TSS.privilege_stack_table[1] }.as_u64()
}

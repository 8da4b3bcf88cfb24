//! The GDT says what the rings are, and the TSS says which stack ring 0 uses.
//!
//! In 64-bit mode a segment no longer divides memory. What remains of it is a privilege level: the
//! CPU is in the ring of the segment that CS selects.

use core::arch::asm;
use spin::Once;
use x86_64::VirtAddr;
use x86_64::instructions::segmentation::{CS, DS, ES, SS, Segment};
use x86_64::instructions::tables::load_tss;
use x86_64::structures::gdt::{Descriptor, GlobalDescriptorTable, SegmentSelector};
use x86_64::structures::tss::TaskStateSegment;

// A selector is a descriptor's offset in the GDT, plus a ring in its low two bits (the RPL).
// `syscall` and `sysretq` dictate this order: each finds two segments from one number.
pub const KERNEL_CODE: u16 = 0x08;
pub const KERNEL_DATA: u16 = 0x10;
pub const USER_DATA: u16 = 0x18 | 3;
pub const USER_CODE: u16 = 0x20 | 3;
const TASK_STATE: u16 = 0x28;

/// A slot of the TSS's interrupt stack table (IST).
pub const DOUBLE_FAULT_SLOT: u16 = 0;

pub const STACK_SIZE: usize = 64 * 1024;

/// Compiled code expects a stack that is aligned to 16 bytes.
#[repr(C, align(16))]
pub struct Stack([u8; STACK_SIZE]);

/// Every entry from ring 3 starts at the top of this stack. The kernel can't use the program's
/// stack, because the program's RSP may point anywhere.
pub static mut KERNEL_STACK: Stack = Stack([0; STACK_SIZE]);
/// A double fault often means that RSP is bad, so its handler has a stack of its own.
static mut DOUBLE_FAULT_STACK: Stack = Stack([0; STACK_SIZE]);

// The CPU keeps only the addresses of these tables, so they must last for ever.
static TSS: Once<TaskStateSegment> = Once::new();
static GDT: Once<GlobalDescriptorTable> = Once::new();

pub fn init() {
    // `new` puts the I/O permission bitmap past the end of the TSS, so ring 3 may use no port.
    let mut tss = TaskStateSegment::new();
    tss.privilege_stack_table[0] = top_of(&raw const KERNEL_STACK); // the manuals call it RSP0
    tss.interrupt_stack_table[DOUBLE_FAULT_SLOT as usize] = top_of(&raw const DOUBLE_FAULT_STACK);
    let tss = TSS.call_once(|| tss);

    let mut gdt = GlobalDescriptorTable::new(); // entry 0 is always empty
    assert_eq!(gdt.append(Descriptor::kernel_code_segment()).0, KERNEL_CODE);
    assert_eq!(gdt.append(Descriptor::kernel_data_segment()).0, KERNEL_DATA);
    assert_eq!(gdt.append(Descriptor::user_data_segment()).0, USER_DATA);
    assert_eq!(gdt.append(Descriptor::user_code_segment()).0, USER_CODE);
    assert_eq!(gdt.append(Descriptor::tss_segment(tss)).0, TASK_STATE);
    GDT.call_once(|| gdt).load(); // lgdt

    // The CPU reads a descriptor only when a selector is loaded, so load each one again.
    // SAFETY: each selector is null, or names the right kind of descriptor in the new GDT.
    unsafe {
        CS::set_reg(SegmentSelector(KERNEL_CODE));
        SS::set_reg(SegmentSelector(KERNEL_DATA));
        DS::set_reg(SegmentSelector::NULL);
        ES::set_reg(SegmentSelector::NULL);
        load_tss(SegmentSelector(TASK_STATE)); // ltr

        // After a reset there is a second table, the LDT, at address 0. That address is in the
        // program's half of memory, so switch the LDT off.
        asm!("lldt {:x}", in(reg) 0);
    }
}

/// A stack grows down, so it starts at its highest address.
fn top_of(stack: *const Stack) -> VirtAddr {
    VirtAddr::from_ptr(stack) + STACK_SIZE as u64
}

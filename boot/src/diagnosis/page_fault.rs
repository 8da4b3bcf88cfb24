//! Why a page fault came: which entry refused the access, and what the address was.

use iced_x86::{Instruction, Register};

use super::delivery::truncation;
use crate::inspect::{Access, Exception, History, Refusal, Registers, Snapshot, Source, Walk};

pub fn cause(machine: &Snapshot, history: &History, fault: &Exception) -> Option<String> {
    let (cpu, code) = (&fault.registers, fault.error_code);
    // Without NX or SMEP the error code has no bit for a fetch.
    let access = match code {
        _ if code & 2 != 0 => Access::Write,
        _ if code & 16 != 0 || cpu.cr2 == cpu.pc => Access::Fetch,
        _ => Access::Read,
    };
    let walk = machine.walk(cpu, cpu.cr2);
    let Some(refusal) = walk.refusal(cpu, access, code & 4 != 0) else {
        return Some(
            "the page table allows this access now. So either the handler has changed it since, or the CPU \
             used an old translation from its TLB, which `invlpg` would have removed"
                .into(),
        );
    };
    // If the error code disagrees with the tables, then they have changed since the fault.
    if matches!(refusal, Refusal::NotPresent(_)) != (code & 9 == 0) {
        return None;
    }

    let mut text = describe(&walk, refusal);
    let hint = match access {
        Access::Fetch => why_it_jumped_there(machine, history, fault, refusal),
        _ => what_it_was_using(machine, history, fault, refusal),
    };
    text.extend(hint.map(|hint| format!(".\n{hint}")));
    Some(format!("{text}\n{}", walk.describe()))
}

pub fn describe(walk: &Walk, refusal: Refusal) -> String {
    match refusal {
        Refusal::NotCanonical => "the address is not canonical".into(),
        Refusal::NotPresent(level) => {
            format!("the address is not mapped: its level {level} entry is not present")
        }
        Refusal::NoExecuteIsOff(level) => format!(
            "its level {level} entry has the NO_EXECUTE bit, which is reserved until EFER.NXE is set"
        ),
        Refusal::ReservedBits(level) => format!(
            "its level {level} entry has reserved bits set. An entry holds a physical address, not a virtual \
             one, and a large page must be aligned to its size"
        ),
        Refusal::NotUser(level) if walk.is_meant_for_user() => format!(
            "the page allows ring 3, but its level {level} entry lacks the USER bit. Every level must have it"
        ),
        Refusal::NotUser(_) => format!(
            "the page is for ring 0 only: its level {} entry lacks the USER bit",
            walk.entries.last().map_or(1, |(level, _)| *level)
        ),
        Refusal::ReadOnly(level) => {
            format!("the page is read-only: its level {level} entry lacks the WRITABLE bit")
        }
        Refusal::NoExecute(level) => {
            format!("the page is not executable: its level {level} entry has the NO_EXECUTE bit")
        }
        Refusal::Smep => "SMEP is on, so ring 0 may not run code in a user page".into(),
        Refusal::Smap => {
            "SMAP is on, so ring 0 may use a user page only between `stac` and `clac`".into()
        }
    }
}

fn why_it_jumped_there(
    machine: &Snapshot,
    history: &History,
    fault: &Exception,
    refusal: Refusal,
) -> Option<String> {
    let (cpu, is_absent) = (&fault.registers, matches!(refusal, Refusal::NotPresent(_)));
    if cpu.ring == 3 {
        let is_after_sysret =
            cpu.get("rcx") == cpu.pc && cpu.get("r11") & 0x202 == cpu.flags & 0x202;
        return (is_after_sysret && cpu.allows_syscall()).then(|| {
            "RCX has the same value, and `sysretq` takes RIP from RCX. Does the kernel restore RCX?".into()
        });
    }
    if let Some(before) = history.before(fault) {
        let (then, vector) = (&before.registers, before.vector);
        if machine.gate(then, vector).is_some_and(|gate| gate.handler == cpu.pc) {
            let hint = truncation(machine, cpu, cpu.pc);
            return Some(format!(
                "Gate {vector} of the IDT gives this as its handler's address{hint}"
            ));
        }
        let frame = machine.frame_for(then, vector);
        if frame == Some(cpu.sp().wrapping_sub(8)) && cpu.pc.wrapping_sub(then.pc) <= 2 {
            return Some(format!(
                "The handler of {} popped only RIP, as `ret` does. A handler must return with `iretq`",
                before.short_name()
            ));
        }
    }
    // `syscall` leaves the address of the next instruction in RCX.
    let is_after_syscall = machine.bytes(cpu, cpu.get("rcx").wrapping_sub(2), 2) == [0x0f, 0x05];
    let msrs = machine.msrs().filter(|_| is_after_syscall);
    if msrs.is_some_and(|msrs| msrs.lstar == cpu.pc) {
        let why = if cpu.pc == 0 { ", which was never set" } else { "" };
        Some(format!("`syscall` jumped to the address in LSTAR{why}"))
    } else if msrs.is_some_and(|msrs| msrs.cstar == cpu.pc) {
        Some(
            "A `syscall` from 32-bit code jumps here, to the address in CSTAR. A program becomes 32-bit code after a \
             plain `sysret` (`sysretl`), so use `sysretq`"
                .into(),
        )
    } else if refusal == Refusal::Smep {
        Some(
            "A call or a jump does not change the ring. Only `iretq` and `sysretq` go to ring 3"
                .into(),
        )
    } else if is_absent && machine.kernel().is_some_and(|kernel| kernel.code_at(cpu.pc).is_some()) {
        Some(format!(
            "This is the kernel's own code. The page table at CR3 {:#x} must map the kernel too",
            cpu.cr3
        ))
    } else {
        None
    }
}

fn what_it_was_using(
    machine: &Snapshot,
    history: &History,
    fault: &Exception,
    refusal: Refusal,
) -> Option<String> {
    let (cpu, is_absent) = (&fault.registers, matches!(refusal, Refusal::NotPresent(_)));
    let (address, found) = (cpu.cr2, machine.instruction_at(cpu, cpu.pc));
    let segment = found.map(|instruction| instruction.segment_prefix());
    // A call pushes below RSP. A function with a large frame lowers RSP first, and then writes above it.
    let is_stack = address.wrapping_sub(cpu.sp()).wrapping_add(136) < 136 + 4096;
    let is_mapped =
        |at: u64| machine.walk(cpu, at).refusal(cpu, Access::Write, cpu.ring == 3).is_none();

    Some(if address.wrapping_sub(cpu.gdt.base) <= cpu.gdt.limit {
        "The address is in the GDT. The CPU reads a descriptor when it loads a selector, and writes to it to \
         mark it as accessed or busy"
            .into()
    } else if segment == Some(Register::GS) && cpu.gs.base == 0 && cpu.ring == 0 {
        match machine.msrs()?.kernel_gs_base {
            0 => "The instruction uses GS, and both GS_BASE and KERNEL_GS_BASE are 0".into(),
            other => format!(
                "The instruction uses GS, whose base is 0, while KERNEL_GS_BASE is {other:#x}. A `swapgs` is \
                 missing, at kernel entry or at the return to user mode"
            ),
        }
    } else if segment == Some(Register::FS) && cpu.fs.base == 0 {
        "The instruction uses FS, whose base is 0. A C library sets it with `arch_prctl`, and each process \
         needs its own"
            .into()
    } else if is_stack && cpu.ring == 0 && machine.walk(cpu, address).is_user_page() {
        "Ring 0 is running on the program's stack. `syscall` does not change RSP, so its entry code must".into()
    } else if is_stack && is_absent && is_mapped((address | 0xfff).wrapping_add(1)) {
        "The address is just below the stack. Either this is a stack overflow, or RSP started at the stack's \
         lowest address in place of its highest"
            .into()
    } else if is_stack {
        format!("The address is on the stack: RSP is {:#x}", cpu.sp())
    } else if is_absent && matches!(address >> 12, 0xb8 | 0xfec00 | 0xfee00) {
        "This is the physical address of a device. With paging on, it needs a mapping like any other".into()
    } else if cpu.ring == 0
        && history.before(fault).is_some_and(|it| used_red_zone(machine, it, cpu))
    {
        "An interrupt has just come while this code kept data below RSP, in the red zone, and the CPU's frame \
         overwrote the data. Compile a kernel with -mno-red-zone"
            .into()
    } else if is_absent && address < 4096 {
        "It is probably a null pointer".into()
    } else {
        return None;
    })
}

/// Did the code that was interrupted read from below RSP, on its way to the fault?
fn used_red_zone(machine: &Snapshot, interrupt: &Exception, fault: &Registers) -> bool {
    let cpu = &interrupt.registers;
    let next = |last: &Instruction| machine.instruction_at(cpu, last.next_ip());
    let code = std::iter::successors(machine.instruction_at(cpu, cpu.pc), next).take(16);
    let is_below = |it: Instruction| {
        it.memory_base() == Register::RSP && (it.memory_displacement64() as i64) < 0
    };
    (interrupt.source, cpu.ring, cpu.sp()) == (Source::Device, 0, fault.sp())
        && code.take_while(|it| it.ip() <= fault.pc).any(is_below)
}

//! Mistakes that a run in QEMU can survive, and that would show on a real CPU or in a longer run.

use crate::inspect::{Descriptor, History, Snapshot};

pub fn warnings(machine: &Snapshot, history: &History) -> Vec<String> {
    let cpu = &machine.registers;
    if !cpu.is_long_mode() {
        return Vec::new();
    }
    let mut all = about_syscall(machine, history);
    for (offset, _) in machine.descriptors(cpu).iter().filter(|(_, code)| code.has_l_and_d()) {
        all.push(format!(
            "the code segment at {offset:#x} in the GDT has both the L and the D bit. QEMU loads it, but a real \
             CPU raises #GP. Clear D"
        ));
    }
    let is_global = |index: &u64| machine.memory.entry(cpu.cr3, *index) & 0x101 == 0x101;
    all.extend((0..512).find(is_global).map(|index| {
        format!(
            "entry {index} of the level 4 page table has the GLOBAL bit. QEMU ignores it there, but an AMD CPU \
             raises a page fault"
        )
    }));
    all.extend(super::hang::unacknowledged(machine, history));
    all
}

fn about_syscall(machine: &Snapshot, history: &History) -> Vec<String> {
    let (cpu, mut all) = (&machine.registers, Vec::<String>::new());
    let Some(msrs) = machine.msrs().filter(|msrs| cpu.allows_syscall() && msrs.lstar != 0) else {
        return all;
    };
    let (entry, exit) = ((msrs.star >> 32) as u16, (msrs.star >> 48) as u16);
    let mut expect = |selector: u16,
                      what: &str,
                      wanted: &str,
                      is_right: &dyn Fn(Descriptor) -> bool| {
        let found = machine.descriptor(cpu, selector);
        if !found.is_some_and(is_right) && machine.descriptor(cpu, 0).is_some() {
            let found = found.map_or("past its end".into(), Descriptor::describe);
            all.push(format!(
                "STAR makes {what} {selector:#x}. That entry of the GDT should be {wanted}, and is {found}. \
                 The CPU does not check this at once, but `iretq` does after the next interrupt"
            ));
        }
    };
    let is_code = |it: Descriptor, ring: u8| it.is_code() && it.ring() == ring;
    let is_data = |it: Descriptor, ring: u8| it.is_writable_data() && it.ring() == ring;
    expect(entry, "`syscall` load CS with", "code for ring 0", &|it| is_code(it, 0));
    expect(entry.wrapping_add(8), "`syscall` load SS with", "data for ring 0", &|it| {
        is_data(it, 0)
    });
    // A kernel that always returns by `iretq` has no use for this half.
    if exit != 0 {
        let (ss, cs) = (exit.wrapping_add(8) | 3, exit.wrapping_add(16) | 3);
        expect(cs, "`sysretq` load CS with", "code for ring 3", &|it| is_code(it, 3));
        expect(ss, "`sysretq` load SS with", "data for ring 3", &|it| is_data(it, 3));
    }

    if exit != 0 && exit & 3 != 3 {
        all.push(format!(
            "the selector in STAR for `sysretq` is {exit:#x}, without the RPL bits. QEMU adds them to SS, but an \
             AMD CPU does not, and then `iretq` faults after the next interrupt. Use {:#x}",
            exit | 3
        ));
    }
    if msrs.sfmask & 0x200 == 0 && history.ring_3_had_interrupts_on {
        all.push(
            "SFMASK does not clear IF, so an interrupt can come just after `syscall`, in ring 0 and on the \
             program's stack. That is rare in QEMU, and a real CPU will meet it"
                .into(),
        );
    }
    if msrs.sfmask >> 32 != 0 {
        all.push(format!(
            "SFMASK is {:#x}. Its top 32 bits are reserved: QEMU accepts them, but a real CPU may raise #GP",
            msrs.sfmask
        ));
    }
    all
}

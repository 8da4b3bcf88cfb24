//! Why `iretq` refuses the frame on its stack.

use crate::inspect::{Access, Descriptor, Registers, Snapshot, is_canonical};

pub fn cause(machine: &Snapshot, cpu: &Registers) -> Option<String> {
    if cpu.flags & 1 << 14 != 0 {
        return Some("the NT flag is set. A program can set it, so SFMASK must clear it".into());
    }
    let frame_at = |offset: i64| -> Option<[u64; 5]> {
        let bytes = machine.bytes(cpu, cpu.sp().wrapping_add_signed(offset), 40);
        Some(bytes.as_chunks::<8>().0.first_chunk::<5>()?.map(u64::from_le_bytes))
    };
    let frame = frame_at(0)?;
    let [rip, cs, rflags, rsp, ss] = frame;
    let mut text = problem(machine, cpu, frame)?;

    // In a real frame the selectors and the flags are small numbers, and RIP leads to code.
    let is_good = |frame @ [rip, cs, rflags, _, ss]: [u64; 5]| {
        let is_code = machine.walk(cpu, rip).refusal(cpu, Access::Fetch, cs & 3 == 3).is_none();
        cs.max(ss) <= 0xffff
            && rflags < 1 << 22
            && is_code
            && problem(machine, cpu, frame).is_none()
    };
    let mut offsets = (1..=16).flat_map(|words| [8 * words, -8 * words]);
    match offsets.find(|offset| frame_at(*offset).is_some_and(is_good)) {
        _ if is_good([rip, cs, rflags, ss, rsp]) => {
            text = "RSP and SS are the wrong way round in the frame. Push SS first, then RSP, RFLAGS, CS and RIP".into()
        }
        _ if is_good([ss, rsp, rflags, cs, rip]) => {
            text = "the frame is upside down. Push SS first, then RSP, RFLAGS, CS and RIP".into()
        }
        // A frame whose selectors are plausible is in the right place.
        _ if cs.max(ss) <= 0xff && cs != 0 => {}
        Some(8) => {
            text = "RSP is 8 bytes below a good frame. The handler did not pop the error code, or one register".into()
        }
        Some(offset) => {
            let side = if offset > 0 { "below" } else { "above" };
            text = format!("RSP is {} bytes {side} the nearest good frame, so the pushes and the pops do not match", offset.abs())
        }
        None => {}
    }
    text += gdt_on_stack(cpu);
    Some(format!(
        "{text}.\nThe frame for `iretq` has RIP {rip:#x}, CS {cs:#x}, RFLAGS {rflags:#x}, RSP {rsp:#x}, SS {ss:#x}"
    ))
}

fn problem(machine: &Snapshot, cpu: &Registers, [rip, cs, _, _, ss]: [u64; 5]) -> Option<String> {
    let (cs, ss) = (cs as u16, ss as u16);
    let ring = (cs & 3) as u8;
    let code = match find_segment(machine, cpu, cs) {
        Ok(code) => code,
        Err(problem) => return Some(format!("the frame's CS is {cs:#x}, {problem}")),
    };
    if !code.is_code() && ring == 3 && is_from_sysretl(machine, cpu, cs) {
        return Some(format!("the frame's CS is {cs:#x}{SYSRETL}"));
    }
    if !code.is_code() {
        let star = machine.msrs().map_or(0, |msrs| msrs.star);
        let is_from_sysret = ring == 3 && u64::from(cs) == ((star >> 48) + 16) | 3;
        let hint =
            ". `sysretq` loaded it from STAR, and needs user data before user code in the GDT";
        let hint = if is_from_sysret { hint } else { "" };
        return Some(format!(
            "the frame's CS is {cs:#x}, which is {}, and not code{hint}",
            code.describe()
        ));
    }
    if code.ring() > ring {
        return Some(format!(
            "the frame's CS is {cs:#x}. Its RPL (the low two bits) is {ring}, but it selects code for ring {}. \
             Use {:#x}",
            code.ring(),
            cs | u16::from(code.ring())
        ));
    }
    if code.ring() != ring {
        return Some(format!(
            "the frame's CS is {cs:#x}, for ring {ring}, but that entry of the GDT has DPL {}",
            code.ring()
        ));
    }
    // Only ring 3 needs a stack segment.
    if ss & !3 != 0 || ring == 3 {
        let problem = match find_segment(machine, cpu, ss) {
            Err(problem) => Some(problem),
            Ok(data) if !data.is_writable_data() || data.ring() != ring => Some(format!(
                "which is {}. It must be writable data with DPL {ring}",
                data.describe()
            )),
            Ok(_) if ss & 3 != cs & 3 => Some(format!(
                "whose RPL (the low two bits) must be the same as that of CS. Use {:#x}",
                ss & !3 | cs & 3
            )),
            Ok(_) => None,
        };
        if let Some(problem) = problem {
            let hint = if ring == 0 { ". SS must be loaded again after `lgdt`" } else { "" };
            return Some(format!("the frame's SS is {ss:#x}, {problem}{hint}"));
        }
    }
    (!is_canonical(rip)).then(|| format!("the frame's RIP, {rip:#x}, is not a canonical address"))
}

/// It follows the value of CS.
pub const SYSRETL: &str =
    ", which is what a plain `sysret` (`sysretl`) loads. To return to 64-bit code, use `sysretq`";

pub fn is_from_sysretl(machine: &Snapshot, cpu: &Registers, cs: u16) -> bool {
    cpu.allows_syscall() && machine.msrs().is_some_and(|msrs| cs == (msrs.star >> 48) as u16 | 3)
}

/// A hint, if the GDT seems to be a local variable.
pub fn gdt_on_stack(cpu: &Registers) -> &'static str {
    let is_on_stack = cpu.ring == 0 && cpu.gdt.base.abs_diff(cpu.sp()) < 256;
    if is_on_stack { ". The GDT lies on the stack, where it gets overwritten" } else { "" }
}

/// The error is a clause that starts with "which".
pub fn find_segment(
    machine: &Snapshot,
    cpu: &Registers,
    selector: u16,
) -> Result<Descriptor, String> {
    let (base, limit) = (cpu.gdt.base, cpu.gdt.limit);
    match machine.descriptor(cpu, selector) {
        _ if selector & !3 == 0 => Err("which is the null selector".into()),
        _ if selector & 4 != 0 => {
            Err("which has bit 2 set, and so refers to an LDT, not to the GDT".into())
        }
        None if u64::from(selector | 7) > limit => {
            Err(format!("which is past the end of the GDT: its limit is {limit:#x}"))
        }
        None => {
            Err(format!("which the CPU can't look up, because the GDT at {base:#x} is not mapped"))
        }
        Some(found) if found.0 != 0 && found.kind() >= 9 && !found.is_present() => {
            Err("which selects an entry of the GDT that lacks the present bit".into())
        }
        Some(found) => Ok(found),
    }
}

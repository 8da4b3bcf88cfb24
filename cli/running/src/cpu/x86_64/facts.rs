//! The facts about one crossing that are read off its registers. docs/own-labs.md lists them.

use abi::trace::{Entry, Return};

use super::{by_name, code_segments, frame, state};
use crate::cpu::{Detail, yes_no};

/// None if the run did not get far enough to say.
pub fn of(entry: &Entry, back: Option<&Return>, detail: &Detail) -> Option<String> {
    let (all, (users_cs, kernels_cs)) = (by_name(frame(entry)), code_segments(entry));
    let user_cr3 = state(&entry.registers).user_cr3;
    Some(match detail {
        Detail::ModeBefore => (users_cs & 3).to_string(),
        Detail::ModeInside => (kernels_cs & 3).to_string(),
        Detail::ChangesCr3 => yes_no(user_cr3.is_some_and(|user| user != entry.page_table)),
        Detail::WayBack => {
            if state(&back?.registers).by_sysret { "sysretq" } else { "iretq" }.into()
        }
        Detail::RegisterWith(number) => {
            let order = "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15 rsp rip cs ss";
            order.split(' ').find(|name| all.contains(&(name, *number)))?.into()
        }
        Detail::Register(wanted) => all.iter().find(|(name, _)| name == wanted)?.1.to_string(),
        _ => return None,
    })
}

pub fn register_named(word: &str) -> Option<&'static str> {
    by_name(&Default::default()).into_iter().map(|(name, _)| name).find(|name| *name == word)
}

/// The values behind one of those facts, for the quiz.
pub fn evidence(entry: &Entry, detail: &Detail) -> Option<String> {
    let (frame, (users_cs, kernels_cs)) = (frame(entry), code_segments(entry));
    Some(match detail {
        Detail::ModeBefore | Detail::ModeInside => format!(
            "CS was {users_cs:#x} (ring {}) in the program, and {kernels_cs:#x} (ring {}) in the kernel",
            users_cs & 3,
            kernels_cs & 3
        ),
        Detail::ChangesStack => {
            format!(
                "RSP was {:#x} in the program, and {:#x} in the kernel",
                entry.sp, entry.frame_at
            )
        }
        Detail::ChangesCr3 => format!(
            "CR3 was {:#x} in the program, and {:#x} in the kernel",
            state(&entry.registers).user_cr3.unwrap_or(entry.page_table),
            entry.page_table
        ),
        Detail::RegisterWith(_) => {
            let [a, b, c, d, e, f] = frame.arguments();
            format!("rax {}, rdi {a}, rsi {b}, rdx {c}, r10 {d}, r8 {e}, r9 {f}", frame.rax)
        }
        Detail::PagePresent => format!(
            "the error code was {:#x}, whose bit 0 says whether the page was present",
            frame.error_code
        ),
        _ => return None,
    })
}

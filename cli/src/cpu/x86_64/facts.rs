//! The facts about one crossing that are read off its registers. docs/own-labs.md lists them.

use abi::trace::{Entry, Return};
use anyhow::{Result, bail};

use super::{by_name, code_segments, frame, state};
use crate::cpu::yes_no;

/// None if the run did not get far enough to say.
pub fn of(entry: &Entry, back: Option<&Return>, what: &[&str]) -> Result<Option<String>> {
    let (all, (users_cs, kernels_cs)) = (by_name(frame(entry)), code_segments(entry));
    let user_cr3 = state(&entry.registers).user_cr3;
    Ok(match what {
        ["ring", "before"] => Some((users_cs & 3).to_string()),
        ["ring", "inside"] => Some((kernels_cs & 3).to_string()),
        ["changes", "cr3"] => Some(yes_no(user_cr3.is_some_and(|user| user != entry.page_table))),
        ["way", "back"] => back
            .map(|back| if state(&back.registers).by_sysret { "sysretq" } else { "iretq" }.into()),
        ["register", "with", number] => {
            let order = "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15 rsp rip cs ss";
            let holds_it =
                |name: &&str| number.parse().is_ok_and(|value| all.contains(&(name, value)));
            order.split(' ').find(holds_it).map(String::from)
        }
        [name] if let Some((_, value)) = all.iter().find(|(known, _)| known == name) => {
            Some(value.to_string())
        }
        _ => bail!("a crossing has no fact called {:?}", what.join(" ")),
    })
}

/// The values behind one of those facts, for the quiz.
pub fn evidence(entry: &Entry, what: &[&str], value: &str) -> String {
    let (frame, (users_cs, kernels_cs)) = (frame(entry), code_segments(entry));
    match what {
        ["ring", _] => format!(
            "CS was {users_cs:#x} (ring {}) in the program, and {kernels_cs:#x} (ring {}) in the kernel",
            users_cs & 3,
            kernels_cs & 3
        ),
        ["changes", "stack"] => {
            format!(
                "RSP was {:#x} in the program, and {:#x} in the kernel",
                entry.sp, entry.frame_at
            )
        }
        ["changes", "cr3"] => format!(
            "CR3 was {:#x} in the program, and {:#x} in the kernel",
            state(&entry.registers).user_cr3.unwrap_or(entry.page_table),
            entry.page_table
        ),
        ["register", "with", _] => {
            let [a, b, c, d, e, f] = frame.arguments();
            format!("rax {}, rdi {a}, rsi {b}, rdx {c}, r10 {d}, r8 {e}, r9 {f}", frame.rax)
        }
        ["raw", "result"] => format!("RAX came back as {value}"),
        ["way", "back"] => format!("the kernel left by {value}"),
        ["page", "present"] => format!(
            "the error code was {:#x}, whose bit 0 says whether the page was present",
            frame.error_code
        ),
        _ => format!("{} {value}", what.join(" ")),
    }
}

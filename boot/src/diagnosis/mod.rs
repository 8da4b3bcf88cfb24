//! Says why an x86-64 kernel died or stopped, from the machine's own state. Where that state does not
//! show a cause, the report says so.

mod delivery;
mod hang;
mod page_fault;
mod protection;
mod return_frame;
mod text;
mod warnings;

pub use delivery::{bad_stack, why_undeliverable};
pub use hang::unacknowledged;
pub use page_fault::describe as describe_refusal;
pub use protection::bad_address;
pub use warnings::{upside_down_stack, warnings};

use crate::inspect::{Exception, History, Registers, Snapshot, Source};
use text::{
    cause_or_registers, error_code, indented, labelled, numbered, position, present_position,
};

/// No handler uses more of its stack than this.
const DEEPEST_HANDLER: u64 = 1 << 20;

/// One exception in a chain. It may have come `count` times, each in the handler of the one before.
struct Link<'a> {
    first: &'a Exception,
    last: &'a Exception,
    count: u64,
}

pub fn triple_fault(machine: &Snapshot, history: &History) -> String {
    let mut report =
        "a triple fault: the CPU could not deliver an exception, and reset the machine.\n"
            .to_owned();
    let chain = chain(machine, history);
    report += &tell_chain(machine, history, &chain);
    if let Some(link) = chain.last() {
        let heading = format!("the CPU could not deliver {}, and gave up", link.last.short_name());
        let cause = unless_told(
            cause_or_registers(why_undeliverable(machine, link.last), link.last),
            &report,
        );
        report += &numbered(chain.len() + 1, &heading, &cause);
    }
    report
}

pub fn fault_loop(machine: &Snapshot, history: &History) -> String {
    let Some((fault, count)) = &history.repeating else { return String::new() };
    format!(
        "the kernel is in a loop: the same fault came {count} times, with the same registers. That happens when \
         a handler returns without removing the cause. If this loop is intended, use --timeout 0.\n{}",
        numbered(1, &heading(fault), &details(machine, history, fault))
    )
}

/// For a kernel that has ended the run with a failure.
pub fn failure(machine: &Snapshot, history: &History) -> String {
    let exception = last_exception(machine, history);
    // With no exception, it is probably in its panic handler, and the backtrace leads to the panic.
    if fault_in_hand(machine, history).is_some() || machine.backtrace(&machine.registers).len() < 2
    {
        return exception;
    }
    format!("\nIt stopped here:\n{}{exception}", indented(&present_position(machine)))
}

/// It is empty if no exception led to the present state.
fn last_exception(machine: &Snapshot, history: &History) -> String {
    let Some(last) = history.recent.back().map(|series| &series.last) else { return String::new() };
    if fault_in_hand(machine, history).is_some() {
        let chain = tell_chain(machine, history, &chain(machine, history));
        format!("\nIt was handling an exception:\n{chain}")
    } else if last.source == Source::Cpu && cause(machine, history, last).is_some() {
        let told = numbered(1, &heading(last), &details(machine, history, last));
        format!("\nThis was its last exception, which it may have handled:\n{told}")
    } else {
        String::new()
    }
}

/// For a kernel that has halted, or that is still running.
pub fn hang(machine: &Snapshot, history: &History) -> String {
    let cpu = &machine.registers;
    let doing = if cpu.is_halted { "is halted" } else { "is running" };
    let interrupts = if cpu.interrupts_on() { "on" } else { "off" };
    let report = format!("\nThe CPU {doing} in ring {}, with interrupts {interrupts}:\n", cpu.ring);
    let mut lines = present_position(machine);
    // Then the exception is the cause.
    if fault_in_hand(machine, history).is_none() {
        let unknown = "ringside can't tell. It finds nothing wrong with the interrupt controllers, so the kernel \
            may be idle, slow, or in a loop of its own";
        lines += &labelled("cause", &hang::cause(machine, history).unwrap_or(unknown.into()));
    }
    report + &indented(&lines) + &last_exception(machine, history)
}

/// The exception whose handler is running, if any.
fn fault_in_hand<'a>(machine: &Snapshot, history: &'a History) -> Option<&'a Exception> {
    let last = &history.recent.back()?.last;
    (last.vector < 32 && is_being_handled(machine, last, &machine.registers)).then_some(last)
}

/// What the exception is, where it came, and why, as lines that each have a label.
pub fn explain(machine: &Snapshot, history: &History, exception: &Exception) -> String {
    format!("{}\n{}", heading(exception), details(machine, history, exception))
}

/// None if the machine's state does not show it.
pub fn cause(machine: &Snapshot, history: &History, exception: &Exception) -> Option<String> {
    let cpu = &exception.registers;
    match exception.source {
        Source::Device if exception.vector < 32 => Some(format!(
            "vector {} came from a device, so it is not a real exception. The BIOS leaves the PIC's interrupts on \
             vectors 8 to 15, among the CPU's exceptions. Remap the PIC, or mask it, before turning interrupts on",
            exception.vector
        )),
        Source::Device | Source::Instruction => None,
        Source::Cpu
            if let Some(before) = history.before(exception)
                && is_failed_delivery(machine, before, exception) =>
        {
            why_undeliverable(machine, before)
        }
        Source::Cpu if !cpu.is_long_mode() && exception.vector != 0 => None,
        Source::Cpu if let Some(cause) = protection::not_64_bit(machine, exception) => Some(cause),
        Source::Cpu if exception.vector == 14 => page_fault::cause(machine, history, exception),
        Source::Cpu => protection::cause(machine, exception),
    }
}

/// The last exception, and those before it that led to it.
fn chain<'a>(machine: &Snapshot, history: &'a History) -> Vec<Link<'a>> {
    let mut chain: Vec<Link> = Vec::new();
    for series in history.recent.iter().rev() {
        if let Some(next) = chain.last()
            && !is_failed_delivery(machine, &series.last, next.first)
            && !is_being_handled(machine, &series.last, &next.first.registers)
        {
            break;
        }
        // If the stack did not grow, then the earlier ones were handled, and are no part of this.
        let is_recursion = series.last.registers.sp() < series.first.registers.sp();
        let (first, count) =
            if is_recursion { (&series.first, series.count) } else { (&series.last, 1) };
        chain.push(Link { first, last: &series.last, count });
    }
    chain.reverse();
    chain
}

/// A delivery that fails changes no register, so the next exception is at the same place.
fn is_failed_delivery(machine: &Snapshot, exception: &Exception, next: &Exception) -> bool {
    let (before, after) = (&exception.registers, &next.registers);
    (before.pc, before.general, next.source) == (after.pc, after.general, Source::Cpu)
        && (next.vector == 8
            || !before.is_long_mode()
            || why_undeliverable(machine, exception).is_some())
}

/// Is the frame that the CPU pushed still on the stack that is in use at a `later` time?
fn is_being_handled(machine: &Snapshot, exception: &Exception, later: &Registers) -> bool {
    let cpu = &exception.registers;
    machine.frame_for(cpu, exception.vector).is_some_and(|frame| {
        // After `int`, the frame has the address of the next instruction.
        let has_its_pc = machine.word(later, frame).is_some_and(|pc| pc.wrapping_sub(cpu.pc) <= 2);
        later.ring == 0 && frame.wrapping_sub(later.sp()) < DEEPEST_HANDLER && has_its_pc
    })
}

fn tell_chain(machine: &Snapshot, history: &History, chain: &[Link]) -> String {
    let (mut text, mut before): (String, Option<&Exception>) = (String::new(), None);
    for (index, link) in chain.iter().enumerate() {
        let (mut title, lines) = match before {
            Some(before) if is_failed_delivery(machine, before, link.first) => {
                let (name, other) = (link.first.name(), before.short_name());
                let cause = unless_told(
                    cause_or_registers(why_undeliverable(machine, before), before),
                    &text,
                );
                let title = format!("{name}, because the CPU could not deliver {other}");
                (title, error_code(link.first) + &cause)
            }
            Some(before) => (
                format!("{}, in the handler of {}", heading(link.first), before.short_name()),
                details(machine, history, link.first),
            ),
            None => (heading(link.first), details(machine, history, link.first)),
        };
        if link.count > 1 {
            title += &format!(", {} times, each inside the one before", link.count);
        }
        text += &numbered(index + 1, &title, &lines);
        before = Some(link.last);
    }
    text
}

fn unless_told(lines: String, so_far: &str) -> String {
    if so_far.contains(&indented(&lines)) { labelled("cause", "the same as above") } else { lines }
}

fn heading(exception: &Exception) -> String {
    format!("{} in ring {}", exception.name(), exception.registers.ring)
}

fn details(machine: &Snapshot, history: &History, exception: &Exception) -> String {
    let lines = position(machine, &exception.registers) + &error_code(exception);
    match cause(machine, history, exception) {
        None if exception.source != Source::Cpu => lines,
        cause => lines + &cause_or_registers(cause, exception),
    }
}

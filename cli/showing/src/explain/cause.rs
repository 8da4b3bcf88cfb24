//! Which rule an instruction broke, in plain words.

use abi::trace::{Access, Cause, Entry, Event, NoPage};

use super::places::mapping;
use running::crossing::Crossing;

const NEAR_NULL: u64 = 0x10000;

/// `fault` is the crossing's own entry, or one from a user copy inside it.
pub fn of(crossing: &Crossing, fault: &Entry) -> String {
    let cpu = crossing.machine();
    let Cause::PageFault { address, access } = fault.cause else { return (cpu.cause)(fault) };
    let (is_kernels, mode) = (address >= cpu.linux.upper_half, cpu.words.user_mode);
    let (verb, needed) = match access {
        Access::Execute => ("run code at", b'x'),
        Access::Write => ("write to", b'w'),
        Access::Read => ("read", b'r'),
    };
    let rule = match crossing.region_at(address) {
        None if is_kernels && (cpu.is_page_present)(fault) => {
            format!("which is the kernel's: the page is mapped, but not for {mode}")
        }
        None if is_kernels => format!(
            "which is in the kernel's half of memory, where no page is mapped while {mode} runs"
        ),
        None if address < NEAR_NULL => {
            "where nothing is ever mapped: a null pointer, or a small offset from one".into()
        }
        None => unmapped(crossing, address),
        Some(region) if region.rights.contains(&needed) => {
            format!("in {}, but {}", mapping(region), why_no_page(crossing))
        }
        Some(region) => format!("in {}, which does not allow that", mapping(region)),
    };
    format!("it tried to {verb} {address:#x}, {rule}")
}

fn why_no_page(crossing: &Crossing) -> String {
    let why = crossing.events().rev().find_map(|event| match event {
        Event::NoPage(why) => Some(*why),
        _ => None,
    });
    match why {
        Some(NoPage::PastTheEnd) => "the file ends before that page".into(),
        Some(NoPage::DiskIsFull) => "the disk is full, so the page can't be given a block".into(),
        Some(NoPage::FilesFillMemory) => {
            "files in memory have no space left to grow; --memory gives more".into()
        }
        Some(NoPage::OutOfMemory) => "memory ran out".into(),
        Some(NoPage::Failed(errno)) => {
            format!("the page could not be read or written: {}", errno.describe().1)
        }
        None => "the kernel supplied no page, and did not say why".into(),
    }
}

fn unmapped(crossing: &Crossing, address: u64) -> String {
    let below = crossing.regions.range(..address).next_back().map(|(_, region)| region);
    let above = crossing.regions.range(address..).next().map(|(_, region)| region);
    match (below, above) {
        (_, Some(above))
            if above.label == b"[stack]" && address.abs_diff(crossing.entry.sp) < NEAR_NULL =>
        {
            format!("below {}, which may grow no further: the stack overflowed", mapping(above))
        }
        (Some(below), _) if address - below.range.end < NEAR_NULL => format!(
            "which is in no mapping, {} bytes past the end of {}",
            address - below.range.end,
            mapping(below)
        ),
        _ => "which is in no mapping".into(),
    }
}

//! All that the page shows of one crossing, once it is chosen.

use abi::trace::{Region, Registers};
use serde_json::{Value, json};
use std::collections::BTreeSet;

use crate::explain::{Explainer, Step, places};
use crate::{source, strace::Call};
use running::crossing::{Crossing, Kernel, Way};

/// How many mappings are shown on each side of the pointer.
const NEIGHBOURS: usize = 6;

/// The files that its steps point into are added to `sources`.
pub fn of(
    explainer: &mut Explainer,
    kernel: &Kernel,
    crossing: &Crossing,
    sources: &mut BTreeSet<String>,
) -> Value {
    let (cpu, steps) = (crossing.machine(), explainer.steps(kernel, crossing));
    sources.extend(steps.iter().filter_map(|step| Some(step.source.as_ref()?.file.clone())));
    let step = |Step { actor, text, source }: &Step| {
        let span = source
            .as_ref()
            .map(|span| (source::short_name(&span.file), span.lines.start, span.lines.end));
        json!([*actor as u8, actor.name(cpu), text, span])
    };
    let values = |registers: &Registers| {
        Vec::from_iter((cpu.registers)(registers).iter().map(|(_, value)| hex(*value))).join(" ")
    };
    let pointer = pointer(kernel, crossing, explainer);
    json!({
        "steps": Vec::from_iter(steps.iter().map(step)),
        "names": Vec::from_iter((cpu.registers)(&crossing.entry.registers).iter().map(|(name, _)| *name)).join(" "),
        "before": values(&crossing.entry.registers),
        "after": crossing.way_back().map(|back| values(&back.registers)),
        "stacks": (cpu.stacks)(&crossing.entry),
        "upperHalf": hex(cpu.linux.upper_half),
        "pointer": [pointer.0, hex(pointer.1)],
        "regions": regions_near(crossing, pointer.1),
    })
}

/// JavaScript's numbers hold only 53 bits.
fn hex(value: u64) -> String {
    format!("{value:x}")
}

/// The address that the crossing is about, and what to call it.
fn pointer(kernel: &Kernel, crossing: &Crossing, explainer: &Explainer) -> (&'static str, u64) {
    if let Some(address) = crossing.fault_address() {
        return ("the fault", address);
    }
    if crossing.way() == Way::SystemCall {
        let call = Call::new(kernel, crossing, explainer.style);
        if let Some((_, value)) = call
            .kinds
            .iter()
            .zip(call.values)
            .find(|(kind, value)| kind.is_pointer() && *value != 0)
        {
            return ("the pointer", value);
        }
    }
    (crossing.machine().words.pc, crossing.entry.pc)
}

/// From low addresses to high, with `null` where some are left out.
fn regions_near(crossing: &Crossing, address: u64) -> Vec<Value> {
    let show = |(_, region): (_, &Region)| {
        json!([
            hex(region.range.start),
            hex(region.range.end),
            String::from_utf8_lossy(&region.rights),
            places::label(region)
        ])
    };
    let mut below: Vec<Value> =
        crossing.regions.range(..address).rev().take(NEIGHBOURS + 1).map(show).collect();
    let mut above: Vec<Value> =
        crossing.regions.range(address..).take(NEIGHBOURS + 1).map(show).collect();
    for side in [&mut below, &mut above] {
        if let Some(last) = side.get_mut(NEIGHBOURS) {
            *last = Value::Null;
        }
    }
    below.into_iter().rev().chain(above).collect()
}

//! The benchmark's figures, as tables or as JSON.

use abi::Arch;
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::env::consts::{ARCH, OS};

use super::{Column, Figure};
use running::style::{WIDE, duration, wrap};

type Rows<'a> = &'a [(&'a str, &'a str)];

fn machine(arch: Arch) -> Result<String> {
    let guest = running::cpu::named(arch);
    Ok(format!(
        "{} in QEMU {} in software emulation, on {ARCH} {OS}",
        guest.name,
        boot::qemu::check_version(guest.arch)?
    ))
}

pub fn json(arch: Arch, rows: Rows, columns: &[Column], outside: &[(&str, f64)]) -> Result<String> {
    let column = |column: &Column| {
        let row = |(name, _): &(&str, &str)| {
            let (time, function) = (column.times.get(*name), column.times.get("function"));
            let figures = json!({
                "nanoseconds": time.map(|time| json!({"median": time.median, "least": time.least, "most": time.most})),
                "system_share": time.and_then(|time| time.system_share),
                "function_calls": time.zip(function).map(|(time, function)| time.median / function.median),
                "instructions": column.counts.get(*name).map(|count| count.least.round()),
            });
            ((*name).to_owned(), figures)
        };
        json!({"system": column.system, "pti": column.pti, "emulated": column.system != "host", "rows": rows.iter().map(row).collect::<Map<String, Value>>()})
    };
    let outside: Map<String, Value> =
        outside.iter().map(|(what, seconds)| ((*what).into(), json!(seconds))).collect();
    let columns: Vec<Value> = columns.iter().map(column).collect();
    Ok(serde_json::to_string_pretty(
        &json!({"machine": machine(arch)?, "columns": columns, "outside_seconds": outside}),
    )?)
}

pub fn tables(
    arch: Arch,
    rows: Rows,
    columns: &[Column],
    outside: &[(&str, f64)],
) -> Result<String> {
    let mut text = String::new();
    let has_pti = arch == Arch::X86_64;
    for (pti, title) in [(false, if has_pti { "Without PTI" } else { "ARM64" }), (true, "With PTI")]
    {
        let columns: Vec<&Column> = columns.iter().filter(|column| column.pti == pti).collect();
        if let [ours, others @ ..] = &columns[..] {
            text += &line(title, None, ours, others);
            text.extend(rows.iter().map(|(name, label)| line(label, Some(name), ours, others)));
            text += "\n";
        }
    }
    text.extend(outside.iter().map(|(what, seconds)| format!("{what:<32}{seconds:7.2} s\n")));
    text += if outside.is_empty() { "" } else { "\n" };
    Ok(text + &wrap(&note(arch, rows, columns)?, WIDE, "", ""))
}

/// How to read those columns that there are.
fn note(arch: Arch, rows: Rows, columns: &[Column]) -> Result<String> {
    let mut note = format!(
        "Every time but the host's is emulation ({}), so compare times only within one run.",
        machine(arch)?
    );
    let is_timed = columns.iter().any(|column| !column.times.is_empty());
    if is_timed {
        note += " A time is the median of five batches, and the spread is half their range. x call is the time over a function \
                 call's, which the bar shows on a log scale; sys is the share spent in the kernel, and the rest is user time.";
    }
    if is_timed && columns.iter().any(|column| column.pti) {
        note += " ringside does not use PCID, so with PTI each crossing empties the TLB, which is slow to fill under emulation.";
    }
    if !rows.is_empty() {
        note += " Instructions are QEMU's count, with the loop's own few, and x86's `rep` counts once for each repeat. \
                 Rows that sync wait for the host's disk, so they vary.";
    }
    if is_timed && columns.iter().any(|column| column.system == "Linux") {
        note += " Linux has the ext3 rows only if its modules are in ../lib/modules, seen from its file.";
    }
    Ok(note)
}

/// With no row, the headings.
fn line(label: &str, row: Option<&str>, ours: &Column, others: &[&Column]) -> String {
    let cell = |heading: &str,
                width: usize,
                figures: &super::Figures,
                show: &dyn Fn(&Figure) -> String| match row {
        _ if figures.is_empty() => String::new(),
        None => format!(" {heading:>width$}"),
        Some(row) => format!(" {:>width$}", figures.get(row).map_or("-".into(), show)),
    };
    let ratio = |figure: &Figure| figure.median / ours.times["function"].median;
    let mut text = format!("{label:<20}");
    text += &cell("time", 9, &ours.times, &|figure| duration(figure.median));
    text += &cell("spread", 6, &ours.times, &|figure| {
        format!("±{:.0}%", 50.0 * (figure.most - figure.least) / figure.median)
    });
    text += &cell("x call", 10, &ours.times, &|figure| grouped(ratio(figure)));
    text += &cell("", 16, &ours.times, &|figure| {
        format!("{:<16}", "█".repeat((2.0 * ratio(figure).log10() + 1.0).clamp(1.0, 16.0) as usize))
    });
    text += &cell("sys", 4, &ours.times, &|figure| {
        figure.system_share.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share))
    });
    text += &cell("instructions", 13, &ours.counts, &|figure| grouped(figure.least));
    for other in others {
        text += " |";
        text += &cell(other.system, 9, &other.times, &|figure| duration(figure.median));
        text += &cell(
            if other.times.is_empty() { other.system } else { "instructions" },
            13,
            &other.counts,
            &|figure| grouped(figure.least),
        );
    }
    text + "\n"
}

/// With commas between the thousands.
pub fn grouped(value: f64) -> String {
    let digits = format!("{value:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

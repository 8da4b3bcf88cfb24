//! Costs, in counted instructions. No test looks at a time.

use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;

use crate::support::*;

fn counts(words: &[&str]) -> BTreeMap<String, f64> {
    let report: Value = serde_json::from_str(
        &run(&[&["bench", "--icount", "--json"], words].concat()).succeeded().stdout,
    )
    .unwrap();
    let mut counts = BTreeMap::new();
    for column in report["columns"].as_array().unwrap() {
        for (name, row) in column["rows"].as_object().unwrap() {
            counts.insert(
                format!("{name}{}", if column["pti"] == true { " --pti" } else { "" }),
                row["instructions"].as_f64().unwrap(),
            );
        }
    }
    counts
}

#[test]
fn no_count_rises_by_more_than_a_tenth() {
    let (path, mut now) = (project("tests/instruction-counts.json"), counts(&[]));
    now.extend(
        counts(&["--arch", "arm64"])
            .into_iter()
            .map(|(name, count)| (name + " --arch arm64", count)),
    );
    // That one counts the wait for the host's disk.
    now.retain(|name, _| !name.starts_with("log-fsynced"));
    if std::env::var_os("RINGSIDE_UPDATE").is_some() {
        fs::write(&path, serde_json::to_string_pretty(&now).unwrap() + "\n").unwrap();
    }
    let recorded: BTreeMap<String, f64> =
        serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    assert!(now.keys().eq(recorded.keys()));
    for (name, count) in now {
        assert!(
            count <= 1.1 * recorded[&name],
            "{name} takes {count} instructions, up from {}",
            recorded[&name]
        );
    }
}

#[test]
fn ten_times_the_load_costs_little_more() {
    let counts = counts(&["growth"]);
    for (row, load) in [
        ("pipe", 100),
        ("page-fault", 1000),
        ("mmap", 1000),
        ("open", 1000),
        ("open-close", 400),
        ("thread", 300),
    ] {
        let (usual, tenfold) =
            (counts[&format!("{row}@{load}")], counts[&format!("{row}@{load}0")]);
        assert!(tenfold < 1.35 * usual, "{row}: {usual} and then {tenfold}");
    }
}

#[test]
fn the_table_says_what_was_emulated() {
    run(&["bench", "getppid"])
        .succeeded()
        .said("Without PTI")
        .said("With PTI")
        .said("a function call")
        .said("█")
        .said("is emulation (x86-64 in QEMU");
    run(&["bench", "nonsense"]).exited(125).said("no row called");
    run(&["bench", "--linux", "missing"]).exited(125).said("cannot read the Linux kernel");
}

//! `-c`: strace's table, and then what strace can't count.

use abi::errno::Errno;
use abi::trace::{Event, Outcome, Record};
use std::collections::BTreeMap;
use std::fmt::Write;

use running::cpu;
use running::crossing::{Kernel, Tracker, Way};
use showing::strace::{Call, Style, selection::Selection};

const RULE: &str = "------ ----------- ----------- --------- --------- ----------------";
const READS: [&str; 4] = ["read", "pread64", "readv", "preadv"];
const WRITES: [&str; 4] = ["write", "pwrite64", "writev", "pwritev"];

#[derive(Clone, Copy, Default)]
struct Row {
    nanos: u64,
    calls: u64,
    errors: u64,
    /// The sum of its results, which for a read or a write is bytes.
    total: u64,
}

#[derive(Default)]
pub struct Summary {
    rows: BTreeMap<u32, Row>,
    /// Exceptions and then interrupts, by their two names.
    others: BTreeMap<(bool, (&'static str, &'static str)), u64>,
    switches: u64,
    user_nanos: u64,
    system_nanos: u64,
}

impl Summary {
    pub fn feed(&mut self, selection: &Selection, tracker: &Tracker, record: &Record) {
        match &record.event {
            _ if !selection.follows(record.tid) => {}
            Event::Result(outcome) => {
                let is_on_path = |crossing| {
                    selection.wants_call(&Call::new(&tracker.kernel, crossing, Style::default()))
                };
                if selection.paths.is_empty() || tracker.current(record.tid).is_some_and(is_on_path)
                {
                    self.count(outcome, selection.only_failed);
                }
            }
            Event::Enter(entry) if Way::of(entry) != Way::SystemCall => {
                *self
                    .others
                    .entry((Way::of(entry) == Way::Interrupt, cpu::trap_name(entry)))
                    .or_default() += 1
            }
            Event::Switch { .. } if record.tid > 1 => self.switches += 1,
            Event::Exit { user_nanos, system_nanos, .. } => {
                self.user_nanos += user_nanos;
                self.system_nanos += system_nanos;
            }
            _ => {}
        }
    }

    /// Like strace, this leaves out a call that never returns.
    fn count(&mut self, outcome: &Outcome, only_failed: bool) {
        let Some(result) = outcome.result else { return };
        let failed = Errno::from_register(result).is_some();
        if failed || !only_failed {
            let row = self.rows.entry(outcome.number).or_default();
            row.add(Row {
                nanos: outcome.nanos,
                calls: 1,
                errors: failed as u64,
                total: if failed { 0 } else { result },
            });
        }
    }

    pub fn report(&self, selection: &Selection, kernel: &Kernel) -> String {
        let named = self
            .rows
            .iter()
            .map(|(number, row)| (kernel.call_name(*number), kernel.calls.get(number), *row));
        let wanted = named.filter(|(name, call, _)| {
            selection.wants_name(name, call.map_or(&[], |call| &call.arguments))
        });
        let mut rows: Vec<(String, Row)> = wanted.map(|(name, _, row)| (name, row)).collect();
        rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.nanos));

        let all = sum(&rows, |_| true);
        let mut text =
            format!("% time     seconds  usecs/call     calls    errors syscall\n{RULE}\n");
        text.extend(rows.iter().map(|(name, row)| row.line(name, all.nanos)));
        text += &format!("{RULE}\n{}\n", all.line("total", all.nanos));

        text += "    count other way in\n--------- ----------------\n";
        for ((is_interrupt, (short, long)), count) in &self.others {
            _ = match is_interrupt {
                true => writeln!(text, "{count:9} interrupt: {short}"),
                false if short == long => writeln!(text, "{count:9} exception: {long}"),
                false => writeln!(text, "{count:9} exception: {short} {long}"),
            };
        }
        _ = writeln!(text, "\ncontext switches: {}", self.switches);
        for (what, names) in [("read", READS), ("write", WRITES)] {
            let Row { calls, errors, total, .. } = sum(&rows, |name| names.contains(&name));
            if let count @ 1.. = calls - errors {
                _ = writeln!(
                    text,
                    "bytes per {what}: {:.1} ({total} bytes in {count} calls)",
                    total as f64 / count as f64
                );
            }
        }
        let (user, system) = (self.user_nanos as f64 / 1e9, self.system_nanos as f64 / 1e9);
        if user + system > 0.0 {
            let share = 100.0 * system / (user + system);
            _ = writeln!(
                text,
                "system time: {share:.0}% ({system:.6} s, with the tracing itself, against {user:.6} s of user time)"
            );
        }
        text
    }
}

fn sum(rows: &[(String, Row)], wanted: impl Fn(&str) -> bool) -> Row {
    let mut all = Row::default();
    rows.iter().filter(|(name, _)| wanted(name)).for_each(|(_, row)| all.add(*row));
    all
}

impl Row {
    fn add(&mut self, other: Row) {
        self.nanos += other.nanos;
        self.calls += other.calls;
        self.errors += other.errors;
        self.total = self.total.wrapping_add(other.total);
    }

    fn line(&self, name: &str, all_nanos: u64) -> String {
        let (share, seconds) =
            (100.0 * self.nanos as f64 / all_nanos.max(1) as f64, self.nanos as f64 / 1e9);
        let errors = if self.errors == 0 { String::new() } else { self.errors.to_string() };
        format!(
            "{share:6.2} {seconds:11.6} {:11} {:9} {errors:>9} {name}\n",
            self.nanos / self.calls.max(1) / 1000,
            self.calls
        )
    }
}

//! What the timeline and the list need of every crossing. data.js reads it.

use serde::Serialize;

use crate::strace::{Call, Style, headline};
use running::cpu;
use running::crossing::{Crossing, Kernel, Way};

const IS_ROUTINE: u8 = 1;
const RETURNS: u8 = 2;
const IS_UNLISTED: u8 = 4;
const IS_FATAL: u8 = 8;

/// A tuple, since names would be most of a large page: the thread, the way in, the start, the length, the name,
/// the line, flags, the waits, and the names of its files.
#[derive(Serialize)]
pub struct Row(i32, u8, u64, u64, pub String, String, u8, Vec<Wait>, String);

/// From, until, whether it was blocked, and when, in which thread and by what it was woken.
type Wait = (u64, Option<u64>, bool, Option<(u64, i32, String)>);

impl Row {
    /// One that the user did not choose is still drawn, or its thread would seem to be running.
    pub fn new(kernel: &Kernel, crossing: &Crossing, style: Style, is_listed: bool) -> Row {
        let (name, line) = match crossing.call() {
            _ if is_listed => headline(kernel, crossing, style),
            Some((number, _)) => (kernel.call_name(number as u32), String::new()),
            None => (cpu::trap_name(&crossing.entry).0.into(), String::new()),
        };
        let flag = |is_so: bool, flag: u8| if is_so { flag } else { 0 };
        let flags = flag(crossing.is_routine(), IS_ROUTINE)
            | flag(crossing.way_back().is_some(), RETURNS)
            | flag(!is_listed, IS_UNLISTED)
            | flag(crossing.fatal_signal().is_some(), IS_FATAL);
        let waits = crossing.waits().into_iter().map(|wait| {
            (
                wait.from,
                wait.until,
                wait.is_blocked,
                wait.wake.map(|wake| (wake.time, wake.tid, wake.by.clone())),
            )
        });
        let has_files =
            is_listed && crossing.way() == Way::SystemCall && !crossing.entry.seen.files.is_empty();
        let files = if has_files {
            Call::new(kernel, crossing, style).paths().join(&b' ')
        } else {
            Vec::new()
        };
        let (way, length) = (crossing.way() as u8, crossing.end().saturating_sub(crossing.start));
        Row(
            crossing.tid,
            way,
            crossing.start,
            length,
            name,
            line,
            flags,
            waits.collect(),
            String::from_utf8_lossy(&files).into(),
        )
    }
}

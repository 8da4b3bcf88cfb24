//! The trace as lines of text. strace's lines are as strace prints them; ours start with `***`.

use abi::trace::{Cause, Entry, Event, IDLE, Record};
use std::collections::{HashMap, HashSet};

use super::selection::{Selection, Verdict};
use super::{Call, Style, other_ways, signals};
use running::cpu;
use running::crossing::{Tracker, Way};

/// A call's line is interrupted rather than hold back more than this.
const MOST_HELD: usize = 1000;

#[derive(Default)]
pub struct Printer {
    pub selection: Selection,
    pub style: Style,
    pub show_times: bool,
    /// strace marks threads one way in a file, and another on stderr.
    pub is_for_file: bool,
    /// A lesson wants whole lines only, and none about exits or about signals that do nothing.
    pub is_for_lesson: bool,
    pub text: String,

    /// The call whose line has not been ended, and the lines of what has happened inside it.
    open_line: Option<OpenLine>,
    /// Threads whose call's line was ended with `<unfinished ...>`.
    unfinished: HashSet<i32>,
    /// Exceptions, until the kernel's answer is known.
    unanswered: HashMap<i32, Entry>,
    /// Signals to report when the thread's call has ended.
    waiting: HashMap<i32, Vec<String>>,
    in_call: HashSet<i32>,
    alive: HashSet<i32>,
    folded: [u64; 2],
}

struct OpenLine {
    tid: i32,
    head: String,
    /// The head goes out early if the call sleeps, so that a reader sees what it is waiting in.
    is_written: bool,
    held: Vec<String>,
}

impl Printer {
    pub fn new(selection: Selection, style: Style) -> Printer {
        Printer { selection, style, ..Printer::default() }
    }

    /// Call it after the tracker has had the record.
    pub fn feed(&mut self, tracker: &Tracker, record: &Record) {
        let tid = record.tid;
        match &record.event {
            &Event::Switch { to, preempted, old_table, new_table } => self.switch(
                tid,
                to,
                other_ways::switch(
                    tracker.kernel.machine(),
                    tid,
                    to,
                    preempted,
                    old_table,
                    new_table,
                ),
            ),
            Event::SignalSpent { tid, info }
                if self.selection.follows(*tid) && !self.is_for_lesson =>
            {
                self.waiting.entry(*tid).or_default().push(signals::delivery_line(info));
                self.report_waiting(*tid);
            }
            Event::Exit { pid, is_last, wait_status, .. } => {
                self.answer(tid, &record.event);
                // A process's first thread is reported last, with the status of the whole.
                if tid != *pid || self.is_for_lesson {
                    self.exit(tid, *wait_status);
                }
                if *is_last {
                    self.exit(*pid, *wait_status);
                }
            }
            _ if !self.selection.follows(tid) => {}
            Event::Enter(entry) => self.enter(tracker, tid, entry),
            Event::Result(_) => self.end_call(tracker, record),
            Event::FaultResolved(_) | Event::Fixup { .. } | Event::Emulated => {
                self.answer(tid, &record.event)
            }
            Event::Signal { info, handler } => {
                self.answer(tid, &record.event);
                if !self.is_for_lesson || *handler != 0 {
                    self.line(tid, &signals::delivery_line(info));
                }
            }
            _ => {}
        }
    }

    fn exit(&mut self, tid: i32, wait_status: u32) {
        if self.selection.follows(tid) && !self.is_for_lesson {
            self.line(tid, &signals::exit_line(wait_status));
        }
        self.alive.remove(&tid);
    }

    fn enter(&mut self, tracker: &Tracker, tid: i32, entry: &Entry) {
        self.alive.extend((tid != IDLE).then_some(tid));
        match Way::of(entry) {
            _ if let Cause::Step { last } = entry.cause => {
                self.other(tid, "schedule", false, || other_ways::step(entry, last))
            }
            Way::Exception => _ = self.unanswered.insert(tid, entry.clone()),
            Way::Interrupt if self.is_for_lesson && cpu::trap_name(entry).0 == "disk" => {}
            Way::Interrupt => {
                self.other(tid, "irq", entry.cause == Cause::Timer, || other_ways::interrupt(entry))
            }
            Way::SystemCall => {
                self.in_call.insert(tid);
                let call = tracker
                    .current(tid)
                    .map(|crossing| Call::new(&tracker.kernel, crossing, self.style));
                if let Some(call) = call.filter(|call| self.selection.wants_call(call)) {
                    self.interrupt_open_line();
                    self.open_line = Some(OpenLine {
                        tid,
                        head: self.prefix(tid) + &call.head(),
                        is_written: false,
                        held: Vec::new(),
                    });
                }
            }
        }
    }

    fn end_call(&mut self, tracker: &Tracker, record: &Record) {
        let tid = record.tid;
        self.in_call.remove(&tid);
        if let Some(crossing) = tracker.current(tid) {
            let call = Call::new(&tracker.kernel, crossing, self.style);
            let took = record.time.saturating_sub(crossing.start) / 1000;
            let time = if self.show_times && crossing.result().is_some() {
                format!(" <{}.{:06}>", took / 1_000_000, took % 1_000_000)
            } else {
                String::new()
            };

            if let Some(open) = self.open_line.take_if(|open| open.tid == tid) {
                let line = call.with_result(open.head.clone() + &call.tail());
                self.text += &line[if open.is_written { open.head.len() } else { 0 }..];
                self.text += &(time + "\n" + &open.held.concat());
            } else if self.selection.wants_call(&call) {
                self.interrupt_open_line();
                let start = if self.unfinished.remove(&tid) {
                    format!("<... {} resumed>", call.name)
                } else {
                    call.head()
                };
                self.text +=
                    &(call.with_result(self.prefix(tid) + &start + &call.tail()) + &time + "\n");
            }
        }
        self.report_waiting(tid);
    }

    fn report_waiting(&mut self, tid: i32) {
        if !self.in_call.contains(&tid) {
            for line in self.waiting.remove(&tid).unwrap_or_default() {
                self.line(tid, &line);
            }
        }
    }

    fn answer(&mut self, tid: i32, answer: &Event) {
        if let Some(entry) = self.unanswered.remove(&tid) {
            self.other(tid, "fault", matches!(answer, Event::FaultResolved(_)), || {
                other_ways::exception(&entry, Some(answer))
            });
        }
    }

    fn switch(&mut self, from: i32, to: i32, text: String) {
        if let Some(tid) = [from, to].into_iter().find(|tid| self.alive.contains(tid)) {
            self.other(tid, "switch", false, || text);
        }
        if let Some(open) = self
            .open_line
            .as_mut()
            .filter(|open| to == IDLE && !open.is_written && !self.is_for_lesson)
        {
            open.is_written = true;
            self.text += &open.head;
        }
    }

    fn other(&mut self, tid: i32, way: &str, is_routine: bool, describe: impl FnOnce() -> String) {
        match self.selection.verdict(way, is_routine) {
            Verdict::Hide => {}
            Verdict::Fold => self.folded[(way == "irq") as usize] += 1,
            Verdict::Show => {
                let (prefix, text) = (self.prefix(tid), format!("*** {way}: {}", describe()));
                match self
                    .open_line
                    .as_mut()
                    .filter(|open| (open.tid == tid || tid == IDLE) && open.held.len() < MOST_HELD)
                {
                    Some(open) => open.held.push(format!("{prefix}  {text}\n")),
                    None => self.line(tid, &text),
                }
            }
        }
    }

    fn line(&mut self, tid: i32, text: &str) {
        self.interrupt_open_line();
        self.text += &format!("{}{text}\n", self.prefix(tid));
    }

    pub fn interrupt_open_line(&mut self) {
        if let Some(open) = self.open_line.take() {
            self.text += if open.is_written { "" } else { &open.head };
            self.text += " <unfinished ...>\n";
            self.text += &open.held.concat();
            self.unfinished.insert(open.tid);
        }
    }

    fn prefix(&self, tid: i32) -> String {
        match self.selection.follow {
            true if self.is_for_file => format!("{tid:<5} "),
            true if self.alive.len() > 1 && tid != IDLE => format!("[pid {tid:5}] "),
            _ => String::new(),
        }
    }

    pub fn finish(&mut self) {
        self.interrupt_open_line();
        if let [faults, ticks] = self.folded
            && faults + ticks > 0
        {
            self.text += &format!(
                "*** folded: {faults} routine page faults and {ticks} timer ticks (-e trace=%fault,%irq shows them)\n"
            );
        }
    }
}

//! Says why a run does not end: who waits for what, at which line, and who could end the wait.

mod descriptors;
mod locks;

use abi::snapshot::{Descriptor, Process, Snapshot, Thread, Wait};
use abi::trace::{Cause, Event, Record};
use boot::Ending;
use linux_raw_sys::general::{SIGINT, SIGQUIT, SIGTERM, WCONTINUED, WEXITED, WSTOPPED};
use std::collections::BTreeMap;
use std::mem;

use crate::explain::places::{self, OwnLine, Places};
use running::crossing::{Regions, Tracker};
use running::style;

const MOST_LISTED: usize = 4;

/// Gathers the kernel's snapshots.
#[derive(Default)]
pub struct Hangs {
    coming: World,
    /// From when the host last asked for the run to end. The program may not have let it.
    on_request: Option<Report>,
    /// From when it was last stuck.
    told: Option<Report>,
}

#[derive(Clone)]
pub struct Report {
    heading: &'static str,
    body: String,
}

#[derive(Default)]
struct World {
    processes: BTreeMap<i32, Process>,
    descriptors: Vec<Descriptor>,
    threads: Vec<Thread>,
    /// By thread id.
    waits: BTreeMap<i32, Wait>,
}

/// One thread, as it is looked at.
struct Waiter<'a> {
    world: &'a World,
    thread: &'a Thread,
    call: String,
    arguments: [u64; 6],
    own_line: Option<OwnLine>,
}

impl Hangs {
    /// Call it after the tracker has had the record. Returns what should be said at once.
    pub fn feed(
        &mut self,
        record: &Record,
        tracker: &Tracker,
        places: &mut Places,
    ) -> Option<Report> {
        let Event::Snapshot(part) = &record.event else { return None };
        match Snapshot::clone(part) {
            Snapshot::Process(process) => _ = self.coming.processes.insert(process.pid, process),
            Snapshot::Descriptor(descriptor) => self.coming.descriptors.push(descriptor),
            Snapshot::Thread(thread) => self.coming.threads.push(*thread),
            Snapshot::Wait(wait) => {
                _ = self.coming.waits.insert(self.coming.threads.last()?.tid, wait)
            }
            Snapshot::End { is_stuck, threads_left_out } => {
                let mut body = mem::take(&mut self.coming).describe(tracker, places);
                body.extend(
                    (threads_left_out > 0)
                        .then(|| format!("  and there are {threads_left_out} more threads\n")),
                );
                let is_news =
                    !body.is_empty() && self.told.as_ref().is_none_or(|told| told.body != body);
                if !is_stuck {
                    self.on_request =
                        is_news.then_some(Report { heading: "when the run was ended:", body });
                } else if is_news {
                    self.told = Some(Report {
                        heading: "every thread is blocked, and only a signal from outside can wake one:",
                        body,
                    });
                    return self.told.clone();
                }
            }
        }
        None
    }

    /// What is still to be said, once the run is over.
    pub fn at_the_end(&self, ending: Ending) -> Option<&Report> {
        self.on_request.as_ref().filter(|_| was_cut_short(ending))
    }

    /// Whether or not it has been said.
    pub fn last_word(&self, ending: Ending) -> Option<&Report> {
        self.at_the_end(ending).or(self.told.as_ref().filter(|_| was_cut_short(ending)))
    }
}

/// A shell reports Ctrl-C as an exit of its own.
fn was_cut_short(ending: Ending) -> bool {
    matches!(
        ending,
        Ending::TimedOut | Ending::Killed(SIGINT | SIGQUIT | SIGTERM) | Ending::Exited(130)
    )
}

impl Report {
    /// `first` goes before the heading, and `later` before each other line.
    pub fn text(&self, first: &str, later: &str) -> String {
        let lines = self
            .body
            .lines()
            .map(|line| style::wrap(line, style::WIDE, later, &format!("{later}    ")) + "\n");
        format!("{first}{}\n{}", self.heading, lines.collect::<String>())
    }
}

impl World {
    fn describe(&self, tracker: &Tracker, places: &mut Places) -> String {
        // Threads that do the same in the same place are told together.
        let (mut groups, mut holders) =
            (Vec::<(String, String, Vec<&Thread>)>::new(), BTreeMap::new());
        for thread in &self.threads {
            let regions = tracker.regions_of(thread.entry.space);
            // Any other may have finished its call, and then the result has taken the number's place.
            let is_held = matches!(self.waits.get(&thread.tid), Some(Wait::Tracer(_)));
            let is_in_call = thread.is_blocked && !self.is_stopped(thread) && !is_held;
            let (call, arguments) = match thread.entry.cause {
                Cause::Call { number, arguments } if is_in_call => {
                    (tracker.kernel.call_name(number as u32), arguments)
                }
                _ => (String::new(), [0; 6]),
            };
            let waiter = Waiter {
                world: self,
                thread,
                call,
                arguments,
                own_line: places.own_line(&regions, &thread.entry, &thread.stack),
            };
            let mut what = waiter.doing(&regions, places);
            let place = waiter.place(&regions, places);
            if waiter.has_time_limit() {
                what += ", with a time limit";
            } else if !waiter.was_forked_locked() {
                holders.extend(waiter.holder().map(|holder| (thread.tid, holder)));
            }
            match groups.iter_mut().find(|group| (&group.0, &group.1) == (&what, &place)) {
                Some(group) => group.2.push(thread),
                None => groups.push((what, place, vec![thread])),
            }
        }
        let mut text = locks::deadlocks(&holders);
        for (what, place, threads) in groups {
            let others: Vec<String> =
                threads[1..].iter().map(|thread| self.who(thread.pid, thread.tid)).collect();
            let also = if others.is_empty() {
                String::new()
            } else {
                format!("\n    likewise {}", list(others))
            };
            text += &format!(
                "  {} {what}\n    {place}{also}\n",
                self.who(threads[0].pid, threads[0].tid)
            );
        }
        text
    }

    fn is_stopped(&self, thread: &Thread) -> bool {
        self.processes.get(&thread.pid).is_some_and(|process| process.is_stopped)
    }

    fn who(&self, pid: i32, tid: i32) -> String {
        match self.processes.get(&pid) {
            Some(process) if process.threads == [pid] => self.process(pid),
            _ if self.processes.len() > 1 => format!("thread {tid} of {}", self.process(pid)),
            _ => format!("thread {tid}"),
        }
    }

    /// With its name, if they don't all have the same.
    fn process(&self, pid: i32) -> String {
        let differs =
            |process: &&Process| self.processes.values().any(|other| other.name != process.name);
        let name = self
            .processes
            .get(&pid)
            .filter(differs)
            .map(|process| format!(" ({})", process.name.escape_ascii()));
        format!("process {pid}{}", name.unwrap_or_default())
    }
}

impl Waiter<'_> {
    fn doing(&self, regions: &Regions, places: &mut Places) -> String {
        match (self.world.waits.get(&self.thread.tid), self.call.as_str()) {
            (Some(Wait::Tracer(pid)), _) => {
                format!("is stopped until its tracer, {}, lets it go on", self.world.process(*pid))
            }
            _ if self.world.is_stopped(self.thread) => {
                "is stopped by a signal, until it gets SIGCONT".into()
            }
            _ if !self.thread.is_blocked => "is not blocked: it spins, or is still at work".into(),
            (Some(Wait::File(file)), _) => self.file_wait(file),
            (Some(Wait::AnyOf { first, left_out }), _) => self.any_of(first, *left_out),
            (Some(Wait::PipeToOpen), _) => self.pipe_to_open(),
            (Some(Wait::Lock { path, is_flock, range, holders }), _) => {
                self.file_lock(path, *is_flock, range, holders)
            }
            (Some(Wait::Children { children, tracees, options }), _) => {
                self.children(children, tracees, *options)
            }
            (Some(Wait::HeldChild(pid)), _) => format!(
                "waits for its child, process {pid}, which has ended. Its tracer must wait for it first"
            ),
            (None, "futex") => self.lock(regions, places),
            (None, "nanosleep" | "clock_nanosleep") => "sleeps until its time is up".into(),
            (None, "restart_syscall") => {
                "goes on with a timed wait that a signal had interrupted".into()
            }
            (None, "pause" | "rt_sigsuspend" | "rt_sigtimedwait") => "waits for a signal".into(),
            (None, "vfork" | "clone") => "waits for its child to exec or exit".into(),
            (None, "") => "waits for the kernel".into(),
            (None, call) => format!("waits in {call}"),
        }
    }

    /// Milliseconds are negative for no limit, and a pointer is null.
    fn has_time_limit(&self) -> bool {
        match self.call.as_str() {
            "poll" => self.arguments[2] as i32 >= 0,
            "epoll_wait" | "epoll_pwait" => self.arguments[3] as i32 >= 0,
            "ppoll" | "rt_sigtimedwait" => self.arguments[2] != 0,
            "futex" => self.arguments[3] != 0,
            "select" | "pselect6" => self.arguments[4] != 0,
            _ => false,
        }
    }

    fn place(&self, regions: &Regions, places: &mut Places) -> String {
        match &self.own_line {
            Some(own)
                if self.call.is_empty()
                    || own.below.last().is_some_and(|name| name.ends_with(&self.call)) =>
            {
                places::whereabouts(own)
            }
            Some(own) => format!("{}; the call is {}", places::whereabouts(own), self.call),
            None if self.call.is_empty() => format!(
                "at {:#x}{}",
                self.thread.entry.pc,
                places.function(regions, self.thread.entry.pc)
            ),
            None => format!("in the call {}", self.call),
        }
    }

    fn children(&self, children: &[i32], tracees: &[i32], options: u32) -> String {
        let changes = [(WEXITED, "end"), (WSTOPPED, "stop"), (WCONTINUED, "continue")];
        let wanted = changes.iter().filter(|(option, _)| options & option != 0);
        let change = wanted.map(|(_, word)| *word).collect::<Vec<&str>>().join(" or ");
        let untraced = children.iter().filter(|pid| !tracees.contains(pid));
        let names: Vec<String> = untraced.map(|pid| self.world.process(*pid)).collect();
        let mut parts: Vec<String> = match names.len() {
            0 => Vec::new(),
            1 => vec![format!("for its child, {}, to {change}", list(names))],
            _ => vec![format!("for one of its children to {change}: {}", list(names))],
        };
        if !tracees.is_empty() {
            let threads = list(tracees.iter().map(|tid| format!("thread {tid}")).collect());
            parts.push(format!("for news of what it traces: {threads}"));
        }
        if parts.is_empty() {
            return "waits for the end of a process whose first thread it traces".into();
        }
        format!("waits {}", parts.join(", or "))
    }

    /// What the thread's memory holds at one of its call's arguments.
    fn bytes_at(&self, argument: usize) -> &[u8] {
        self.thread.entry.seen.memory.get(argument).map_or(&[], |(_, bytes)| bytes)
    }
}

/// "a", "a and b", "a, b, c, d and 3 more".
fn list(items: Vec<String>) -> String {
    list_and_more(items, 0)
}

fn list_and_more(mut items: Vec<String>, left_out: usize) -> String {
    if items.len() > MOST_LISTED + 1 || left_out > 0 {
        let more = items.split_off(MOST_LISTED.min(items.len())).len() + left_out;
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

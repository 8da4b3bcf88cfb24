//! Boils the instructions of an observed run down to its operations: those that touch memory or call the kernel.

use abi::schedule::{CALL_STEPS, Instruction, Note, REPEATS_IN_A_SPIN, SLEEPER};
use abi::trace::{Cause, Entry, Event, Record, UserAccess};
use boot::Job;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{rc::Rc, sync::Arc};

use crate::explain::places::{Author, Places};
use running::cpu::{self, Cpu, Effects, MemoryAccess};
use running::crossing::{Regions, Tracker, region_at};
use running::target::Target;

/// From the stack pointer: how far a thread's own stack and thread-local variables are taken to reach.
const BELOW_THE_STACK: u64 = 4 << 10;
const ABOVE_THE_STACK: u64 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    /// A process's own memory. It is named by the first thread that was seen in it.
    Private(i32),
    /// A shared mapping, by a hash of its name. Addresses in it are offsets in its file.
    File(u64),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub address: u64,
    pub size: u64,
    pub is_write: bool,
    /// Of the thread that made it.
    pub stack_pointer: u64,
}

impl Access {
    pub fn is_on_own_stack(&self) -> bool {
        let offset = self.address.wrapping_sub(self.stack_pointer).wrapping_add(BELOW_THE_STACK);
        matches!(self.space, Space::Private(_)) && offset < BELOW_THE_STACK + ABOVE_THE_STACK
    }
}

pub struct Operation {
    pub at: u64,
    /// A signal handler can race with its own thread, so it counts as another one, with the negative of its id.
    pub tid: i32,
    pub is_call: bool,
    pub accesses: Vec<Access>,
    /// What could run in place of this thread.
    pub competitors: Arc<[i32]>,
    /// When the thread got the CPU; and since then, when it began its latest line of the user's own source, and
    /// when it ran its latest instruction of the user's own code. Those two are 0 if it has not.
    pub stretch_start: u64,
    pub line_start: u64,
    pub own_instruction: u64,
    /// How often the thread has been at this place before.
    pub pass: u32,
}

#[derive(Default)]
pub struct Footprint {
    pub operations: Vec<Operation>,
    /// What the kernel read and wrote for each thread; and what it unmapped.
    pub copies: Vec<(i32, Access)>,
    pub unmapped: Vec<(i32, Access)>,
    pub instructions: u64,
    /// Some instructions that may matter were not observed.
    pub is_partial: bool,
    /// At the end, every thread that could run or wake by itself was spinning, or polling with sleeps between.
    pub is_livelock: bool,
}

/// It keeps the program's debug information from one run to the next.
pub struct Reader {
    cpu: &'static Cpu,
    places: Places,
    /// By the address of an instruction, and the start of its mapping in the file.
    authors: HashMap<(u64, Vec<u8>), Author>,
}

/// The thread that has the CPU.
#[derive(Default)]
struct Stretch {
    tid: i32,
    start: u64,
    next_at: u64,
    line: Option<u32>,
    line_start: u64,
    own_instruction: u64,
    own_pc: u64,
    states: HashSet<u64>,
    is_spinning: bool,
}

#[derive(Default)]
struct Spinner {
    states: HashSet<u64>,
    repeats: u32,
}

/// The state of reading one run.
#[derive(Default)]
struct Reading {
    footprint: Footprint,
    tracker: Tracker,
    /// By page table: the kernel's number for the address space, and the first thread that was seen in it.
    spaces: HashMap<u64, (i32, i32)>,
    latest_space: i32,
    /// The latest entry of each thread into the kernel: its page table and its stack pointer.
    entries: HashMap<i32, (u64, u64)>,
    stretch: Stretch,
    competitors: Arc<[i32]>,
    timers: usize,
    /// The threads that are running a signal handler.
    in_handlers: HashSet<i32>,
    passes: HashMap<(i32, u64, u64), u32>,
    spinners: HashMap<i32, Spinner>,
}

impl Reader {
    pub fn new(job: &Job, target: &Target) -> Reader {
        Reader {
            cpu: cpu::named(job.arch()),
            places: Places::new(job, target),
            authors: HashMap::new(),
        }
    }

    pub fn read(&mut self, records: &[Record]) -> Footprint {
        let mut reading = Reading::default();
        for record in records {
            match &record.event {
                Event::Schedule(note) => self.note(&mut reading, record.tid, note),
                Event::Mapped { .. } | Event::Remapped { .. } => _ = reading.tracker.feed(record),
                Event::Enter(entry) if entry.from_user => {
                    reading.enter(self.cpu, record.tid, entry)
                }
                Event::Copy { access, address, wanted, .. } => {
                    let is_write = !matches!(access, UserAccess::CopyIn | UserAccess::LoadVectors);
                    let copy = MemoryAccess { address: *address, size: *wanted, is_write };
                    let copy = reading.in_a_call(record.tid, copy);
                    reading.footprint.copies.extend(copy);
                }
                Event::Signal { handler: 2.., .. } => _ = reading.in_handlers.insert(record.tid),
                Event::Switch { .. } => reading.stretch = Stretch::default(),
                _ => {}
            }
        }
        reading.footprint.is_livelock = reading.is_livelock();
        reading.footprint
    }

    fn note(&mut self, reading: &mut Reading, tid: i32, note: &Note) {
        match note {
            Note::Instruction(instruction) => self.instruction(reading, tid, instruction),
            Note::Competitors { competitors, timers } => {
                (reading.competitors, reading.timers) = (competitors[..].into(), *timers)
            }
            Note::Spins => reading.stretch.is_spinning = true,
            Note::LeftOut => reading.footprint.is_partial = true,
            Note::Chose { .. } | Note::LimitReached => {}
        }
    }

    fn instruction(&mut self, reading: &mut Reading, tid: i32, instruction: &Instruction) {
        let (at, effects) = (instruction.at, (self.cpu.effects)(instruction));
        let (regions, owner) = reading.space(tid, instruction.page_table);
        reading.footprint.instructions += 1;
        // After instructions that were left out, what came before them says nothing of where a preemption could go.
        if reading.stretch.tid != tid || at > reading.stretch.next_at {
            reading.stretch = Stretch { tid, start: at, ..Stretch::default() };
        }
        let stretch = &mut reading.stretch;
        stretch.next_at = at + 1 + if effects.is_call { CALL_STEPS } else { 0 };
        if let Author::User { line } = self.author(&regions, effects.pc) {
            if line.is_none() || line != stretch.line {
                (stretch.line, stretch.line_start) = (line, at);
            }
            (stretch.own_instruction, stretch.own_pc) = (at, effects.pc);
        }
        let spinner = reading.spinners.entry(tid).or_default();
        let is_a_repeat = !spinner.states.insert(instruction.state) && !effects.has_hidden_state;
        spinner.repeats = if is_a_repeat { spinner.repeats + 1 } else { 0 };

        // To preempt a thread in one pass of a spin is as good as in another.
        let is_new = stretch.states.insert(instruction.state) || effects.has_hidden_state;
        let Effects { pc, sp, is_call, accesses, .. } = effects;
        if is_new && (is_call || !accesses.is_empty()) {
            let pass = reading.passes.entry((tid, pc, stretch.own_pc)).or_default();
            reading.footprint.operations.push(Operation {
                at,
                tid: if reading.in_handlers.contains(&tid) { -tid } else { tid },
                is_call,
                accesses: accesses
                    .into_iter()
                    .map(|access| locate(&regions, owner, sp, access))
                    .collect(),
                competitors: reading.competitors.clone(),
                stretch_start: stretch.start,
                line_start: stretch.line_start,
                own_instruction: stretch.own_instruction,
                pass: std::mem::replace(pass, *pass + 1),
            });
        }
    }

    fn author(&mut self, regions: &Regions, pc: u64) -> Author {
        let file = region_at(regions, pc).map(|region| region.label.clone()).unwrap_or_default();
        *self.authors.entry((pc, file)).or_insert_with(|| self.places.author(regions, pc))
    }
}

impl Reading {
    fn is_livelock(&self) -> bool {
        let spins =
            |tid: &i32| self.spinners.get(tid).is_some_and(|it| it.repeats >= REPEATS_IN_A_SPIN);
        let ready: Vec<i32> =
            self.competitors.iter().copied().filter(|id| *id != SLEEPER).collect();
        // One of them is running, and those that are not ready are asleep. Any other timer might end the spinning.
        self.spinners.keys().chain(&ready).all(spins)
            && self.spinners.len() == 1 + ready.len() + self.timers
    }

    fn enter(&mut self, cpu: &Cpu, tid: i32, entry: &Entry) {
        if self.spaces.get(&entry.page_table).is_none_or(|(number, _)| *number != entry.space) {
            self.spaces.insert(entry.page_table, (entry.space, tid));
        }
        self.latest_space = entry.space;
        self.entries.insert(tid, (entry.page_table, entry.sp));
        let Cause::Call { number, arguments: [address, size, ..] } = entry.cause else { return };
        match (cpu.linux.call_name)(number as u32) {
            Some("sched_yield" | "nanosleep" | "clock_nanosleep") => return,
            Some("rt_sigreturn") => _ = self.in_handlers.remove(&tid),
            Some("munmap" | "mremap" | "mprotect" | "madvise") => {
                let range = self.in_a_call(tid, MemoryAccess { address, size, is_write: true });
                self.footprint.unmapped.extend(range);
            }
            _ => {}
        }
        // So it was not spinning after all.
        self.footprint.is_partial |= self.stretch.is_spinning;
        self.spinners.entry(tid).and_modify(|spinner| spinner.repeats = 0);
    }

    /// A new process runs a few instructions before it first enters the kernel. It has its parent's mappings.
    fn space(&self, tid: i32, page_table: u64) -> (Rc<Regions>, i32) {
        let (number, owner) = *self.spaces.get(&page_table).unwrap_or(&(self.latest_space, tid));
        (self.tracker.regions_of(number), owner)
    }

    /// None before the first instruction that was observed.
    fn in_a_call(&self, tid: i32, access: MemoryAccess) -> Option<(i32, Access)> {
        let (page_table, sp) =
            *self.entries.get(&tid).filter(|_| self.footprint.instructions > 0)?;
        let (regions, owner) = self.space(tid, page_table);
        Some((tid, locate(&regions, owner, sp, access)))
    }
}

fn locate(regions: &Regions, owner: i32, sp: u64, access: MemoryAccess) -> Access {
    let MemoryAccess { address, size, is_write } = access;
    match region_at(regions, address).filter(|region| region.rights[3] == b's') {
        Some(region) => {
            let mut hasher = DefaultHasher::new();
            region.label.hash(&mut hasher);
            let address = region.file_offset + (address - region.range.start);
            Access {
                space: Space::File(hasher.finish()),
                address,
                size,
                is_write,
                stack_pointer: sp,
            }
        }
        None => Access { space: Space::Private(owner), address, size, is_write, stack_pointer: sp },
    }
}

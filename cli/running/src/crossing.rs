//! Gathers the kernel's stream of events into crossings: all that happened from one entry into the
//! kernel to the return from it.

use abi::Arch;
use abi::call::Description;
use abi::trace::{Cause, CpuSetup, Entry, Event, IDLE, Outcome, Record, Region, Return};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::cpu::{self, Cpu};

/// A crossing with more loses some from its middle, so that a student's kernel that faults for ever
/// can't fill the host's memory.
const MOST_STEPS: usize = 1 << 20;

/// By start address.
pub type Regions = BTreeMap<u64, Region>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    SystemCall,
    Exception,
    Interrupt,
}

impl Way {
    pub fn of(entry: &Entry) -> Way {
        match entry.cause {
            Cause::Call { .. } => Way::SystemCall,
            Cause::Step { .. } if cpu::trap_name(entry).0 == "timer" => Way::Interrupt,
            Cause::PageFault { .. } | Cause::Step { .. } | Cause::Fault => Way::Exception,
            Cause::Timer | Cause::Device => Way::Interrupt,
        }
    }
}

#[derive(Clone)]
pub struct Crossing {
    pub tid: i32,
    pub start: u64,
    pub entry: Entry,
    pub previous_call: Option<u32>,
    /// The address space as it was on entry.
    pub regions: Rc<Regions>,
    /// With the switch that brought the thread back, if it went away.
    pub steps: Vec<Record>,
    pub wakes: Vec<Wake>,
}

/// Something has woken the thread.
#[derive(Clone)]
pub struct Wake {
    pub time: u64,
    /// The thread that was running, and such as "thread 3's write" or "the timer".
    pub tid: i32,
    pub by: String,
}

/// A time for which the thread was off the CPU.
pub struct Wait<'a> {
    pub from: u64,
    pub until: Option<u64>,
    /// If not, it could have run all the while.
    pub is_blocked: bool,
    pub wake: Option<&'a Wake>,
}

pub fn region_at(regions: &Regions, address: u64) -> Option<&Region> {
    regions
        .range(..=address)
        .next_back()
        .map(|(_, region)| region)
        .filter(|region| region.range.contains(&address))
}

impl Crossing {
    fn add(&mut self, step: &Record) {
        if self.steps.len() == MOST_STEPS {
            self.steps.drain(MOST_STEPS / 2..MOST_STEPS * 3 / 4);
        }
        self.steps.push(step.clone());
    }

    /// A call's number and arguments.
    pub fn call(&self) -> Option<(u64, [u64; 6])> {
        let Cause::Call { number, arguments } = self.entry.cause else { return None };
        Some((number, arguments))
    }

    pub fn first_argument(&self) -> Option<u64> {
        self.call().map(|(_, arguments)| arguments[0])
    }

    /// The address that a page fault was about.
    pub fn fault_address(&self) -> Option<u64> {
        if let Cause::PageFault { address, .. } = self.entry.cause { Some(address) } else { None }
    }

    pub fn machine(&self) -> &'static Cpu {
        cpu::of(&self.entry)
    }

    pub fn way(&self) -> Way {
        Way::of(&self.entry)
    }

    pub fn end(&self) -> u64 {
        self.steps.last().map_or(self.start, |step| step.time)
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.steps.iter().map(|step| &step.event)
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.events()
            .rev()
            .find_map(|event| if let Event::Result(outcome) = event { Some(outcome) } else { None })
    }

    pub fn result(&self) -> Option<u64> {
        self.outcome()?.result
    }

    /// How the program went on.
    pub fn way_back(&self) -> Option<&Return> {
        if let Event::Leave(back) = self.events().next_back()? { Some(back) } else { None }
    }

    /// The last signal that the program had no handler for.
    pub fn unhandled_signal(&self) -> Option<u32> {
        self.events().rev().find_map(|event| match event {
            Event::Signal { info, handler: 0 } => Some(info[0] as u32),
            _ => None,
        })
    }

    /// The first signal that was acted on.
    pub fn signal(&self) -> Option<u32> {
        self.events().find_map(|event| {
            if let Event::Signal { info, .. } = event { Some(info[0] as u32) } else { None }
        })
    }

    /// A fault on a lazy page, a tick of the timer, or a preemption by `--schedule`.
    pub fn is_routine(&self) -> bool {
        matches!(self.entry.cause, Cause::Timer | Cause::Step { .. })
            || (self.way() == Way::Exception && self.is_served())
    }

    /// It may have had to wait for the disk first.
    fn is_served(&self) -> bool {
        self.events()
            .take_while(|event| !matches!(event, Event::Signal { .. }))
            .any(|event| matches!(event, Event::FaultResolved(_)))
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        region_at(&self.regions, address)
    }

    /// The most that was recorded of the program's stack.
    pub fn stack(&self) -> &[u8] {
        let stacks = self.events().filter_map(|event| {
            if let Event::Stack(bytes) = event { Some(&bytes[..]) } else { None }
        });
        stacks.max_by_key(|bytes| bytes.len()).unwrap_or_default()
    }

    /// The signal that killed its process here.
    pub fn fatal_signal(&self) -> Option<u32> {
        let Some(Event::Exit { wait_status, .. }) = self.events().next_back() else { return None };
        self.events().find_map(|event| match event {
            Event::Signal { info, handler: 0 } if info[0] as u32 == wait_status & 0x7f => {
                Some(info[0] as u32)
            }
            _ => None,
        })
    }

    pub fn waits(&self) -> Vec<Wait<'_>> {
        let mut waits: Vec<Wait> = Vec::new();
        for step in &self.steps {
            match (&step.event, waits.last_mut()) {
                (Event::Switch { to, preempted, .. }, _) if *to != self.tid => waits.push(Wait {
                    from: step.time,
                    until: None,
                    is_blocked: !preempted,
                    wake: None,
                }),
                (Event::Switch { .. }, Some(wait)) if step.tid != self.tid => {
                    let first = self.wakes.partition_point(|wake| wake.time < wait.from);
                    (wait.until, wait.wake) = (
                        Some(step.time),
                        self.wakes.get(first).filter(|wake| wake.time <= step.time),
                    );
                }
                _ => {}
            }
        }
        waits
    }
}

/// What the kernel said of itself when the trace began.
#[derive(Clone, Default)]
pub struct Kernel {
    pub arch: Arch,
    pub cpu: Option<CpuSetup>,
    pub calls: BTreeMap<u32, Description>,
    pub slots: u32,
}

impl Kernel {
    pub fn machine(&self) -> &'static Cpu {
        cpu::named(self.arch)
    }

    /// Linux's name, even for a call that this kernel lacks.
    pub fn call_name(&self, number: u32) -> String {
        match (self.calls.get(&number), (self.machine().linux.call_name)(number)) {
            (Some(call), _) => call.name.clone(),
            (None, Some(known)) => known.into(),
            (None, None) => format!("syscall_{:#x}", number as i32 as i64),
        }
    }
}

#[derive(Default)]
pub struct Tracker {
    pub kernel: Kernel,
    open: HashMap<i32, Crossing>,
    last_calls: HashMap<i32, u32>,
    spaces: HashMap<i32, Rc<Regions>>,
    /// The interrupt that the kernel is handling, or the request from the host that it brought.
    interrupt: Option<String>,
}

impl Tracker {
    /// All the crossings of a run that is over, in the order in which they began.
    pub fn gather<'a>(&mut self, records: impl IntoIterator<Item = &'a Record>) -> Vec<Crossing> {
        let mut crossings: Vec<Crossing> =
            records.into_iter().filter_map(|record| self.feed(record)).collect();
        crossings.extend(self.finish());
        crossings.sort_by_key(|crossing| crossing.start);
        crossings
    }

    /// The crossing that a thread is in, or was in last.
    pub fn current(&self, tid: i32) -> Option<&Crossing> {
        self.open.get(&tid)
    }

    /// Returns a crossing once nothing more can happen in it.
    pub fn feed(&mut self, record: &Record) -> Option<Crossing> {
        let tid = record.tid;
        match &record.event {
            Event::Begin { cpu, calls, slots } => {
                let calls = calls.iter().map(|call| (call.number, call.clone())).collect();
                let arch = match **cpu {
                    CpuSetup::X86_64(_) => Arch::X86_64,
                    CpuSetup::Arm64(_) => Arch::Arm64,
                };
                self.kernel = Kernel { arch, cpu: Some((**cpu).clone()), calls, slots: *slots };
            }
            Event::Remapped { space, range } => {
                self.regions(*space).retain(|start, _| !range.contains(start))
            }
            Event::Mapped { space, region } => {
                _ = self.regions(*space).insert(region.range.start, region.clone())
            }
            Event::Snapshot(_) => {}
            Event::FromHost(None) => {
                self.interrupt = Some("the end of the run (as by --timeout)".into())
            }
            Event::FromHost(Some(signal)) => {
                self.interrupt = Some(format!("signal {signal} from the host"))
            }
            Event::Enter(entry) if entry.from_user || tid == IDLE => {
                self.interrupt =
                    (Way::of(entry) == Way::Interrupt).then(|| cpu::trap_name(entry).1.into());
                let regions = self.regions_of(entry.space);
                let crossing = Crossing {
                    tid,
                    start: record.time,
                    entry: (**entry).clone(),
                    previous_call: self.last_calls.get(&tid).copied(),
                    regions,
                    steps: Vec::new(),
                    wakes: Vec::new(),
                };
                if let Some((number, _)) = crossing.call() {
                    self.last_calls.insert(tid, number as u32);
                }
                return if tid == IDLE { Some(crossing) } else { self.open.insert(tid, crossing) };
            }
            event => {
                match event {
                    Event::Woke(woken) => self.note_wake(record, *woken),
                    Event::Switch { .. } | Event::Signal { .. } => self.interrupt = None,
                    _ => {}
                }
                let arrives = if let Event::Switch { to, .. } = event { Some(*to) } else { None };
                for tid in [Some(tid), arrives].into_iter().flatten() {
                    self.open.entry(tid).and_modify(|crossing| crossing.add(record));
                }
                if matches!(event, Event::Leave(_) | Event::Exit { .. }) {
                    return self.open.remove(&tid);
                }
            }
        }
        None
    }

    fn note_wake(&mut self, &Record { time, tid, .. }: &Record, woken: i32) {
        let call = self
            .open
            .get(&tid)
            .and_then(Crossing::call)
            .map(|(number, _)| self.kernel.call_name(number as u32));
        let by = match (&self.interrupt, call) {
            (Some(source), _) => source.clone(),
            (None, Some(call)) => format!("thread {tid}'s {call}"),
            (None, None) => format!("thread {tid}"),
        };
        if let Some(crossing) =
            self.open.get_mut(&woken).filter(|crossing| crossing.wakes.len() < MOST_STEPS)
        {
            crossing.wakes.push(Wake { time, tid, by });
        }
    }

    pub fn regions_of(&self, space: i32) -> Rc<Regions> {
        self.spaces.get(&space).cloned().unwrap_or_default()
    }

    /// The crossings that were still going on when the run ended.
    pub fn finish(&mut self) -> Vec<Crossing> {
        let mut rest: Vec<Crossing> = self.open.drain().map(|(_, crossing)| crossing).collect();
        rest.sort_by_key(|crossing| crossing.start);
        rest
    }

    fn regions(&mut self, space: i32) -> &mut Regions {
        Rc::make_mut(self.spaces.entry(space).or_default())
    }
}

//! Gathers the kernel's stream of events into crossings: all that happened from one entry into the
//! kernel to the return from it.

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
            Cause::PageFault { .. } | Cause::Fault => Way::Exception,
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

    /// The first signal that was acted on.
    pub fn signal(&self) -> Option<u32> {
        self.events().find_map(|event| {
            if let Event::Signal { info, .. } = event { Some(info[0] as u32) } else { None }
        })
    }

    /// A fault on a lazy page, or a tick of the timer.
    pub fn is_routine(&self) -> bool {
        self.entry.cause == Cause::Timer
            || matches!(self.events().next(), Some(Event::PageServed(_)))
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions
            .range(..=address)
            .next_back()
            .map(|(_, region)| region)
            .filter(|region| region.range.contains(&address))
    }
}

/// What the kernel said of itself when the trace began.
#[derive(Clone, Default)]
pub struct Kernel {
    pub cpu: Option<CpuSetup>,
    pub calls: BTreeMap<u32, Description>,
    pub slots: u32,
}

impl Kernel {
    pub fn machine(&self) -> &'static Cpu {
        match self.cpu {
            Some(CpuSetup::X86_64(_)) => &cpu::x86_64::CPU,
            Some(CpuSetup::Arm64(_)) => &cpu::arm64::CPU,
            None => cpu::chosen(),
        }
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
}

impl Tracker {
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
                self.kernel = Kernel { cpu: Some((**cpu).clone()), calls, slots: *slots };
            }
            Event::Remapped { space, range } => {
                self.regions(*space).retain(|start, _| !range.contains(start))
            }
            Event::Mapped { space, region } => {
                _ = self.regions(*space).insert(region.range.start, region.clone())
            }
            Event::Enter(entry) if entry.from_user || tid == IDLE => {
                let regions = self.spaces.get(&entry.space).cloned().unwrap_or_default();
                let crossing = Crossing {
                    tid,
                    start: record.time,
                    entry: (**entry).clone(),
                    previous_call: self.last_calls.get(&tid).copied(),
                    regions,
                    steps: Vec::new(),
                };
                if let Some((number, _)) = crossing.call() {
                    self.last_calls.insert(tid, number as u32);
                }
                return if tid == IDLE { Some(crossing) } else { self.open.insert(tid, crossing) };
            }
            event => {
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

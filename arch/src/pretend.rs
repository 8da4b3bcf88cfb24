//! A pretend machine, so that the kernel compiles for the host, and its logic can be tested there.
//!
//! It has memory and a disk, but no registers and no threads. So it is also the list of what a
//! machine must have, and the proof that the kernel asks for nothing more.

#![allow(unused_variables, clippy::missing_safety_doc, clippy::ptr_arg)]

use abi::trace::{Entry, Event, Return};
use abi::{PAGE_SIZE, clock::Clock, disk::Request, errno::Errno};
use std::alloc::{Layout, alloc_zeroed};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{ops::Range, panic, rc::Rc, thread};

use crate::frames::{self, Frame, Piece};
use crate::signal::{Action, AltStack, SigInfo, SigSet};
use crate::{Port, Rights, clock, heap};

/// Far from anything that the host maps.
pub const USER_END: u64 = 1 << 40;
/// All that the pretend program has. A copy anywhere else faults.
pub const USER_MEMORY: Range<u64> = USER_END - (4 << 20)..USER_END;
pub const MACHINE_NAME: &str = "pretend";
pub const ELF_MACHINE: u16 = 0;
pub const CALL_LENGTH: u64 = 0;
pub static VDSO: &[u8] = &[];

const RAM_SIZE: u64 = 64 << 20;
static RAM: LazyLock<usize> = LazyLock::new(|| allocate(RAM_SIZE));
static PROGRAM: LazyLock<usize> = LazyLock::new(|| allocate(USER_END - USER_MEMORY.start));

thread_local! {
    static IS_THE_CPU: Cell<bool> = const { Cell::new(false) };
}

/// A test, and where to report whether it panicked.
type Job = (fn(), Sender<thread::Result<()>>);

/// Runs a test on the one thread that stands for the CPU. Tests have a thread each, but the kernel's state is for one CPU.
pub fn run(test: fn()) {
    static JOBS: LazyLock<Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel();
        thread::spawn(move || be_the_cpu(jobs));
        sender
    });
    let (sender, outcome) = mpsc::channel();
    JOBS.send((test, sender)).expect("the CPU never stops");
    if let Err(failure) = outcome.recv().expect("the CPU never stops") {
        panic::resume_unwind(failure);
    }
}

fn be_the_cpu(jobs: Receiver<Job>) {
    IS_THE_CPU.set(true);
    // The usual hook would add this thread's panics to the output of whichever test started it.
    panic::set_hook(Box::new(|info| _ = writeln!(io::stderr(), "{info}")));
    frames::init(std::iter::once(PAGE_SIZE..RAM_SIZE), 0, 0..RAM_SIZE);
    heap::init();
    clock::init(Clock { ticks_at_boot: 0, scale: 0, date_at_boot: 1 << 60 });
    for (test, outcome) in jobs {
        _ = outcome.send(panic::catch_unwind(test));
    }
}

pub(crate) fn check_cpu() {
    assert!(IS_THE_CPU.get(), "on the host, kernel code has to run inside `pretend::run`");
}

fn allocate(size: u64) -> usize {
    let layout = Layout::from_size_align(size as usize, PAGE_SIZE as usize).expect("it is aligned");
    // SAFETY: the size is not zero.
    unsafe { alloc_zeroed(layout) as usize }
}

pub(crate) fn direct<T>(physical: u64) -> *mut T {
    (*RAM + physical as usize) as *mut T
}

fn in_program(address: *const u8) -> Option<*mut u8> {
    check_cpu();
    let is_there = USER_MEMORY.contains(&(address as u64));
    is_there.then(|| (*PROGRAM + (address as u64 - USER_MEMORY.start) as usize) as *mut u8)
}

pub(crate) unsafe fn copy_user(to: *mut u8, from: *const u8, count: usize) -> usize {
    let (to, from) = match (in_program(to), in_program(from)) {
        (Some(to), _) => (to, from),
        (_, Some(from)) => (to, from.cast_const()),
        _ => return count,
    };
    // SAFETY: the caller has checked both ranges.
    unsafe { to.copy_from(from, count) };
    0
}

pub(crate) unsafe fn clear_user(to: *mut u8, count: usize) -> usize {
    let Some(to) = in_program(to) else { return count };
    // SAFETY: the caller has checked the range.
    unsafe { to.write_bytes(0, count) };
    0
}

pub(crate) mod mmu {
    use super::{Frame, PAGE_SIZE};

    pub fn clear(frame: &Frame) {
        frame.zero(0..PAGE_SIZE as usize);
    }

    pub fn prepare_to_run(_: &Frame) {}
}

#[derive(Default)]
pub struct PageTable(RefCell<BTreeMap<u64, (Frame, Rights)>>);

impl PageTable {
    pub fn new() -> Result<PageTable, Errno> {
        Ok(PageTable::default())
    }

    pub fn pages(&self) -> u64 {
        self.0.borrow().len() as u64
    }

    pub fn map(&self, address: u64, frame: Frame, rights: Rights) -> Result<(), Errno> {
        self.0.borrow_mut().insert(address, (frame, rights));
        Ok(())
    }

    pub fn frame_at(&self, address: u64) -> Option<Frame> {
        Some(self.0.borrow().get(&(address & !(PAGE_SIZE - 1)))?.0.clone())
    }

    pub fn rights_at(&self, address: u64) -> Rights {
        let none = Rights { read: false, ..Rights::READ };
        self.0.borrow().get(&(address & !(PAGE_SIZE - 1))).map_or(none, |page| page.1)
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.0.borrow_mut().retain(|address, _| !range.contains(address));
    }

    pub fn protect(&self, range: Range<u64>, rights: Rights) {
        for (_, (_, old)) in self.0.borrow_mut().range_mut(range) {
            *old = Rights { write: old.write && rights.write, ..rights };
        }
    }

    pub fn share_with(&self, child: &Self, range: Range<u64>, on_write: bool) -> Result<(), Errno> {
        for (address, (frame, rights)) in self.0.borrow_mut().range_mut(range) {
            rights.write &= !on_write;
            child.map(*address, frame.clone(), *rights)?;
        }
        Ok(())
    }

    pub fn deactivate(&self) {}
}

/// Declares functions that only a real machine can run.
macro_rules! lacks {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        $(pub fn $name $parameters $(-> $result)? {
            unimplemented!("the pretend machine has no {}", stringify!($name))
        })*
    };
}

impl PageTable {
    lacks! {
        fn peak_pages(&self) -> u64;
        fn activate(&self);
        fn list_pages(&self, range: Range<u64>, list: &mut Vec<u64>);
    }
}

#[derive(Clone)]
pub struct UserContext;

impl UserContext {
    lacks! {
        fn new(pc: u64, sp: u64) -> UserContext;
        fn copy_from(&self, other: &UserContext);
        fn start_program(&self, pc: u64, sp: u64);
        fn number(&self) -> u64;
        fn arguments(&self) -> [u64; 6];
        fn result(&self) -> u64;
        fn set_result(&self, result: u64);
        fn is_in_call(&self) -> bool;
        fn end_call(&self);
        fn announce_call(&self);
        fn restart_call(&self, number: u64);
        fn stop_at_signal(&self, stop: impl FnOnce());
        fn pc(&self) -> u64;
        fn set_pc(&self, pc: u64);
        fn sp(&self) -> u64;
        fn set_sp(&self, sp: u64);
        fn set_stepping(&self, is_stepping: bool);
        fn is_stepping(&self) -> bool;
        fn has_stepped(&self) -> bool;
        fn check_pc(&self) -> Result<(), SigInfo>;
        fn emulate(&self) -> Result<(), SigInfo>;
        fn note_fault(&self, info: &SigInfo);
        fn enter_handler(&self, action: &Action, info: &SigInfo, mask: SigSet, stack: AltStack, vdso: u64) -> Result<(), Errno>;
        fn leave_handler(&self, mask: &mut SigSet) -> Result<AltStack, Errno>;
        fn saved_mask_address(&self) -> u64;
        fn describe_entry(&self, fault_address: u64) -> Entry;
        fn describe_return(&self) -> Return;
        fn describe_stack(&self) -> Event;
    }
}

pub mod registers {
    use super::{Context, Errno, UserContext};
    use crate::uaccess::UserPtr;

    lacks! {
        fn get(user: &UserContext, thread: &Context, set: u32) -> Result<Vec<u8>, Errno>;
        fn set(user: &UserContext, thread: &Context, set: u32, bytes: &[u8]) -> Result<(), Errno>;
        fn older_request(user: &UserContext, thread: &Context, request: u32, offset: u64, data: UserPtr) -> Result<(), Errno>;
    }
}

pub struct Context;

impl Context {
    lacks! {
        fn new(user: &UserContext, tls: Option<u64>, start: fn()) -> Result<Rc<Context>, Errno>;
        fn set_page_table(&self, table: Option<Rc<PageTable>>);
        fn page_table_address(&self) -> u64;
        fn user(&self) -> &UserContext;
        fn switch_to(next: Rc<Context>);
    }
}

pub struct Channel;

impl Channel {
    lacks! {
        fn send(&mut self, port: Port, bytes: &[u8]);
        fn receive(&mut self, port: Port, into: &mut Vec<u8>);
        fn acknowledge_interrupt(&mut self);
    }
}

/// It is done at once, and remembers what it was asked.
#[derive(Clone, Default)]
pub struct Disk {
    pub bytes: Rc<RefCell<Vec<u8>>>,
    /// Each write's offset and bytes. None is a flush.
    pub log: Rc<RefCell<Vec<Option<Written>>>>,
    outcome: Option<Result<(), Errno>>,
}

pub type Written = (usize, Vec<u8>);

impl Disk {
    pub const MOST_PIECES: usize = 32;

    pub fn size(&self) -> u64 {
        self.bytes.borrow().len() as u64
    }

    pub fn start(&mut self, request: Request, offset: u64, pieces: Vec<Piece>) {
        let (mut all, mut log, mut at) =
            (self.bytes.borrow_mut(), self.log.borrow_mut(), offset as usize);
        log.extend((request == Request::Flush).then_some(None));
        self.outcome = Some(pieces.into_iter().try_for_each(|Piece { frame, bytes }| {
            let part = all.get_mut(at..at + bytes.len()).ok_or(abi::errno::EIO)?;
            if request == Request::Read {
                frame.write(bytes.start, part);
            } else {
                frame.read(bytes.start, part);
                log.push(Some((at, part.to_vec())));
            }
            at += bytes.len();
            Ok(())
        }));
    }

    pub fn finish(&mut self) -> Option<Result<(), Errno>> {
        self.outcome.take()
    }

    lacks! {
        fn acknowledge_interrupt(&mut self);
    }
}

pub mod console {
    pub fn log(line: std::fmt::Arguments) {
        eprintln!("{line}");
    }

    lacks! {
        fn write(bytes: &[u8]);
    }
}

pub mod cpu {
    /// Time stands still.
    pub fn ticks() -> u64 {
        0
    }

    lacks! {
        fn feature_bits() -> u64;
        fn describe() -> String;
        fn page_table() -> u64;
        fn is_user_memory_open() -> bool;
        fn setup() -> abi::trace::CpuSetup;
        fn power_off() -> !;
    }
}

pub mod icount {
    use super::UserContext;

    pub enum NextStep {
        RunFreely,
        RunAlone,
        Emulated,
    }

    lacks! {
        fn start();
        fn instructions_run(user: &UserContext) -> u64;
        fn interrupt_within(count: u64);
        fn interrupt_after(count: u64);
        fn cancel();
        fn prepare_step(user: &UserContext) -> NextStep;
        fn registers(user: &UserContext) -> [u64; 0];
        fn peek(address: u64, to: &mut [u8]) -> bool;
    }
}

pub mod irq {
    pub const TIMER: u64 = 0;
    pub const CHANNEL: u64 = 1;
    pub const DISK: u64 = 2;

    lacks! {
        fn set_timer(nanos: u64);
        fn wait() -> u64;
        fn end_of_interrupt();
    }
}

pub mod tls {
    lacks! {
        fn sys_arch_prctl(command: u32, address: u64) -> Result<u64, abi::errno::Errno>;
    }
}

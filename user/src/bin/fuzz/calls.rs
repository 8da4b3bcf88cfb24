//! Random system calls, with arguments that are valid, on a boundary, or bad.

use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{Random, raw, start_thread, table::Call};

const ARENA_PAGES: usize = 8;
#[rustfmt::skip]
pub const BOUNDARIES: [usize; 20] = [
    0, 1, 4095, 4096, 4097, 0xffff, 0x10000, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 32, machine::USER_END - 1, machine::USER_END,
    1 << 47, usize::MAX >> 1, 1 << 63, KERNEL_ADDRESS, usize::MAX - 4095, usize::MAX - 1, usize::MAX,
];
#[rustfmt::skip]
const PATHS: [&CStr; 31] = [
    c"a", c"b", c"c", c"d", c"d/a", c"d/e", c"d/e/", c"d/e/../a", c".", c"..", c"", c"/", c"/tmp", c"/dev/zero", c"/dev/null", c"/dev/vda", c"/dev/urandom", c"/dev/tty",
    c"/proc", c"/proc/self", c"/proc/self/maps", c"/proc/self/fd", c"/proc/self/fd/3", c"/proc/self/cwd", c"/proc/self/status", c"/proc/self/exe", c"/proc/1/stat",
    c"/proc/self/mem", c"/proc/self/task", c"/usr/bin", c"/bin/sh",
];
const ADDRESSES: [&[u8; 16]; 5] = [
    b"\x01\0a\0............",
    b"\x01\0\0one..........",
    b"\x02\0\x20\0\x7f\0\0\x01........",
    b"\x02\0\x20\0\0\0\0\0........",
    b"\0\0..............",
];

/// These mostly end the worker or put it to sleep, so they come up less often.
const COSTLY: &str = "exit exit_group execve execveat pause rt_sigsuspend rt_sigreturn fork vfork clone kill tkill tgkill ptrace";

/// These return a new descriptor, and these are what a program would then do with it.
const MAKERS: &str =
    "socket accept4 openat memfd_create epoll_create1 eventfd2 inotify_init1 timerfd_create";
const SOCKET_LIFE: &str =
    "bind listen connect sendmsg sendto ppoll epoll_ctl recvmsg shutdown ppoll";
const FILE_LIFE: &str = "write mmap ppoll epoll_ctl sendfile read flock dup3";

#[derive(Clone)]
struct Worker {
    random: Random,
    table: &'static [Call],
    done: &'static AtomicUsize,
    /// Its last page but one is read-only, and its last is not there.
    arena: usize,
    last: Last,
}

/// The latest argument of each of these kinds. Using one again puts one object at both ends of a call, or
/// of a few: a socket that connects to its own name, or a file that is renamed to itself.
#[derive(Clone, Default)]
struct Last {
    descriptor: usize,
    socket_address: usize,
    path: usize,
    pointer: usize,
}

pub fn run(random: Random, table: &'static [Call], done: &'static AtomicUsize) {
    extern "C" fn nothing(_: u32, _: &[usize; 3], _: &mut Context) {}
    (1..=64)
        .filter(|signal| ![SIGSEGV, SIGBUS, SIGILL].contains(signal))
        .for_each(|signal| catch(signal, nothing));
    raw(__NR_setitimer, &[0, [0usize, 700, 0, 700].as_ptr() as usize]);

    let arena = map_pages(ARENA_PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize;
    raw(__NR_mprotect, &[arena + (ARENA_PAGES - 2) * PAGE, PAGE, PROT_READ as usize]);
    raw(__NR_munmap, &[arena + (ARENA_PAGES - 1) * PAGE, PAGE]);
    let mut worker = Worker { random, table, done, arena, last: Last::default() };
    pipe();
    raw(__NR_socketpair, &[1, worker.random.pick(&[1, 2, 5]), 0, arena]);
    net::epoll_create();
    net::bind_and_listen(net::socket(), 1);
    open(c"a", O_RDWR | O_CREAT, 0o777);
    let mut twins: [Worker; 3] = core::array::from_fn(|_| Worker {
        random: Random(worker.random.word() as u64 | 1),
        ..worker.clone()
    });
    for twin in &mut twins[..worker.random.below(4)] {
        start_thread(work, twin);
    }
    work(&mut worker);
}

extern "C" fn work(worker: &mut Worker) -> ! {
    loop {
        let mut call = worker.table[worker.random.below(worker.table.len())];
        if COSTLY.split(' ').any(|name| name == call.name) && worker.random.below(40) != 0 {
            continue;
        }
        if worker.random.below(50) == 0 {
            call = Call { number: worker.random.below(520) as u32, name: "", kinds: ["*"; 6] };
        }
        let is_reusing = worker.random.below(3) == 0;
        worker.make(call, is_reusing);
    }
}

impl Worker {
    fn make(&mut self, call: Call, is_reusing: bool) {
        let mut arguments = call.kinds.map(|kind| self.argument(kind, is_reusing));
        if let Some(address) = call.kinds.iter().position(|kind| *kind == "*SocketAddressIn")
            && self.random.below(4) > 0
        {
            arguments[address + 1] = 16;
        }
        self.done.fetch_add(1, Relaxed);
        let result = raw(call.number, &arguments);
        if MAKERS.split(' ').any(|name| name == call.name) && result >= 0 {
            self.last.descriptor = result as usize;
            self.follow_up(call.name == "socket");
        }
    }

    /// A few calls in a row on the new descriptor. Single random calls would seldom get a socket connected.
    fn follow_up(&mut self, is_socket: bool) {
        let names = if is_socket { SOCKET_LIFE } else { FILE_LIFE };
        for name in names.split(' ') {
            let call = self.table.iter().find(|call| call.name == name);
            if let Some(call) = call.filter(|_| self.random.below(3) > 0) {
                self.make(*call, true);
            }
        }
    }

    fn argument(&mut self, kind: &str, is_reusing: bool) -> usize {
        let mut value = self.new_argument(kind);
        let last = match kind {
            "Fd" => &mut self.last.descriptor,
            "*SocketAddressIn" => &mut self.last.socket_address,
            "*Path" => &mut self.last.path,
            "Address" | "*BytesIn" | "*BytesOut" => &mut self.last.pointer,
            _ => return value,
        };
        if is_reusing && *last != 0 && self.random.below(8) > 0 {
            value = *last;
        }
        *last = value;
        value
    }

    fn new_argument(&mut self, kind: &str) -> usize {
        let random = &mut self.random;
        match kind {
            "" => 0,
            _ if random.below(12) == 0 => random.pick(&BOUNDARIES),
            _ if random.below(60) == 0 => random.word(),
            "*Path" => random.pick(&PATHS).as_ptr() as usize,
            "Fd" => random.below(12),
            "DirFd" => random.pick(&[AT_FDCWD as usize, AT_FDCWD as usize, 3, 4]),
            "Address" => self.arena + random.below(ARENA_PAGES + 4) * PAGE,
            "Signal" => random.below(66),
            "Mode" | "FileMode" => random.pick(&[0o777, 0o777, 0o644, 0o10666, 0o4755, 0]),
            "Size" | "Long" => random.pick(&[8, 8, 8, 1, 24, 32, 100, 4096, 8192, 70_000]),
            "OpenFlags" => random.below(3) | random.word() & random.word() & 0o12603700,
            "MapFlags" => random.pick(&[1, 2, 0x21, 0x22, 0x12, 0x11, 0x32]),
            "CloneFlags" => random.pick(&[17, 17, 0x4111, 0x10f00, 0x3d0f00, 0x1200011]),
            "AtFlags" | "UnlinkFlags" => random.pick(&[0, 0, 0x100, 0x200, 0x400, 0x1000]),
            "Family" => random.pick(&[1, 1, 2, 2, 10]),
            "SocketType" => random.pick(&[1, 1, 2, 5, 0o4001, 0o4002]),
            "Protocol" | "EpollFlags" | "InotifyFlags" | "TimerfdFlags" | "SocketFlags" => 0,
            "MessageFlags" => random.pick(&[0, 0, 2, 0x20, 0x40, 0x40, 0x100, 0x4000]),
            "SocketLevel" => random.pick(&[1, 1, 1, 0, 6]),
            "SocketOption" | "Advice" => random.below(26),
            "FcntlCode" => {
                random.pick(&[0, 1, 3, 4, 5, 6, 7, 8, 10, 15, 16, 36, 37, 38, 1030, 1031])
            }
            "InotifyMask" => random.word() & 0xa700_0fff,
            "*SocketAddressIn" if random.below(4) > 0 => random.pick(&ADDRESSES).as_ptr() as usize,
            "*MessageIn" | "*MessageOut" if random.below(4) > 0 => self.message(),
            "*PollList" if random.below(2) == 0 => self.poll_list(),
            "Int" if random.below(3) == 0 => 16,
            "IoctlCode" => 0x5400 + random.below(0x60),
            "PrctlCode" => random.pick(&[15, 16, 15, 16, 1, 3, 4, 36, 38]),
            "PtraceCode" => random.pick(&crate::tracers::REQUESTS),
            _ if kind.starts_with('*') => self.pointer(),
            "Int" if random.below(4) == 0 => (getpid() as usize + random.below(5)).wrapping_sub(2),
            _ => {
                random.below(4) * random.below(5) + random.pick(&[0, 0, 0, 0, 0, 0, 0, 128, 0x4200])
            }
        }
    }

    /// A msghdr with one piece, that passes one descriptor.
    fn message(&mut self) -> usize {
        let at = self.arena + self.random.below(ARENA_PAGES - 3) * PAGE + 1024;
        let choices = [self.last.descriptor, self.random.below(12)];
        let fd = self.random.pick(&choices);
        let words = [
            0,
            0,
            at + 56,
            1,
            at + 72,
            24,
            0,
            self.arena,
            self.random.pick(&[0, 1, 100, 9000]),
            20,
            1 << 32 | 1,
            fd,
        ];
        // SAFETY: see below.
        unsafe { (at as *mut [usize; 12]).write_volatile(words) };
        at
    }

    /// It asks whether the latest descriptor can be read or written.
    fn poll_list(&mut self) -> usize {
        let at = self.arena + 2048;
        // SAFETY: see below.
        unsafe { (at as *mut [usize; 4]).write_volatile([5 << 32 | self.last.descriptor; 4]) };
        at
    }

    /// Mostly to a few words that could be a structure. Sometimes the worker has unmapped them, and dies.
    fn pointer(&mut self) -> usize {
        let address =
            self.arena + self.random.below(ARENA_PAGES - 3) * PAGE + self.random.below(16) * 32;
        if self.random.below(8) == 0 {
            return self.arena + (ARENA_PAGES - self.random.below(3)) * PAGE
                - PAGE
                - self.random.below(40);
        }
        for index in 0..4 {
            let choices = [
                0,
                0,
                0,
                self.random.below(20),
                self.random.below(5000),
                address + 64,
                self.random.pick(&BOUNDARIES),
            ];
            // SAFETY: see above.
            unsafe {
                (address as *mut usize).add(index).write_volatile(self.random.pick(&choices))
            };
        }
        address
    }
}

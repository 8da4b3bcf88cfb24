//! Runs the kernel out of memory by every call in turn: `crowd` has as many threads as there can be make
//! it at once, and `hoard` makes it again and again. The arguments are the largest that might work.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{Random, raw, start_thread, table::Call};

const AREA_PAGES: usize = 32;
const MOST_NAMES: usize = 100_000;
/// These can sleep, or leave something behind, and so come up most.
const WAITERS: &str =
    "poll ppoll select pselect6 read readv write writev futex flock fcntl openat execve nanosleep";
const MAKERS: &str = "mkdirat mknodat symlinkat linkat renameat pipe2 dup mmap openat write pwrite64 rt_sigqueueinfo";
/// With these a worker would only lose its place.
const USELESS: &str = "fork vfork clone chdir fchdir";

struct Plan {
    call: Call,
    /// What every pointer points at.
    area: usize,
    fd: usize,
    /// Threads wait to read from here, so that there are all of them before any has made the call.
    start_line: i32,
    name_length: usize,
}

pub fn crowd(mut random: Random, table: &[Call], done: &AtomicUsize) {
    let mut plan = Plan::new(&mut random, table, WAITERS, done);
    let [start_line, gun] = pipe();
    plan.start_line = start_line;
    while start_thread(join_in, &mut plan) {}
    close(gun);
    sleep(300);
}

extern "C" fn join_in(plan: &mut Plan) -> ! {
    read(plan.start_line, &mut [0]);
    // If there is no room for much, there may be for less.
    for shift in (0..=12).rev() {
        plan.make(1 << shift, 0);
    }
    loop {
        raw(__NR_ppoll, &[]);
    }
}

pub fn hoard(mut random: Random, table: &[Call], done: &AtomicUsize) {
    let plan = Plan::new(&mut random, table, MAKERS, done);
    raw(__NR_setitimer, &[0, [0usize, 0, 1, 0].as_ptr() as usize]); // for a call that waits
    let (count, keeps) = (random.pick(&[1, 4096, 65536]), random.below(4) == 0);
    for round in 0..MOST_NAMES {
        match plan.make(count, round) {
            ..0 => break,
            fd if !keeps && plan.call.name == "openat" => _ = close(fd as i32),
            _ => {}
        }
    }
}

/// Stands for `rm`, which there must always be room to run.
pub fn clear_up() {
    raw(__NR_chdir, &[c"/tmp".as_ptr() as usize]);
    let (folder, mut entries) = (open(c".", O_RDONLY, 0), [0u8; 4096]);
    assert!(folder >= 0, "there is no room to open a folder");
    while let filled @ 1.. =
        raw(__NR_getdents64, &[folder as usize, entries.as_mut_ptr() as usize, 4096])
    {
        let mut at = 0;
        while at < filled as usize {
            let name = entries[at + 19..].as_ptr() as usize;
            raw(__NR_unlinkat, &[AT_FDCWD as usize, name]);
            raw(__NR_unlinkat, &[AT_FDCWD as usize, name, AT_REMOVEDIR as usize]);
            at += u16::from_le_bytes([entries[at + 16], entries[at + 17]]) as usize;
        }
    }
}

impl Plan {
    fn new(random: &mut Random, table: &[Call], favourites: &str, done: &AtomicUsize) -> Plan {
        done.fetch_add(1, Relaxed);
        let is_in = |list: &str, call: &Call| list.split(' ').any(|name| name == call.name);
        let wants_favourite = random.below(4) != 0;
        let call = loop {
            let call = table[random.below(table.len())];
            if !is_in(USELESS, &call) && (is_in(favourites, &call) || !wants_favourite) {
                break call;
            }
        };
        let area = map_pages(AREA_PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize;
        // Descriptors that poll passes over, one-byte iovecs, or zeros.
        let pair = random.pick(&[[0xffff_ffff; 2], [0xffff_ffff; 2], [area, 1], [0; 2]]);
        // SAFETY: the mapping is new.
        unsafe {
            core::slice::from_raw_parts_mut(area as *mut [usize; 2], AREA_PAGES * PAGE / 16)
                .fill(pair)
        };
        let [from, to] = pipe();
        raw(
            __NR_mknodat,
            &[AT_FDCWD as usize, c"fifo".as_ptr() as usize, (S_IFIFO | 0o600) as usize],
        );
        let fd = random.pick(&[from, to, open(c"file", O_RDWR | O_CREAT, 0o700)]) as usize;
        Plan { call, area, fd, start_line: -1, name_length: random.pick(&[8, 8, 255]) }
    }

    fn make(&self, count: usize, round: usize) -> isize {
        let mut name = [0u8; 256];
        name[..self.name_length].fill(b'n');
        name[..5].copy_from_slice(
            &[10000, 1000, 100, 10, 1].map(|unit| b'0' + (round / unit % 10) as u8),
        );
        let last_path = self.call.kinds.iter().rposition(|kind| *kind == "*Path");
        let arguments: [usize; 6] = core::array::from_fn(|at| match self.call.kinds[at] {
            "*Path" if Some(at) != last_path => c"file".as_ptr() as usize,
            "*Path" if self.start_line >= 0 => c"fifo".as_ptr() as usize,
            "*Path" => name.as_ptr() as usize,
            "*TimespecIn" | "*TimevalIn" | "*SigSetIn" | "*MaskAndSizeIn" => 0,
            "Fd" => self.fd,
            "DirFd" => AT_FDCWD as usize,
            "Int" | "Unsigned" | "Size" => count,
            "Long" => round * PAGE,
            "Mode" | "FileMode" => 0o700,
            "OpenFlags" => O_CREAT as usize,
            "Protection" => round % 2,
            "MapFlags" => (MAP_SHARED | MAP_ANONYMOUS) as usize,
            kind if kind.starts_with('*') => self.area,
            _ => 0,
        });
        raw(self.call.number, &arguments)
    }
}

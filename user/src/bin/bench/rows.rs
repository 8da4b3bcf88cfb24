//! What each row of the benchmark does.

use core::hint::black_box;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use user::*;

use crate::{BATCHES, Bench, disk, files, programs, threads};

static CAUGHT: AtomicBool = AtomicBool::new(false);

pub fn run(bench: &Bench) {
    let (zero, null) = (open(c"/dev/zero", O_RDONLY, 0), open(c"/dev/null", O_WRONLY, 0));
    // The rows about growth have their load in their name, as in pipe@1000.
    let (name, load) = bench
        .name
        .split_once('@')
        .map_or((bench.name, 0), |(name, load)| (name, load.parse().unwrap_or(0)));
    match name {
        "function" => bench.measure(200_000, function),
        "getppid" => bench.measure(10_000, || getppid() >= 0),
        "read" => bench.measure(10_000, || read(zero, &mut [0]) == 1),
        "write" => bench.measure(10_000, || write(null, b"x") == 1),
        "clock-vdso" => bench.measure(10_000, || bench.nanos() > 0),
        "clock-trap" => bench.measure(10_000, || clock_gettime(CLOCK_MONOTONIC).tv_nsec >= 0),
        "efault" => {
            // SAFETY: there is nothing at address 1.
            bench.measure(2000, || unsafe { syscall(__NR_read, &[zero as usize, 1, 1]) } == -1)
        }
        "page-fault" => page_faults(bench, load),
        "signal" => signals(bench),
        "pipe" => pipe_round_trips(bench, load),
        "pipe-in-crowd" => pipe_round_trips(bench, 100),
        "unix-socket" | "tcp-epoll" => socket_round_trips(bench, name == "tcp-epoll"),
        "python" | "pipelines" => programs::run_to_its_end(bench, name),
        "http" => programs::http(bench),
        "thread" => threads::make_and_join(bench, load),
        "futex" => threads::take_turns(bench),
        "append-64" | "read-4k" | "stat" | "open-close" | "create-unlink" | "map-touch" => {
            files::everyday(bench, name, load)
        }
        "fork" => bench.measure(20, || wait(spawn(|| ())) == "exited"),
        "exec" => bench.measure(20, || wait(spawn(execute_self)) == "exited"),
        "bytes" | "chunks" => files::a_million_bytes(bench, name == "bytes"),
        "log-reopened" | "log-buffered" | "log-fsynced" => files::log(bench, name),
        "disk-files" | "disk-100mb" | "disk-append" => disk::run(bench, name, load),
        "mmap" => map_and_unmap(bench, load),
        "open" => files::open_one_of(bench, load),
        _ => panic!("there is no row called {name}"),
    }
    unlink(c"scratch");
}

#[inline(never)]
fn function() -> bool {
    black_box(true)
}

/// Neighbours differ in their rights, or the kernel would join them.
fn make_mappings(count: usize) {
    for index in 0..count {
        map_pages(1, if index % 2 == 0 { PROT_READ } else { PROT_NONE }, MAP_PRIVATE);
    }
}

/// Every 16th page, so that each touch is a fault of its own.
fn page_faults(bench: &Bench, mappings: usize) {
    const ROUNDS: usize = 500;
    make_mappings(mappings);
    // An emulator's memory is lazy too. Its first touch of a frame is a page fault on the host, which
    // can cost more than the one that we measure. So a child uses these frames first.
    wait(spawn(|| {
        let size = 2 * BATCHES * ROUNDS * PAGE;
        // SAFETY: the mapping is that long.
        unsafe { map_pages(size / PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE).write_bytes(1, size) }
    }));
    let mut next = map_pages(BATCHES * ROUNDS * 16, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    // SAFETY: this is only advice.
    unsafe {
        syscall(
            __NR_madvise,
            &[next as usize, BATCHES * ROUNDS * 16 * PAGE, MADV_NOHUGEPAGE as usize],
        )
    };
    bench.measure(ROUNDS, || {
        // SAFETY: the mapping has room for every round.
        unsafe { next.write_volatile(1) };
        next = next.wrapping_add(16 * PAGE);
        true
    });
}

fn map_and_unmap(bench: &Bench, mappings: usize) {
    make_mappings(mappings);
    // SAFETY: nothing uses the page.
    bench.measure(1000, || unsafe { syscall(__NR_munmap, &[map_pages(1, PROT_READ | PROT_WRITE, MAP_PRIVATE) as usize, PAGE]) } == 0);
}

fn signals(bench: &Bench) {
    extern "C" fn handler(_: u32, _: &[usize; 3], _: &mut Context) {
        CAUGHT.store(true, Relaxed);
    }
    catch(SIGUSR1, handler);
    let me = getpid();
    bench.measure(1000, || kill(me, SIGUSR1) == 0 && CAUGHT.swap(false, Relaxed));
}

/// The sleepers wait in poll, on another pipe.
fn pipe_round_trips(bench: &Bench, sleepers: usize) {
    let [wake, alarm] = pipe();
    for _ in 0..sleepers {
        spawn(|| _ = (close(alarm), wait_for_input(wake, -1)));
    }
    let ([from_parent, to_child], [from_child, to_parent]) = (pipe(), pipe());
    spawn(|| {
        close(to_child);
        while read(from_parent, &mut [0]) == 1 && write(to_parent, b"x") == 1 {}
    });
    bench.measure(500, || write(to_child, b"x") == 1 && read(from_child, &mut [0]) == 1);
    close(to_child);
    close(alarm);
    (0..=sleepers).for_each(|_| _ = wait(-1));
}

/// With `waits_in_epoll` it is over TCP, and otherwise over a pair of Unix sockets.
fn socket_round_trips(bench: &Bench, waits_in_epoll: bool) {
    let (mut ends, epoll) = ([0; 2], net::epoll_create());
    if waits_in_epoll {
        let (listener, client) = (net::socket(), net::socket());
        net::connect(client, net::bind_and_listen(listener, 1));
        ends = [client, net::accept(listener)];
        net::epoll_add(epoll, client);
    } else {
        // SAFETY: there is room for two descriptors.
        unsafe { syscall(__NR_socketpair, &[1, 1, 0, ends.as_mut_ptr() as usize]) };
    }
    let [mine, theirs] = ends;
    let child = spawn(|| {
        close(mine);
        while read(theirs, &mut [0]) == 1 && write(theirs, b"x") == 1 {}
    });
    let is_ready = || {
        !waits_in_epoll || net::epoll_wait(epoll, &mut [epoll_event { events: 0, data: 0 }]) == 1
    };
    bench.measure(500, || write(mine, b"x") == 1 && is_ready() && read(mine, &mut [0]) == 1);
    close(mine);
    wait(child);
}

fn execute_self() {
    programs::execute(&[start::argument(0).unwrap_or_default(), c"exit"]);
}

//! What a kernel is for: processes, pipes and signals, all at once. Every kernel lab ends with it.

use core::hint::black_box;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use user::*;

use crate::{
    check, check_ending, check_error, edge, fresh_pages, number, raw, shared_word, succeed, unknown,
};

const STAGES: usize = 4;
/// More than a pipe holds, so that writers wait too.
const PAGES: usize = 24;
const SIGNALS: usize = 3;

static CAUGHT: AtomicUsize = AtomicUsize::new(0);

pub fn run(which: &str) {
    match which {
        "all" => {
            pipeline(number(3) as u8);
            Spinner::start().interrupt();
            accidents();
            succeed()
        }
        "stage" => add_one(),
        _ => unknown(),
    }
}

/// `writer | stage | stage | ...`, read by this process. Each stage is this program, run again.
fn pipeline(first: u8) {
    let data = fresh_pages(PAGES);
    data.iter_mut()
        .enumerate()
        .for_each(|(index, byte)| *byte = first.wrapping_add((index / 7) as u8));
    let [mut input, output] = pipe();
    let writer = spawn(|| check("bytes written", write(output, data), data.len() as isize));
    close(output);
    let stages: [isize; STAGES] = core::array::from_fn(|_| {
        let [next, output] = pipe();
        let stage = spawn(|| {
            raw(__NR_dup3, &[input as usize, 0]);
            raw(__NR_dup3, &[output as usize, 1]);
            let program = start::argument(0).unwrap_or_default().as_ptr() as usize;
            let arguments = [program, c"workload".as_ptr() as usize, c"stage".as_ptr() as usize, 0];
            raw(__NR_execve, &[program, arguments.as_ptr() as usize, 0]);
        });
        close(core::mem::replace(&mut input, next));
        close(output);
        stage
    });

    let (result, mut length) = (fresh_pages(PAGES + 1), 0);
    while let count @ 1.. = read(input, &mut result[length..]) {
        length += count as usize;
    }
    check("bytes that came through the pipeline", length as isize, data.len() as isize);
    let wrong =
        data.iter().zip(&*result).filter(|(sent, got)| sent.wrapping_add(STAGES as u8) != **got);
    check("bytes that came through it wrong", wrong.count() as isize, 0);
    [writer].iter().chain(&stages).for_each(|child| check_ending("a stage", *child, "exited"));
}

fn add_one() {
    let mut buffer = [0; 3001];
    while let count @ 1.. = read(0, &mut buffer) {
        let part = &mut buffer[..count as usize];
        part.iter_mut().for_each(|byte| *byte = byte.wrapping_add(1));
        write(1, part);
    }
}

/// A child that only reads the clock and counts signals, so that the others run only when it is preempted.
struct Spinner {
    pid: isize,
    /// 1 more than it has caught, once it is ready.
    count: &'static AtomicUsize,
}

impl Spinner {
    fn start() -> Spinner {
        extern "C" fn handler(_: u32, _: &[usize; 3], _: &mut Context) {
            CAUGHT.fetch_add(1, Relaxed);
        }
        let (count, read_clock) = (shared_word(), vdso::clock_gettime());
        catch(SIGUSR1, handler);
        let pid = spawn(|| {
            let (mut time, mut last) = (timespec { tv_sec: 0, tv_nsec: 0 }, (0, 0));
            loop {
                read_clock(CLOCK_MONOTONIC, &mut time);
                check("steps back of the clock", ((time.tv_sec, time.tv_nsec) < last) as isize, 0);
                last = (time.tv_sec, time.tv_nsec);
                count.store(CAUGHT.load(Relaxed) + 1, Relaxed);
                (0..10_000).for_each(|turn| _ = black_box(turn));
            }
        });
        Spinner { pid, count }
    }

    fn interrupt(self) {
        for sent in 1..=SIGNALS {
            kill(self.pid, SIGUSR1);
            while self.count.load(Relaxed) <= sent {
                sleep(1);
            }
        }
        kill(self.pid, SIGKILL);
        check_ending("a child that was sent SIGKILL", self.pid, "killed by SIGKILL");
    }
}

fn accidents() {
    let page = |protection: u32| map_pages(1, protection, MAP_PRIVATE);
    let dies =
        |what: &str, ending: &str, accident: &dyn Fn()| check_ending(what, spawn(accident), ending);
    // SAFETY: each is done by a child, which it kills.
    unsafe {
        dies("a store to nothing", "killed by SIGSEGV", &|| (edge() as *mut u8).write_volatile(1));
        dies("a load from the kernel", "killed by SIGSEGV", &|| {
            _ = (KERNEL_ADDRESS as *const u8).read_volatile()
        });
        dies("a load from PROT_NONE", "killed by SIGSEGV", &|| _ = page(PROT_NONE).read_volatile());
        dies("a jump to data", "killed by SIGSEGV", &|| {
            let code = page(PROT_READ | PROT_WRITE);
            code.cast::<u32>().write_volatile(if cfg!(target_arch = "x86_64") {
                0xc3
            } else {
                0xd65f_03c0
            }); // ret
            core::mem::transmute::<*mut u8, extern "C" fn()>(code)();
        });
        dies("a store to a constant", "killed by SIGSEGV", &|| {
            let constant = page(PROT_READ);
            constant.write_volatile(constant.read_volatile());
        });
        dies("an undefined instruction", "killed by SIGILL", &|| machine::undefined(0));
    }
    let [_, to] = pipe();
    check_error("a write from nothing", raw(__NR_write, &[to as usize, edge(), 9]), EFAULT);
    dies("a deep stack", "exited", &|| _ = black_box(&mut [1u8; 40 * PAGE]));
}

//! The checks of the project `signals`. Linux passes every one. usage: signals-check NAME

#![no_std]
#![no_main]

use core::arch::{asm, naked_asm};
use core::fmt;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use user::{checking::*, *};

// Words of a ucontext_t.
const ALT_STACK: usize = 2;
const RBX: usize = 16;
const RCX: usize = 19;
const RSP: usize = 20;
const RIP: usize = 21;
const RFLAGS: usize = 22;
const SEGMENTS: usize = 23;
const ERROR_CODE: usize = 24;
const VECTOR: usize = 25;
const OLD_MASK: usize = 26;
const CR2: usize = 27;
const FPU_ADDRESS: usize = 28;
const MASK: usize = 37;

const DIRECTION_FLAG: usize = 1 << 10;
const STACK_SIZE: usize = 16 * PAGE;

/// What handlers have seen, or are to do.
static NOTES: [AtomicUsize; 8] = [const { AtomicUsize::new(0) }; _];

#[unsafe(no_mangle)]
fn main() {
    run_one_of(&[
        ("called", called),
        ("context", context),
        ("resumes", resumes),
        ("registers", registers),
        ("changed", changed),
        ("blocked", blocked),
        ("mask-errors", mask_errors),
        ("own-mask", own_mask),
        ("merged", merged),
        ("queued", queued),
        ("flood", flood),
        ("suspend", suspend),
        ("interrupted", interrupted),
        ("restarted", restarted),
        ("stopped", stopped),
        ("only-calls", only_calls),
        ("other-stack", other_stack),
        ("stack-errors", stack_errors),
        ("no-stack", no_stack),
        ("forged", forged),
    ]);
}

fn note(index: usize) -> usize {
    NOTES[index].load(SeqCst)
}

fn set_note(index: usize, value: usize) {
    NOTES[index].store(value, SeqCst);
}

fn bit(signal: u32) -> usize {
    1 << (signal - 1)
}

#[unsafe(naked)]
extern "C" fn restorer() {
    naked_asm!("mov eax, {}", "syscall", const __NR_rt_sigreturn)
}

fn on(signal: u32, handler: Handler, flags: u32, mask: usize) {
    let flags = (flags | SA_SIGINFO | SA_RESTORER) as usize;
    let action = [handler as usize, flags, restorer as *const () as usize, mask];
    raw(__NR_rt_sigaction, &[signal as usize, address(&action), 0, 8]);
}

fn raise(signal: u32) -> isize {
    kill(getpid(), signal)
}

/// Returns the mask as it was.
fn change_mask(how: u32, set: usize) -> usize {
    let mut old = usize::MAX;
    raw(__NR_rt_sigprocmask, &[how as usize, address(&set), out(&mut old), 8]);
    old
}

fn mask() -> usize {
    change_mask(SIG_BLOCK, 0)
}

#[track_caller]
fn check_set(what: &str, got: usize, wanted: usize) {
    check(what, SignalSet(got), SignalSet(wanted));
}

#[track_caller]
fn check_flags(what: &str, got: u32, wanted: u32) {
    check_named(what, got, wanted, names::STACK_FLAGS);
}

/// Those that `record` has run for, oldest first.
#[track_caller]
fn check_handlers(what: &str, wanted: &[u32]) {
    let is_same = handlers().eq(wanted.iter().copied());
    let got = fmt::from_fn(|f| f.debug_list().entries(handlers().map(Signal)).finish());
    let wanted = fmt::from_fn(|f| f.debug_list().entries(wanted.iter().copied().map(Signal)).finish());
    insist(is_same, format_args!("{what}: got {got}, and should get {wanted}"));
}

fn handlers() -> impl Iterator<Item = u32> {
    (0..9).rev().map(|place| (note(0) / 100usize.pow(place) % 100) as u32).skip_while(|signal| *signal == 0)
}

fn pending() -> usize {
    let mut set = 0;
    raw(__NR_rt_sigpending, &[out(&mut set), 8]);
    set
}

fn ignore(signal: u32) {
    raw(__NR_rt_sigaction, &[signal as usize, address(&[1usize, 0, 0, 0]), 0, 8]); // SIG_IGN
}

fn alarm_in(milliseconds: usize) {
    raw(__NR_setitimer, &[ITIMER_REAL as usize, address(&[0, 0, 0, milliseconds * 1000]), 0]);
}

/// Appends the signal's number to note 0, as two digits.
extern "C" fn record(signal: u32, _: &[usize; 3], _: &mut Context) {
    set_note(0, note(0) * 100 + signal as usize);
}

// The way in.

fn called() {
    /// Passes on RSP, RFLAGS and MXCSR as well, as the kernel left them.
    #[unsafe(naked)]
    extern "C" fn first(_: u32, _: &[usize; 3], _: &mut Context) {
        naked_asm!("mov rcx, rsp; pushfq; pop r8; push 0; stmxcsr [rsp]; pop r9; jmp {}", sym then)
    }
    extern "C" fn then(
        signal: u32,
        info: &[u32; 32],
        _: usize,
        sp: usize,
        flags: usize,
        mxcsr: usize,
    ) {
        check("the first argument", Signal(signal), Signal(SIGUSR1));
        check("si_signo", Signal(info[0]), Signal(SIGUSR1));
        check_named("si_code", info[2], SI_USER, names::codes_of(SIGUSR1));
        check("si_pid", info[4], getpid() as u32);
        check("RSP modulo 16", sp % 16, 8);
        check(
            "the return address is the restorer",
            peek(sp) == restorer as *const () as usize,
            true,
        );
        check("the direction flag", flags & DIRECTION_FLAG, 0);
        check("MXCSR, as a new program has it", mxcsr, 0x1f80);
        succeed()
    }
    on(SIGUSR1, first, 0, 0);
    let (pid, mxcsr) = (getpid(), 0x7f80u32);
    // SAFETY: the handler never comes back.
    unsafe {
        asm!("ldmxcsr [{}]; std; syscall; cld", in(reg) &mxcsr, inout("rax") __NR_kill as usize => _,
            in("rdi") pid, in("rsi") SIGUSR1, out("rcx") _, out("r11") _);
    }
    check("the handler ran", false, true);
}

fn context() {
    extern "C" fn handler(_: u32, info: &[usize; 3], context: &mut Context) {
        check("si_addr", info[2], 24);
        check("the saved RIP is that of the store", peek(context[RIP] - 8), 0x9090_9090_9090_9090);
        check("the saved R8 and R15", [context[5], context[12]], [88, 1515]);
        check("the context's flags and link", [context[0], context[1]], [7, 0]);
        check_flags("the flags of its alt_stack", context[ALT_STACK + 1] as u32, SS_DISABLE);
        check("the saved CS and SS", context[SEGMENTS], 0x2b << 48 | 0x33);
        check("the saved vector and CR2", [context[VECTOR], context[CR2]], [14, 24]);
        check("the saved error code", context[ERROR_CODE], 6);
        let area = context[FPU_ADDRESS];
        check("the vector registers' address modulo 64", area % 64, 0);
        check_in(
            "their distance below the old RSP",
            context[RSP].wrapping_sub(area) as isize,
            640..,
        );
        check("the saved XMM0", peek(area + 160), 1515);
        succeed()
    }
    on(SIGSEGV, handler, 0, 0);
    set_stack([0, SS_DISABLE as usize, 0]); // or else Linux shows whatever flags were inherited
    // SAFETY: it faults.
    unsafe {
        asm!("movq xmm0, r15; .rept 8; nop; .endr; mov [rdi], al", in("rdi") 24, in("r8") 88, in("r15") 1515)
    };
}

// The way back.

fn resumes() {
    extern "C" fn nests(signal: u32, info: &[usize; 3], context: &mut Context) {
        raise(SIGUSR2);
        record(signal, info, context);
    }
    on(SIGUSR1, nests, 0, 0);
    on(SIGUSR2, record, SA_RESETHAND, 0);
    check("what kill returned", raise(SIGUSR1), 0);
    check_handlers("the handlers that finished", &[SIGUSR2, SIGUSR1]);
    // With the trap flag still set, this would itself be stepped.
    extern "C" fn stop_stepping(_: u32, _: &[usize; 3], context: &mut Context) {
        context[RFLAGS] &= !0x100;
    }
    on(SIGTRAP, stop_stepping, 0, 0);
    // SAFETY: the handler clears the flag again.
    let step = || unsafe { asm!("pushfq; or qword ptr [rsp], 0x100; popfq; nop; nop") };
    check_ending("a program that sets the trap flag", spawn(step), "exited");
    check_ending("after SA_RESETHAND", spawn(|| _ = raise(SIGUSR2)), "killed by a signal");
}

fn registers() {
    #[unsafe(naked)]
    extern "C" fn spoils(_: u32, _: &[usize; 3], _: &mut Context) {
        naked_asm!(
            "add qword ptr [rdx + {rip}], 2",
            ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15",
            r"xor \r, \r",
            ".endr",
            "movq xmm3, rax; ret",
            rip = const RIP * 8,
        )
    }
    /// Returns 0, or what was lost: 1 for the carry flag, 2 for a register, 3 for XMM3, 4 for the red zone.
    #[unsafe(naked)]
    extern "C" fn across_a_fault() -> usize {
        naked_asm!(
            "push rbx; push rbp; push r12; push r13; push r14; push r15",
            "lea rdi, [rsp - 128]; mov ecx, 16; mov eax, 77; rep stosq",
            "movq xmm3, rax; .set value, 100",
            ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15",
            r"mov \r, offset value; .set value, value + 1",
            ".endr",
            "stc; ud2; jnc 2f; .set value, 100",
            ".irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15",
            r"cmp \r, offset value; jne 3f; .set value, value + 1",
            ".endr",
            "movq rax, xmm3; cmp rax, 77; jne 4f",
            "lea rdi, [rsp - 128]; mov ecx, 16; repe scasq; jne 5f",
            "mov eax, 0; jmp 6f",
            "2: mov eax, 1; jmp 6f; 3: mov eax, 2; jmp 6f; 4: mov eax, 3; jmp 6f; 5: mov eax, 4",
            "6: pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret",
        )
    }
    /// The frame's alignment depends on RSP's, so try each.
    #[unsafe(naked)]
    extern "C" fn lower_by(bytes: usize) -> usize {
        naked_asm!("push rbp; mov rbp, rsp; sub rsp, rdi; call {}; leave; ret", sym across_a_fault)
    }
    on(SIGILL, spoils, 0, 0);
    let names = ["nothing", "the carry flag", "a register", "XMM3", "the red zone"];
    for bytes in 0..64 {
        check("what was lost across a handler", names[lower_by(bytes)], "nothing");
    }
}

fn changed() {
    extern "C" fn handler(_: u32, _: &[usize; 3], context: &mut Context) {
        (context[RIP], context[RBX]) = (context[RIP] + 2, 99);
        context[FPU_ADDRESS] = 0;
        // SAFETY: compiled code keeps nothing there.
        unsafe { asm!("movq xmm0, rsp") };
    }
    on(SIGILL, handler, 0, 0);
    let (rbx, xmm): (usize, usize);
    // SAFETY: RBX is put back.
    unsafe {
        asm!("push rbx; push 5; movq xmm0, [rsp]; ud2; mov rax, rbx; movq rdx, xmm0; pop rbx; pop rbx", out("rax") rbx, out("rdx") xmm)
    };
    check("RBX, which the handler changed in the frame", rbx, 99);
    check("XMM0, when the frame has no vector registers", xmm, 0);
}

// Masks and queues.

fn blocked() {
    on(SIGUSR1, record, 0, 0);
    check_set("the first mask", change_mask(SIG_BLOCK, bit(SIGUSR1)), 0);
    change_mask(SIG_BLOCK, bit(SIGUSR2) | bit(SIGKILL));
    check_set("the mask, which never has SIGKILL", mask(), bit(SIGUSR1) | bit(SIGUSR2));
    raise(SIGUSR1);
    check_handlers("the handlers that ran while it was blocked", &[]);
    change_mask(SIG_UNBLOCK, bit(SIGUSR1) | bit(SIGHUP));
    check_handlers("the handlers that ran as soon as it was unblocked", &[SIGUSR1]);
    check_set("the mask then", change_mask(SIG_SETMASK, bit(SIGHUP)), bit(SIGUSR2));
    check_set("the mask that was set", mask(), bit(SIGHUP));
}

fn mask_errors() {
    let (set, mut old) = (bit(SIGHUP), 1);
    let call = |arguments: [usize; 4]| raw(__NR_rt_sigprocmask, &arguments);
    check_error("an unknown `how`", call([3, address(&set), 0, 8]), EINVAL);
    check_error("a size that is not 8", call([0, address(&set), 0, 4]), EINVAL);
    check_error("a bad pointer to the new", call([0, 8, 0, 8]), EFAULT);
    check_error("a bad pointer to the old", call([0, 0, 8, 8]), EFAULT);
    check("only asking, with any `how`", (call([3, 0, out(&mut old), 8]), old), (0, 0));
    check("not asking", call([0, address(&set), 0, 8]), 0);
}

fn own_mask() {
    extern "C" fn handler(_: u32, _: &[usize; 3], context: &mut Context) {
        set_note(1, mask());
        set_note(2, context[MASK]);
        check_set("the frame's old_mask", context[OLD_MASK], context[MASK]);
        context[MASK] |= note(3);
    }
    change_mask(SIG_BLOCK, bit(SIGQUIT));
    on(SIGUSR1, handler, 0, bit(SIGUSR2));
    raise(SIGUSR1);
    check_set("the mask in the handler", note(1), bit(SIGQUIT) | bit(SIGUSR1) | bit(SIGUSR2));
    check_set("the mask in its frame", note(2), bit(SIGQUIT));
    check_set("the mask afterwards", mask(), bit(SIGQUIT));
    on(SIGUSR1, handler, SA_NODEFER, bit(SIGUSR1));
    raise(SIGUSR1);
    check_set("the mask, with SA_NODEFER but a mask of itself", note(1), bit(SIGQUIT) | bit(SIGUSR1));
    on(SIGUSR1, handler, SA_NODEFER, 0);
    set_note(3, bit(SIGINT) | bit(SIGKILL));
    raise(SIGUSR1);
    check_set("the mask in the handler, with SA_NODEFER", note(1), bit(SIGQUIT));
    check_set("the mask, when the handler added to its frame's", mask(), bit(SIGQUIT) | bit(SIGINT));
}

fn merged() {
    extern "C" fn handler(signal: u32, info: &[usize; 3], context: &mut Context) {
        check_named("the si_code of a signal that has waited", info[1] as u32, SI_QUEUE as u32, names::codes_of(signal));
        record(signal, info, context);
    }
    let signals = [SIGUSR2, SIGHUP, SIGUSR2, SIGTERM, SIGUSR1, SIGSEGV, SIGFPE];
    signals.iter().for_each(|signal| on(*signal, handler, 0, usize::MAX));
    change_mask(SIG_BLOCK, usize::MAX);
    signals.iter().for_each(|signal| check("sigqueue", queue(*signal, 0), 0));
    ignore(SIGTERM);
    check_set(
        "what is pending",
        pending(),
        bit(SIGHUP) | bit(SIGUSR1) | bit(SIGUSR2) | bit(SIGSEGV) | bit(SIGFPE),
    );
    change_mask(SIG_UNBLOCK, bit(SIGUSR2));
    change_mask(SIG_SETMASK, 0);
    check_handlers("the handlers that ran", &[SIGUSR2, SIGFPE, SIGSEGV, SIGHUP, SIGUSR1]);
    // Nothing of the one that was ignored may be left to come back.
    set_note(0, 0);
    on(SIGTERM, record, 0, 0);
    raise(SIGTERM);
    check_handlers("the handlers that a later SIGTERM ran", &[SIGTERM]);
}

fn queue(signal: u32, value: usize) -> isize {
    let mut info: [usize; 16] = [0; 16];
    (info[0], info[1], info[3]) = (signal as usize, SI_QUEUE as u32 as usize, value);
    raw(__NR_rt_sigqueueinfo, &[getpid() as usize, signal as usize, address(&info)])
}

fn queued() {
    extern "C" fn handler(_: u32, info: &[usize; 3], _: &mut Context) {
        set_note(0, note(0).wrapping_mul(10) + peek(address(info) + 24));
    }
    [SIGRTMIN, SIGRTMIN + 1, 64].iter().for_each(|signal| on(*signal, handler, 0, usize::MAX));
    change_mask(SIG_BLOCK, usize::MAX);
    for (signal, value) in [(64, 5), (SIGRTMIN + 1, 4), (SIGRTMIN, 1), (SIGRTMIN, 2), (SIGRTMIN, 3)]
    {
        check("sigqueue", queue(signal, value), 0);
    }
    change_mask(SIG_SETMASK, 0);
    check("the values that handlers got", note(0), 12345);

    change_mask(SIG_BLOCK, usize::MAX);
    raw(__NR_setrlimit, &[RLIMIT_SIGPENDING as usize, address(&[20usize, 20])]);
    let taken = (0..30).take_while(|count| queue(SIGRTMIN + count % 2, 0) == 0).count();
    check_in("how many fit in a limit of 20", taken as isize, 10..=20);
    check_error("one more", queue(SIGRTMIN, 0), EAGAIN);
    raise(SIGUSR2);
    check("an ordinary signal is pending even so", pending() & bit(SIGUSR2) != 0, true);
    [SIGRTMIN, SIGRTMIN + 1].into_iter().for_each(ignore);
    check_set("what is pending, once those that queued are ignored", pending(), bit(SIGUSR2));
}

/// Each is another user and stays within its limit, but together they ask for more than a small kernel has.
fn flood() {
    change_mask(SIG_BLOCK, usize::MAX);
    let mut children = [0; 100];
    for (uid, child) in (2000..).zip(&mut children) {
        *child = machine::fork();
        if *child == 0 {
            setuid(uid);
            if (0..1000).all(|_| queue(SIGRTMIN, 0) == 0) {
                raise(SIGSTOP);
            }
            exit(0);
        }
        // One that ends has been refused, which is all that is asked.
        let mut status = 0u32;
        raw(__NR_wait4, &[*child as usize, out(&mut status), WUNTRACED as usize, 0]);
        if status & 0xff != 0x7f {
            break;
        }
    }
    children.into_iter().filter(|child| *child > 0).for_each(|child| _ = kill(child, SIGKILL));
    while raw(__NR_wait4, &[usize::MAX, 0, 0, 0]) > 0 {}
}

fn suspend() {
    extern "C" fn handler(_: u32, _: &[usize; 3], _: &mut Context) {
        set_note(1, mask());
    }
    on(SIGUSR1, handler, SA_RESTART, 0);
    change_mask(SIG_BLOCK, bit(SIGUSR1) | bit(SIGINT));
    raise(SIGUSR1);
    check_error("sigsuspend", raw(__NR_rt_sigsuspend, &[address(&bit(SIGHUP)), 8]), EINTR);
    check_set("the mask in the handler", note(1), bit(SIGUSR1) | bit(SIGHUP));
    check_set("the mask afterwards", mask(), bit(SIGUSR1) | bit(SIGINT));
    raw(__NR_ppoll, &[0, 0, address(&[0usize, 0]), address(&bit(SIGHUP)), 8]);
    check_set("the mask after a ppoll that no signal ended", mask(), bit(SIGUSR1) | bit(SIGINT));
}

// Calls that are cut short.

fn interrupted() {
    let [empty, _] = pipe();
    on(SIGALRM, record, 0, 0);
    alarm_in(20);
    check_error("read", raw(__NR_read, &[empty as usize, out(&mut [0]), 1]), EINTR);
    on(SIGALRM, record, SA_RESTART, 0);
    alarm_in(20);
    check_error("pause, even with SA_RESTART", raw(__NR_pause, &[]), EINTR);
    alarm_in(20);
    check_error("nanosleep, likewise", raw(__NR_nanosleep, &[address(&[9usize, 0]), 0]), EINTR);
}

fn restarted() {
    extern "C" fn feed(_: u32, _: &[usize; 3], _: &mut Context) {
        write(note(0) as i32, b"abc");
    }
    let [from, to] = pipe();
    set_note(0, to as usize);
    on(SIGALRM, feed, SA_RESTART, 0);
    alarm_in(20);
    check("read, with SA_RESTART", read(from, &mut [0; 8]), 3);
}

/// SIGURG is ignored, but one that is blocked when it is sent is found out only when it is taken.
fn stopped() {
    let wake_for_nothing = || {
        change_mask(SIG_BLOCK, bit(SIGURG));
        raise(SIGURG);
    };
    wake_for_nothing();
    on(SIGALRM, record, 0, 0);
    alarm_in(20);
    check_error("sigsuspend", raw(__NR_rt_sigsuspend, &[address(&0usize), 8]), EINTR);
    check_handlers("the handlers that had run by then", &[SIGALRM]);

    // A tracer's stop runs no handler either.
    let [from, to] = pipe();
    let child = spawn(|| {
        check("read, after a stop", read(from, &mut [0; 8]), 3);
        let start = nanos_now();
        check(
            "nanosleep, after a stop",
            raw(__NR_nanosleep, &[address(&[0usize, 200_000_000]), 0]),
            0,
        );
        check_in(
            "the milliseconds that its 200 took",
            (nanos_now() - start) as isize / 1_000_000,
            200..240,
        );
    });
    for _ in 0..2 {
        sleep(50);
        check("PTRACE_ATTACH", raw(__NR_ptrace, &[16, child as usize]), 0);
        wait(child);
        raw(__NR_ptrace, &[17, child as usize]);
        sleep(20);
        write(to, b"abc");
    }
    check_ending("the child", child, "exited");
}

/// -512 is ERESTARTSYS only when a call has just returned it.
fn only_calls() {
    extern "C" fn skip(_: u32, _: &[usize; 3], context: &mut Context) {
        context[RIP] += 2;
        // A second signal is taken as soon as sigreturn is done.
        raise(SIGUSR1);
    }
    on(SIGILL, skip, 0, bit(SIGUSR1));
    on(SIGUSR1, record, 0, 0);
    let rax: isize;
    // SAFETY: the handler skips it.
    unsafe { asm!("ud2", inout("rax") -512isize => rax) };
    check("RAX, across a fault and a sigreturn", rax, -512);
}

// Stacks, and programs that lie.

fn set_stack(stack: [usize; 3]) -> isize {
    raw(__NR_sigaltstack, &[address(&stack), 0])
}

fn new_stack(flags: u32) -> usize {
    let base = address(fresh_pages(STACK_SIZE / PAGE));
    check("sigaltstack", set_stack([base, flags as usize, STACK_SIZE]), 0);
    base
}

fn stack_flags() -> u32 {
    let mut old = [0usize; 3];
    raw(__NR_sigaltstack, &[0, out(&mut old)]);
    old[1] as u32
}

fn other_stack() {
    extern "C" fn handler(signal: u32, _: &[usize; 3], context: &mut Context) {
        set_note((signal == SIGUSR2) as usize, address(context));
        set_note(2, context[ALT_STACK]);
        set_note(3, stack_flags() as usize);
        if signal == SIGUSR1 {
            raise(SIGUSR2);
        }
    }
    let base = new_stack(0);
    let depth = |index: usize| (base + STACK_SIZE).wrapping_sub(note(index)) as isize;
    on(SIGUSR1, handler, SA_ONSTACK, 0);
    on(SIGUSR2, handler, SA_ONSTACK, 0);
    raise(SIGUSR1);
    check_in("how far down the other stack the frame is", depth(0), 0..STACK_SIZE as isize);
    check_in("how far down a second frame is", depth(1), depth(0) + 1..STACK_SIZE as isize);
    check("the stack that the frame names", note(2), base);
    on(SIGUSR2, handler, 0, 0);
    raise(SIGUSR2);
    check("without SA_ONSTACK, it is used", (0..STACK_SIZE as isize).contains(&depth(1)), false);

    new_stack(SS_AUTODISARM);
    raise(SIGUSR1);
    check_flags("the flags in a handler, with SS_AUTODISARM", note(3) as u32, SS_DISABLE);
    check_flags("the flags afterwards", stack_flags(), SS_AUTODISARM);
}

fn stack_errors() {
    extern "C" fn handler(_: u32, _: &[usize; 3], _: &mut Context) {
        check_error("changing it while on it", set_stack([0, SS_DISABLE as usize, 0]), EPERM);
    }
    let base = new_stack(SS_ONSTACK);
    check_flags("the flags, when it is not in use", stack_flags(), 0);
    check_error("one that is too small", set_stack([base, 0, MINSIGSTKSZ as usize - 1]), ENOMEM);
    check_error("unknown flags", set_stack([base, 4, STACK_SIZE]), EINVAL);
    on(SIGUSR1, handler, SA_ONSTACK, 0);
    raise(SIGUSR1);
    check("one of just MINSIGSTKSZ", set_stack([base, 0, MINSIGSTKSZ as usize]), 0);
    check("SS_DISABLE", set_stack([base, SS_DISABLE as usize, STACK_SIZE]), 0);
    check_flags("the flags then", stack_flags(), SS_DISABLE);
    // With no other stack, SA_ONSTACK uses the usual one.
    on(SIGUSR1, record, SA_ONSTACK, 0);
    raise(SIGUSR1);
}

fn no_stack() {
    fn fault_with_stack_at(sp: usize) {
        // SAFETY: it does not come back.
        unsafe { asm!("mov rsp, {}; ud2", in(reg) sp, options(noreturn)) }
    }
    extern "C" fn leave(_: u32, _: &[usize; 3], _: &mut Context) {
        exit(0)
    }
    extern "C" fn again(signal: u32, _: &[usize; 3], context: &mut Context) {
        check("a frame is below the other stack", address(context) < note(0), false);
        raise(signal);
    }
    let dies = |what: &str, work: &dyn Fn()| check_ending(what, spawn(work), "killed by SIGSEGV");
    on(SIGILL, leave, 0, 0);
    on(SIGSEGV, leave, 0, 0);
    for sp in [64, KERNEL_ADDRESS, edge() - PAGE + 1200] {
        dies("no room for a frame", &|| fault_with_stack_at(sp));
    }
    dies("a handler with no restorer", &|| {
        let action = [leave as Handler as usize, 0, 0, 0];
        raw(__NR_rt_sigaction, &[SIGSEGV as usize, address(&action), 0, 8]);
        raise(SIGSEGV);
    });
    dies("the other stack overflows", &|| {
        set_note(0, address(fresh_pages(64)) + 48 * PAGE);
        set_stack([note(0), 0, STACK_SIZE]);
        raw(__NR_rt_sigaction, &[SIGSEGV as usize, address(&[0usize; 4]), 0, 8]);
        on(SIGUSR1, again, SA_ONSTACK | SA_NODEFER, 0);
        raise(SIGUSR1);
    });
    dies("another stack whose end is past 2^64", &|| {
        set_stack([usize::MAX - 4095, 0, STACK_SIZE]);
        on(SIGUSR1, leave, SA_ONSTACK, 0);
        raw(__NR_rt_sigaction, &[SIGSEGV as usize, address(&[0usize; 4]), 0, 8]);
        raise(SIGUSR1);
    });
    in_child(|| {
        new_stack(0);
        on(SIGSEGV, leave, SA_ONSTACK, 0);
        fault_with_stack_at(64);
    });
}

fn forged() {
    extern "C" fn forge(_: u32, _: &[usize; 3], context: &mut Context) {
        context[note(0)] = context[note(0)] & note(1) | note(2);
        context[RCX] = 0; // so that the way back can't be `sysretq`, which takes no segments from the frame
    }
    let ends = |what: &str, [word, kept, added]: [usize; 3], then: fn(), ending: &str| {
        let child = spawn(|| {
            [word, kept, added].into_iter().enumerate().for_each(|(index, it)| set_note(index, it));
            on(SIGUSR1, forge, 0, 0);
            raise(SIGUSR1);
            then();
        });
        check_ending(what, child, ending);
    };
    fn interrupts_are_on() {
        let flags: usize;
        // SAFETY: it only looks.
        unsafe { asm!("pushfq; pop {}", out(reg) flags) };
        check("the interrupt flag", flags & 0x200, 0x200);
    }
    let (cli, dead) = (machine::turn_interrupts_off, "killed by SIGSEGV");
    ends("a return into the kernel", [RIP, 0, KERNEL_ADDRESS], || {}, dead);
    ends("a RIP that is not canonical", [RIP, 0, 1 << 60], || {}, dead);
    ends("`cli`, after asking for I/O privilege", [RFLAGS, !0, 3 << 12], cli, dead);
    ends("asking for interrupts to be off", [RFLAGS, !0x200, 0], interrupts_are_on, "exited");
    ends("`cli`, after asking for ring 0", [SEGMENTS, 0, 0x18 << 48 | 0x10], cli, dead);
    let still_none = || check_flags("the other stack's flags", stack_flags(), SS_DISABLE);
    ends("another stack with unknown flags", [ALT_STACK + 1, 0, 4], still_none, "exited");
    ends("vector registers at a bad address", [FPU_ADDRESS, 0, 64], || {}, dead);
    in_child(mask_comes_back_first);
    // SAFETY: it does not come back.
    let no_frame = || unsafe { asm!("mov esp, 8; jmp {}", sym restorer, options(noreturn)) };
    check_ending("sigreturn with no frame", spawn(no_frame), dead);
}

/// sigreturn has restored the mask by the time that it finds the vector registers missing.
fn mask_comes_back_first() {
    extern "C" fn forge(_: u32, _: &[usize; 3], context: &mut Context) {
        (context[MASK], context[FPU_ADDRESS]) = (bit(SIGHUP), 64);
    }
    extern "C" fn look(_: u32, _: &[usize; 3], context: &mut Context) {
        check_set("the mask after a sigreturn that could not load the vector registers", context[MASK], bit(SIGHUP));
        exit(0)
    }
    on(SIGUSR1, forge, 0, 0);
    on(SIGSEGV, look, 0, 0);
    raise(SIGUSR1);
    check("SIGSEGV came after that sigreturn", false, true);
}

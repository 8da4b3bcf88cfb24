/* Masks, queues, other stacks, restarted calls, and frames that a handler has tampered with. */
#include "case.h"

static volatile int caught, value, ends[2];
static char other_stack[1 << 16];

static void count(int number, siginfo_t *info, void *context) { caught++, value = value * 10 + info->si_value.sival_int; }
static void feed(int number, siginfo_t *info, void *context) { write(ends[1], "x", 1); }
static void leave(int number, siginfo_t *info, void *context) {
    stack_t now;
    sigaltstack(0, &now);
    _exit(now.ss_flags == SS_ONSTACK ? 11 : 12);
}
#ifdef __x86_64__
static void forge(int number, siginfo_t *info, void *context) {
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    if (value == 0) saved->gregs[REG_RIP] = (long)NONCANONICAL;
    if (value == 1) saved->gregs[REG_RIP] = (long)KERNEL;
    if (value == 2) saved->gregs[REG_EFL] |= 3 << 12; /* the I/O privilege level */
    if (value == 3) saved->fpregs->mxcsr = -1;
    if (value == 4) saved->fpregs = (void *)8;
}
#endif

static void on(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, 0);
}

static int deep(volatile char *up) {
    volatile char frame[512] = {*up};
    return deep(frame) + frame[0];
}

int main(void) {
    sigset_t all, none, pending;
    sigfillset(&all), sigemptyset(&none);
    on(SIGUSR1, count, 0), on(SIGRTMIN + 1, count, 0);
    sigprocmask(SIG_SETMASK, &all, 0);
    raise(SIGUSR1), raise(SIGUSR1);
    TRY(sigpending(&pending) + sigismember(&pending, SIGUSR1) + caught);
    TRY(sigsuspend(&none));
    TRY(caught);
    value = 0;
    for (int i = 1; i <= 3; i++) sigqueue(getpid(), SIGRTMIN + 1, (union sigval){i});
    raise(SIGUSR2);
    sigemptyset(&pending), sigaddset(&pending, SIGUSR2);
    TRY(sigtimedwait(&pending, 0, &(struct timespec){0, 0}));
    TRY(sigtimedwait(&pending, 0, &(struct timespec){0, 1000}));
    sigprocmask(SIG_SETMASK, &none, 0);
    TRY(value);
    TRY(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, 0));
    TRY(kill(getpid(), 65));

    pipe((int *)ends);
    char byte;
    on(SIGALRM, feed, SA_RESTART);
    ualarm(20000, 0);
    TRY(read(ends[0], &byte, 1));
    struct timespec left;
    ualarm(20000, 20000);
    TRY(nanosleep(&(struct timespec){100, 0}, &left));
    ualarm(0, 0);
    TRY(left.tv_sec > 50 && left.tv_sec < 100);

    IN_CHILD("only once", on(SIGUSR1, count, SA_RESETHAND); raise(SIGUSR1); raise(SIGUSR1));
    IN_CHILD("a blocked fault", on(SIGILL, leave, 0); sigprocmask(SIG_SETMASK, &all, 0); __builtin_trap());
    IN_CHILD("overflow, caught", sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, 0); on(SIGSEGV, leave, SA_ONSTACK); deep(""));
    IN_CHILD("overflow, with no stack to catch it on", on(SIGSEGV, leave, 0); deep(""));
    IN_CHILD("a handler in the kernel", on(SIGUSR1, KERNEL, 0); raise(SIGUSR1));
    IN_CHILD("a non-canonical handler", on(SIGUSR1, NONCANONICAL, 0); raise(SIGUSR1));
#ifdef __x86_64__
    IN_CHILD("sigreturn with no frame", __asm__ volatile("mov $8,%rsp; mov $15,%eax; syscall"));
    IN_CHILD("single step", __asm__ volatile("pushf; orl $0x100,(%rsp); popf; nop; nop"));
    for (value = 0; value < 5; value++) IN_CHILD("a forged frame", on(SIGUSR1, forge, 0); raise(SIGUSR1); if (value == 2) __asm__ volatile("cli"));
#endif
    IN_CHILD("SIGCHLD", caught = 0; on(SIGCHLD, count, SA_RESTART); if (!fork()) _exit(0); wait(0); TRY(caught));
}

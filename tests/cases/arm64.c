/* What is ARM64's own: its signal frame, its exceptions, its identity registers, and ptrace's sets. */
#include "case.h"
#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/user.h>

void target(void), handler(int);
__asm__(".text; .global target, handler; target: nop; mov x8, #172; svc #0; mrs x1, midr_el1; nop; nop; fmov x0, d3; mov x8, #93; svc #0; handler: nop; ret");

static int forgery;
static pid_t child;
static struct user_regs_struct registers;

static void on(int number, void *function) { sigaction(number, &(struct sigaction){.sa_sigaction = function, .sa_flags = SA_SIGINFO}, 0); }

static void describe(int number, siginfo_t *info, ucontext_t *context) {
    mcontext_t *saved = &context->uc_mcontext;
    unsigned *record = (unsigned *)saved->__reserved;
    printf("signal %d, code %d, at %s, fault address %#llx, records", number, info->si_code, (long)info->si_addr == saved->pc ? "pc" : "data", saved->fault_address);
    /* The level of the table at which a walk ends is the kernel's own business. */
    for (; record[0]; record += record[1] / 4) record[1] == 16 ? printf(" esr=%#x", record[2] & ~3) : printf(" %#x/%d", record[0], record[1]);
    puts(""), exit(0);
}

static void forge(int number, siginfo_t *info, ucontext_t *context) {
    mcontext_t *saved = &context->uc_mcontext;
    unsigned *record = (unsigned *)saved->__reserved;
    long states[] = {5, 0x10, 0x80, 0x100, 0x200, 1 << 20, 1L << 40, 0x60000000};
    if (forgery < 8) saved->pstate |= states[forgery];
    if (forgery == 8) record[0] = record[1] = 0;
    if (forgery == 9) record[0] = 1;
    if (forgery == 10) record[1] = 1 << 30;
    if (forgery == 11) record[132] = 0x45535201, record[133] = 0;
    if (forgery == 12) saved->pc = (long)KERNEL;
    if (forgery == 13) saved->pc += 2;
}

static void change(int number, siginfo_t *info, ucontext_t *context) {
    __asm__ volatile("movi v9.16b, #7; msr fpcr, %0" ::"r"(1L << 22));
    context->uc_mcontext.regs[9] = 99, context->uc_mcontext.pc += 4;
    ((long *)context->uc_mcontext.__reserved)[2 + 2 * 10] = 1010;
}

static long set(int request, int which, void *bytes, long size) { return ptrace(request, child, which, &(struct iovec){bytes, size}); }

static void go(const char *what, int request, long signal) {
    int status;
    ptrace(request, child, 0, signal), waitpid(child, &status, 0), set(PTRACE_GETREGSET, NT_PRSTATUS, &registers, sizeof registers);
    if (what) printf("%s: status %#x, at %lld\n", what, status, registers.pc - (long)target);
}

#define FAULT(code) IN_CHILD(code, for (int n = SIGILL; n <= SIGSEGV; n++) on(n, describe); __asm__ volatile(code ::: "x0", "x1"))
#define READ(name) ({ long value; __asm__ volatile("mrs %0, " name : "=r"(value)); value; })

int main(void) {
    FAULT("mrs x0, ttbr0_el1"); FAULT("msr daifset, #2"); FAULT("mrs x0, cntpct_el0"); FAULT("mrs x0, s3_0_c0_c1_0"); FAULT("wfi"); FAULT("brk #5");
    FAULT("mov x0, #8; str x0, [x0]"); FAULT("mov x0, #8; dc civac, x0"); FAULT("mov x0, #0xab00000000000000; ldr x0, [x0, #8]");
    FAULT("mov x0, #0x4000000000000; ldr x0, [x0]"); FAULT("mov x0, #0xffffffff80000000; add x0, x0, #0x110000; str x0, [x0]");
    FAULT("mov x0, sp; orr x0, x0, #0xff00000000000000; ldr x0, [x0]");
    for (forgery = 0; forgery < 14; forgery++) IN_CHILD("a forged frame", printf("%d, ", forgery), fflush(stdout); on(SIGUSR1, forge); raise(SIGUSR1));
    IN_CHILD("sigreturn with no frame", __asm__ volatile("mov x0, #16; mov sp, x0; mov x8, #139; svc #0"));

    long x9, d9, d10;
    on(SIGILL, change);
    __asm__ volatile("mov x9, #9; fmov d9, x9; udf #0; mov %0, x9; fmov %1, d9; fmov %2, d10" : "=r"(x9), "=r"(d9), "=r"(d10) :: "x9", "v9", "v10");
    TRY(x9); TRY(d9); TRY(d10); TRY(READ("fpcr"));
    TRY(READ("midr_el1")); TRY(READ("mpidr_el1")); TRY(READ("id_aa64pfr0_el1")); TRY(READ("id_aa64isar0_el1")); TRY(READ("id_aa64isar1_el1"));
    TRY(getauxval(AT_HWCAP) & 0xfffffb); puts((char *)getauxval(AT_PLATFORM));
    TRY(write(1, (char *)&x9 + (1L << 56), 1)); TRY(syscall(1024));

    if (!(child = fork())) signal(SIGUSR1, handler), ptrace(PTRACE_TRACEME, 0, 0, 0), raise(SIGSTOP), target();
    waitpid(child, 0, 0);
    long code = ptrace(PTRACE_PEEKTEXT, child, target, 0);
    TRY(ptrace(PTRACE_POKETEXT, child, target, code & ~0xffffffffL | 0xd4200000));
    go("a breakpoint", PTRACE_CONT, 0), ptrace(PTRACE_POKETEXT, child, target, code);
    /* Linux 6.1 stops twice after the call, so that step is taken in silence. */
    go("a step", PTRACE_SINGLESTEP, 0), go("a step", PTRACE_SINGLESTEP, 0), go("over a call", PTRACE_SINGLESTEP, 0);
    while (registers.pc == (long)target + 12) go(0, PTRACE_SINGLESTEP, 0);
    TRY(registers.pc - (long)target);
    struct user_regs_struct before = registers;
    go("into a handler", PTRACE_SINGLESTEP, SIGUSR1), go("a step", PTRACE_SINGLESTEP, 0);
    before.pstate = 5; TRY(set(PTRACE_SETREGSET, NT_PRSTATUS, &before, sizeof before));
    before.pstate = 0; TRY(set(PTRACE_SETREGSET, NT_PRSTATUS, &before, sizeof before));
    struct user_fpsimd_struct vectors;
    long tls;
    int number;
    TRY(set(PTRACE_GETREGSET, NT_FPREGSET, &vectors, sizeof vectors)); vectors.vregs[3] = 42; TRY(set(PTRACE_SETREGSET, NT_FPREGSET, &vectors, sizeof vectors));
    TRY(set(PTRACE_GETREGSET, NT_ARM_TLS, &tls, 8)); TRY(tls == READ("tpidr_el0")); TRY(ptrace(12, child, 0, &before)); TRY(ptrace(PTRACE_PEEKUSER, child, 0, 0));
    go("a call", PTRACE_SYSCALL, 0), set(PTRACE_GETREGSET, NT_ARM_SYSTEM_CALL, &number, 4); TRY(number); TRY(registers.regs[0]);
    number = SYS_exit_group; TRY(set(PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &number, 4));
    ptrace(PTRACE_CONT, child, 0, 0), reap("it exits with D3", child);

    /* A call that a signal has cut short is wound back before the tracer sees it, and may yet fail. */
    int ends[2];
    pipe(ends);
    if (!(child = fork())) on(SIGUSR1, handler), ptrace(PTRACE_TRACEME, 0, 0, 0), _exit(syscall(SYS_read, ends[0], &tls, 1) < 0 ? errno : 0);
    nap(300), kill(child, SIGUSR1), waitpid(child, 0, 0), set(PTRACE_GETREGSET, NT_PRSTATUS, &registers, sizeof registers);
    TRY(registers.regs[0] == ends[0]); TRY((unsigned)ptrace(PTRACE_PEEKTEXT, child, registers.pc, 0));
    ptrace(PTRACE_CONT, child, 0, SIGUSR1), reap("read fails", child);
}

/* What a debugger needs of ptrace: breakpoints, single steps, and every register. */
#include "case.h"
#include <sys/ptrace.h>
#include <sys/user.h>

void target(void), handler(int);
__asm__(".text; target: nop; mov $39, %eax; syscall; nop; nop; nop; movq %xmm3, %rdi; mov $60, %eax; syscall; handler: nop; ret");

static pid_t child;
static struct user_regs_struct registers;

static void go(const char *what, int request, long signal) {
    int status;
    siginfo_t info = {0};
    ptrace(request, child, 0, signal), waitpid(child, &status, 0), ptrace(PTRACE_GETREGS, child, 0, &registers), ptrace(PTRACE_GETSIGINFO, child, 0, &info);
    printf("%s: status %#x, code %d, at %lld, trap flag %lld\n", what, status, info.si_code, registers.rip - (long)target, registers.eflags >> 8 & 1);
}

int main(void) {
    int status;
    if (!(child = fork())) signal(SIGUSR1, handler), ptrace(PTRACE_TRACEME, 0, 0, 0), raise(SIGSTOP), target();
    waitpid(child, 0, 0);
    long code = ptrace(PTRACE_PEEKTEXT, child, target, 0);
    TRY(ptrace(PTRACE_POKETEXT, child, target, code & ~0xffL | 0xcc)); TRY(*(unsigned char *)target);
    go("a breakpoint", PTRACE_CONT, 0);
    go("a step", PTRACE_SINGLESTEP, 0), go("over a call", PTRACE_SINGLESTEP, 0), go("a step", PTRACE_SINGLESTEP, 0);
    struct user_regs_struct before = registers;
    go("into a handler", PTRACE_SINGLESTEP, SIGUSR1), go("a step", PTRACE_SINGLESTEP, 0);
    TRY(ptrace(PTRACE_SETREGSET, child, 1, &(struct iovec){&before, sizeof before}));
    TRY(ptrace(PTRACE_POKEUSER, child, 8 * 14, 5)); TRY(ptrace(PTRACE_PEEKUSER, child, 8 * 14, 0)); TRY(ptrace(PTRACE_PEEKUSER, child, 9999 * 8, 0));
    TRY(ptrace(PTRACE_POKEUSER, child, 8 * 21, 1L << 63));

    struct user_fpregs_struct vectors;
    TRY(ptrace(PTRACE_GETFPREGS, child, 0, &vectors)); TRY(vectors.mxcsr);
    vectors.xmm_space[4 * 3] = 42, vectors.mxcsr |= 1 << 30;
    TRY(ptrace(PTRACE_SETFPREGS, child, 0, &vectors));
    vectors.mxcsr = 0x1f80;
    TRY(ptrace(PTRACE_SETFPREGS, child, 0, &vectors));
    ptrace(PTRACE_CONT, child, 0, 0), reap("it exits with XMM3", child);

    for (int request = 0; request < 2; request++) {
        if (!(child = fork())) _exit(raise(SIGSTOP));
        waitpid(child, 0, WUNTRACED);
        TRY(ptrace(request ? PTRACE_SEIZE : PTRACE_ATTACH, child, 0, 0)); TRY(ptrace(PTRACE_GETREGS, child, 0, &registers));
        waitpid(child, &status, 0), printf("one that was stopped already: %#x\n", status);
        kill(child, SIGKILL), reap("killed", child);
    }
}

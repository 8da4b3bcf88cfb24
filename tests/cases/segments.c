/* What ring 3 can do with segments and far returns. */
#include "case.h"

static void far_return(long code, long stack) {
    __asm__ volatile("mov %%rsp,%%rax; sub $128,%%rsp; push %1; push %%rax; pushfq; orl $1,(%%rsp); push %0;"
                     "lea 1f(%%rip),%%rax; push %%rax; clc; iretq; 1: jc 2f; ud2; 2:" :: "r"(code), "r"(stack) : "rax", "memory", "cc");
}

static int rights_of(int selector) {
    int rights = -1;
    __asm__ volatile("lar %1,%0" : "+r"(rights) : "r"(selector) : "cc");
    return rights;
}

static long forged_code, forged_stack, forged_flags;

static void forge(int number, siginfo_t *info, void *saved) {
    ucontext_t *context = saved;
    context->uc_mcontext.gregs[REG_CSGSFS] = forged_stack << 48 | forged_code, context->uc_flags &= forged_flags;
}

static void return_to(long code, long stack, long flags) {
    forged_code = code, forged_stack = stack, forged_flags = flags;
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = forge, .sa_flags = SA_SIGINFO}, 0), raise(SIGUSR1);
}

int main(void) {
    IN_CHILD("sigreturn to a null CS", return_to(0, 0x2b, 7));
    IN_CHILD("sigreturn to the kernel's CS", return_to(0x10, 0x2b, 7));
    IN_CHILD("sigreturn to a null SS", return_to(0x33, 0, 7));
    IN_CHILD("the same, with SS not to be restored", return_to(0x33, 0, 3));
    IN_CHILD("sigreturn with no RPL", return_to(0x30, 0x28, 7));
    IN_CHILD("iretq within ring 3", for (int i = 0; i < 3; i++) far_return(0x33, 0x2b));
    IN_CHILD("iretq to ring 0", far_return(0x10, 0x18));
    IN_CHILD("iretq to nowhere", __asm__ volatile("mov %rsp,%rax; push $0x2b; push %rax; pushfq; push $0x33; push $8; iretq"));
    IN_CHILD("a local selector", TRY(rights_of(0xf)); TRY(rights_of(0xffff)); __asm__ volatile("mov %0,%%es" :: "r"(0xf)));
}

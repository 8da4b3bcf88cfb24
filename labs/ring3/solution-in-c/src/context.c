#include "context.h"
#include "x86.h"

void context_init(struct context *context) {
    /* These values mask all floating-point exceptions, as a C program expects. */
    *context = (struct context){.fpu = {.x87_control = 0x037f, .sse_control = 0x1f80}};
}

void context_save(struct context *context) {
    __asm__ volatile("fxsave64 %0" : "=m"(context->fpu));
    __asm__ volatile("mov %%ds, %0; mov %%es, %1; mov %%fs, %2; mov %%gs, %3"
                     : "=m"(context->ds), "=m"(context->es), "=m"(context->fs), "=m"(context->gs));
    context->fs_base = read_msr(MSR_FS_BASE);
}

void context_restore(const struct context *context) {
    __asm__ volatile("fxrstor64 %0" : : "m"(context->fpu));
    /* These loads can't fault: ring 3 loaded the same selectors, and the GDT never changes. */
    __asm__ volatile("mov %0, %%ds; mov %1, %%es; mov %2, %%fs"
                     : : "m"(context->ds), "m"(context->es), "m"(context->fs));
    /* Loading a selector resets its base. So put the kernel's base of GS aside, and write that of FS last. */
    __asm__ volatile("swapgs; mov %0, %%gs; swapgs" : : "m"(context->gs) : "memory");
    write_msr(MSR_FS_BASE, context->fs_base);
}

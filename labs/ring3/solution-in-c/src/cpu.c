#include "cpu.h"
#include "entry.h"
#include "x86.h"
#include <cpuid.h>
#include <stddef.h>

#define EFER_SYSCALL (1 << 0)
#define EFER_NO_EXECUTE (1 << 11)
#define CR0_MONITOR_FPU (1 << 1)
#define CR0_EMULATE_FPU (1 << 2)
#define CR0_TASK_SWITCHED (1 << 3)
#define CR0_NUMERIC_ERROR (1 << 5)
#define CR4_SSE (1 << 9)
#define CR4_SSE_EXCEPTIONS (1 << 10)
#define CR4_SMEP (1 << 20)
#define CR4_SMAP (1 << 21)
#define CPUID_SMEP (1 << 7)
#define CPUID_SMAP (1 << 20)

_Static_assert(offsetof(struct cpu, kernel_rsp) == CPU_KERNEL_RSP, "entry.S uses this offset");
_Static_assert(offsetof(struct cpu, user_rsp) == CPU_USER_RSP, "entry.S uses this offset");

static struct __attribute__((packed)) {
    uint32_t unused0;
    uint64_t rsp0, rsp1, rsp2, unused1, ist[7], unused2;
    uint16_t unused3, io_map;
} tss;

/* Linux has 32-bit code at 0x08 and 0x20. Those entries are empty here, so no program can leave 64-bit mode. */
static uint64_t gdt[TSS_SELECTOR / 8 + 2] = {
    [KERNEL_CODE / 8] = 0x00af9b000000ffff,
    [KERNEL_DATA / 8] = 0x00cf93000000ffff,
    [USER_DATA / 8] = 0x00cff3000000ffff,
    [USER_CODE / 8] = 0x00affb000000ffff,
};

static struct cpu cpu;
static _Alignas(16) uint8_t emergency_stacks[IST_COUNT][8192];

static void load_segments(void) {
    for (int i = 0; i < IST_COUNT; i++)
        tss.ist[i] = (uint64_t)emergency_stacks[i] + sizeof emergency_stacks[i];
    tss.io_map = sizeof tss; /* past the end of the TSS, so ring 3 may use no port */

    uint64_t address = (uint64_t)&tss;
    uint64_t present_tss = 0x89;
    gdt[TSS_SELECTOR / 8] =
        (sizeof tss - 1) | (address & 0xffffff) << 16 | present_tss << 40 | (address >> 24 & 0xff) << 56;
    gdt[TSS_SELECTOR / 8 + 1] = address >> 32;

    struct table_pointer pointer = {sizeof gdt - 1, gdt};
    __asm__ volatile("lgdt %0" : : "m"(pointer) : "memory");
    /* `mov` can't load CS, so make a far return to the next instruction. */
    __asm__ volatile("push %0; lea 1f(%%rip), %%rax; push %%rax; lretq; 1:" : : "i"(KERNEL_CODE) : "rax", "memory");
    __asm__ volatile("mov %0, %%ss" : : "r"(KERNEL_DATA));
    __asm__ volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%fs; mov %0, %%gs" : : "r"(0));
    __asm__ volatile("ltr %w0" : : "r"(TSS_SELECTOR));
    /* After a reset the LDT is at address 0, where a program could write descriptors of its own. */
    __asm__ volatile("lldt %w0" : : "r"(0));

    /* This comes after the load of GS, which would reset the base. */
    write_msr(MSR_GS_BASE, (uint64_t)&cpu);
    write_msr(MSR_OTHER_GS_BASE, 0);
}

static void enable_syscall(void) {
    /* `sysretq` adds 8 for SS and 16 for CS. The RPL must be in STAR, because AMD's CPUs do not add it to SS. */
    write_msr(MSR_STAR, (uint64_t)(USER_DATA - 8) << 48 | (uint64_t)KERNEL_CODE << 32);
    write_msr(MSR_LSTAR, (uint64_t)syscall_entry);
    write_msr(MSR_SFMASK, FLAG_TF | FLAG_IF | FLAG_DF | FLAG_NT | FLAG_AC);
    write_msr(MSR_EFER, read_msr(MSR_EFER) | EFER_SYSCALL);
}

static void enable_sse(void) {
    WRITE_CR(cr0, (READ_CR(cr0) | CR0_MONITOR_FPU | CR0_NUMERIC_ERROR) & ~(CR0_EMULATE_FPU | CR0_TASK_SWITCHED));
    WRITE_CR(cr4, READ_CR(cr4) | CR4_SSE | CR4_SSE_EXCEPTIONS);
}

/* The kernel reaches user memory only through the direct map, so it never has to lift SMAP with `stac`. */
static void enable_protection(void) {
    write_msr(MSR_EFER, read_msr(MSR_EFER) | EFER_NO_EXECUTE);
    unsigned eax, ebx, ecx, edx;
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
        WRITE_CR(cr4, READ_CR(cr4) | (ebx & CPUID_SMEP ? CR4_SMEP : 0) | (ebx & CPUID_SMAP ? CR4_SMAP : 0));
}

void cpu_init(void) {
    load_segments();
    enable_syscall();
    enable_sse();
    enable_protection();
}

void cpu_set_kernel_stack(uint64_t top) {
    tss.rsp0 = top;
    THIS_CPU->kernel_rsp = top;
}

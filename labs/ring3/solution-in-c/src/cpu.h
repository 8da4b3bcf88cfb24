/* The segments, and the data that belongs to one CPU. entry.S includes this file too. */
#pragma once

/* Linux's selectors. `syscall` needs data just after code, and `sysretq` needs code just after data. */
#define KERNEL_CODE 0x10
#define KERNEL_DATA 0x18
#define USER_DATA 0x2b
#define USER_CODE 0x33
#define TSS_SELECTOR 0x40

/* Offsets in struct cpu, for assembly. */
#define CPU_KERNEL_RSP 0
#define CPU_USER_RSP 8

/* Slots of the IST, for the vectors that can arrive while RSP is useless. */
#define IST_DOUBLE_FAULT 1
#define IST_DEBUG 2
#define IST_NMI 3
#define IST_COUNT 3

#ifndef __ASSEMBLER__
#include <stdint.h>

/* In ring 0 the base of GS points here, so `syscall_entry` can find a stack without a free register. */
struct cpu {
    uint64_t kernel_rsp; /* the same as RSP0, which `syscall` does not read */
    uint64_t user_rsp;   /* holds the program's RSP until there is a stack to push it on */
    struct process *current;
};

#define THIS_CPU ((volatile struct cpu __seg_gs *)0)

void cpu_init(void);

/* Chooses the stack for all later entries from ring 3. */
void cpu_set_kernel_stack(uint64_t top);
#endif

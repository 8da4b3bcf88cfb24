#include "trap.h"
#include "console.h"
#include "cpu.h"
#include "entry.h"
#include "scheduler.h"
#include "timer.h"
#include "x86.h"

#define VECTOR_DEBUG 1
#define VECTOR_NMI 2
#define VECTOR_DOUBLE_FAULT 8
#define VECTOR_PAGE_FAULT 14

/* Both are interrupt gates, which clear IF. So the kernel is never preempted, and needs no locks. */
#define GATE_FOR_KERNEL 0x8e
#define GATE_FOR_USER 0xee

static struct gate {
    uint16_t address_low, selector;
    uint8_t ist, flags;
    uint16_t address_middle;
    uint32_t address_high, unused;
} idt[256];

void trap_init(void) {
    for (int vector = 0; vector < 256; vector++) {
        uint64_t stub = (uint64_t)trap_stubs[vector];
        idt[vector] = (struct gate){
            .address_low = stub,
            .address_middle = stub >> 16,
            .address_high = stub >> 32,
            .selector = KERNEL_CODE,
            .flags = vector == VECTOR_SYSCALL ? GATE_FOR_USER : GATE_FOR_KERNEL,
        };
    }
    idt[VECTOR_DEBUG].ist = IST_DEBUG;
    idt[VECTOR_NMI].ist = IST_NMI;
    idt[VECTOR_DOUBLE_FAULT].ist = IST_DOUBLE_FAULT;

    struct table_pointer pointer = {sizeof idt - 1, idt};
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
}

static void report(const char *who, const struct trap_frame *frame) {
    print("%s: exception %lu at 0x%lx, error code 0x%lx", who, frame->vector, frame->rip, frame->error_code);
    if (frame->vector == VECTOR_PAGE_FAULT)
        print(", address 0x%lx", READ_CR(cr2));
    print("\n");
}

void handle_trap(struct trap_frame *frame) {
    bool is_from_user = frame->cs & 3;

    /* These two can arrive in ring 0 before `swapgs`, so they must return without using GS. A program can cause
     * the second: `mov ss` delays a debug exception past the next instruction, which may enter the kernel. */
    if (frame->vector == VECTOR_NMI || (frame->vector == VECTOR_DEBUG && !is_from_user))
        return;

    if (!is_from_user || frame->vector == VECTOR_DOUBLE_FAULT) {
        report("kernel", frame);
        panic("the kernel caused an exception");
    }

    struct process *process = THIS_CPU->current;
    switch (frame->vector) {
    case VECTOR_SYSCALL:
        handle_syscall(frame);
        return;
    case VECTOR_TIMER:
        timer_acknowledge();
        scheduler_yield();
        return;
    case VECTOR_SPURIOUS:
        return;
    }
    report(process->name, frame);
    scheduler_exit();
}

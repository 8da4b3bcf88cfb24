#include "scheduler.h"
#include "console.h"
#include "cpu.h"
#include "x86.h"

void switch_stack(uint64_t *save, uint64_t resume); /* in switch.S */

static struct process *first, *last; /* the processes that are waiting for the CPU */
static uint64_t scheduler_rsp;

void scheduler_add(struct process *process) {
    process->next = NULL;
    if (first)
        last->next = process;
    else
        first = process;
    last = process;
}

static void run_one_turn(struct process *process) {
    THIS_CPU->current = process;
    cpu_set_kernel_stack(kernel_stack_top(process));
    space_activate(process->space);
    context_restore(&process->context);
    switch_stack(&scheduler_rsp, process->saved_rsp);
    context_save(&process->context);
    THIS_CPU->current = NULL;
}

void scheduler_run(void) {
    uint64_t boot_cr3 = READ_CR(cr3);
    while (first) {
        struct process *process = first;
        first = process->next;
        run_one_turn(process);
        if (process->has_ended) {
            WRITE_CR(cr3, boot_cr3);
            process_destroy(process);
        } else {
            scheduler_add(process);
        }
    }
}

void scheduler_yield(void) {
    switch_stack(&THIS_CPU->current->saved_rsp, scheduler_rsp);
}

void scheduler_exit(void) {
    THIS_CPU->current->has_ended = true;
    scheduler_yield();
    panic("a process ran after it had ended");
}

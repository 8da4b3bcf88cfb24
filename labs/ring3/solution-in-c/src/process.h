/* A process, and the memory that it owns. */
#pragma once
#include "context.h"
#include "paging.h"
#include "ramdisk.h"

struct process {
    struct process *next; /* in the scheduler's queue */
    uint64_t id;
    char name[NAME_SIZE];
    bool has_ended;
    struct page_table *space;
    void *kernel_stack; /* one frame. That is enough, because the kernel has no large local variables */
    uint64_t saved_rsp; /* where switch_stack left that stack */
    struct context context;
};

static inline uint64_t kernel_stack_top(const struct process *process) {
    return (uint64_t)process->kernel_stack + PAGE_SIZE;
}

/* Returns NULL, and sets *error, if the file can't be run. */
struct process *process_create(const struct file *file, uint64_t id, const char **error);

/* The CPU must have left the process's kernel stack and its address space. */
void process_destroy(struct process *process);

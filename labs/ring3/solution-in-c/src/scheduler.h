/* Round robin. The scheduler is a loop on the boot stack, and each process switches back to it. So a process that
 * has ended can be freed from a stack that is not its own. */
#pragma once
#include "process.h"

void scheduler_add(struct process *process);

/* Returns when every process has ended. */
void scheduler_run(void);

/* Lets the other processes run, and returns at the current one's next turn. */
void scheduler_yield(void);

_Noreturn void scheduler_exit(void);

#include "process.h"
#include "cpu.h"
#include "entry.h"
#include "loader.h"
#include "x86.h"

_Static_assert(sizeof(struct process) <= PAGE_SIZE, "a process is stored in one frame");

/* What switch_stack pops. */
struct switch_frame {
    uint64_t r15, r14, r13, r12, rbp, rbx;
    const void *return_address;
};

/* Makes a new process look like one that was switched out on its way back to ring 3. Then the scheduler needs no
 * special case for the first run. All other registers are 0, so nothing of the kernel's leaks. */
static void build_kernel_stack(struct process *process, struct start start) {
    struct trap_frame *trap = (struct trap_frame *)kernel_stack_top(process) - 1;
    *trap = (struct trap_frame){
        .rip = start.rip, .cs = USER_CODE, .rflags = FLAG_IF, .rsp = start.rsp, .ss = USER_DATA};
    struct switch_frame *first = (struct switch_frame *)trap - 1;
    *first = (struct switch_frame){.return_address = trap_return};
    process->saved_rsp = (uint64_t)first;
}

struct process *process_create(const struct file *file, uint64_t id, const char **error) {
    *error = "there is not enough memory";
    struct process *process = frame_allocate();
    if (!process)
        return NULL;
    process->kernel_stack = frame_allocate();
    process->space = space_create();

    struct start start = {0};
    if (process->kernel_stack && process->space)
        *error = load_program(process->space, file, &start);
    if (*error) {
        process_destroy(process);
        return NULL;
    }

    process->id = id;
    memcpy(process->name, file->name, NAME_SIZE);
    context_init(&process->context);
    build_kernel_stack(process, start);
    return process;
}

void process_destroy(struct process *process) {
    if (process->space)
        space_destroy(process->space);
    if (process->kernel_stack)
        frame_free(process->kernel_stack);
    frame_free(process);
}

/* A small kernel that runs the programs of its ramdisk in ring 3.
 *
 * It makes other choices than the chapters do:
 *   cpu.c, entry.S         Linux's selectors, and `swapgs` to reach the data of the CPU
 *   scheduler.c, switch.S  a kernel stack for each process, and a context switch that changes stacks
 *   timer.c                the PIT and the PICs, in place of the local APIC
 *   frames.c               a free list, which gets a process's memory back when the process ends
 *   usercopy.c             a walk of the page table, in place of a fix-up after a page fault
 */
#include "boot.h"
#include "console.h"
#include "cpu.h"
#include "scheduler.h"
#include "timer.h"
#include "trap.h"

static void add_programs(const struct boot_info *boot) {
    struct ramdisk ramdisk = {boot->ramdisk, boot->ramdisk_len};
    struct file file;
    for (uint64_t id = 1; ramdisk_next(&ramdisk, &file); id++) {
        const char *error;
        struct process *process = process_create(&file, id, &error);
        if (process)
            scheduler_add(process);
        else
            print("%s: not loaded, because %s\n", file.name, error);
    }
}

void kernel_main(struct boot_info *boot) {
    print("ramdisk: %lu bytes\n", boot->ramdisk_len);
    cpu_init();
    trap_init();
    frames_init(boot);
    timer_init();
    add_programs(boot);
    scheduler_run();
    print("all programs have ended\n");
    power_off();
}

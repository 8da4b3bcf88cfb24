#include "frames.h"

/* The firmware keeps data in the first MiB, and does not always say where. */
#define FIRST_FRAME 0x100000

/* The free list is stored in the free memory itself. One node stands for a run of neighbouring frames, and lies in
 * the first of them. So booting writes to one frame of each region, and not to every frame. */
static struct run {
    struct run *next;
    uint64_t frame_count;
} *free_list;

static void add_run(void *first_frame, uint64_t frame_count) {
    struct run *run = first_frame;
    *run = (struct run){free_list, frame_count};
    free_list = run;
}

void frames_init(const struct boot_info *boot) {
    for (uint64_t i = 0; i < boot->memory_region_count; i++) {
        const struct memory_region *region = &boot->memory_regions[i];
        uint64_t start = region->start < FIRST_FRAME ? FIRST_FRAME : (region->start + PAGE_SIZE - 1) & -PAGE_SIZE;
        uint64_t end = region->end & -PAGE_SIZE;
        if (region->kind == MEMORY_USABLE && start < end)
            add_run(from_physical(start), (end - start) / PAGE_SIZE);
    }
}

void *frame_allocate(void) {
    struct run *run = free_list;
    if (!run)
        return NULL;
    /* Take the last frame of the run, so that the node need not move. */
    if (--run->frame_count == 0)
        free_list = run->next;
    return memset((char *)run + run->frame_count * PAGE_SIZE, 0, PAGE_SIZE);
}

void frame_free(void *frame) {
    add_run(frame, 1);
}

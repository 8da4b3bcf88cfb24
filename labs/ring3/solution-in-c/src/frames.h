/* Physical memory. Frames are named by their address in the direct map, so C can use them as they are. */
#pragma once
#include "boot.h"

#define PAGE_SIZE 4096ul

void frames_init(const struct boot_info *boot);

/* Returns a frame full of zeros, or NULL if there is none left. */
void *frame_allocate(void);
void frame_free(void *frame);

static inline void *from_physical(uint64_t address) {
    return (void *)(DIRECT_MAP + address);
}

static inline uint64_t to_physical(const void *frame) {
    return (uint64_t)frame - DIRECT_MAP;
}

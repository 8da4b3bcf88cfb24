/* What the boot loader gives the kernel. The layouts are those of the bootloader_api crate, version 0.11. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* All of physical memory is mapped from this address on, so the kernel can reach any frame. */
#define DIRECT_MAP 0xffff800000000000

#define MEMORY_USABLE 0

struct memory_region {
    uint64_t start, end; /* physical addresses */
    uint32_t kind, unused;
};

struct boot_info {
    uint64_t version;
    struct memory_region *memory_regions;
    uint64_t memory_region_count;
    uint64_t unused[18];
    const uint8_t *ramdisk; /* valid only if ramdisk_len is not 0 */
    uint64_t ramdisk_len;
};

/* The boot loader calls this in ring 0, in 64-bit mode, with paging on and interrupts off. */
void kernel_main(struct boot_info *boot);

/* The compiler may call these even if you do not, to copy or to clear a struct. They are in string.c. */
void *memset(void *to, int byte, size_t count);
void *memcpy(void *to, const void *from, size_t count);

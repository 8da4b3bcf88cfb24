/* Page tables. An address space is a pointer to its level 4 table. */
#pragma once
#include "frames.h"
#include <stdbool.h>

/* The last page of the lower half is left out. After a `syscall` at its very end, `sysretq` would get an address
 * that is not canonical, and Intel's CPUs would fault in ring 0 on the program's stack. */
#define USER_END 0x7ffffffff000ul

#define PAGE_PRESENT (1ul << 0)
#define PAGE_WRITABLE (1ul << 1)
#define PAGE_USER (1ul << 2)
#define PAGE_NO_EXECUTE (1ul << 63)

struct page_table {
    uint64_t entries[512];
};

/* A program may have chosen both numbers, so this avoids their sum, which could overflow. */
static inline bool is_user_range(uint64_t start, uint64_t size) {
    return start <= USER_END && size <= USER_END - start;
}

/* Returns an address space with the kernel in it and nothing else, or NULL if memory has run out. */
struct page_table *space_create(void);

/* Frees the lower half's frames and all of the space's own tables. The space must not be in CR3. */
void space_destroy(struct page_table *space);

void space_activate(struct page_table *space);

/* Gives frames to a range of the lower half. `flags` may have PAGE_WRITABLE and PAGE_NO_EXECUTE. A page that is
 * mapped already keeps its contents and its rights, and gains the new rights. This flushes no TLB entry, so use
 * it before the space first runs. After a failure, space_destroy frees what was mapped. */
bool space_map(struct page_table *space, uint64_t start, uint64_t size, uint64_t flags);

/* Returns a user address's place in the direct map, or NULL unless its page has all of the `needed` flags. */
void *space_translate(struct page_table *space, uint64_t address, uint64_t needed);

#include "paging.h"
#include "x86.h"

#define FRAME_BITS 0x000ffffffffff000ul
#define USER_ENTRIES 256 /* the lower half of a level 4 table */

static void *frame_of(uint64_t entry) {
    return from_physical(entry & FRAME_BITS);
}

static uint64_t *entry_for(struct page_table *table, int level, uint64_t address) {
    return &table->entries[address >> (12 + 9 * (level - 1)) & 511];
}

static bool fill_if_empty(uint64_t *entry, uint64_t flags) {
    if (*entry & PAGE_PRESENT)
        return true;
    void *frame = frame_allocate();
    if (frame)
        *entry = to_physical(frame) | PAGE_PRESENT | flags;
    return frame != NULL;
}

/* Finds the level 1 entry of a user address. The levels above it allow everything, so that it alone decides. */
static uint64_t *walk(struct page_table *table, uint64_t address, bool may_add_tables) {
    for (int level = 4; level > 1; level--) {
        uint64_t *entry = entry_for(table, level, address);
        if (may_add_tables)
            fill_if_empty(entry, PAGE_WRITABLE | PAGE_USER);
        if (!(*entry & PAGE_PRESENT))
            return NULL;
        table = frame_of(*entry);
    }
    return entry_for(table, 1, address);
}

struct page_table *space_create(void) {
    struct page_table *space = frame_allocate(), *active = frame_of(READ_CR(cr3));
    /* An exception does not change CR3, so every space shares the kernel's half. */
    if (space)
        memcpy(&space->entries[USER_ENTRIES], &active->entries[USER_ENTRIES], PAGE_SIZE / 2);
    return space;
}

/* Level 0 is a program's page, which has no entries. */
static void free_tree(struct page_table *table, int level) {
    int count = level == 4 ? USER_ENTRIES : level > 0 ? 512 : 0;
    for (int i = 0; i < count; i++)
        if (table->entries[i] & PAGE_PRESENT)
            free_tree(frame_of(table->entries[i]), level - 1);
    frame_free(table);
}

void space_destroy(struct page_table *space) {
    free_tree(space, 4);
}

void space_activate(struct page_table *space) {
    WRITE_CR(cr3, to_physical(space));
}

bool space_map(struct page_table *space, uint64_t start, uint64_t size, uint64_t flags) {
    if (!is_user_range(start, size))
        return false;
    if (size == 0)
        return true;
    for (uint64_t page = start & -PAGE_SIZE; page < start + size; page += PAGE_SIZE) {
        uint64_t *entry = walk(space, page, true);
        if (!entry || !fill_if_empty(entry, PAGE_USER | flags))
            return false;
        *entry |= flags & PAGE_WRITABLE;
        if (!(flags & PAGE_NO_EXECUTE))
            *entry &= ~PAGE_NO_EXECUTE;
    }
    return true;
}

void *space_translate(struct page_table *space, uint64_t address, uint64_t needed) {
    /* The walk ignores the top 16 bits, so it would accept an address that is not canonical. */
    if (address >= USER_END)
        return NULL;
    uint64_t *entry = walk(space, address, false);
    needed |= PAGE_PRESENT | PAGE_USER;
    if (!entry || (*entry & needed) != needed)
        return NULL;
    return (char *)frame_of(*entry) + address % PAGE_SIZE;
}

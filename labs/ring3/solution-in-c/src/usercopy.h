/* Copies between the kernel and a program's memory. Each returns false if it meets a page that it may not use,
 * and part of the copy may have happened by then.
 *
 * The kernel never follows a program's pointer. It looks each page up in the page table, and uses the direct map.
 * That costs a walk for each page, but a copy can't fault, and it works on a space that is not in CR3. */
#pragma once
#include "paging.h"

bool copy_from_user(struct page_table *space, void *to, uint64_t from, uint64_t count);
bool copy_to_user(struct page_table *space, uint64_t to, const void *from, uint64_t count);

/* Writes to read-only pages too, because that is where a loader has to put the code. */
bool copy_for_loader(struct page_table *space, uint64_t to, const void *from, uint64_t count);

/* Puts a program and its first stack into an address space. */
#pragma once
#include "paging.h"
#include "ramdisk.h"

struct start {
    uint64_t rip, rsp;
};

/* Takes an ELF file, or bare machine code. Returns NULL for success, or else the reason for the failure. */
const char *load_program(struct page_table *space, const struct file *file, struct start *start);

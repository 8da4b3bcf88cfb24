/* The ramdisk, which is a tar archive. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define NAME_SIZE 101 /* tar allows 100 bytes, and then stores no zero after them */

struct file {
    char name[NAME_SIZE];
    const uint8_t *bytes;
    uint64_t size;
};

/* The part of the archive that has not been read yet. */
struct ramdisk {
    const uint8_t *next;
    uint64_t left;
};

/* Returns false at the end of the archive, or where it is damaged. */
bool ramdisk_next(struct ramdisk *ramdisk, struct file *file);

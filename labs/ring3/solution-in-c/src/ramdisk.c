#include "ramdisk.h"
#include "boot.h"

#define BLOCK_SIZE 512ul
#define SIZE_OFFSET 124
#define SIZE_DIGITS 11

bool ramdisk_next(struct ramdisk *ramdisk, struct file *file) {
    const uint8_t *header = ramdisk->next;
    if (ramdisk->left < BLOCK_SIZE || header[0] == 0)
        return false;

    uint64_t size = 0;
    for (int i = SIZE_OFFSET; i < SIZE_OFFSET + SIZE_DIGITS; i++) {
        if (header[i] < '0' || header[i] > '7')
            return false;
        size = size * 8 + (header[i] - '0');
    }
    uint64_t with_padding = BLOCK_SIZE + ((size + BLOCK_SIZE - 1) & -BLOCK_SIZE);
    if (with_padding > ramdisk->left)
        return false;

    *file = (struct file){.bytes = header + BLOCK_SIZE, .size = size};
    memcpy(file->name, header, NAME_SIZE - 1);
    ramdisk->next += with_padding;
    ramdisk->left -= with_padding;
    return true;
}

/* A small kernel that runs programs in ring 3. */
#include "boot.h"

void kernel_main(struct boot_info *boot) {
    (void)boot;
    /* Write one byte at a time to the serial port. Chapter 1 replaces this. */
    for (const char *next = "hello from ring 0\n"; *next; next++)
        __asm__ volatile("outb %0, %1" : : "a"(*next), "Nd"((uint16_t)0x3f8));
    for (;;)
        __asm__ volatile("hlt");
}

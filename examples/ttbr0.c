/* For ARM64: only the kernel may ask where the page table is. */
#include <stdio.h>

int main(void) {
    unsigned long table;
    puts("about to read TTBR0_EL1");
    fflush(stdout);
    __asm__ volatile("mrs %0, ttbr0_el1" : "=r"(table));
    printf("it is at %#lx\n", table);
}

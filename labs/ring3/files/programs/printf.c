/* An ordinary C program. Build it with musl: `ringside boot --program` does that for you. */
#include <stdio.h>

#ifndef A
#define A 1234
#define B 5678
#define STATUS 142
#endif

static long product; /* in .bss */

int main(int argc, char **argv) {
    volatile long a = A, b = B;
    unsigned short cs;
    __asm__("mov %%cs, %0" : "=r"(cs));
    product += a * b;
    printf("%s, in ring %d: %ld and %.2f\n", argv[0], cs & 3, product, argc / 4.0);
    return STATUS;
}

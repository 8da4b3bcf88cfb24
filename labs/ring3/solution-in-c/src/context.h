/* The registers of a program that the kernel itself never uses. An entry to the kernel leaves them in the CPU, so
 * they have to be saved only when another program is about to run. */
#pragma once
#include <stdint.h>

struct context {
    struct __attribute__((aligned(16))) { /* the layout of `fxsave64` */
        uint16_t x87_control;
        uint8_t x87_rest[22];
        uint32_t sse_control;
        uint8_t registers[484];
    } fpu;
    uint64_t fs_base;
    uint16_t ds, es, fs, gs;
};

void context_init(struct context *context);
void context_save(struct context *context);
void context_restore(const struct context *context);

/* The instructions that C has no words for, and the numbers that go with them. */
#pragma once
#include <stdint.h>

#define MSR_EFER 0xc0000080
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_SFMASK 0xc0000084
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101
#define MSR_OTHER_GS_BASE 0xc0000102 /* `swapgs` exchanges this with MSR_GS_BASE */

#define FLAG_TF (1 << 8)
#define FLAG_IF (1 << 9)
#define FLAG_DF (1 << 10)
#define FLAG_NT (1 << 14)
#define FLAG_AC (1 << 18)

/* `name` is a control register, such as cr3. A write can change what an address means, so it clobbers memory. */
#define READ_CR(name) ({ uint64_t cr_; __asm__ volatile("mov %%" #name ", %0" : "=r"(cr_)); cr_; })
#define WRITE_CR(name, value) __asm__ volatile("mov %0, %%" #name : : "r"((uint64_t)(value)) : "memory")

/* The operand of `lgdt` and `lidt`. */
struct __attribute__((packed)) table_pointer {
    uint16_t limit;
    const void *base;
};

static inline void outb(uint16_t port, uint8_t value) {
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static inline uint8_t inb(uint16_t port) {
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

static inline void write_msr(uint32_t msr, uint64_t value) {
    __asm__ volatile("wrmsr" : : "c"(msr), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)) : "memory");
}

static inline uint64_t read_msr(uint32_t msr) {
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr));
    return (uint64_t)high << 32 | low;
}

/* What entry.S gives to C, and what it calls. */
#pragma once

#define VECTOR_SYSCALL 0x80
#define STUB_SIZE 16

#ifndef __ASSEMBLER__
#include <stdint.h>

/* The interrupted registers, in the reverse of the order in which they are pushed. */
struct trap_frame {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax;
    uint64_t vector, error_code;
    uint64_t rip, cs, rflags, rsp, ss;
};

extern const char trap_stubs[256][STUB_SIZE];
extern const char syscall_entry[];

/* Resumes the trap frame that RSP points to. */
extern const char trap_return[];

void handle_trap(struct trap_frame *frame);
void handle_syscall(struct trap_frame *frame);
#endif

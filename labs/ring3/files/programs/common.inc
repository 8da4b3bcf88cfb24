# What the programs in this folder share. `ringside boot --program NAME.s` assembles one into machine code.
#
# A program that has something to report leaves it in R12 to R15, and then causes an exception at its label
# `stop`. The grader reads the registers from QEMU at that moment, so it does not depend on your kernel.

.intel_syntax noprefix

.macro DEFAULT name, value
    .ifndef \name
    .set \name, \value
    .endif
.endm

# The grader gives these new values for every run.
DEFAULT A, 1234
DEFAULT B, 5678
DEFAULT STATUS, 142
DEFAULT UNMAPPED, 0x123456789000        # an address in the lower half that no program has
DEFAULT KERNEL_CODE, 0xffffffff80000000
DEFAULT KERNEL_DATA, 0xffff800000001000
DEFAULT PADDING, 0

# Moves the code to a different place in each run.
.macro START
    .if PADDING
    jmp begin
    .skip PADDING, 0xcc
    .endif
begin:
.endm

# Makes a system call with `int 0x80` or `syscall`. The result is in RAX.
.macro SYS how, number, first=0, second=0, third=0
    mov rdx, \third
    mov rsi, \second
    mov rdi, \first
    mov rax, \number
    \how
.endm

# Builds the line "A * B" in decimal on the stack. R8 is its address, and R9 its length.
.macro PRODUCT_AS_TEXT
    mov eax, A
    imul rax, rax, B
    lea r8, [rsp - 1]
    mov byte ptr [r8], '\n'
    mov ecx, 10
1:  xor edx, edx
    div rcx
    add dl, '0'
    dec r8
    mov [r8], dl
    test rax, rax
    jnz 1b
    mov r9, rsp
    sub r9, r8
    sub rsp, 32
.endm

# Gives each register in the list its own value. COUNT_CHANGED then counts, in RAX, those that have lost it.
.macro FILL registers:vararg
    .set value, A
    .irp register, \registers
    mov \register, value
    .set value, value + B
    .endr
.endm

.macro COUNT_CHANGED registers:vararg
    xor eax, eax
    .set value, A
    .irp register, \registers
    cmp \register, value
    je 1f
    inc eax
1:  .set value, value + B
    .endr
.endm

# The start of an ELF file, for a program that spells its own out. `count` program headers must follow.
.set BASE, 0x400000
.macro ELF_HEADER entry, count
file:
    .ascii "\177ELF"
    .byte 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0    # 64 bits, little-endian, version 1
    .short 2, 62                                # ET_EXEC, EM_X86_64
    .long 1
    .quad \entry, 64, 0                         # the entry point, and where the program headers are
    .long 0
    .short 64, 56, \count, 0, 0, 0
.endm

# A PT_LOAD header. In `flags`, 4 is read, 2 is write and 1 is execute.
.macro SEGMENT flags, offset, address, file_size, memory_size
    .long 1, \flags
    .quad \offset, \address, \address, \file_size, \memory_size, 4096
.endm

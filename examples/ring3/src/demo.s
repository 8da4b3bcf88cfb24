# Seven programs for ring 3. To the kernel they are only data: a tar archive of machine code.

# Starts a file. Its header has the name, and the size in octal: each file is one block.
.macro PROGRAM name
    .balign 512, 0
9:  .asciz "\name"
    .org 9b + 124
    .asciz "00000001000"
    .balign 512, 0
.endm

# write(1, text, length). The text lies in the code, and the program jumps over it.
.macro PRINT text
    mov eax, 1
    mov edi, 1
    lea rsi, [rip + 8f]
    mov edx, offset .Llength\@
    syscall
    jmp 9f
8:  .ascii "\text\n"
9:  .set .Llength\@, 9b - 8b
.endm

.macro EXIT status
    mov eax, 60
    mov edi, \status
    syscall
.endm

# Prints the text and succeeds only if the last call returned this value.
.macro EXPECT value, text
    cmp rax, \value
    jne 7f
    PRINT "\text"
    EXIT 0
7:  EXIT 1
.endm

# Prints three lines, with a long loop after each. It never gives up the CPU by itself.
.macro SPIN text
    mov ebx, 3
1:  PRINT "\text"
    mov ecx, 30000000
2:  dec ecx
    jnz 2b
    dec ebx
    jnz 1b
    EXIT 0
.endm

.pushsection .rodata
.balign 512
.global demo_start, demo_end
demo_start:

PROGRAM hello
    mov eax, cs
    and eax, 3                          # the ring that the CPU is in
    EXPECT 3, "hello from ring 3, by a system call"

PROGRAM enosys
    mov eax, 999
    syscall
    EXPECT -38, "system call 999 returned -38 (ENOSYS)"

PROGRAM efault
    mov eax, 1
    mov edi, 1
    mov rsi, 0xffffffff80000000         # the start of the kernel
    mov edx, 16
    syscall
    EXPECT -14, "write from the kernel's memory returned -14 (EFAULT)"

PROGRAM privileged
    PRINT "turning interrupts off with cli"
    cli
    EXIT 1

PROGRAM null
    PRINT "writing through a null pointer"
    mov byte ptr [0], 42
    EXIT 1

PROGRAM ping
    SPIN "ping: spinning until the timer preempts me"

PROGRAM pong
    SPIN "pong: so am I"

.balign 512, 0
demo_end:
.popsection

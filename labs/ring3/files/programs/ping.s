# Prints three lines, with a long loop after each. Run it twice in one boot.
.include "common.inc"

    START
    SYS syscall, 39
    add eax, '0' + ('\n' << 8)
    push rax                            # its process id, and a newline
    mov ebx, 3
1:  SYS syscall, 1, 1, rsp, 2
    mov ecx, 50000000
2:  dec ecx
    jnz 2b
    dec ebx
    jnz 1b
    SYS syscall, 60

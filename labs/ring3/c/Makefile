# `ringside boot .` runs this, and boots kernel.elf. Every .c and .S file in src/ is part of the kernel.

# -mno-red-zone: an interrupt pushes its frame just below RSP, so nothing may be kept there.
# -mgeneral-regs-only: the SSE registers belong to the program that was interrupted.
# -mcmodel=kernel: the kernel is linked in the top 2 GiB of the address space.
FLAGS = -std=gnu11 -g -O1 -Wall -Wextra -ffreestanding -fno-pic -fno-stack-protector -fno-strict-aliasing \
	-fno-omit-frame-pointer -fno-delete-null-pointer-checks -fcf-protection=none \
	-mno-red-zone -mgeneral-regs-only -mcmodel=kernel

kernel.elf: $(wildcard src/*.*) kernel.ld Makefile
	$(CC) $(FLAGS) -nostdlib -static -no-pie -Wl,-T,kernel.ld,-z,noexecstack,--build-id=none \
		$(wildcard src/*.c src/*.S src/*.s) -o $@

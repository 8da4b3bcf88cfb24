
set confirm off
set pagination off
set language c
@SOURCE_PATHS@
file "@FOLDER@/kernel.elf"
target remote @SOCKET@

pipe tbreak *return_to_program | cat >/dev/null
commands
  silent
end
continue
# PAN keeps gdb out of the program's memory too, so go on to its first instruction.
pipe tbreak *((unsigned long *)$sp)[32] | cat >/dev/null
commands
  silent
end
continue
set $word = (unsigned long *)$sp

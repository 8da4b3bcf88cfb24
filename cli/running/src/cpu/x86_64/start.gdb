
set confirm off
set pagination off
set language c
@SOURCE_PATHS@
file "@FOLDER@/kernel.elf"
set disassembly-flavor intel
target remote @SOCKET@

pipe tbreak *return_by_iret if (((unsigned long *)$sp)[18] & 3) == 3 | cat >/dev/null
commands
  silent
end
continue
set $word = *(unsigned long **)($rsp + 160)

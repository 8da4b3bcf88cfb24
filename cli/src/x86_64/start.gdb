
set confirm off
set pagination off
set disassembly-flavor intel
set language c
set substitute-path "@BUILT_IN@" "@FOLDER@"
file "@FOLDER@/kernel.elf"
target remote @SOCKET@

# The first return to ring 3 is the program's start. Its auxiliary vector, past the arguments and the
# environment, says where it was loaded.
pipe tbreak *return_by_iret if (((unsigned long *)$sp)[18] & 3) == 3 | cat >/dev/null
commands
  silent
end
continue
set $word = *(unsigned long **)($rsp + 160)
set $word = $word + $word[0] + 2
while *$word
  set $word = $word + 1
end
set $word = $word + 1
while *$word != 9
  set $word = $word + 2
end
set $entry = $word[1]
set $program = (unsigned long)$cr3
eval "symbol-file -o %lu \"@FOLDER@/program\"", $entry - @LINKED_ENTRY@
add-symbol-file "@FOLDER@/kernel.elf"

# An address matches in every process, so ask for this one's page table too.
tbreak @STOP_AT@ if (unsigned long)$cr3 == $program
continue
set language auto
echo \nAs well as gdb's own commands: ring, trapframe, pagewalk ADDRESS, crossing. `help crossing` says more.\n

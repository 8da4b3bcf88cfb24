# The program is about to start. Its auxiliary vector, past the arguments and the environment, says where it
# was loaded.
set $word = $word + $word[0] + 2
while *$word
  set $word = $word + 1
end
set $word = $word + 1
while *$word != 9
  set $word = $word + 2
end
set $entry = $word[1]
set $program = (unsigned long)@PAGE_TABLE@
eval "symbol-file -o %lu \"@FOLDER@/program\"", $entry - @LINKED_ENTRY@
add-symbol-file "@FOLDER@/kernel.elf"

# An address matches in every process, so ask for this one's page table too.
tbreak @STOP_AT@ if (unsigned long)@PAGE_TABLE@ == $program
continue
set language auto
echo \nAs well as gdb's own commands: ring, trapframe, pagewalk ADDRESS, crossing, finish-stub. `help crossing` says more.\n

define crossing
  shell cat "@FOLDER@/pipe" >"@FOLDER@/crossing.gdb"
  with language c -- source @FOLDER@/crossing.gdb
end
document crossing
Runs to the next change of ring: a system call, an exception, or a return to user mode.
It does not stop at interrupts from devices, since the timer is due whenever you have stopped to think.
end

set confirm off
set pagination off
set architecture i386:x86-64
set disassembly-flavor intel
@SYMBOLS@
target remote @FOLDER@/socket
thbreak @STOP_AT@
continue
echo \nAs well as gdb's own commands: ring, pagewalk ADDRESS, crossing. `help crossing` says more.\n

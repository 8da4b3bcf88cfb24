define trapframe
  with language c -- ringside_trapframe
end
document trapframe
Prints the registers that the current thread had in ring 3, from the top of its kernel stack.
end

define ringside_trapframe
  set $saved = *(unsigned long **)((char *)&TSS + 12) - 22
  if ($cs & 3) == 3
    echo There is no trap frame yet: the entry stub builds it. Try `crossing`, and then `finish-stub`.\n
  end
  if ($cs & 3) == 0 && (unsigned long)$saved - (unsigned long)$sp > 0x8000
    echo The entry stub has not built the trap frame yet. `finish-stub` lets it.\n
  end
  if ($cs & 3) == 0 && (unsigned long)$saved - (unsigned long)$sp <= 0x8000
    if $saved[15] == 256
      printf "trap frame at %#lx, for system call %ld\n", $saved, $saved[16]
    else
      printf "trap frame at %#lx, for vector %ld with error code %#lx\n", $saved, $saved[15], $saved[16]
    end
    printf "rip %016lx  rsp %016lx  rflags %lx  cs %lx  ss %lx\n", $saved[17], $saved[20], $saved[19], $saved[18], $saved[21]
    printf "rax %016lx  rdi %016lx  rsi %016lx  rdx %016lx\n", $saved[14], $saved[9], $saved[10], $saved[11]
    printf "r10 %016lx  r8  %016lx  r9  %016lx  rcx %016lx\n", $saved[5], $saved[7], $saved[6], $saved[12]
    printf "r11 %016lx  rbx %016lx  rbp %016lx  r12 %016lx\n", $saved[4], $saved[13], $saved[8], $saved[3]
    printf "r13 %016lx  r14 %016lx  r15 %016lx\n", $saved[2], $saved[1], $saved[0]
  end
end

define finish-stub
  with language c -- ringside_finish_stub
end
document finish-stub
After `crossing`, steps through the entry stub until the trap frame is built.
end

define ringside_finish_stub
  set $saved = *(unsigned long **)((char *)&TSS + 12) - 22
  set $steps = 0
  while ($cs & 3) == 0 && (unsigned long)$saved - (unsigned long)$sp > 0x8000 && $steps++ < 100
    pipe stepi | cat >/dev/null
  end
  x/i $pc
end

define crossing
  with language c -- ringside_crossing
end
document crossing
Runs to the next entry into the kernel, by a system call or an exception, and stops in the stub.
`crossing` lets interrupts pass, since the timer is due whenever you have stopped to think.
end

define ringside_crossing
  set $stubs = (unsigned long)&@STUBS@syscall_entry
  pipe break *$stubs | cat >/dev/null
  set $first = $bpnum
  pipe break *@STUBS@trap_entry if *(unsigned long *)$sp < 32 | cat >/dev/null
  set $second = $bpnum
  commands $first $second
    silent
  end
  continue
  delete $first $second
  if (unsigned long)$pc == $stubs
    printf "system call %ld, from %#lx\n", $rax, $rcx - 2
  end
  if (unsigned long)$pc == (unsigned long)&@STUBS@trap_entry
    printf "exception %ld, at %#lx\n", ((unsigned long *)$sp)[0], ((unsigned long *)$sp)[2]
  end
  ring
  x/i $pc
end

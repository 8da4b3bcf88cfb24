define ring
  with language c -- printf "EL%d: PSTATE %#x, PC %#lx, SP %#lx, TTBR0_EL1 %#lx\n", $cpsr >> 2 & 3, $cpsr, $pc, $sp, $TTBR0_EL1
end
document ring
Prints which exception level the CPU is at.
end

define trapframe
  with language c -- ringside_trapframe
end
document trapframe
Prints the registers that the current thread had at EL0, from the top of its kernel stack.
end

define ringside_trapframe
  set $saved = (unsigned long *)((((unsigned long)$sp - 1) | 0x7fff) + 1) - 38
  if (long)$sp > 0 || (unsigned long)$sp > (unsigned long)$saved || ((unsigned long)$pc >= (unsigned long)&vector_table && (unsigned long)$pc < (unsigned long)&return_to_program - 8)
    echo There is no trap frame yet: entry.s builds it. Try `crossing` if you are at EL0, and then `finish-stub`.\n
  else
    # Rust puts the syndrome in the frame. Until then it is only in the CPU.
    set $syndrome = (unsigned long)$sp == (unsigned long)$saved ? $ESR_EL1 : $saved[34]
    if $syndrome >> 26 == 0x15
      printf "trap frame at %#lx, for system call %ld\n", $saved, $saved[8]
    else
      printf "trap frame at %#lx, for class %#lx with ESR_EL1 %#lx\n", $saved, $syndrome >> 26, $syndrome
    end
    printf "ELR_EL1 %016lx  SP_EL0 %016lx  SPSR_EL1 %lx\n", $saved[32], $saved[31], $saved[33]
    set $index = 0
    while $index < 31
      printf "x%-2d %016lx%c", $index, $saved[$index], $index % 4 == 3 || $index == 30 ? '\n' : ' '
      set $index = $index + 1
    end
  end
end

define finish-stub
  with language c -- ringside_finish_stub
end
document finish-stub
After `crossing`, steps through entry.s until the trap frame is built.
end

define ringside_finish_stub
  set $steps = 0
  while (unsigned long)$pc >= (unsigned long)&vector_table && (unsigned long)$pc < (unsigned long)&return_to_program - 8 && $steps++ < 100
    pipe stepi | cat >/dev/null
  end
  x/i $pc
end

define pagewalk
  if $argc != 1
    help pagewalk
  else
    set $walked = $arg0
    with language c -- ringside_pagewalk
  end
end
document pagewalk
Walks the page table in TTBR0_EL1 or TTBR1_EL1 for an address, as the CPU does: pagewalk ADDRESS
end

define ringside_pagewalk
  set $address = (unsigned long)$walked
  set $table = (unsigned long)($address >> 55 & 1 ? $TTBR1_EL1 : $TTBR0_EL1) & 0xfffffffff000
  printf "from TTBR%d_EL1\n", $address >> 55 & 1
  set $level = 0
  # Page tables hold physical addresses, so have QEMU read physical memory.
  pipe maintenance packet Qqemu.PhyMemMode:1 | cat >/dev/null
  while $level < 4
    set $shift = 39 - 9 * $level
    set $index = $address >> $shift & 511
    set $slot = ((unsigned long *)$table)[$index]
    printf "level %d: table %#lx, entry %3d = %016lx ", $level, $table, $index, $slot
    if ($slot & 1) == 0
      echo not valid: an access would fault\n
      loop_break
    end
    set $table = $slot & 0xfffffffff000
    if $level == 3 || ($slot & 2) == 0
      printf " user %d, writable %d, executable %d\n", $slot >> 6 & 1, !($slot >> 7 & 1), ($slot >> 53 & 3) != 3
      printf "%#lx is at physical %#lx\n", $address, $table + ($address & ((1UL << $shift) - 1))
      loop_break
    end
    echo \ a table\n
    set $level = $level + 1
  end
  pipe maintenance packet Qqemu.PhyMemMode:0 | cat >/dev/null
end

define crossing
  with language c -- ringside_crossing
end
document crossing
Runs to the next entry into the kernel, by a system call or an exception, and stops in the vector table.
`crossing` lets interrupts pass, since the timer is due whenever you have stopped to think.
end

define ringside_crossing
  set $stubs = (unsigned long)&program_slots
  pipe break *$stubs | cat >/dev/null
  set $first = $bpnum
  commands $first
    silent
  end
  continue
  delete $first
  if (unsigned long)$pc == $stubs
    if $ESR_EL1 >> 26 == 0x15
      printf "system call %ld, from %#lx\n", $x8, $ELR_EL1 - 4
    else
      printf "exception of class %#x, with ESR_EL1 %#lx, at %#lx\n", $ESR_EL1 >> 26, $ESR_EL1, $ELR_EL1
    end
  end
  ring
  x/i $pc
end

define ring
  with language c -- printf "ring %d: CS %#x, RIP %#lx, RSP %#lx, CR3 %#lx\n", $cs & 3, $cs, $pc, $sp, (unsigned long)$cr3
end
document ring
Prints which ring the CPU is in.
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
Walks the page table in CR3 for an address, as the CPU does: pagewalk ADDRESS
end

define ringside_pagewalk
  set $address = (unsigned long)$walked
  set $table = (unsigned long)$cr3 & 0xffffffffff000
  set $level = 4
  # Page tables hold physical addresses, so have QEMU read physical memory.
  pipe maintenance packet Qqemu.PhyMemMode:1 | cat >/dev/null
  while $level > 0
    set $shift = 3 + 9 * $level
    set $index = $address >> $shift & 511
    set $slot = ((unsigned long *)$table)[$index]
    printf "level %d: table %#lx, entry %3d = %016lx ", $level, $table, $index, $slot
    if ($slot & 1) == 0
      echo not present: an access would fault\n
      loop_break
    end
    printf " user %d, writable %d, executable %d\n", $slot >> 2 & 1, $slot >> 1 & 1, !($slot >> 63)
    set $table = $slot & 0xffffffffff000
    if $level == 1 || $slot & 128
      printf "%#lx is at physical %#lx\n", $address, $table + ($address & ((1UL << $shift) - 1))
      loop_break
    end
    set $level = $level - 1
  end
  pipe maintenance packet Qqemu.PhyMemMode:0 | cat >/dev/null
end


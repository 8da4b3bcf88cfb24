//! The few instructions that take the CPU from QEMU's Multiboot loader, in 32-bit mode, to a kernel's
//! 64-bit entry point. They are written as bytes, since the host may have no assembler for x86.

pub struct Start {
    /// These two are physical addresses.
    pub level_4: u64,
    pub rsdp_field: u64,
    pub stack_top: u64,
    pub boot_info: u64,
    pub entry: u64,
}

/// Where each part lies in the page.
const GDT: u32 = 32;
const GDT_POINTER: u32 = 56;
const CODE_32: u32 = 64;
const CODE_64: u32 = 192;

/// The first bytes of a Multiboot file that is loaded at `base`.
pub fn assemble(base: u32, start: &Start) -> Vec<u8> {
    let (magic, has_addresses): (u32, u32) = (0x1bad_b002, 1 << 16);
    let checksum = (magic + has_addresses).wrapping_neg();
    let header = [magic, has_addresses, checksum, base, base, 0, 0, base + CODE_32];
    // Nothing, 64-bit code, and data.
    let gdt: [u64; 3] = [0, 0x00af_9b00_0000_ffff, 0x00cf_9300_0000_ffff];

    let [level_4, rsdp_field] =
        [start.level_4, start.rsdp_field].map(|at| (at as u32).to_le_bytes());
    let [gdt_address, gdt_pointer, code_64] =
        [GDT, GDT_POINTER, CODE_64].map(|offset| (base + offset).to_le_bytes());
    #[rustfmt::skip]
    let in_32_bits: &[&[u8]] = &[
        // The BIOS puts ACPI's root pointer in the 128 KiB below 1 MiB.
        &[0xbe, 0xf0, 0xff, 0x0d, 0x00],            // mov esi, 0xe0000 - 16
        &[0x83, 0xc6, 0x10],                        // next: add esi, 16
        &[0x81, 0xfe, 0x00, 0x00, 0x10, 0x00],      // cmp esi, 0x100000
        &[0x74, 0x11],                              // je done
        &[0x81, 0x3e], b"RSD ",                     // cmp dword [esi], "RSD "
        &[0x75, 0xed],                              // jne next
        &[0x81, 0x7e, 0x04], b"PTR ",               // cmp dword [esi + 4], "PTR "
        &[0x75, 0xe4],                              // jne next
        &[0x89, 0x35], &rsdp_field,                 // done: mov [rsdp_field], esi

        &[0x0f, 0x01, 0x15], &gdt_pointer,          // lgdt [gdt_pointer]
        &[0xb8, 0x20, 0x00, 0x00, 0x00],            // mov eax, PAE
        &[0x0f, 0x22, 0xe0],                        // mov cr4, eax
        &[0xb8], &level_4,                          // mov eax, level_4
        &[0x0f, 0x22, 0xd8],                        // mov cr3, eax
        &[0xb9, 0x80, 0x00, 0x00, 0xc0],            // mov ecx, EFER
        &[0x0f, 0x32],                              // rdmsr
        &[0x0d, 0x00, 0x09, 0x00, 0x00],            // or eax, LME | NXE
        &[0x0f, 0x30],                              // wrmsr
        &[0xb8, 0x11, 0x00, 0x01, 0x80],            // mov eax, PG | WP | ET | PE
        &[0x0f, 0x22, 0xc0],                        // mov cr0, eax
        &[0xea], &code_64, &[0x08, 0x00],           // jmp 0x08:code_64
    ];
    #[rustfmt::skip]
    let in_64_bits: &[&[u8]] = &[
        &[0xb8, 0x10, 0x00, 0x00, 0x00],            // mov eax, 0x10
        &[0x8e, 0xd8, 0x8e, 0xc0, 0x8e, 0xd0],      // mov ds, eax; mov es, eax; mov ss, eax
        &[0x48, 0xbc], &start.stack_top.to_le_bytes(), // mov rsp, stack_top
        &[0x48, 0xbf], &start.boot_info.to_le_bytes(), // mov rdi, boot_info
        &[0x48, 0xb8], &start.entry.to_le_bytes(),  // mov rax, entry
        &[0x31, 0xed],                              // xor ebp, ebp
        &[0x6a, 0x00],                              // push 0, in place of a return address
        &[0xff, 0xe0],                              // jmp rax
    ];

    let parts: [(u32, Vec<u8>); 5] = [
        (0, header.map(u32::to_le_bytes).concat()),
        (GDT, gdt.map(u64::to_le_bytes).concat()),
        (GDT_POINTER, [&[size_of_val(&gdt) as u8 - 1, 0][..], &gdt_address].concat()),
        (CODE_32, in_32_bits.concat()),
        (CODE_64, in_64_bits.concat()),
    ];
    let mut page: Vec<u8> = Vec::new();
    for (offset, bytes) in parts {
        page.resize(offset as usize, 0);
        page.extend(bytes);
    }
    page
}

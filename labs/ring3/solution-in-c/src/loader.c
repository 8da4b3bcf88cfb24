#include "loader.h"
#include "usercopy.h"

#define FLAT_ADDRESS 0x10000000 /* bare machine code works at the start of any page */
#define STACK_SIZE (256 * 1024)

#define ELF_MAGIC 0x464c457f /* 0x7f and "ELF", as a little-endian number */
#define ELF_64_BITS 2
#define ELF_EXECUTABLE 2
#define ELF_X86_64 62

enum { PT_LOAD = 1, PT_INTERP = 3 };
enum { PF_EXECUTE = 1, PF_WRITE = 2 };
enum { AT_NULL = 0, AT_PHDR = 3, AT_PHENT = 4, AT_PHNUM = 5, AT_PAGESZ = 6 };

struct elf_header {
    uint32_t magic;
    uint8_t class, unused[11];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, phoff, shoff;
    uint32_t flags;
    uint16_t ehsize, phentsize, phnum, shentsize, shnum, shstrndx;
};

struct program_header {
    uint32_t type, flags;
    uint64_t offset, vaddr, paddr, filesz, memsz, align;
};

static const char no_memory[] = "there is not enough memory";

/* The file chose both numbers, so this avoids their sum, which could overflow. */
static bool is_in_file(const struct file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

static bool read_file(const struct file *file, uint64_t offset, void *to, uint64_t size) {
    if (!is_in_file(file, offset, size))
        return false;
    memcpy(to, file->bytes + offset, size);
    return true;
}

static const char *load_segment(struct page_table *space, const struct file *file,
                                const struct program_header *segment) {
    if (!is_in_file(file, segment->offset, segment->filesz))
        return "a segment is not in the file";
    if (segment->filesz > segment->memsz)
        return "a segment is larger in the file than in memory";
    if (!is_user_range(segment->vaddr, segment->memsz))
        return "a segment is outside user memory";

    uint64_t flags = (segment->flags & PF_WRITE ? PAGE_WRITABLE : 0) |
                     (segment->flags & PF_EXECUTE ? 0 : PAGE_NO_EXECUTE);
    if (!space_map(space, segment->vaddr, segment->memsz, flags))
        return no_memory;
    /* New frames are full of zeros, so .bss needs no work. */
    copy_for_loader(space, segment->vaddr, file->bytes + segment->offset, segment->filesz);
    return NULL;
}

/* Builds what a C library expects at RSP, and returns RSP. The stack is mapped already, so no copy can fail. */
static uint64_t push_arguments(struct page_table *space, const struct file *file, uint64_t phdr, uint64_t phnum) {
    uint64_t name = USER_END - sizeof file->name;
    uint64_t words[] = {
        1, name, 0, /* argc, and argv with its end */
        0,          /* the end of the environment */
        AT_PHDR, phdr,
        AT_PHENT, sizeof(struct program_header),
        AT_PHNUM, phnum,
        AT_PAGESZ, PAGE_SIZE,
        AT_NULL, 0,
    };
    uint64_t rsp = (name - sizeof words) & -16ul;
    copy_for_loader(space, name, file->name, sizeof file->name);
    copy_for_loader(space, rsp, words, sizeof words);
    return rsp;
}

static const char *load_elf(struct page_table *space, const struct file *file, struct start *start) {
    struct elf_header header;
    if (!read_file(file, 0, &header, sizeof header))
        return "the ELF header is cut short";
    if (header.class != ELF_64_BITS || header.type != ELF_EXECUTABLE || header.machine != ELF_X86_64 ||
        header.phentsize != sizeof(struct program_header))
        return "it is not an x86-64 executable with fixed addresses";
    /* `iretq` to an address that is not canonical would fault in ring 0. */
    if (header.entry >= USER_END)
        return "the entry point is outside user memory";

    uint64_t phdr = 0;
    for (uint64_t i = 0; i < header.phnum; i++) {
        struct program_header segment;
        if (!read_file(file, header.phoff + i * sizeof segment, &segment, sizeof segment))
            return "a program header is not in the file";
        if (segment.type == PT_INTERP)
            return "it needs a dynamic linker";
        if (segment.type != PT_LOAD)
            continue;
        const char *error = load_segment(space, file, &segment);
        if (error)
            return error;
        if (segment.offset == 0)
            phdr = segment.vaddr + header.phoff;
    }
    *start = (struct start){header.entry, push_arguments(space, file, phdr, header.phnum)};
    return NULL;
}

static const char *load_flat(struct page_table *space, const struct file *file, struct start *start) {
    struct program_header code = {
        .flags = PF_EXECUTE, .vaddr = FLAT_ADDRESS, .filesz = file->size, .memsz = file->size};
    *start = (struct start){FLAT_ADDRESS, USER_END};
    return load_segment(space, file, &code);
}

const char *load_program(struct page_table *space, const struct file *file, struct start *start) {
    if (!space_map(space, USER_END - STACK_SIZE, STACK_SIZE, PAGE_WRITABLE | PAGE_NO_EXECUTE))
        return no_memory;
    uint32_t magic;
    if (read_file(file, 0, &magic, sizeof magic) && magic == ELF_MAGIC)
        return load_elf(space, file, start);
    return load_flat(space, file, start);
}

/* mmap and its relatives, copy-on-write, and files as memory. */
#include "case.h"

#define RW (PROT_READ | PROT_WRITE)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)
#define FAILS(call) show(#call, (call) == MAP_FAILED ? -1 : 0)

static int is_listed(void *address, const char *rights) {
    char line[512], found[5];
    unsigned long start, end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %4s", &start, &end, found) == 3 && start <= (uintptr_t)address && (uintptr_t)address < end)
            return !strcmp(found, rights);
    return 0;
}

int main(void) {
    volatile char *area = pages(4, RW);
    FAILS(mmap(0, 0, RW, ANON, -1, 0));
    FAILS(mmap(0, PAGE, RW, MAP_ANONYMOUS, -1, 0));
    FAILS(mmap(0, 1L << 50, RW, ANON, -1, 0));
    FAILS(mmap(KERNEL, PAGE, RW, ANON | MAP_FIXED, -1, 0));
    FAILS(mmap((void *)area + 1, PAGE, RW, ANON | MAP_FIXED, -1, 0));
    FAILS(mmap((void *)area, PAGE, RW, ANON | MAP_FIXED_NOREPLACE, -1, 0));
    FAILS(mmap(0, PAGE, RW, MAP_PRIVATE, 99, 0));
    FAILS(mmap(0, 1L << 40, PROT_NONE, ANON, -1, 0));
    TRY(syscall(SYS_munmap, area + 1, PAGE));
    TRY(munmap(KERNEL, PAGE));
    TRY(mprotect(KERNEL, PAGE, RW));

    area[0] = 1, area[PAGE] = 2, area[2 * PAGE] = 3;
    TRY(munmap((void *)area + PAGE, PAGE) + area[0] + area[2 * PAGE]);
    IN_CHILD("the hole", area[PAGE] = 0);
    TRY(mprotect((void *)area, 3 * PAGE, PROT_READ));
    TRY(is_listed((void *)area, "r--p") && is_listed((void *)area + 2 * PAGE, "rw-p"));
    TRY(mprotect((void *)area, PAGE, PROT_NONE) + mprotect((void *)area, PAGE, RW) + area[0]);
    IN_CHILD("a private write", area[0] = 9; TRY(read(open("/dev/zero", O_RDONLY), (void *)area + 2 * PAGE, 1)));
    TRY(area[0] + area[2 * PAGE]);
    TRY(madvise((void *)area, PAGE, MADV_DONTNEED) + area[0]);
    volatile char *grown = mremap((void *)area + 2 * PAGE, PAGE, 300 * PAGE, MREMAP_MAYMOVE);
    TRY(grown[0] + grown[299 * PAGE] + ++grown[0]);

    volatile char *shared = mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    IN_CHILD("a shared write", shared[0] = 5);
    TRY(shared[0]);

    int fd = open("f", O_RDWR | O_CREAT, 0644);
    write(fd, "abc", 3);
    volatile char *same = mmap(0, 2 * PAGE, RW, MAP_SHARED, fd, 0), *copy = mmap(0, PAGE, RW, MAP_PRIVATE, fd, 0);
    char text[4] = "";
    same[0] = 'S', copy[1] = 'P';
    pread(fd, text, 3, 0);
    printf("file %s, copy %.3s, past the end %d\n", text, copy, same[3]);
    TRY(pwrite(fd, (void *)same, 3, 3) + pread(fd, (void *)same + 8, 3, 0));
    IN_CHILD("a page past the end", same[PAGE] = 1);
    TRY(write(1, (void *)same + PAGE, 1));
    IN_CHILD("after truncation", same[0] = 1; ftruncate(fd, 0); same[0] = 1);
    int reader = open("f", O_RDONLY);
    FAILS(mmap(0, PAGE, RW, MAP_SHARED, reader, 0));
    TRY(mprotect(mmap(0, PAGE, PROT_READ, MAP_SHARED, reader, 0), PAGE, RW));

    volatile char *write_only = pages(1, PROT_WRITE);
    TRY(write(fd, (void *)write_only, 1) + write_only[0]);
    IN_CHILD("a write-only page after fork", exit(write_only[0]));

    char *code = pages(1, RW);
#ifdef __x86_64__
    memcpy(code, "\xb8\x2a\0\0\0\xc3", 6);
#else
    memcpy(code, "\x40\x05\x80\x52\xc0\x03\x5f\xd6", 8);
#endif
    TRY(mprotect(code, PAGE, PROT_READ | PROT_EXEC) + ((int (*)(void))code)());
}

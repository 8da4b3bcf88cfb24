/* Under --schedule the clock counts the program's instructions, and no others. So the same code takes the same
   time with page faults and without, and each pass of a loop takes as long as another, whatever the timer does. */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long touch(volatile char *memory, long passes, long stride) {
    long start = now();
    for (long pass = 0; pass < passes; pass++) memory[pass * stride]++;
    return now() - start;
}

int main(void) {
    char *memory = mmap(0, 100 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long with_faults = touch(memory, 100, 4096);
    printf("page faults add %ld\n", with_faults - touch(memory, 100, 4096));
    long one = touch(memory, 1, 0), each = touch(memory, 2, 0) - one;
    printf("timer interrupts add %ld\n", touch(memory, 3000001, 0) - one - 3000000 * each);
    printf("the date is %ld, and the time %ld\n", (long)time(0), now());
}

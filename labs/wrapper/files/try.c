/* Calls the wrapper in wrapper.c. usage: try.c write|six|errno|large|stale NUMBER */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "wrapper.c"

/* This takes the place of the C library's own wrapper, which would do the lab for you. */
long syscall(long number, ...) {
    puts("my_syscall called the C library's syscall()");
    exit(1);
}

int main(int count, char **words) {
    long number = atol(words[2]), result;
    int file = creat("file", 0600), reader = open("file", O_RDONLY);
    errno = 0;
    if (!strcmp(words[1], "write")) {
        result = my_syscall(SYS_write, file, (long)main, number, 0, 0, 0);
    } else if (!strcmp(words[1], "six")) {
        pwrite(file, &number, 1, 4096);
        result = my_syscall(SYS_mmap, 0, 4096, 1, 2, reader, 4096);
        if (result > 0) result = *(unsigned char *)result;
    } else if (!strcmp(words[1], "large")) {
        result = my_syscall(SYS_lseek, file, number << 32, 0, 0, 0, 0) >> 32;
    } else {
        result = my_syscall(SYS_close, number, 0, 0, 0, 0, 0);
        if (!strcmp(words[1], "stale")) result = my_syscall(SYS_close, file, 0, 0, 0, 0, 0);
    }
    printf("returned %ld, errno %d\n", result, errno);
    /* There is no such call, but the kernel sees its registers. */
    my_syscall(1000, number, 1001, 1002, 1003, 1004, 1005);
}

/* To do this lab in C, write this function. The checks use this file as soon as you change it. */
#include <errno.h>

long my_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return -1;
}

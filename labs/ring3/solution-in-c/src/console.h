/* Output on the serial port, and the end of the run. */
#pragma once
#include <stddef.h>

void console_write(const char *bytes, size_t count);

/* Knows %s, %lu and %lx. These are printf's spellings, so that the compiler can check the arguments. */
__attribute__((format(printf, 1, 2))) void print(const char *format, ...);

_Noreturn void power_off(void);
_Noreturn void panic(const char *reason);

#include "console.h"
#include "x86.h"
#include <stdarg.h>

#define SERIAL_DATA 0x3f8
#define SERIAL_STATUS 0x3fd
#define SERIAL_HAS_ROOM (1 << 5)

#define EXIT_PORT 0xf4
#define EXIT_SUCCESS 0x10
#define EXIT_FAILURE 0x11

static void put_byte(char byte) {
    while (!(inb(SERIAL_STATUS) & SERIAL_HAS_ROOM))
        continue;
    outb(SERIAL_DATA, byte);
}

static void put_number(uint64_t number, unsigned base) {
    if (number >= base)
        put_number(number / base, base);
    put_byte("0123456789abcdef"[number % base]);
}

void console_write(const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        put_byte(bytes[i]);
}

void print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *next = format; *next; next++) {
        if (next[0] == '%' && next[1] == 's') {
            for (const char *text = va_arg(arguments, const char *); *text; text++)
                put_byte(*text);
            next += 1;
        } else if (next[0] == '%' && next[1] == 'l' && next[2]) {
            put_number(va_arg(arguments, uint64_t), next[2] == 'x' ? 16 : 10);
            next += 2;
        } else {
            put_byte(*next);
        }
    }
    va_end(arguments);
}

static _Noreturn void end_run(uint8_t result) {
    outb(EXIT_PORT, result);
    /* Only QEMU has the exit device. A real PC gets here. */
    for (;;)
        __asm__ volatile("hlt");
}

void power_off(void) {
    end_run(EXIT_SUCCESS);
}

void panic(const char *reason) {
    print("panic: %s\n", reason);
    end_run(EXIT_FAILURE);
}

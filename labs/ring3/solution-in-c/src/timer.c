#include "timer.h"
#include "x86.h"

/* Each PIC has a command port, and a data port just after it. */
#define FIRST_PIC 0x20
#define SECOND_PIC 0xa0
#define PIC_BEGIN_SETUP 0x11
#define PIC_8086_MODE 0x01
#define PIC_END_OF_INTERRUPT 0x20
#define TIMER_LINE 0
#define SECOND_PIC_LINE 2 /* the second PIC is wired to this line of the first */

#define PIT_COUNTER 0x40
#define PIT_COMMAND 0x43
#define PIT_PERIODIC 0x34 /* counter 0 repeats, and takes its count as a low byte and then a high byte */
#define PIT_HERTZ 1193182
#define SLICES_PER_SECOND 100

static void set_up_pic(uint16_t port, uint8_t first_vector, uint8_t wiring, uint8_t open_lines) {
    outb(port, PIC_BEGIN_SETUP);
    outb(port + 1, first_vector);
    outb(port + 1, wiring);
    outb(port + 1, PIC_8086_MODE);
    outb(port + 1, ~open_lines);
}

void timer_init(void) {
    /* The BIOS leaves the timer on vector 8, where a tick would look like a double fault. */
    set_up_pic(FIRST_PIC, VECTOR_TIMER, 1 << SECOND_PIC_LINE, 1 << TIMER_LINE);
    set_up_pic(SECOND_PIC, VECTOR_TIMER + 8, SECOND_PIC_LINE, 0);

    uint16_t count = PIT_HERTZ / SLICES_PER_SECOND;
    outb(PIT_COMMAND, PIT_PERIODIC);
    outb(PIT_COUNTER, count & 0xff);
    outb(PIT_COUNTER, count >> 8);
}

void timer_acknowledge(void) {
    outb(FIRST_PIC, PIC_END_OF_INTERRUPT);
}

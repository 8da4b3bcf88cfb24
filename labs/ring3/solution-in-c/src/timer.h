/* The PC's old timer (the PIT) and its interrupt controllers (the two PICs). */
#pragma once

#define VECTOR_TIMER 0x30

/* A PIC raises its line 7 for an interrupt that went away too early. It expects no acknowledgement. */
#define VECTOR_SPURIOUS (VECTOR_TIMER + 7)

void timer_init(void);
void timer_acknowledge(void);

/* The IDT, and what each vector means. */
#pragma once

void trap_init(void);

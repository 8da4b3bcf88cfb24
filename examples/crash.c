#include <stdio.h>

static void store(int *place) {
    *place = 42;
}

int main(void) {
    fputs("about to crash\n", stderr);
    store(NULL);
}

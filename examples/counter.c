/* Two threads each add 1 to a counter. That nearly always makes 2. */
#include <pthread.h>
#include <stdio.h>

int counter;

void *increment(void *unused) {
    counter++;
    return 0;
}

int main(void) {
    pthread_t one, other;
    pthread_create(&one, 0, increment, 0);
    pthread_create(&other, 0, increment, 0);
    pthread_join(one, 0);
    pthread_join(other, 0);
    printf("the counter is %d\n", counter);
    return counter != 2;
}

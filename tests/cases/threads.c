/* Threads: locks, thread-local storage, signals, and the ways that they end. */
#include "case.h"
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static __thread volatile long mine;
static volatile long total, turn, handled_by;
static char *program;

static void *add(void *number) {
    for (int i = 0; i < 20000; i++) pthread_mutex_lock(&lock), total++, pthread_mutex_unlock(&lock);
    return number;
}

/* No system call in the loop, so only the timer can switch, and it must bring FS along. */
static void *spin(void *number) {
    mine = (long)number;
    for (int round = 0; round < 5; round++) {
        while (turn != (long)number) {}
        turn = !number;
    }
    return (void *)mine;
}

static void note(int number) { handled_by = mine; }
static void *wait_for_signal(void *unused) {
    mine = 9, turn = 9;
    while (!handled_by) nap(1);
    return 0;
}
static void *sleep_for_ever(void *unused) { for (;;) pause(); }
static void *exit_all(void *unused) { exit(5); }
static void *execute(void *unused) { return execl(program, program, "again", (char *)0), unused; }
static void *outlive(void *unused) { return nap(30), puts("the last thread"), unused; }
static void *abandon(void *mutex) { return pthread_mutex_lock(mutex), mutex; }

static pthread_t start(void *(*work)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, 0, work, (void *)argument);
    return thread;
}

static long finish(pthread_t thread) {
    void *result;
    pthread_join(thread, &result);
    return (long)result;
}

int main(int count, char **words) {
    if (count > 2) start(outlive, 0), pthread_exit(0);
    if (count > 1) return syscall(SYS_gettid) == getpid() ? 6 : 1;
    program = words[0];
    pthread_t all[8];
    long sum = 0;
    for (int i = 0; i < 8; i++) all[i] = start(add, i);
    for (int i = 0; i < 8; i++) sum += finish(all[i]);
    printf("sum %ld total %ld\n", sum, total);
    all[0] = start(spin, 0), all[1] = start(spin, 1);
    TRY(finish(all[0]) * 10 + finish(all[1]));

    signal(SIGUSR1, note);
    all[0] = start(wait_for_signal, 0);
    while (turn != 9) nap(1);
    TRY(pthread_kill(all[0], SIGUSR1) + finish(all[0]) + handled_by);
    pthread_mutex_lock(&lock);
    TRY(pthread_cond_timedwait(&changed, &lock, &(struct timespec){time(0) - 1, 0}));
    all[0] = start(sleep_for_ever, 0);
    TRY(pthread_cancel(all[0]) + (finish(all[0]) == (long)PTHREAD_CANCELED));

    pthread_mutexattr_t robust;
    pthread_mutex_t left;
    pthread_mutexattr_init(&robust), pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST), pthread_mutex_init(&left, &robust);
    finish(start(abandon, (long)&left));
    TRY(pthread_mutex_lock(&left));
    int word = 1;
    TRY(syscall(SYS_futex, &word, 0, 2, 0L));
    TRY(syscall(SYS_futex, 4L, 0, 2, 0L));
    TRY(syscall(SYS_futex, (char *)&word + 1, 1, 1));

    IN_CHILD("exit in a thread", start(exit_all, 0); sleep_for_ever(0));
    IN_CHILD("execve in a thread", start(sleep_for_ever, 0); start(execute, 0); sleep_for_ever(0));
    IN_CHILD("main leaves first", execl(program, program, "leave", "first", (char *)0));
}

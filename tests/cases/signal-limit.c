/* RLIMIT_SIGPENDING. Other processes of this user may have signals waiting too, so only a limit of 0 is exact. */
#include "case.h"

static int queue(int number) { return sigqueue(getpid(), number, (union sigval){7}); }

static void take(const char *what, int number) {
    sigset_t set;
    siginfo_t info = {0};
    sigemptyset(&set), sigaddset(&set, number);
    int count = 0, code = 0;
    while (sigtimedwait(&set, &info, &(struct timespec){0}) == number) count++, code = info.si_code;
    printf("%s: %d, code %d, sender known %d\n", what, count, code, info.si_pid == getpid());
}

static int fill(void) {
    int count = 0;
    while (count < 999 && !queue(SIGRTMIN + count % 4)) count++;
    return count;
}

int main(void) {
    sigset_t all;
    sigfillset(&all), sigprocmask(SIG_SETMASK, &all, 0);
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 200});
    TRY(queue(SIGRTMIN)); TRY(syscall(SYS_tkill, getpid(), SIGRTMIN)); take("refused", SIGRTMIN);
    TRY(kill(getpid(), SIGRTMIN)); TRY(kill(getpid(), SIGRTMIN)); take("by kill", SIGRTMIN);
    TRY(kill(getpid(), SIGUSR1)); take("classic, by kill", SIGUSR1);
    TRY(queue(SIGUSR1)); take("classic, by sigqueue", SIGUSR1);

    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){200, 200});
    int mine = fill();
    TRY(mine > 100 && mine <= 200);
    IN_CHILD("a child of the same user", TRY(fill() < 100));
    for (int i = 0; i < 4; i++) signal(SIGRTMIN + i, SIG_IGN), signal(SIGRTMIN + i, SIG_DFL);
    IN_CHILD("once those are discarded", TRY(fill() > 100));
    IN_CHILD("and once that child has gone", TRY(fill() > 100));
}

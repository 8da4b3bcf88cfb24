/* Time, faults and switches are charged to the process that had them. */
#include "case.h"
#include <sys/resource.h>
#include <sys/times.h>

static long micros(struct timeval time) { return time.tv_sec * 1000000 + time.tv_usec; }

static struct rusage of_child(int work) {
    struct rusage usage;
    pid_t child = fork();
    if (!child) {
        char *area = pages(256, PROT_READ | PROT_WRITE);
        int zero = open("/dev/zero", O_RDONLY);
        while (work < 2 && clock() < CLOCKS_PER_SEC / 5)
            if (work == 0) for (volatile int i = 0; i < 1000000; i++) {}
            else read(zero, area, 256 * PAGE);
        for (int i = 0; work == 2 && i < 20; i++) area[i * PAGE] = 1, nap(1);
        _exit(0);
    }
    wait4(child, 0, 0, &usage);
    return usage;
}

int main(void) {
    struct rusage computing = of_child(0), calling = of_child(1), sleeping = of_child(2), children;
    TRY(micros(computing.ru_utime) > micros(computing.ru_stime));
    TRY(micros(calling.ru_stime) > micros(calling.ru_utime));
    TRY(sleeping.ru_nvcsw >= 10 && sleeping.ru_minflt >= 20);
    struct tms ticks;
    getrusage(RUSAGE_CHILDREN, &children), times(&ticks);
    TRY(micros(children.ru_utime) + micros(children.ru_stime) >= 390000);
    TRY(ticks.tms_cutime + ticks.tms_cstime >= 37);
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set), sigaddset(&set, SIGCHLD), sigprocmask(SIG_BLOCK, &set, 0);
    if (!fork()) of_child(0), _exit(0);
    sigwaitinfo(&set, &info), wait4(-1, 0, 0, &children);
    long left_out_of_sigchld = micros(children.ru_utime) + micros(children.ru_stime) - 10000 * (info.si_utime + info.si_stime);
    TRY(left_out_of_sigchld >= 150000);
    IN_CHILD("a timer on CPU time", setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {0, 20000}}, 0); for (;;) {});
    TRY(alarm(100) + alarm(0));
    TRY(nanosleep(&(struct timespec){0, 1000000000}, 0));
    TRY(syscall(SYS_clock_gettime, 99, &ticks));
}

/* Small answers that are easy to get wrong without anyone noticing. */
#include "case.h"
#include <pthread.h>

static int file, worker;

static int lock(int command, int kind, int at) { return fcntl(file, command, &(struct flock){kind, SEEK_SET, at, 1}); }
static int bits(const char *path) { struct stat status; return stat(path, &status), status.st_mode & 07000; }
static void *idle(void *unused) { for (worker = syscall(SYS_gettid);;) pause(); }

#ifdef __x86_64__
static void spoil(int number, siginfo_t *info, void *context) { ((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr = -1; }
#else
static void spoil(int number, siginfo_t *info, void *context) { ((ucontext_t *)context)->uc_mcontext.__reserved[0] = 0; }
#endif
static void note(int number) { show("signal", number); }

int main(void) {
    char link_path[32], text[4096] = {0};
    file = open("first", O_RDWR | O_CREAT, 0600);
    link("first", "second"), unlink("second"), sprintf(link_path, "/proc/self/fd/%d", file), readlink(link_path, text, sizeof text);
    puts(strrchr(text, '/'));

    lock(F_SETLK, F_WRLCK, 9), lock(F_SETLK, F_RDLCK, 4), fflush(stdout);
    pid_t child = fork();
    if (!child) {
        struct flock first = {F_WRLCK};
        fcntl(file, F_GETLK, &first), show("the first lock in the way", first.l_start);
        _exit(lock(F_SETLK, F_WRLCK, 20) || lock(F_SETLKW, F_WRLCK, 9));
    }
    nap(1000), TRY(lock(F_SETLKW, F_WRLCK, 20)), lock(F_SETLK, F_UNLCK, 9), reap("the other locker", child);

    mkdir("team", 0700), chmod("team", 02700), mkdir("team/inner", 0700), TRY(bits("team/inner"));
    chmod("first", 06600), chown("first", getuid(), getgid()), TRY(bits("first"));
    TRY(open("/etc/passwd", O_RDONLY | O_NOATIME));
    TRY(mmap(0, PAGE, PROT_READ, 3 | 0x400, file, 0));
    TRY(mprotect(mmap(0, PAGE, PROT_READ, MAP_SHARED, open("/dev/zero", O_RDONLY), 0), PAGE, PROT_WRITE));
    TRY(syscall(SYS_futex, mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 1, 1));
    TRY(syscall(SYS_futex, &worker, 3, 1, 1, pages(1, PROT_NONE)));
    TRY(syscall(SYS_sched_setaffinity, 0, 4, edge() - 2));

    signal(SIGSEGV, note), sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = spoil, .sa_flags = SA_SIGINFO}, 0);
    TRY(kill(getpid(), SIGUSR2));
    signal(SIGUSR1, SIG_IGN), pthread_create(&(pthread_t){0}, 0, idle, 0);
    while (!*(volatile int *)&worker) nap(1);
    TRY(sigqueue(worker, SIGUSR1, (union sigval){0}));
}

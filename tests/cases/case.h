/* Helpers for the cases. A case prints only what is the same on every Linux of its machine. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096L
#define KERNEL ((void *)0xffffffff81000000UL)
#define NONCANONICAL ((void *)0x8008000000000000UL)

static inline void show(const char *what, long result) {
    if (result == -1) printf("%s: errno %d\n", what, errno);
    else printf("%s: %ld\n", what, result);
    fflush(stdout);
}

static inline char *pages(long count, int protection) {
    return mmap(0, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The end of a writable page that is followed by a forbidden one. */
static inline char *edge(void) {
    char *start = pages(2, PROT_READ | PROT_WRITE);
    mprotect(start + PAGE, PAGE, PROT_NONE);
    return start + PAGE;
}

/* Waits for a child and shows how it ended. */
static inline void reap(const char *what, pid_t child) {
    int status;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) printf("%s: signal %d\n", what, WTERMSIG(status));
    else printf("%s: exit %d\n", what, WEXITSTATUS(status));
    fflush(stdout);
}

/* Runs some statements in a child, and shows how it ended. */
#define IN_CHILD(what, ...)                 \
    do {                                    \
        fflush(stdout);                     \
        pid_t child_ = fork();              \
        if (!child_) {                      \
            __VA_ARGS__;                    \
            fflush(stdout);                 \
            _exit(0);                       \
        }                                   \
        reap(what, child_);                 \
    } while (0)

/* Shows an expression and its value. */
#define TRY(expression) show(#expression, (long)(expression))

static inline void nap(long milliseconds) { usleep(milliseconds * 1000); }

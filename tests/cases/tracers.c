/* A tracer holds its tracee where the kernel is in the middle of something. */
#include "case.h"
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/user.h>

static void *idle(void *unused) { for (;;) pause(); }

static pid_t traced(long options) {
    pid_t child = fork();
    if (!child) return ptrace(PTRACE_TRACEME, 0, 0, 0), kill(getpid(), SIGSTOP), 0;
    waitpid(child, 0, 0), ptrace(PTRACE_SETOPTIONS, child, 0, options);
    return child;
}

static void exec_beside_a_held_thread(char *self) {
    int status, last = -1;
    pid_t child = traced(PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC);
    if (!child) pthread_create(&(pthread_t){0}, 0, idle, 0), nap(20), execl(self, self, "again", (char *)0);
    for (pid_t tid = child; tid > 0; tid = waitpid(-1, &status, __WALL)) {
        if (tid == child) last = status;
        nap(2), ptrace(PTRACE_CONT, tid, 0, 0);
    }
    show("the new program's exit code", WEXITSTATUS(last));
}

static void answer_a_call(void) {
    struct user_regs_struct registers;
    pid_t child = traced(0);
    if (!child) _exit(syscall(SYS_getuid));
    ptrace(PTRACE_SYSCALL, child, 0, 0), waitpid(child, 0, 0), ptrace(PTRACE_GETREGS, child, 0, &registers);
    show("RAX at the first stop", registers.rax);
    registers.orig_rax = -1, registers.rax = 77;
    ptrace(PTRACE_SETREGS, child, 0, &registers), ptrace(PTRACE_CONT, child, 0, 0);
    reap("a call that the tracer answered", child);
}

static void go_on_sleeping(void) {
    int status, restarts = 0;
    pid_t child = traced(0);
    if (!child) ualarm(300000, 0), _exit(-nanosleep(&(struct timespec){1, 0}, 0));
    while (!ptrace(PTRACE_SYSCALL, child, 0, 0) && waitpid(child, &status, 0) && WIFSTOPPED(status))
        restarts += ptrace(PTRACE_PEEKUSER, child, 15 * 8, 0) == SYS_restart_syscall;
    printf("stops in restart_syscall: %d, exit %d\n", restarts, WEXITSTATUS(status));
}

static void name_the_exec(char *self, long options) {
    struct user_regs_struct registers;
    pid_t child = traced(options);
    if (!child) execl(self, self, "again", (char *)0);
    for (int request = PTRACE_CONT, stops = options ? 2 : 1; stops--; request = PTRACE_SYSCALL) {
        ptrace(request, child, 0, 0), waitpid(child, 0, 0), ptrace(PTRACE_GETREGS, child, 0, &registers);
        printf("after execve, orig_rax %lld and RAX %lld\n", registers.orig_rax, registers.rax);
    }
    registers.cs = 0, TRY(ptrace(PTRACE_SETREGS, child, 0, &registers));
    ptrace(PTRACE_CONT, child, 0, 0), reap("the new program", child);
}

static void show_news(const char *what, siginfo_t *info) {
    printf("%s: code %d, status %#x\n", what, info->si_code, info->si_status), fflush(stdout);
}

/* We trace our grandchild, and its parent says at each step what waiting for it gives. */
static void wait_before_the_parent(int ends_by_exit) {
    int ask[2], answer[2], status;
    pid_t parent, child;
    siginfo_t info;
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGCHLD), sigprocmask(SIG_BLOCK, &set, 0), pipe(ask), pipe(answer), fflush(stdout);
    if (!(parent = fork())) {
        if (!(child = fork())) pause(), _exit(1);
        for (close(ask[1]); write(answer[1], &child, 4), read(ask[0], &status, 1) == 1;) {
            sigpending(&set), show("the parent has SIGCHLD", sigismember(&set, SIGCHLD));
            show("the parent's wait finds its child", waitpid(child, &status, WNOHANG | WUNTRACED) > 0);
        }
        _exit(0);
    }
    read(answer[0], &child, 4), ptrace(PTRACE_SEIZE, child, 0, 0), kill(child, SIGUSR1);
    sigwaitinfo(&set, &info), show_news("the tracer's signal", &info);
    for (int keep = 1; keep >= 0; keep--) waitid(P_PID, child, &info, WEXITED | (keep ? WNOWAIT : 0)), show_news("its wait", &info);
    kill(child, SIGKILL), sigwaitinfo(&set, &info), show_news("the tracer's signal", &info);
    waitid(P_PID, child, &info, WEXITED | WNOWAIT), show_news("its wait", &info);
    TRY(waitid(P_PID, child, &info, WSTOPPED));
    write(ask[1], "?", 1), read(answer[0], &child, 4);
    if (ends_by_exit) {
        if (fork()) _exit(0);
        while (getppid() == getpgrp()) nap(1);
    } else reap("the tracer's wait", child);
    write(ask[1], "?", 1), read(answer[0], &child, 4);
}

static int orders[2];

static void *obey(void *self) {
    char order;
    read(orders[0], &order, 1);
    if (order == 'x') execl(self, self, "again", (char *)0);
    _exit(9);
}

static void leave(int signal) { syscall(SYS_exit, 3); }

/* Returns a grandchild with two threads. Its parent, our child, prints how it ended. */
static pid_t seize_grandchild(char *self) {
    int answer[2];
    pid_t child;
    pipe(answer), pipe(orders), fflush(stdout);
    if (!fork()) {
        if ((child = fork())) reap("the parent's wait", child), _exit(0);
        signal(SIGUSR1, leave), pthread_create(&(pthread_t){0}, 0, obey, self);
        child = getpid(), write(answer[1], &child, 4), idle(0);
    }
    return read(answer[0], &child, 4), ptrace(PTRACE_SEIZE, child, 0, 0), child;
}

static void stop_first_thread(pid_t child, int signal, int keep) {
    syscall(SYS_tgkill, child, child, signal), waitid(P_PID, child, &(siginfo_t){0}, WEXITED | keep);
}

static void trace_another_s_child(char *self) {
    int status = 0, early;
    pid_t child = seize_grandchild(self);
    stop_first_thread(child, SIGUSR1, 0), ptrace(PTRACE_CONT, child, 0, SIGUSR1), nap(50);
    early = waitpid(child, 0, WNOHANG), write(orders[1], "q", 1), waitpid(child, &status, 0), wait(0);
    printf("news of the first thread alone: %d, and then status %#x\n", early, status);

    child = seize_grandchild(self), write(orders[1], "x", 1);
    early = wait(0) == child, printf("news after another thread's execve: %d, %d\n", early, waitpid(child, 0, WNOHANG));

    child = seize_grandchild(self), stop_first_thread(child, SIGUSR1, 0), kill(child, SIGTERM);
    waitpid(child, &status, 0), wait(0), printf("a signal while the first thread is held: status %#x\n", status);
}

/* The tracer has not waited for the stop when it ends. */
static void leave_a_signal_behind(void) {
    int ready[2];
    pid_t child = (pipe(ready), fork());
    if (!child) syscall(SYS_prctl, 0x59616d61, -1L), write(ready[1], "!", 1), idle(0); /* PR_SET_PTRACER: anyone */
    read(ready[0], ready, 1);
    if (!fork()) {
        ptrace(PTRACE_SEIZE, child, 0, 0), stop_first_thread(child, SIGTERM, WNOWAIT), _exit(0);
    }
    reap("a signal that the tracer left", child), wait(0);
}

int main(int count, char **words) {
    if (count > 1) return 7;
    exec_beside_a_held_thread(words[0]), answer_a_call(), go_on_sleeping();
    name_the_exec(words[0], 0), name_the_exec(words[0], PTRACE_O_TRACEEXEC);
    trace_another_s_child(words[0]), leave_a_signal_behind();
    for (int by_exit = 0; by_exit <= 1; by_exit++) {
        int done[2];
        pipe(done);
        if (!fork()) setpgid(0, 0), wait_before_the_parent(by_exit), _exit(0);
        close(done[1]), read(done[0], done, 1), wait(0);
    }
}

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

int main(int count, char **words) {
    if (count > 1) return 7;
    exec_beside_a_held_thread(words[0]), answer_a_call(), go_on_sleeping();
    name_the_exec(words[0], 0), name_the_exec(words[0], PTRACE_O_TRACEEXEC);
}

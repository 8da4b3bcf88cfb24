/* fork, vfork, execve, wait, groups and limits. */
#include "case.h"
#include <pthread.h>
#include <sys/resource.h>

static void write_file(const char *path, const char *text, int mode) {
    int fd = open(path, O_WRONLY | O_CREAT, mode);
    write(fd, text, strlen(text)), close(fd);
}

static void nothing(int number) { (void)number; }

static volatile int has_forked;

static void *fork_and_stay(void *unused) {
    if (!fork()) _exit(0);
    for (has_forked = 1;;) pause();
}

int main(int count, char **words) {
    if (count > 1) {
        for (int i = 1; i < count; i++) printf("[%s]", words[i]);
        printf(" %s, descriptors %d %d, handlers %d %d\n", getenv("K"), fcntl(20, F_GETFD), fcntl(21, F_GETFD),
               signal(SIGUSR1, SIG_DFL) == SIG_DFL, signal(SIGUSR2, SIG_DFL) == SIG_IGN);
        return 7;
    }
    char *environment[] = {"K=v", 0}, line[4200];
    dup2(1, 20), dup3(1, 21, O_CLOEXEC), signal(SIGUSR1, nothing), signal(SIGUSR2, SIG_IGN);
    IN_CHILD("execve", execle(words[0], "me", "one", "", (char *)0, environment));
    snprintf(line, sizeof line, "#! %s  an argument \nignored\n", words[0]);
    write_file("script", line, 0755), write_file("text", "hello", 0755), write_file("unmarked", line, 0644);
    IN_CHILD("a script", execle("./script", "name", "last", (char *)0, environment));
    TRY(execve("text", words, environment));
    TRY(execve("unmarked", words, environment));
    TRY(execve("missing", words, environment));
    TRY(execve(".", words, environment));
    TRY(syscall(SYS_execve, words[0], 1L, 0L));
    TRY(execle(words[0], "me", memset(pages(40, PROT_READ | PROT_WRITE), 'x', 39 * PAGE), (char *)0, environment));

    static volatile int shared;
    pid_t child = vfork();
    if (!child) shared = 3, _exit(300);
    TRY(shared);
    reap("vfork", child);

    int status;
    TRY(wait(0));
    if (!(child = fork())) for (;;) pause();
    TRY(waitpid(child, &status, WNOHANG));
    TRY(setpgid(child, child) + (getpgid(child) == child));
    TRY(kill(child, SIGSTOP) + (waitpid(child, &status, WUNTRACED) == child) + WSTOPSIG(status));
    TRY(kill(child, SIGCONT) + (waitpid(child, &status, WCONTINUED) == child) + WIFCONTINUED(status));
    siginfo_t info;
    TRY(kill(-child, SIGTERM) + waitid(P_PID, child, &info, WEXITED | WNOWAIT) + info.si_code * 100 + info.si_status);
    TRY(kill(child, 0));
    reap("by its group", child);
    TRY(kill(child, 0));
    TRY(kill(1, SIGTERM));
    IN_CHILD("setsid", TRY(setsid() == getpid()); TRY(setsid()));
    IN_CHILD("never waited for", signal(SIGCHLD, SIG_IGN); if (!fork()) _exit(0); TRY(wait(0)));
    IN_CHILD("another thread's child", pthread_t other; pthread_create(&other, 0, fork_and_stay, 0); while (!has_forked) nap(1);
             TRY(waitpid(-1, 0, __WNOTHREAD)); TRY(wait(0) > 0));
    TRY(setuid(0));

    IN_CHILD("few descriptors", setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}); TRY(dup(1)); TRY(setrlimit(RLIMIT_NOFILE, &(struct rlimit){9, 9})));
    int big = open("big", O_WRONLY | O_CREAT, 0644);
    IN_CHILD("small files", setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, 5}); if (write(big, line, 9) == 5) write(big, line, 1));
    IN_CHILD("little memory", setrlimit(RLIMIT_AS, &(struct rlimit){1 << 26, 1 << 26}); TRY(pages(1 << 15, PROT_NONE)));
}

/* epoll, and the files that are there to be waited on. */
#include "case.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

static int set;
static char text[70000];
static volatile int caught;
static void catch(int number, siginfo_t *info, void *unused) { caught = number * 100 + info->si_code; }

static int watch(int how, int fd, int events) { return epoll_ctl(set, how, fd, &(struct epoll_event){events, {.u64 = 1L << 40 | events}}); }

static void look(const char *what, int timeout) {
    struct epoll_event events[4];
    int count = epoll_wait(set, events, 4, timeout);
    printf("%s: %d", what, count);
    for (int i = 0; i < count; i++) printf(", %#x for %#lx", events[i].events, (long)events[i].data.u64);
    puts("");
}

static void levels_and_edges(void) {
    int ends[2], copy;
    set = epoll_create1(0), pipe2(ends, O_NONBLOCK);
    TRY(watch(EPOLL_CTL_MOD, ends[0], EPOLLIN)); TRY(watch(EPOLL_CTL_ADD, ends[0], EPOLLIN)); TRY(watch(EPOLL_CTL_ADD, ends[0], EPOLLIN)); TRY(watch(7, ends[0], 0));
    TRY(watch(EPOLL_CTL_ADD, set, EPOLLIN)); TRY(watch(EPOLL_CTL_ADD, creat("plain", 0600), EPOLLIN)); TRY(epoll_wait(ends[0], (void *)text, 1, 0));
    look("idle", 5), write(ends[1], "ab", 2), look("level", 0), look("again", 0);
    TRY(epoll_wait(set, (void *)4096, 1, 0)), look("kept after EFAULT", 0);
    watch(EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLET), look("edge", 0), read(ends[0], text, 1), look("a read is no edge", 0), write(ends[1], "c", 1), look("a write is", 0);
    watch(EPOLL_CTL_MOD, ends[0], EPOLLIN | EPOLLONESHOT), look("once", 0), write(ends[1], "d", 1), look("not twice", 0);
    watch(EPOLL_CTL_ADD, ends[1], EPOLLOUT | EPOLLET), look("room", 0);
    while (write(ends[1], text, sizeof text) > 0) {}
    look("full", 0), read(ends[0], text, sizeof text), look("room again", 0);
    watch(EPOLL_CTL_MOD, ends[0], 0), close(ends[1]), look("hung up, unasked", 0);
    copy = dup(ends[0]), close(ends[0]), look("a copy is still open", 0), close(copy), look("closed", 0);

    socketpair(AF_UNIX, SOCK_STREAM, 0, ends), watch(EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLRDHUP);
    if (!fork()) _exit((nap(30), shutdown(ends[1], SHUT_WR)));
    look("woken", 9000), wait(0);
    int inner = set;
    set = epoll_create1(0), watch(EPOLL_CTL_ADD, inner, EPOLLIN), look("a set in a set", 0);
    TRY(epoll_ctl(inner, EPOLL_CTL_ADD, set, &(struct epoll_event){EPOLLIN})); TRY(poll(&(struct pollfd){set, POLLIN}, 1, 0));
    close(ends[0]), look("with nothing in it", 0);

    sigset_t none, all;
    sigemptyset(&none), sigfillset(&all), sigprocmask(SIG_SETMASK, &all, 0), raise(SIGUSR1);
    TRY(epoll_pwait(set, (void *)text, 1, 9000, &none)); TRY(caught / 100);
    sigprocmask(SIG_SETMASK, &none, &all), TRY(sigismember(&all, SIGUSR1));
}

static void counters(void) {
    uint64_t value;
    int counter = eventfd(2, EFD_NONBLOCK), semaphore = eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE);
    TRY(write(counter, &(uint64_t){3}, 8)); TRY(write(counter, &(uint64_t){-1}, 8)); TRY(write(counter, &(uint64_t){-2}, 8)); TRY(write(counter, text, 7));
    TRY(read(counter, &value, 7)); TRY(read(counter, &value, 8)); TRY(value); TRY(read(counter, &value, 8)); TRY(read(semaphore, &value, 8)); TRY(value);
    readlink((sprintf(text, "/proc/self/fd/%d", counter), text), memset(text + 99, 0, 99), 98), puts(text + 99);

    struct itimerspec setting;
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    TRY(read(timer, &value, 8)), watch(EPOLL_CTL_ADD, timer, EPOLLIN);
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, 0), look("rang", 9000), nap(20);
    TRY(read(timer, &value, 8)); TRY(value >= 20);
    timerfd_settime(timer, 0, &(struct itimerspec){{0}, {100}}, &setting), TRY(setting.it_interval.tv_nsec), look("set anew", 0);
    timerfd_gettime(timer, &setting), TRY(setting.it_value.tv_sec / 10);
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, {0, 1}}, 0), look("in the past", 9000);
    TRY(read(timer, &value, 8)); TRY(value); TRY(timerfd_settime(timer, 0, &(struct itimerspec){{0, -1}}, 0));

    timer = timerfd_create(CLOCK_REALTIME, 0), setting = (struct itimerspec){{100000}};
    clock_gettime(CLOCK_REALTIME, &setting.it_value), setting.it_value.tv_sec -= 350000;
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, 0), read(timer, &value, 8), show("periods since before boot", value);
    timerfd_gettime(timer, &setting), show("thousands of seconds to the next", (setting.it_value.tv_sec + 500) / 1000);
}

static void news(int fd, const char *what) {
    printf("%s:", what);
    long size = read(fd, text, sizeof text);
    for (struct inotify_event *event = (void *)text; (char *)event < text + size; event = (void *)(event->name + event->len))
        printf(" [%d %#x %d %s]", event->wd, event->mask, event->cookie != 0, event->len ? event->name : "");
    puts("");
}

static void watching_files(void) {
    int fd = inotify_init1(IN_NONBLOCK), file;
    mkdir("watched", 0700), inotify_add_watch(fd, "watched", IN_ALL_EVENTS), chdir("watched");
    file = open("a", O_RDWR | O_CREAT, 0600), write(file, "x", 1), write(file, "y", 1), pread(file, text, 1, 0), fchmod(file, 0644), close(file);
    TRY(read(fd, text, 20)), news(fd, "a new file");
    TRY(inotify_add_watch(fd, "a", IN_ONLYDIR | IN_OPEN)); TRY(inotify_add_watch(fd, "a", IN_MOVE_SELF | IN_DELETE_SELF));
    rename("a", "b"), truncate("b", 0), news(fd, "renamed and cut");
    mkdir("inner", 0700), rmdir("inner"), news(fd, "a folder");
    inotify_add_watch(fd, ".", IN_CREATE), unlink("b"), news(fd, "removed");
    inotify_add_watch(fd, ".", IN_CREATE | IN_ONESHOT), symlink("x", "c"), symlink("x", "d"), news(fd, "once");
}

static void signalling(void) {
    int ends[2];
    pipe(ends), fcntl(ends[0], F_SETOWN, getpid()), fcntl(ends[0], F_SETFL, O_ASYNC);
    caught = 0, write(ends[1], "x", 1), TRY(caught); TRY(fcntl(ends[0], F_GETOWN) == getpid());
    fcntl(ends[0], F_SETSIG, SIGUSR1), write(ends[1], "x", 1), TRY(caught);
    caught = 0, fcntl(ends[0], F_SETFL, 0), write(ends[1], "x", 1), TRY(caught);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = catch, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGUSR1, &action, 0), sigaction(SIGIO, &action, 0), setbuf(stdout, 0);
    levels_and_edges(), counters(), watching_files(), signalling();
}

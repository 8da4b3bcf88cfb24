/* In each of these a call sleeps for a page of /mnt/cold, and another thread runs in the middle of it. */
#include "case.h"
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#define COLD(n) (cold + (n) * (128 << 10))

static char *cold, large[4 << 20];
static int fd, ends[2];
static volatile int has_begun;

/* Starts a thread, and returns when that has gone to sleep. */
#define MEANWHILE(...)                                    \
    pthread_t thread;                                     \
    void *work(void *unused) { has_begun = 1; __VA_ARGS__; return 0; } \
    has_begun = 0, pthread_create(&thread, 0, work, 0);   \
    while (!has_begun) sched_yield()

static long size(void) { return lseek(fd, 0, SEEK_END); }

int main(int count, char **words) {
    if (count > 1 && !strcmp(words[1], "prepare")) {
        memset(large, 0xc3, sizeof large), write(creat("/mnt/cold", 0755), large, sizeof large);
        return write(creat("/mnt/self", 0755), large, read(open(words[0], 0), large, sizeof large)) < 0;
    }
    if (count > 1) return 7;
    int file = open("/mnt/cold", O_RDWR);
    cold = mmap(0, sizeof large, 7, MAP_PRIVATE, file, 0);
    signal(SIGPIPE, SIG_IGN);
    {
        fd = open("/tmp/log", O_WRONLY | O_CREAT | O_APPEND, 0644);
        MEANWHILE(write(fd, COLD(1), 10));
        write(fd, large, 10), pthread_join(thread, 0);
        show("two appends", size());
    } {
        MEANWHILE(((void (*)(void))COLD(2))());
        ((void (*)(void))COLD(2))(), pthread_join(thread, 0);
    } {
        pipe(ends), write(ends[1], large, 65536);
        MEANWHILE(read(ends[0], COLD(3), 1), close(ends[0]));
        show("a write to a full pipe whose reader leaves", write(ends[1], "x", 1));
        pthread_join(thread, 0);
    } {
        MEANWHILE(*(volatile char *)COLD(4));
        mmap(COLD(4), PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, file, 5 * (128 << 10)), pthread_join(thread, 0);
    } {
        long control[3] = {20, 1L << 32 | SOL_SOCKET, 1};
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        sendmsg(ends[1], &(struct msghdr){.msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = 24}, 0);
        MEANWHILE(recvmsg(ends[0], &(struct msghdr){.msg_iov = &(struct iovec){large, 1}, .msg_iovlen = 1, .msg_control = COLD(6), .msg_controllen = 24}, 0));
        int opened = dup(0);
        pthread_join(thread, 0);
        show("one descriptor given twice", opened == *(int *)(COLD(6) + 16));
    } {
        fd = open("/mnt/grown", O_RDWR | O_CREAT | O_TRUNC, 0644);
        MEANWHILE(write(fd, COLD(8), 1 << 20));
        fallocate(fd, 0, 0, PAGE), pthread_join(thread, 0);
        show("a write and a fallocate", size());
    }
    MEANWHILE(execl("/mnt/self", "self", "again", NULL));
    execl("/mnt/self", "self", "again", NULL);
    pause();
}

/* Full and empty pipes, poll, select, and pipes with names. */
#include "case.h"
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>

static int events(int fd, int timeout) {
    struct pollfd request = {fd, POLLIN | POLLOUT};
    return poll(&request, 1, timeout) < 0 ? -1 : request.revents;
}

int main(void) {
    static char block[200000];
    int ends[2], waiting;
    TRY(pipe2(ends, O_NONBLOCK));
    TRY(read(ends[0], block, 1));
    TRY(lseek(ends[0], 0, SEEK_CUR));
    TRY(events(ends[0], 10) * 100 + events(ends[1], 0));
    TRY(write(ends[1], block, sizeof block));
    TRY(write(ends[1], block, 1));
    TRY(events(ends[0], 0) * 100 + events(ends[1], 0));
    TRY(read(ends[0], block, 100) + ioctl(ends[0], FIONREAD, &waiting) + waiting);
    TRY(write(ends[1], block, 50));
    close(ends[1]);
    TRY(events(ends[0], 0));
    TRY(read(ends[0], block, sizeof block) + read(ends[0], block, 1));
    TRY(events(ends[0], 0));
    TRY(events(99, 0) * 100 + events(-1, 0));
    TRY(poll((void *)1, 1, 0));

    pipe(ends);
    if (!fork()) nap(20), _exit(write(ends[1], block, sizeof block) != sizeof block);
    close(ends[1]);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    TRY(select(ends[0] + 1, &set, 0, 0, 0) + FD_ISSET(ends[0], &set));
    long total = 0, count;
    while ((count = read(ends[0], block, 777)) > 0) total += count;
    TRY(total);
    reap("the writer", -1);
    TRY(select(0, 0, 0, 0, &(struct timeval){0, 1000}));
    FD_SET(40, &set);
    TRY(select(41, &set, 0, 0, 0));

    TRY(mkfifo("fifo", 0644));
    TRY(open("fifo", O_WRONLY | O_NONBLOCK));
    if (!fork()) _exit(write(open("fifo", O_WRONLY), "hi", 2));
    TRY(read(open("fifo", O_RDONLY), block, 9));
    reap("through a name", -1);
    pipe(ends), close(ends[0]), signal(SIGPIPE, SIG_IGN);
    TRY(events(ends[1], 0));
    TRY(write(ends[1], "x", 1));
}

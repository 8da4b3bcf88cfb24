/* Makes every call in the kernel's table, so that it succeeds and so that it fails. It is traced here
   and by strace. All go through syscall(), so that no C library changes them. */
#include "case.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/un.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

/* Each argument fills its register, and any that are left out are 0. */
#pragma GCC diagnostic ignored "-Wint-conversion"
static long call(long number, long a, long b, long c, long d, long e, long f, ...) { return syscall(number, a, b, c, d, e, f); }
#define DO(name, ...) call(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define BAD 1L
#define ODD 0x40000000L
#define NOBODY 0x3fffff0L
#define AS_CHILD(...) do { long pid_ = DO(fork, 0); if (!pid_) { __VA_ARGS__; DO(exit_group, 0); } DO(wait4, pid_); } while (0)

static char out[4096] __attribute__((aligned(64)));
static struct timespec brief = {0, 1000}, ages = {100, 0};
static uint64_t usr1 = 1 << (SIGUSR1 - 1), none;

static void reading_and_writing(void) {
    struct iovec in[2] = {{"ab", 2}, {"c`d\n", 4}}, to[2] = {{out, 3}, {out + 9, 90}}, bad[1] = {{(void *)BAD, 2}};
    long fd = DO(open, "file", O_RDWR | O_CREAT | O_TRUNC, 0640);
    DO(open, "missing", O_RDONLY), DO(open, BAD, O_WRONLY | O_CREAT, 0600);
    DO(close, DO(openat, AT_FDCWD, "file", O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW)), DO(openat, 99, "x", O_RDONLY | O_DIRECTORY);
    DO(close, DO(creat, "other", 0600)), DO(creat, "no/such", 0600), DO(close, 99);
    DO(write, fd, "hello, and more than thirty-two bytes\0\1", 39), DO(write, fd, BAD, 3), DO(write, 99, "x", 1);
    DO(pwrite64, fd, "xy", 2, 7), DO(pwrite64, fd, "xy", 2, -1);
    DO(writev, fd, in, 2), DO(writev, fd, BAD, 2), DO(writev, fd, bad, 1), DO(writev, fd, in, 0);
    DO(pwritev, fd, in, 2, 3), DO(pwritev, 99, in, 2, 3);
    DO(lseek, fd, -5, SEEK_END), DO(lseek, fd, 0, 77), DO(lseek, fd, 0, SEEK_SET);
    DO(read, fd, out, 5), DO(read, fd, BAD, 5), DO(read, 99, out, 5);
    DO(pread64, fd, out, 99, 1), DO(pread64, 99, out, 9, 1);
    DO(readv, fd, to, 2), DO(readv, 99, to, 2), DO(readv, fd, BAD, 2);
    DO(preadv, fd, to, 2, 40), DO(preadv, fd, to, 2, -1);
    DO(fsync, fd), DO(fsync, 99), DO(fdatasync, fd), DO(fdatasync, 99), DO(sync, 0);
    DO(fadvise64, fd, 0, 9, POSIX_FADV_NOREUSE), DO(fadvise64, fd, 0, 9, 77);
    DO(ftruncate, fd, 8192), DO(ftruncate, fd, -1), DO(truncate, "other", 5), DO(truncate, "missing", 5);
}

static void descriptors(void) {
    int ends[2], on = 1;
    DO(pipe, ends), DO(pipe, BAD), DO(pipe2, out, O_CLOEXEC | O_NONBLOCK), DO(pipe2, out, ODD);
    DO(close_range, 6, 7, 4), DO(close_range, 6, -1, 0), DO(close_range, 7, 6, 0), DO(close_range, 6, 7, ODD);
    DO(dup, 3), DO(dup, 99), DO(dup2, 3, 6), DO(dup2, 99, 6), DO(dup3, 3, 6, O_CLOEXEC), DO(dup3, 3, 3, 0);
    DO(fcntl, 3, F_DUPFD, 20), DO(fcntl, 3, F_DUPFD_CLOEXEC, 20), DO(fcntl, 21, F_GETFD), DO(fcntl, 20, F_GETFD);
    DO(fcntl, 20, F_SETFD, FD_CLOEXEC), DO(fcntl, 3, F_SETFL, O_APPEND), DO(fcntl, 3, F_GETFL), DO(fcntl, 4, F_GETFL);
    DO(fcntl, 4, F_GETPIPE_SZ), DO(fcntl, 3, 7777, 5), DO(fcntl, 99, F_GETFL), DO(fcntl, 99, F_SETOWN, 5), DO(fcntl, 99, F_SETPIPE_SZ, 4096);
    struct flock lock = {F_WRLCK, SEEK_SET, 2, 5};
    DO(fcntl, 3, F_SETLK, &lock), DO(fcntl, 3, F_SETLKW, &lock), DO(fcntl, 3, F_SETLK, BAD), DO(fcntl, 99, F_GETLK, &lock), DO(fcntl, 99, F_OFD_SETLK, &lock);
    AS_CHILD(DO(fcntl, 3, F_SETLK, &lock), DO(fcntl, 3, F_GETLK, &lock));
    DO(fcntl, 3, F_GETLK, &lock), DO(fcntl, 3, F_GETLK, BAD);
    DO(flock, 3, LOCK_EX | LOCK_NB), DO(flock, 3, LOCK_UN), DO(flock, 3, 0);
    DO(write, ends[1], "abc", 3);
    DO(ioctl, ends[0], FIONREAD, out), DO(ioctl, ends[0], FIONREAD, BAD), DO(ioctl, ends[0], FIONBIO, &on), DO(ioctl, 99, FIONBIO, &on);
    DO(ioctl, 3, FIOCLEX), DO(ioctl, 3, FIONCLEX), DO(ioctl, ends[0], TCGETS, out), DO(ioctl, ends[0], TIOCGWINSZ, out), DO(ioctl, ends[0], TIOCGPGRP, out);
    DO(ioctl, ends[0], TIOCSWINSZ, &(struct winsize){24, 80}), DO(ioctl, ends[0], TIOCSPGRP, &on), DO(ioctl, ends[0], TCFLSH, TCIFLUSH), DO(ioctl, ends[0], TCSBRK, 1);
    DO(ioctl, ends[0], TCSETSW, &(struct termios){ICRNL | IXON, OPOST | ONLCR, B38400 | CS8 | CREAD, ISIG | ICANON | ECHO});
    DO(ioctl, ends[0], 0x40047701, out);

    struct pollfd set[4] = {{ends[0], POLLIN | POLLPRI}, {ends[1], POLLOUT}, {-1, POLLIN}, {99, 0}}, idle = {ends[1], POLLIN};
    DO(poll, set, 4, -1), DO(poll, &idle, 1, 1), DO(poll, BAD, 1, 0), DO(poll, 0, 0, 0);
    DO(ppoll, set, 1, &(struct timespec){5, 0}, &usr1, 8), DO(ppoll, &idle, 1, &(struct timespec){0, 1000}, 0, 8), DO(ppoll, set, 1, 0, 0, 8), DO(ppoll, set, 1, BAD, BAD, 8);
    for (int round = 0; round < 6; round++) {
        uint64_t in[16] = {1 << ends[0] | 1 << ends[1]}, to[16] = {1 << ends[1]}, odd[16] = {1 << ends[0]};
        if (round == 0) DO(select, 6, in, to, odd, &(struct timeval){5, 0});
        if (round == 1) DO(select, 6, 0, 0, odd, &(struct timeval){0, 10});
        if (round == 2) DO(select, 6, BAD, to, 0, 0), DO(select, -1, in, 0, 0, 0);
        if (round == 3) DO(pselect6, 6, in, 0, 0, &(struct timespec){5, 0}, ((long[]){(long)&usr1, 8}));
        if (round == 4) DO(pselect6, 6, in, to, 0, 0, 0);
        if (round == 5) DO(pselect6, 6, in, 0, 0, BAD, BAD);
    }
    DO(socket, 77, 1 | O_CLOEXEC, 0);
}

static void sockets(void) {
    struct sockaddr_in at = {AF_INET, htons(27183), {htonl(0x7f000009)}};
    struct sockaddr_un path = {AF_UNIX, "socket"}, unseen = {AF_UNIX, "\0nobody"};
    int on = 1, size, pair[2];
#define ROOM(bytes) (size = bytes, &size)
    long server = DO(socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), client = DO(socket, AF_INET, SOCK_STREAM, IPPROTO_TCP);
    DO(setsockopt, server, SOL_SOCKET, SO_REUSEADDR, &on, 4), DO(setsockopt, server, SOL_SOCKET, SO_REUSEPORT, &on, 4), DO(setsockopt, client, SOL_TCP, TCP_NODELAY, &on, 4), DO(setsockopt, client, SOL_IP, IP_TTL, BAD, 4);
    DO(setsockopt, client, SOL_SOCKET, SO_LINGER, ((int[]){1, 0}), 8), DO(setsockopt, client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){100}, 16), DO(setsockopt, client, SOL_SOCKET, 7777, &on, 4);
    DO(getsockopt, client, SOL_SOCKET, SO_TYPE, out, ROOM(9)), DO(getsockopt, client, SOL_SOCKET, SO_LINGER, out, ROOM(8)), DO(getsockopt, client, SOL_SOCKET, SO_ERROR, out, ROOM(4)), DO(getsockopt, 3, SOL_SOCKET, SO_TYPE, out, ROOM(4));
    DO(bind, server, &at, 16), DO(bind, server, BAD, 16), DO(listen, server, 5), DO(listen, 3, 5), DO(accept, server, out, ROOM(16)), DO(accept4, server, 0, 0, ODD);
    DO(getsockname, server, out, ROOM(128)), DO(getsockname, server, out, BAD), DO(getpeername, client, out, ROOM(16));
    DO(connect, client, &at, 16), DO(connect, client, &at, 16), DO(getpeername, client, out, ROOM(16));
    long end = DO(accept4, server, 0, 0, SOCK_CLOEXEC), offset = 1;
    DO(sendto, client, "hello", 5, MSG_NOSIGNAL, 0, 0), DO(sendto, server, BAD, 5, MSG_NOSIGNAL, 0, 0), DO(recvfrom, end, out, 2, MSG_PEEK, 0, 0), DO(recvfrom, end, out, 99, 0, out + 128, ROOM(16)), DO(recvfrom, end, out, 99, MSG_DONTWAIT, 0, 0);
    DO(sendfile, client, 3, &offset, 4), DO(sendfile, client, 3, 0, 0), DO(sendfile, client, 99, &offset, 4), DO(shutdown, client, SHUT_WR), DO(shutdown, client, 7);

    server = DO(socket, AF_UNIX, SOCK_STREAM, 0), client = DO(socket, AF_UNIX, SOCK_STREAM, 0);
    DO(bind, server, &path, sizeof path), DO(listen, server, 1), DO(connect, client, &unseen, 9), DO(connect, client, &path, 8), DO(accept, server, out, ROOM(110)), DO(getpeername, client, out, ROOM(110));
    DO(socketpair, AF_UNIX, SOCK_DGRAM, 0, pair), DO(socketpair, AF_INET, SOCK_STREAM, 0, out);
    struct { struct cmsghdr header; int fds[2]; } control = {{.cmsg_len = CMSG_LEN(4), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, {3}};
    struct msghdr sent = {.msg_iov = &(struct iovec){"abc", 3}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = 24};
    struct msghdr taken = {.msg_name = out + 512, .msg_namelen = 110, .msg_iov = &(struct iovec){out, 2}, .msg_iovlen = 1, .msg_control = out + 64, .msg_controllen = 64};
    DO(sendmsg, pair[0], &sent, 0), DO(sendmsg, pair[0], BAD, 0), DO(recvmsg, pair[1], &taken, MSG_CMSG_CLOEXEC), DO(recvmsg, pair[1], &taken, MSG_DONTWAIT);
}

static void waiting(void) {
    DO(epoll_create, 1), DO(epoll_create, 0), DO(epoll_create1, ODD), DO(eventfd, 0), DO(eventfd2, 0, ODD), DO(inotify_init, 0), DO(inotify_init1, ODD);
    AS_CHILD(DO(setrlimit, RLIMIT_NOFILE, &(struct rlimit){0, 0}), DO(eventfd, 0), DO(inotify_init, 0));
    long set = DO(epoll_create1, O_CLOEXEC), counter = DO(eventfd2, 3, O_NONBLOCK | 1), timer = DO(timerfd_create, CLOCK_MONOTONIC, O_CLOEXEC), news = DO(inotify_init1, O_NONBLOCK);
    struct epoll_event event = {EPOLLIN | EPOLLRDHUP | EPOLLET, {.u64 = 1L << 32 | 7}};
    DO(epoll_ctl, set, EPOLL_CTL_ADD, counter, &event), DO(epoll_ctl, set, EPOLL_CTL_ADD, 3, &event), DO(epoll_wait, set, out, 9, -1), DO(epoll_wait, set, out, 9, 0), DO(epoll_wait, set, out, 0, 0);
    DO(epoll_ctl, set, EPOLL_CTL_MOD, counter, &event), DO(epoll_pwait, set, out, 9, 5, &usr1, 8), DO(epoll_pwait, 3, out, 9, 5, 0, 8), DO(epoll_ctl, set, EPOLL_CTL_DEL, counter, out);
    DO(timerfd_create, 77, 0), DO(timerfd_gettime, timer, out), DO(timerfd_gettime, 3, out), DO(timerfd_settime, timer, 1, &(struct itimerspec){{1, 2}, {3, 4}}, out), DO(timerfd_settime, timer, 0, BAD, 0);
    DO(inotify_add_watch, news, ".", IN_CREATE | IN_MOVE | IN_ONLYDIR), DO(inotify_add_watch, news, "missing", IN_OPEN), DO(inotify_rm_watch, news, 1), DO(inotify_rm_watch, news, 1);
    long memory = DO(memfd_create, "name", 1);
    DO(memfd_create, "name", 64), DO(fallocate, memory, 0, 0, 9), DO(fallocate, memory, 3, 2, 0), DO(syncfs, memory), DO(syncfs, 999);
    DO(close_range, 22, 999, 0), DO(close_range, 7, 19, 0);
}

static void names(void) {
    struct timespec times[2] = {{0, UTIME_OMIT}, {1000000000, 5}};
    DO(mkdir, "folder", 0750), DO(mkdir, "folder", 0), DO(mkdirat, AT_FDCWD, "folder/inner", 01700), DO(mkdirat, 99, "x", 0);
    DO(mknod, "fifo", S_IFIFO | 0600, 0), DO(mknod, "device", S_IFCHR | 0600, 0x103), DO(mknodat, AT_FDCWD, "plain", 04600, 0), DO(mknodat, 99, "x", S_IFREG, 0);
    DO(link, "other", "second"), DO(link, "missing", BAD), DO(linkat, AT_FDCWD, "other", AT_FDCWD, "third", AT_SYMLINK_FOLLOW), DO(linkat, 99, "a", 99, "b", 0);
    DO(symlink, "other", "link"), DO(symlink, "other", "link"), DO(symlinkat, "far", AT_FDCWD, "dangling"), DO(symlinkat, "a", 99, "b");
    DO(readlink, "link", out, 99), DO(readlink, "other", out, 99), DO(readlinkat, AT_FDCWD, "link", out, 2), DO(readlinkat, 99, "link", out, 99);
    DO(rename, "second", "moved"), DO(rename, "missing", "moved"), DO(renameat, AT_FDCWD, "moved", AT_FDCWD, "second"), DO(renameat, 99, "a", 98, "b");
    DO(renameat2, AT_FDCWD, "second", AT_FDCWD, "moved", 1), DO(renameat2, AT_FDCWD, "moved", AT_FDCWD, "other", 1), DO(renameat2, 99, "a", 99, "b", 3);
    DO(unlink, "moved"), DO(unlink, "folder"), DO(unlinkat, AT_FDCWD, "third", 0), DO(unlinkat, AT_FDCWD, "folder", AT_REMOVEDIR);
    DO(rmdir, "folder/inner"), DO(rmdir, "other");
    DO(access, "other", R_OK | W_OK), DO(access, "missing", F_OK), DO(faccessat, AT_FDCWD, "other", R_OK), DO(faccessat, AT_FDCWD, "other", 64);
    DO(faccessat2, AT_FDCWD, "link", R_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW), DO(faccessat2, AT_FDCWD, "other", X_OK, 0);
    DO(chmod, "other", 0604), DO(chmod, "missing", 04755), DO(fchmod, 3, 0600), DO(fchmod, 99, 0), DO(fchmodat, AT_FDCWD, "other", 0600), DO(fchmodat, 99, "x", 0);
    DO(chown, "other", -1, -1), DO(chown, "other", 0, 0), DO(fchown, 3, -1, -1), DO(fchown, 99, 1, 2), DO(lchown, "link", -1, -1), DO(lchown, "missing", 1, 2);
    DO(fchownat, AT_FDCWD, "link", -1, -1, AT_SYMLINK_NOFOLLOW), DO(fchownat, 3, "", 0, 0, AT_EMPTY_PATH), DO(fchownat, 3, "", 0, 0, ODD);
    DO(utimensat, AT_FDCWD, "other", times, 0), DO(utimensat, 3, 0, 0, 0), DO(utimensat, AT_FDCWD, "other", BAD, AT_SYMLINK_NOFOLLOW);
    DO(utimensat, AT_FDCWD, "other", ((struct timespec[]){{0, UTIME_NOW}, {0, -1}}), 0);
    DO(stat, "other", out), DO(stat, "/dev/null", out), DO(stat, "missing", out), DO(lstat, "link", out), DO(lstat, "link", BAD), DO(fstat, 3, out), DO(fstat, 99, out);
    DO(newfstatat, AT_FDCWD, "fifo", out, AT_SYMLINK_NOFOLLOW), DO(newfstatat, 3, "", out, AT_EMPTY_PATH), DO(newfstatat, 99, "x", out, 0);
    DO(statx, AT_FDCWD, "other", 0, 0x7ff, out), DO(statx, 3, "", AT_EMPTY_PATH | 0x4000, 0x203, out), DO(statx, AT_FDCWD, "missing", AT_SYMLINK_NOFOLLOW, 0xfff, out);
    DO(statfs, ".", out), DO(statfs, "missing", out), DO(fstatfs, 3, out), DO(fstatfs, 3, BAD);
    DO(getxattr, "missing", "user.a", out, 99), DO(lgetxattr, "missing", "user.a", 0, 0), DO(getxattr, BAD, BAD, BAD, 5);
    DO(fgetxattr, 99, "user.a", out, 99), DO(setxattr, "missing", "user.a", "b", 1, 1), DO(lsetxattr, "missing", "user.a", "b", 1, 0), DO(fsetxattr, 99, "user.a", "b", 1, 2);
    DO(listxattr, "/proc", 0, 0), DO(listxattr, "missing", out, 99), DO(llistxattr, "/proc", out, 99), DO(llistxattr, BAD, 0, 0), DO(flistxattr, 4, out, 99), DO(flistxattr, 99, out, 99);
    long here = DO(open, ".", O_RDONLY | O_DIRECTORY), folder = DO(open, "folder", O_RDONLY | O_DIRECTORY);
    DO(getdents64, folder, out, 1), DO(getdents64, folder, out, sizeof out), DO(getdents64, folder, out, sizeof out), DO(getdents64, 3, out, 99);
    DO(chdir, "/dev"), DO(getcwd, out, 99), DO(getcwd, out, 2), DO(chdir, "missing"), DO(fchdir, here), DO(fchdir, 3);
    DO(umask, 027), DO(umask, 0);
}

static void memory(void) {
    long area = DO(mmap, 0, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    DO(mmap, area, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, 3, PAGE), DO(mmap, 0, PAGE, PROT_NONE, 0, 3, 0), DO(mmap, 0, 0, ODD, MAP_PRIVATE, 99, 1);
    DO(mprotect, area, PAGE, PROT_NONE), DO(mprotect, area, PAGE, PROT_EXEC | ODD);
    DO(msync, area, PAGE, MS_SYNC | MS_INVALIDATE), DO(msync, area, PAGE, MS_SYNC | MS_ASYNC), DO(msync, area, PAGE, 0);
    DO(madvise, area + PAGE, PAGE, MADV_DONTNEED), DO(madvise, area, PAGE, MADV_DONTDUMP), DO(madvise, area, PAGE, 7777), DO(madvise, BAD, PAGE, MADV_DONTFORK);
    DO(mremap, area + PAGE, 3 * PAGE, 2 * PAGE, 0), DO(mremap, area + PAGE, 2 * PAGE, 99 * PAGE, MREMAP_MAYMOVE), DO(mremap, BAD, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, area);
    DO(mlock, out, 1), DO(mlock, BAD, 1), DO(mlock2, out, 1, 1), DO(mlock2, out, 1, 2), DO(munlock, out, 1), DO(munlock, BAD, 1), DO(mlockall, MCL_FUTURE), DO(mlockall, 0), DO(munlockall, 0);
    DO(mincore, (long)out & -PAGE, PAGE, out), DO(mincore, BAD, PAGE, out), DO(membarrier, 16, 0), DO(membarrier, 8, 0), DO(membarrier, 3, 0);
    DO(munmap, area, PAGE), DO(munmap, BAD, PAGE), DO(brk, 0), DO(brk, BAD);
}

static void nothing(int number) {}
static void soon(void) { DO(setitimer, ITIMER_REAL, &(struct itimerval){{9, 0}, {0, 400000}}, 0); }

static void signals(void) {
    long me = DO(getpid, 0), action[4] = {(long)SIG_IGN};
    siginfo_t info = {.si_signo = SIGUSR1, .si_code = SI_QUEUE};
    info.si_value.sival_int = 7;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing}, 0), sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, 0);
    DO(rt_sigaction, SIGUSR2, action, out, 8), DO(rt_sigaction, SIGKILL, action, out, 8), DO(rt_sigaction, 77, BAD, 0, 8);
    DO(rt_sigprocmask, SIG_BLOCK, &usr1, out, 8), DO(rt_sigprocmask, 77, &usr1, out, 8), DO(rt_sigprocmask, SIG_BLOCK, &usr1, 0, 3);
    DO(kill, me, SIGUSR1), DO(kill, NOBODY, 0), DO(rt_sigpending, out, 8), DO(rt_sigpending, BAD, 8);
    DO(rt_sigtimedwait, &usr1, out, &brief, 8), DO(rt_sigtimedwait, &usr1, out, &brief, 8), DO(rt_sigtimedwait, BAD, 0, 0, 8);
    DO(tkill, me, SIGUSR1), DO(tkill, -1, SIGUSR1), DO(rt_sigtimedwait, &usr1, out, 0, 8);
    DO(tgkill, me, me, SIGUSR1), DO(tgkill, me, me, 77), DO(rt_sigtimedwait, &usr1, 0, 0, 8);
    DO(rt_sigqueueinfo, me, SIGUSR1, &info), DO(rt_sigqueueinfo, me, SIGUSR1, BAD), DO(rt_sigtimedwait, &usr1, out, 0, 8);
    DO(rt_tgsigqueueinfo, me, me, SIGUSR1, &info), DO(rt_tgsigqueueinfo, me, NOBODY, SIGUSR1, &info), DO(rt_sigtimedwait, &usr1, out, 0, 8);
    DO(sigaltstack, &(stack_t){out, 0, 65536}, out), DO(sigaltstack, &(stack_t){0, SS_DISABLE, 0}, out), DO(sigaltstack, &(stack_t){out, 0, 1}, out);
    DO(rt_sigsuspend, &none, 3), DO(restart_syscall, 0);

    /* Each way of being cut short. */
    int word = 0, ends[2];
    DO(pipe, ends);
    soon(), DO(pause, 0);
    soon(), DO(rt_sigsuspend, &usr1, 8);
    soon(), DO(read, ends[0], out, 1);
    soon(), DO(nanosleep, &ages, out);
    soon(), DO(clock_nanosleep, CLOCK_MONOTONIC, 0, &ages, out);
    soon(), DO(clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){1L << 33}, out);
    soon(), DO(poll, 0, 0, 100000);
    soon(), DO(ppoll, 0, 0, 0, 0, 8);
    soon(), DO(select, 0, 0, 0, 0, 0);
    soon(), DO(futex, &word, 128, 0, &ages);
    soon(), DO(futex, &word, 128, 0, 0);
    DO(setitimer, ITIMER_REAL, &(struct itimerval){0}, 0);
}

static void clocks(void) {
    DO(nanosleep, &brief, out), DO(nanosleep, BAD, 0), DO(nanosleep, &(struct timespec){-1, -1}, 0);
    DO(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &brief, 0), DO(clock_nanosleep, 77, 0, &brief, 0);
    DO(clock_gettime, CLOCK_BOOTTIME, out), DO(clock_gettime, 77, out), DO(clock_gettime, -6, out), DO(clock_getres, CLOCK_MONOTONIC, out), DO(clock_getres, CLOCK_REALTIME, BAD);
    DO(gettimeofday, out, out + 32), DO(gettimeofday, BAD, 0), DO(time, out), DO(time, 0), DO(time, BAD);
    DO(alarm, 100), DO(alarm, 0), DO(setitimer, ITIMER_PROF, &(struct itimerval){{1, 2}, {0, 0}}, out), DO(setitimer, 77, BAD, 0);
    DO(getitimer, ITIMER_REAL, out), DO(getitimer, 77, out), DO(times, out), DO(times, BAD), DO(getrusage, RUSAGE_CHILDREN, out), DO(getrusage, 77, out);
}

static void identity(void) {
    long user = DO(getuid, 0), group = DO(getgid, 0), mask[16] = {1};
    DO(geteuid, 0), DO(getegid, 0), DO(getppid, 0), DO(gettid, 0), DO(getpgrp, 0), DO(sched_yield, 0);
    DO(setuid, user), DO(setuid, 0), DO(setgid, group), DO(setgid, 0), DO(setreuid, -1, user), DO(setreuid, 0, -1), DO(setregid, -1, -1), DO(setregid, 0, 0);
    DO(setresuid, -1, user, -1), DO(setresuid, 0, 0, 0), DO(setresgid, -1, -1, -1), DO(setresgid, 0, 0, 0);
    DO(getresuid, out, out + 4, out + 8), DO(getresuid, BAD, out, out), DO(getresgid, out, out + 4, out + 8), DO(getresgid, out, out, BAD);
    DO(getgroups, 9, out), DO(getgroups, 0, 0), DO(getgroups, -1, out), DO(setgroups, 2, ((int[]){5, 6})), DO(setgroups, 0, 0);
    DO(getpgid, 0), DO(getpgid, NOBODY), DO(getsid, 0), DO(getsid, NOBODY), DO(setpgid, 0, -1);
    AS_CHILD(DO(setsid, 0), DO(setsid, 0));
    AS_CHILD(DO(setpgid, 0, 0));
    DO(setrlimit, RLIMIT_CORE, &(struct rlimit){0, 4096}), DO(setrlimit, RLIMIT_CORE, &(struct rlimit){-1, 0}), DO(getrlimit, RLIMIT_CORE, out), DO(getrlimit, 77, out);
    DO(prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0, 0}, out), DO(prlimit64, NOBODY, RLIMIT_AS, 0, out);
    DO(prctl, PR_SET_NAME, "a name that is far too long"), DO(prctl, PR_SET_NAME, "short"), DO(prctl, PR_GET_NAME, out), DO(prctl, PR_GET_NAME, BAD), DO(prctl, 7777, 1, 2, 3, 4);
    DO(arch_prctl, 0x1003, out), DO(arch_prctl, 0x1001, 0), DO(arch_prctl, 0x1004, out), DO(arch_prctl, 0x1003, BAD), DO(arch_prctl, 77, 5);
    DO(uname, out), DO(uname, BAD), DO(sysinfo, out), DO(sysinfo, BAD), DO(getrandom, out, 4, 1), DO(getrandom, out, 4, ODD);
    DO(sched_setaffinity, 0, 8, mask), DO(sched_setaffinity, 0, 8, BAD), DO(sched_getaffinity, 0, 8, out), DO(sched_getaffinity, 0, 3, out);
    DO(sched_getscheduler, 0), DO(sched_getscheduler, NOBODY), DO(sched_getparam, 0, out), DO(sched_getparam, -1, out), DO(sched_setscheduler, 0, SCHED_OTHER, &none), DO(sched_setscheduler, 0, SCHED_FIFO, &none);
    DO(setpriority, PRIO_PROCESS, 0, 0), DO(setpriority, 77, 0, 0);
    DO(sched_get_priority_max, SCHED_RR), DO(sched_get_priority_max, 77), DO(sched_get_priority_min, SCHED_BATCH), DO(sched_get_priority_min, 77), DO(getpriority, PRIO_PROCESS, 0), DO(getpriority, PRIO_PGRP, NOBODY);
    DO(personality, 0x40000), DO(personality, 0xffffffff), DO(personality, 0);
    DO(prctl, PR_SET_PDEATHSIG, SIGHUP), DO(prctl, PR_SET_CHILD_SUBREAPER, 1), DO(prctl, PR_GET_CHILD_SUBREAPER, out), DO(prctl, PR_GET_DUMPABLE), DO(prctl, PR_SET_NO_NEW_PRIVS, 1), DO(prctl, PR_GET_NO_NEW_PRIVS);
    DO(getcpu, out, out + 4, 0), DO(getcpu, BAD, 0, 0);
}

static void threads(void) {
    static int word, other;
    DO(futex, &word, 1, 5), DO(futex, &word, 128, 1, 0), DO(futex, &word, 0, 0, &brief), DO(futex, BAD, 0, 0, BAD), DO(futex, &word, 77, 1, 2, 3, 4);
    DO(futex, &word, 9 | 128 | 256, 0, &brief, 0, -1), DO(futex, &word, 10, 1, 0, 0, 6), DO(futex, &word, 3, 1, 2, &other);
    DO(futex, &word, 4 | 128, 1, 2, &other, 0), DO(futex, &word, 4, 1, 2, &other, 9);
    DO(futex, &word, 6, 0, 0), DO(futex, &word, 8), DO(futex, &word, 7), DO(futex, BAD, 5, 1, 2, &other, 0x4000001);
    DO(set_robust_list, out, 24), DO(get_robust_list, 0, out, out + 8), DO(set_robust_list, 0, 24), DO(set_robust_list, 0, 1), DO(get_robust_list, NOBODY, out, out);
    DO(set_tid_address, 0), memset(out, 0, 32), DO(rseq, out, 32, 0, 0x53053053), DO(rseq, out, 32, 1, 0x53053053), DO(rseq, BAD, 32, 0, 0);
}

static void processes(char *self) {
    int parents = 0;
    long child = DO(clone, CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD, 0, &parents, out, 0);
    if (!child) DO(exit, 3);
    memset(out, 0, sizeof out);
    DO(waitid, P_PID, child, out, WEXITED | WNOWAIT, 0), DO(wait4, child, out, __WALL, out + 64), DO(wait4, -1, out, WNOHANG, 0), DO(wait4, -1, 0, ODD >> 8, 0);
    DO(waitid, P_ALL, 0, out, WEXITED, out + 256), DO(waitid, 77, 0, 0, 0, 0), DO(clone, CLONE_THREAD | CLONE_SETTLS, 0, 0, 0, 0);
    AS_CHILD(DO(execve, "missing", ((char *[]){"a", 0}), 0), DO(execve, self, BAD, BAD), DO(execve, self, ((char *[]){"again", "", 0}), ((char *[]){"A=1", 0})));
    AS_CHILD(DO(execveat, 99, "x", 0, 0, 0), DO(execveat, AT_FDCWD, "/proc/self/exe", ((char *[]){"again", "", 0}), 0, 0));
    if (!vfork()) _exit(0);
    DO(wait4, -1, 0, 0, 0);
    AS_CHILD(DO(setrlimit, RLIMIT_NPROC, &(struct rlimit){0, 0}), DO(fork, 0), vfork());
    DO(ptrace, PTRACE_ATTACH, NOBODY), DO(ptrace, PTRACE_SEIZE, NOBODY, 0, PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD), DO(ptrace, PTRACE_CONT, NOBODY, 0, SIGINT);
    DO(ptrace, PTRACE_PEEKDATA, NOBODY, 4096, out), DO(ptrace, PTRACE_POKEDATA, NOBODY, 4096, 7), DO(ptrace, PTRACE_GETREGS, NOBODY, 0, out), DO(ptrace, PTRACE_KILL, NOBODY);
    DO(ptrace, PTRACE_SETOPTIONS, NOBODY, 0, PTRACE_O_TRACEFORK), DO(ptrace, PTRACE_GETEVENTMSG, NOBODY, 0, out), DO(ptrace, PTRACE_GETSIGINFO, NOBODY, 0, out), DO(ptrace, 7777, NOBODY, 1, 2);
}

int main(int count, char **words) {
    if (count > 1) return 0;
    umask(022);
    reading_and_writing(), descriptors(), sockets(), waiting(), names(), memory(), signals(), clocks(), identity(), threads(), processes(words[0]);
}

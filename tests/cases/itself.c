/* One object at both ends of a call. */
#include "case.h"
#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/un.h>

#define AT(address) (void *)&(address), sizeof(address)
static char text[3 * PAGE];

static int ready(int fd) {
    struct pollfd request = {fd, POLLIN | POLLOUT | POLLRDHUP};
    return poll(&request, 1, 0), request.revents;
}

static void talk_to_itself(const char *what, int fd) {
    int set = epoll_create1(0);
    puts(what);
    TRY(epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLOUT}));
    TRY(ready(fd)); TRY(write(fd, "abc", 3)); TRY(poll(&(struct pollfd){fd, POLLIN}, 1, 9000)); TRY(ready(fd));
    TRY(epoll_wait(set, (void *)text, 1, 0)); TRY(getpeername(fd, (void *)text, &(socklen_t){99}));
    TRY(recv(fd, text, 9, MSG_PEEK)); TRY(read(fd, text, 9)); TRY(shutdown(fd, SHUT_RDWR)); TRY(send(fd, "x", 1, MSG_NOSIGNAL));
    close(fd), close(set);
}

static void sockets(void) {
    struct sockaddr_un name = {AF_UNIX, "own"};
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    TRY(bind(fd, AT(name))); TRY(connect(fd, AT(name)));
    talk_to_itself("a Unix datagram socket", fd);

    for (int kind = SOCK_STREAM; kind <= SOCK_DGRAM; kind++) {
        struct sockaddr_in here = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        fd = socket(AF_INET, kind, 0), bind(fd, AT(here)), getsockname(fd, (void *)&here, &(socklen_t){16});
        TRY(connect(fd, AT(here)));
        talk_to_itself(kind == SOCK_STREAM ? "TCP" : "UDP", fd);
    }

    struct sockaddr_in here = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, AT(here)), getsockname(listener, (void *)&here, &(socklen_t){16}), listen(listener, 1);
    struct sockaddr_in there = here;
    fd = socket(AF_INET, SOCK_STREAM, 0), here.sin_port = 0, bind(fd, AT(here)), getsockname(fd, (void *)&here, &(socklen_t){16});
    TRY(connect(fd, AT(here))); TRY(connect(fd, &(struct sockaddr){AF_UNSPEC}, 16)); TRY(ready(fd));
    TRY(connect(fd, AT(there))); TRY(ready(fd)); TRY(write(fd, "x", 1));

    unlink("own"), fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), bind(fd, AT(name)), connect(fd, AT(name)), write(fd, "abc", 3);
    TRY(connect(fd, &(struct sockaddr){AF_UNSPEC}, 16)); TRY(read(fd, text, 9)); TRY(shutdown(fd, SHUT_RD)); TRY(read(fd, text, 9));

    unlink("own"), fd = socket(AF_UNIX, SOCK_STREAM, 0), bind(fd, AT(name));
    TRY(connect(fd, AT(name))); TRY(listen(fd, 1)); TRY(connect(fd, AT(name)));
    unlink("own");
}

static void files(void) {
    int fd = open("f", O_RDWR | O_CREAT, 0600);
    write(fd, memset(text, 'a', sizeof text), sizeof text), pwrite(fd, "bc", 2, 0);
    char *map = mmap(0, sizeof text, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    TRY(pread(fd, map + PAGE, 2, 0)); TRY(pwrite(fd, map + PAGE, 2, 2 * PAGE + 1)); TRY(pread(fd, map, PAGE, 0)); TRY(pwrite(fd, map, 3 * PAGE, 0));
    printf("%.3s %.3s %.3s\n", map, map + PAGE, map + 2 * PAGE);
    char *beyond = mmap(0, PAGE, PROT_READ, MAP_SHARED, fd, 3 * PAGE);
    TRY(pwrite(fd, beyond, 2, 3 * PAGE)); TRY(lseek(fd, 0, SEEK_END));
    TRY(mremap(map, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map) == MAP_FAILED);
    TRY(dup2(fd, fd) == fd); TRY(dup3(fd, fd, 0)); TRY(rename("f", "f")); TRY(link("f", "f"));
    TRY(syscall(SYS_renameat2, AT_FDCWD, "f", AT_FDCWD, "f", 2)); TRY(mkdir("d", 0700)); TRY(rename("d", "d")); TRY(rename("d", "d/d"));
    TRY(symlink("loop", "loop")); TRY(open("loop", 0));

    mkfifo("p", 0600), fd = open("p", O_RDWR);
    TRY(write(fd, "x", 1)); TRY(ready(fd)); TRY(read(fd, text, 9));
    fd = open("/proc/self/mem", O_RDWR), strcpy(text, "abc");
    TRY(pread(fd, text, 3, (long)text)); TRY(pwrite(fd, text, 3, (long)text + 1)); printf("%.4s\n", text);
    unlink("f"), rmdir("d"), unlink("loop"), unlink("p");
}

static void words_and_processes(void) {
    enum { CMP_REQUEUE = 4, WAKE_OP = 5, ADD_FIVE = 1 << 28 | 5 << 12 };
    static int word;
    sigset_t set;
    TRY(syscall(SYS_futex, &word, CMP_REQUEUE, 1, 1, &word, 0));
    TRY(syscall(SYS_futex, &word, WAKE_OP, 1, 1, &word, ADD_FIVE)); TRY(word);
    sigemptyset(&set), sigaddset(&set, SIGUSR1), TRY(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, &set, 8)); TRY(sigismember(&set, SIGUSR1));
    TRY(syscall(SYS_ptrace, 16, getpid(), 0, 0)); TRY(waitpid(getpid(), 0, 0));
}

int main(void) { sockets(), files(), words_and_processes(); }

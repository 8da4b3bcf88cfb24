/* Unix sockets, and TCP and UDP between two ends in one machine. */
#include "case.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/un.h>

static char text[1 << 17];
static struct sockaddr_in here;
#define AT(address) (void *)&(address), sizeof(address)

static int ready(int fd) {
    struct pollfd request = {fd, POLLIN | POLLOUT | POLLRDHUP};
    return poll(&request, 1, 0), request.revents;
}

static int option(int fd, int level, int name) {
    int value;
    return getsockopt(fd, level, name, &value, &(socklen_t){4}) ? -1 : value;
}

static int bound(int kind) {
    int made = socket(AF_INET, kind, 0);
    here = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    return bind(made, AT(here)), getsockname(made, (void *)&here, &(socklen_t){16}), made;
}

static void tcp_pair(int ends[2]) {
    int server = bound(SOCK_STREAM);
    listen(server, 1), ends[0] = socket(AF_INET, SOCK_STREAM, 0), connect(ends[0], AT(here));
    ends[1] = accept(server, 0, 0), close(server);
}

static int pass(int over, int fd) {
    struct { struct cmsghdr header; int fd[2]; } control = {{.cmsg_len = CMSG_LEN(4), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, {fd}};
    return sendmsg(over, &(struct msghdr){.msg_iov = &(struct iovec){"f", 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control}, 0);
}

static int take(int from, int room) {
    struct { struct cmsghdr header; int fd[2]; } control = {.fd = {-1}};
    struct msghdr message = {.msg_iov = &(struct iovec){text, 99}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = room};
    long count = recvmsg(from, &message, MSG_DONTWAIT);
    printf("%ld bytes, flags %#x, control %d\n", count, message.msg_flags, (int)message.msg_controllen);
    return control.fd[0];
}

static void making(void) {
    TRY(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP)); TRY(socket(AF_UNIX, SOCK_STREAM, 7)); TRY(socket(AF_INET, 77, 0)); TRY(socket(77, SOCK_STREAM, 0));
    for (int family = AF_UNIX; family <= AF_INET; family++)
        for (int kind = SOCK_STREAM; kind <= SOCK_DGRAM; kind++) {
            int fd = socket(family, kind | SOCK_NONBLOCK, 0);
            printf("family %d, kind %d\n", option(fd, SOL_SOCKET, SO_DOMAIN), option(fd, SOL_SOCKET, SO_TYPE));
            TRY(ready(fd)); TRY(read(fd, text, 1)); TRY(write(fd, text, 1)); TRY(accept(fd, 0, 0)); TRY(lseek(fd, 0, SEEK_SET));
            TRY(getpeername(fd, (void *)text, &(socklen_t){99})); TRY(option(fd, SOL_TCP, TCP_NODELAY)); TRY(listen(fd, 1)); TRY(shutdown(fd, SHUT_WR));
            close(fd);
        }
}

static void short_options(void) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0), names[] = {IP_TOS, IP_TTL, IP_MTU_DISCOVER, IP_RECVERR, IP_MULTICAST_TTL, IP_MULTICAST_LOOP};
    for (int i = 0; i < 6; i++)
        for (int length = 0; length <= 4; length++) {
            unsigned char room[4] = {9, 9, 9, 9};
            socklen_t size = length;
            int set = setsockopt(fd, IPPROTO_IP, names[i], &(int){4}, length), got = getsockopt(fd, IPPROTO_IP, names[i], room, &size);
            printf("%d %d %d:%d%d%s", set, got, size, room[0], room[1], length < 4 ? ", " : "\n");
        }
    close(fd);
}

static void streams(const char *name, int ends[2]) {
    puts(name);
    write(ends[0], "one", 3), write(ends[0], "two", 3), nap(10);
    TRY(ready(ends[1])); TRY(recv(ends[1], text, 4, MSG_PEEK)); TRY(recv(ends[1], (void *)1, 4, 0)); TRY(recv(ends[1], text, 99, 0)); TRY(send(ends[0], (void *)1, 4, 0));
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval));
    TRY(read(ends[1], text, 1));
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval));

    long sent = 0, got = 0, count;
    while ((count = send(ends[0], text, sizeof text, MSG_DONTWAIT)) > 0) sent += count;
    TRY(errno); TRY(ready(ends[0]));
    while (got < sent) got += read(ends[1], text, sizeof text);
    TRY(ready(ends[0]));
    if (!fork()) _exit(write(ends[0], text, 9) + (nap(20), write(ends[0], text, 9)));
    TRY(recv(ends[1], text, 18, MSG_WAITALL)), wait(0);

    int file = open("sent", O_RDWR | O_CREAT | O_TRUNC, 0600);
    off_t offset = 2;
    write(file, "a whole file", 12);
    TRY(sendfile(ends[0], file, &offset, 99)); TRY(offset); TRY(read(ends[1], text, 99)); TRY(memcmp(text, "whole file", 10));
    TRY(shutdown(ends[0], SHUT_WR)), nap(10);
    TRY(ready(ends[0])); TRY(ready(ends[1])); TRY(read(ends[1], text, 9)); TRY(write(ends[0], "x", 1)); TRY(write(ends[1], "x", 1));
    close(ends[0]), nap(10);
    TRY(ready(ends[1])); TRY(read(ends[1], text, 9)); TRY(write(ends[1], "x", 1)); TRY(write(ends[1], "x", 1));
}

static void tcp(void) {
    int ends[2], on = 1, server = bound(SOCK_STREAM), client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    TRY(connect(client, AT(here))), nap(10);
    TRY(ready(client)); TRY(option(client, SOL_SOCKET, SO_ERROR)); TRY(option(client, SOL_SOCKET, SO_ERROR));
    TRY(bind(server, AT(here))); TRY(bind(socket(AF_INET, SOCK_STREAM, 0), AT(here))); TRY(listen(server, 0));
    client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    TRY(connect(client, AT(here))), nap(10);
    TRY(connect(client, AT(here))); TRY(connect(client, AT(here))); TRY(ready(server));
    int second = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    TRY(connect(second, AT(here))), nap(10);
    TRY(ready(second)); TRY(connect(second, AT(here)));
    close(accept(server, 0, 0));
    TRY(poll(&(struct pollfd){second, POLLOUT}, 1, 9000));
    close(server), nap(10);
    TRY(read(second, text, 1));

    tcp_pair(ends), close(ends[1]), nap(10);
    TRY(ready(ends[0])); TRY(write(ends[0], "x", 1)), nap(10);
    TRY(ready(ends[0])); TRY(read(ends[0], text, 1)); TRY(write(ends[0], "x", 1));
    tcp_pair(ends), write(ends[1], "x", 1), close(ends[1]), nap(10);
    TRY(getpeername(ends[0], (void *)text, &(socklen_t){99})); TRY(shutdown(ends[0], SHUT_WR)), nap(10);
    TRY(getpeername(ends[0], (void *)text, &(socklen_t){99})); TRY(shutdown(ends[0], SHUT_RD)); TRY(read(ends[0], text, 9));
    tcp_pair(ends), setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, 8), close(ends[1]), nap(10);
    TRY(read(ends[0], text, 1)); TRY(read(ends[0], text, 1));
    TRY(setsockopt(client, SOL_TCP, TCP_NODELAY, &on, 4)); TRY(option(client, SOL_TCP, TCP_NODELAY)); TRY(setsockopt(client, SOL_TCP, TCP_KEEPCNT, &(int){0}, 4));
    TRY(setsockopt(client, SOL_SOCKET, SO_RCVBUF, &(int){5000}, 4)); TRY(option(client, SOL_SOCKET, SO_RCVBUF)); TRY(setsockopt(client, SOL_SOCKET, SO_REUSEADDR, &on, 1));
    here.sin_addr.s_addr = inet_addr("192.0.2.77");
    TRY(bind(socket(AF_INET, SOCK_STREAM, 0), AT(here)));
}

static void udp(void) {
    struct sockaddr_in from;
    int server = bound(SOCK_DGRAM), client = socket(AF_INET, SOCK_DGRAM, 0), size;
    TRY(sendto(client, "first", 5, 0, AT(here))); TRY(sendto(client, "", 0, 0, AT(here))); TRY(sendto(client, text, 65508, 0, AT(here))), nap(10);
    ioctl(server, FIONREAD, &size), TRY(size);
    TRY(recvfrom(server, text, 2, MSG_TRUNC, (void *)&from, &(socklen_t){16})); TRY(recv(server, text, 9, 0)); TRY(recv(server, text, 9, MSG_DONTWAIT));
    TRY(sendto(server, "back", 4, 0, AT(from))); TRY(read(client, text, 9));
    TRY(connect(client, AT(here))), close(server);
    TRY(write(client, "x", 1)), nap(10);
    TRY(ready(client)); TRY(read(client, text, 1)); TRY(connect(client, &(struct sockaddr){AF_UNSPEC}, 16)); TRY(write(client, "x", 1));
}

static void named(void) {
    struct sockaddr_un path = {AF_UNIX, "door"}, plain = {AF_UNIX, "sent"}, moved = {AF_UNIX, "moved"}, name;
    socklen_t length = sizeof name;
    struct stat status;
    struct ucred who;
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    TRY(connect(client, AT(path))); TRY(connect(client, AT(plain))); TRY(bind(server, AT(plain))); TRY(bind(server, AT(path))); TRY(connect(client, AT(path)));
    stat("door", &status), TRY(S_ISSOCK(status.st_mode)); TRY(open("door", O_RDONLY)); TRY(connect(socket(AF_UNIX, SOCK_DGRAM, 0), AT(path)));
    listen(server, 0), rename("door", "moved");
    TRY(connect(client, AT(moved))); TRY(connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), AT(moved)));
    getpeername(client, (void *)&name, &length), printf("%s %d\n", name.sun_path, length);
    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}), TRY(who.pid == getpid() && who.uid == getuid());
    close(server);
    TRY(read(client, text, 1)); TRY(connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(moved)));

    int inbox = socket(AF_UNIX, SOCK_DGRAM, 0), sender = socket(AF_UNIX, SOCK_DGRAM, 0);
    TRY(bind(inbox, (void *)&name, 2)), length = sizeof name, getsockname(inbox, (void *)&name, &length), TRY(length);
    TRY(bind(sender, (void *)&name, length)); TRY(connect(sender, (void *)&name, length)); TRY(write(sender, "hi", 2));
    TRY(recvfrom(inbox, text, 9, 0, (void *)&name, &length)), TRY(length), close(inbox);
    TRY(write(sender, "hi", 2)); TRY(write(sender, "hi", 2));
}

static void descriptors(void) {
    int pair[2], ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair), pipe2(ends, O_NONBLOCK);
    TRY(pass(pair[0], 999)), write(pair[0], "ab", 2), TRY(pass(pair[0], ends[1])), write(pair[0], "cd", 2), close(ends[1]);
    TRY(read(ends[0], text, 1));
    int passed = take(pair[1], 24);
    TRY(write(passed, "via", 3)); TRY(read(ends[0], text, 9)), take(pair[1], 24);
    pass(pair[0], passed), close(passed), take(pair[1], 0);
    TRY(read(ends[0], text, 1));
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), pass(pair[0], ends[0]), close(ends[0]), passed = take(pair[1], 24);
    write(passed, "one", 3), write(passed, "two", 3), close(passed);
    TRY(read(ends[1], text, 2)); TRY(read(ends[1], text, 9)); TRY(read(ends[1], text, 9)); TRY(write(ends[1], "x", 1));
    IN_CHILD("SIGPIPE", signal(SIGPIPE, SIG_DFL), close(pair[0]), shutdown(pair[1], SHUT_WR), TRY(send(pair[1], "x", 1, MSG_NOSIGNAL)), send(pair[1], "x", 1, 0));
}

static void shut_while_full(int kind) {
    int ends[2];
    socketpair(AF_UNIX, kind | SOCK_NONBLOCK, 0, ends);
    while (write(ends[0], text, PAGE) > 0) {}
    TRY(shutdown(ends[0], SHUT_WR)); TRY(ready(ends[0]));
    while (read(ends[1], text, PAGE) > 0) {}
    TRY(ready(ends[0])), close(ends[0]), close(ends[1]);
}

int main(void) {
    int ends[2];
    signal(SIGPIPE, SIG_IGN), setbuf(stdout, 0);
    making(), short_options();
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends), streams("a Unix stream", ends);
    tcp_pair(ends), streams("TCP", ends);
    tcp(), udp(), named(), descriptors();
    shut_while_full(SOCK_STREAM), shut_while_full(SOCK_DGRAM);
}

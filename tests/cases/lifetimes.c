/* A file lives while it is open, mapped or on its way through a socket, and so do its watches and its locks.
   A child's parent lives as long as the thread that forked it. */
#include "case.h"
#include <pthread.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/socket.h>

static int watcher;

static void news(const char *what) {
    static char text[4096];
    long size = read(watcher, text, sizeof text);
    printf("%s:", what);
    for (struct inotify_event *event = (void *)text; (char *)event < text + size; event = (void *)(event->name + event->len))
        printf(" [%#x %s]", event->mask, event->len ? event->name : "");
    puts("");
}

static int watched_file(const char *name) {
    int fd = open(name, O_RDWR | O_CREAT, 0600);
    ftruncate(fd, 2 * PAGE), inotify_add_watch(watcher, name, IN_ALL_EVENTS);
    return fd;
}

static void watches(void) {
    watcher = inotify_init1(IN_NONBLOCK);
    int fd = watched_file("a");
    link("a", "b"), news("linked"), unlink("b"), news("one name removed");
    unlink("a"), news("removed while open"), write(fd, "x", 1), news("written");
    char *map = mmap(0, PAGE, PROT_READ, MAP_SHARED, fd, 0);
    close(fd), news("closed while mapped"), munmap(map, PAGE), news("unmapped");

    fd = watched_file("old"), close(creat("new", 0600));
    rename("new", "old"), news("replaced while open"), close(fd), news("closed");
    close(watched_file("old")), close(creat("new", 0600)), rename("new", "old"), news("replaced"), unlink("old");

    mkdir("d", 0700), fd = creat("d/f", 0600), inotify_add_watch(watcher, "d", IN_MODIFY | IN_DELETE | IN_DELETE_SELF);
    unlink("d/f"), write(fd, "x", 1), news("its folder still hears of it");
    inotify_add_watch(watcher, "d", IN_MODIFY | IN_DELETE_SELF | IN_EXCL_UNLINK), write(fd, "x", 1), news("unless it asks not to");
    close(fd), fd = open("d", O_RDONLY), rmdir("d"), news("a folder removed while open"), close(fd), news("closed");
}

static void locks(void) {
    int fd = open("f", O_RDWR | O_CREAT, 0600), other = open("f", O_RDWR);
    ftruncate(fd, PAGE), flock(fd, LOCK_EX), fcntl(fd, F_OFD_SETLK, &(struct flock){F_WRLCK});
    char *map = mmap(0, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    TRY(flock(other, LOCK_EX | LOCK_NB)); TRY(fcntl(other, F_OFD_SETLK, &(struct flock){F_WRLCK}));
    munmap(map, PAGE);
    TRY(flock(other, LOCK_EX | LOCK_NB)); TRY(fcntl(other, F_OFD_SETLK, &(struct flock){F_WRLCK}));
    close(other), unlink("f");
}

static int has_moved(int fd) {
    struct stat status;
    fstat(fd, &status), futimens(fd, (struct timespec[]){{1000}, {1000}});
    return status.st_mtime > 1000;
}

static void times_of_a_mapped_file(void) {
    int fd = open("f", O_RDWR | O_CREAT, 0600);
    ftruncate(fd, 3 * PAGE), has_moved(fd);
    volatile char *shared = mmap(0, 3 * PAGE, 3, MAP_SHARED, fd, 0), *private = mmap(0, PAGE, 3, MAP_PRIVATE, fd, 0);
    private[0] = shared[2 * PAGE], show("a load, and a private store", has_moved(fd));
    shared[0] = 1, show("a shared store", has_moved(fd));
    read(open("/dev/zero", 0), (char *)shared + PAGE, 1), show("a read into the mapping", has_moved(fd));
    unlink("f");
}

static long pass(int over, int fd) {
    struct { struct cmsghdr header; int fd[2]; } control = {{.cmsg_len = CMSG_LEN(4), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}, {fd}};
    return sendmsg(over, &(struct msghdr){.msg_iov = &(struct iovec){"f", 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control}, 0);
}

/* Each socket holds the one before it, and the first holds a pipe's only writer. */
static void a_chain_of_sockets(void) {
    int ends[2], next[2], last, passed = 0;
    pipe(ends), last = ends[1];
    for (int i = 0; i < 300; i++) socketpair(AF_UNIX, SOCK_STREAM, 0, next), passed += pass(next[0], last), close(last), close(next[0]), last = next[1];
    TRY(passed); TRY(poll(&(struct pollfd){ends[0], POLLIN}, 1, 0));
    close(last), TRY(poll(&(struct pollfd){ends[0], POLLIN}, 1, 9000));

    int control[2], channel[2];
    socketpair(AF_UNIX, SOCK_DGRAM, 0, control), socketpair(AF_UNIX, SOCK_DGRAM, 0, channel), socketpair(AF_UNIX, SOCK_DGRAM, 0, next);
    TRY(pass(control[0], channel[1])); TRY(pass(channel[0], next[1])); TRY(pass(channel[0], channel[0]));
}

static void *fork_and_end(void *child) {
    int ready[2];
    pipe(ready), fflush(stdout), *(pid_t *)child = fork();
    if (!*(pid_t *)child) syscall(SYS_prctl, 1, SIGTERM, 0, 0, 0), alarm(9), write(ready[1], "x", 1), pause();
    return read(ready[0], ready, 1), child;
}

static void a_parent_is_a_thread(void) {
    pthread_t thread;
    pid_t child;
    pthread_create(&thread, 0, fork_and_end, &child), pthread_join(thread, 0), reap("PR_SET_PDEATHSIG", child);
}

int main(void) { watches(), locks(), times_of_a_mapped_file(), a_chain_of_sockets(), a_parent_is_a_thread(); }

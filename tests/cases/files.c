/* Reading, writing, seeking and locking one file. */
#include "case.h"
#include <sys/file.h>
#include <sys/vfs.h>

static long size_of(int fd) {
    struct stat status;
    return fstat(fd, &status) ? -1 : status.st_size;
}

int main(void) {
    char text[16] = "";
    umask(022);
    int fd = open("f", O_RDWR | O_CREAT | O_EXCL, 0666), reader = open("f", O_RDONLY), appender = open("f", O_WRONLY | O_APPEND);
    struct stat status;
    fstat(fd, &status);
    printf("mode %o links %d\n", status.st_mode, (int)status.st_nlink);
    TRY(open("f", O_RDWR | O_CREAT | O_EXCL, 0666));
    TRY(write(reader, "x", 1));
    TRY(read(appender, text, 1));
    TRY(pwrite(fd, "end", 3, 10000));
    TRY(lseek(fd, 0, SEEK_CUR));
    TRY(pread(reader, text, 8, 9996));
    TRY(!memcmp(text, "\0\0\0\0end", 7));
    TRY(write(appender, "!", 1));
    TRY(size_of(fd));
    TRY(lseek(fd, -1, SEEK_SET));
    TRY(lseek(fd, 0, 7));
    TRY(pread(fd, text, 1, -1));
    TRY(ftruncate(reader, 0));
    TRY(ftruncate(fd, 10001) + ftruncate(fd, 10004));
    TRY(pread(fd, text, 9, 10000) == 4 && !memcmp(text, "e\0\0\0", 4));
    struct iovec halves[] = {{text, 2}, {text + 8, 2}};
    TRY(pwrite(fd, "abcd", 4, 0) + readv(fd, halves, 2));
    TRY(text[1] == 'b' && text[8] == 'c');
    TRY(syscall(SYS_readv, fd, halves, 1025));

    int copy = dup(fd);
    TRY(lseek(copy, 0, SEEK_CUR));
    TRY(fcntl(fd, F_DUPFD_CLOEXEC, 40));
    TRY(fcntl(40, F_GETFD));
    TRY(dup2(40, 40) + dup2(fd, 40) + fcntl(40, F_GETFD));
    TRY(dup3(40, 40, 0));
    TRY(dup2(99, 41));
    TRY(fcntl(appender, F_GETFL) & (O_ACCMODE | O_APPEND));
    TRY(close(40) + close(40));

    TRY(flock(fd, LOCK_EX) + flock(copy, LOCK_EX));
    TRY(flock(reader, LOCK_SH | LOCK_NB));
    close(fd), close(copy);
    TRY(flock(reader, LOCK_SH | LOCK_NB));
    struct flock range = {.l_type = F_WRLCK, .l_start = 10, .l_len = 5};
    TRY(fcntl(appender, F_SETLK, &range));
    IN_CHILD("other process", TRY(fcntl(appender, F_SETLK, &range)); range.l_start = 0, range.l_len = 0;
             fcntl(appender, F_GETLK, &range); TRY(range.l_pid == getppid() && range.l_start == 10 && range.l_len == 5));

    struct statfs system;
    TRY(fstatfs(reader, &system) + system.f_namelen);
    TRY(unlink("f") + pread(reader, text, 4, 0));
    TRY(futimens(reader, (struct timespec[]){{5, 6}, {7, 8}}) + fstat(reader, &status));
    TRY(status.st_mtim.tv_sec * 10 + status.st_mtim.tv_nsec + status.st_nlink);
    TRY(write(open("/dev/full", O_WRONLY), "x", 1));
    long random[2] = {0, 0};
    TRY(read(open("/dev/urandom", O_RDONLY), random, 16) == 16 && random[0] != random[1]);
}

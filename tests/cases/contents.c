/* What a file holds, through holes, truncation, mappings, and the loss of its name. */
#include "case.h"
#include <sys/socket.h>
#include <sys/un.h>

static char block[3 * PAGE];

static long sum(int fd, long offset, long count) {
    long total = 0, got = pread(fd, block, count, offset);
    for (long i = 0; i < got; i++) total += block[i];
    return got * 1000000 + total;
}

static long size(int fd) {
    struct stat status;
    fstat(fd, &status);
    return status.st_size;
}

static int listen_at(const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    strcpy(address.sun_path, path);
    return bind(fd, (void *)&address, sizeof address) ? -1 : listen(fd, 1);
}

int main(int count, char **words) {
    if (count > 1) return 7;
    int fd = open("holes", O_RDWR | O_CREAT, 0600);
    for (long at = 1000; at < 1L << 33; at *= 9) show("a byte far out", pwrite(fd, "\1", 1, at));
    for (long at = 1000; at < 1L << 33; at *= 9) show("around it", sum(fd, at - 1000, 2 * PAGE));
    TRY(ftruncate(fd, 9001));
    TRY(ftruncate(fd, 8999) + ftruncate(fd, 100000));
    TRY(sum(fd, 0, 3 * PAGE));
    memset(block, 2, sizeof block);
    TRY(pwrite(fd, block, sizeof block, 100));
    TRY(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 200, 2 * PAGE + 300));
    TRY(sum(fd, 0, 3 * PAGE));
    TRY(fallocate(fd, 0, 90000, 20000) + size(fd));
    TRY(fsync(fd) + fdatasync(fd) + fsync(open(".", O_RDONLY)));

    fd = open("mapped", O_RDWR | O_CREAT | O_SYNC, 0600);
    TRY(write(fd, "\1\1\1", 3));
    char *shared = mmap(0, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *private = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    shared[0] = 5, private[1] = 9;
    TRY(sum(fd, 0, PAGE));
    TRY(ftruncate(fd, 2 * PAGE));
    shared[3000] = 1, shared[PAGE] = 1;
    IN_CHILD("a child's store", shared[PAGE + 1] = 10);
    TRY(msync(shared, 2 * PAGE, MS_SYNC));
    IN_CHILD("past the end", shared[2 * PAGE] = 1);
    TRY(pwrite(fd, shared, PAGE, 2 * PAGE));
    TRY(pread(fd, shared + PAGE + 100, 3, 0));
    munmap(shared, 3 * PAGE);
    TRY(sum(fd, 0, 3 * PAGE));

    TRY(unlink("mapped"));
    TRY(pwrite(fd, "\3", 1, 100000) + fsync(fd));
    TRY(sum(fd, 99999, 5) + sum(fd, 0, 3 * PAGE));
    TRY(close(fd));

    int self = open(words[0], O_RDONLY), copy = creat("program", 0700);
    for (long got; (got = read(self, block, sizeof block)) > 0;) write(copy, block, got);
    close(copy);
    IN_CHILD("a program from there", execl("./program", "program", "again", NULL));

    /* A new file may get the number of one that has gone. */
    TRY(listen_at("socket"));
    TRY(unlink("socket") + access("program", F_OK));
    TRY(listen_at("socket"));

    struct stat status;
    TRY(utimensat(AT_FDCWD, "holes", (struct timespec[]){{-86400, 5}, {4000000000, 123456789}}, 0));
    for (int i = 0; i < 300; i++) sprintf(block, "%d", i), close(creat(block, 0600));
    stat("holes", &status);
    printf("%ld %ld %ld\n", (long)status.st_atime, (long)status.st_mtime, status.st_mtim.tv_nsec);
}

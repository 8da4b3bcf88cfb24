/* Flags and options that few programs use, each held to its effect. */
#include "case.h"
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

static char stack[65536] __attribute__((aligned(16))), text[4096];
static volatile int caught;
static void catch(int number) { caught = number; }
static int mode_of(const char *path) { struct stat status; return stat(path, &status), status.st_mode & 07777; }
static int present(void *page) { unsigned char answer; return mincore(page, PAGE, &answer) ? -1 : answer & 1; }

static int meddle(void *fd) { return close((long)fd), umask(077), signal(SIGUSR2, SIG_IGN), 0; }

static void sharing(void) {
    int flags[] = {0, CLONE_FILES, CLONE_FS, CLONE_VM | CLONE_SIGHAND};
    for (int i = 0; i < 4; i++) {
        long fd = dup(0);
        umask(0), signal(SIGUSR2, SIG_DFL), waitpid(clone(meddle, stack + sizeof stack, flags[i] | SIGCHLD, (void *)fd), 0, 0);
        printf("closed %d, ", close(fd)), printf("umask %o, ignored %d\n", umask(0), signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    }
    TRY(clone(meddle, stack + sizeof stack, CLONE_SIGHAND | SIGCHLD, 0));
    signal(SIGUSR1, catch);
    pid_t child = clone(meddle, stack + sizeof stack, SIGUSR1, (void *)-1);
    TRY(waitpid(child, 0, 0)); TRY(waitpid(child, 0, __WCLONE) == child); TRY(caught);

    int status;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!fork()) _exit(fork() ? nap(100), 0 : (prctl(PR_SET_PDEATHSIG, SIGTERM), pause()));
    wait(0), TRY(wait(&status) > 0); TRY(status);
    TRY(prctl(PR_SET_DUMPABLE, 2)); TRY(prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0)); TRY(prctl(PR_SET_PDEATHSIG, 99));
}

static void memory(void) {
    char *area = pages(4, PROT_READ | PROT_WRITE), *far = pages(2, PROT_NONE);
    TRY(present(area)); TRY(mlock(area + 1, 1)); TRY(present(area)); TRY(madvise(area, PAGE, MADV_DONTNEED)); TRY(msync(area, PAGE, MS_INVALIDATE));
    TRY(munlock(area, PAGE)); TRY(madvise(area, PAGE, MADV_DONTNEED)); TRY(present(area)); TRY(mlock(far, PAGE));
    TRY(present(mmap(0, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0))); TRY(madvise(area + 3 * PAGE, PAGE, 23)); TRY(present(area + 3 * PAGE));
    IN_CHILD("past the limit", setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){PAGE, PAGE}), TRY(mlock(area, 2 * PAGE)), TRY(mlockall(MCL_FUTURE)), TRY(pages(2, PROT_READ)));
    IN_CHILD("counted once", char *big = pages(16384, PROT_NONE); setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, -1}), setrlimit(RLIMIT_DATA, &(struct rlimit){9 << 20, -1});
             TRY(mmap(big, 64 << 20, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == big), setrlimit(RLIMIT_AS, &(struct rlimit){-1, -1}), TRY(mprotect(big, 64 << 20, PROT_WRITE)));
    area[0] = area[PAGE] = 7, madvise(area, PAGE, MADV_WIPEONFORK), madvise(area + PAGE, PAGE, MADV_DONTFORK);
    IN_CHILD("wiped, and left out", TRY(area[0]), TRY(area[PAGE]));
    TRY(mremap(area, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, far) == far); TRY(far[0]); TRY(present(area)); TRY(mremap(far, PAGE, PAGE, MREMAP_FIXED, area));
    TRY(*(char *)syscall(SYS_mremap, far, PAGE, PAGE, MREMAP_MAYMOVE | 4, 0L)); TRY(far[0]);

    int file = memfd_create("scratch", 0);
    struct stat status;
    TRY(fallocate(file, 0, 0, 3 * PAGE)), fstat(file, &status), TRY(status.st_size); TRY(status.st_blocks); TRY(status.st_nlink);
    char *shared = memset(mmap(0, 3 * PAGE, PROT_WRITE, MAP_SHARED, file, 0), 1, 3 * PAGE), *view = mremap(shared, 0, PAGE, MREMAP_MAYMOVE);
    TRY(fallocate(file, 3, 9, 2 * PAGE)), printf("%d %d %d %d %d\n", view[8], view[9], shared[PAGE], shared[2 * PAGE + 8], shared[2 * PAGE + 9]);
    TRY(madvise(shared, PAGE, MADV_FREE)); TRY(madvise(shared, PAGE, MADV_REMOVE)); TRY(view[0]); TRY(madvise(far, PAGE, MADV_REMOVE));
    text[readlink((sprintf(text, "/proc/self/fd/%d", file), text), text + 99, 99) + 99] = 0, puts(text + 99);
}

static void files(void) {
    int one = open("one", O_RDWR | O_CREAT, 0600), again = open("one", O_RDWR), ends[2], count = 0;
    struct flock lock = {F_WRLCK, SEEK_SET, 0, 1};
    for (lock.l_start = 0; lock.l_start < 2000; lock.l_start++) count += !fcntl(one, F_OFD_SETLK, &lock);
    TRY(count); TRY(fcntl(one, F_SETLK, &(struct flock){F_RDLCK}));
    lock.l_start = 5, fcntl(again, F_OFD_GETLK, &lock), printf("%ld bytes, by %d\n", (long)lock.l_len, lock.l_pid);
    TRY(fcntl(again, F_OFD_SETLK, &lock)), close(one), lock.l_pid = 0, TRY(fcntl(again, F_OFD_SETLK, &lock));

    pipe2(ends, O_NONBLOCK), TRY(fcntl(ends[0], F_SETPIPE_SZ, 5000)); TRY(write(ends[1], stack, sizeof stack)); TRY(fcntl(ends[0], F_SETPIPE_SZ, 1));
    mkfifo("fifo", 0600), open("fifo", O_RDONLY | O_NONBLOCK), close(open("fifo", O_WRONLY));
    TRY(poll(&(struct pollfd){open("fifo", O_RDONLY | O_NONBLOCK), POLLIN}, 1, 0)); TRY(open("fifo", 3));

    fchmod(again, 06755), write(again, "x", 1), printf("%o\n", mode_of("one"));
    fchmod(again, 06745), ftruncate(again, 0), printf("%o\n", mode_of("one"));
    TRY(pwrite(again, "xy", 2, INT64_MAX));
    mkdir("folder", 0700), mkdir("fixed", 0500), close(creat("folder/inside", 0600));
    TRY(rename("fixed", "folder/fixed")); TRY(syscall(SYS_renameat2, AT_FDCWD, "one", AT_FDCWD, "folder", 2)); TRY(access("one/inside", F_OK)); TRY(mode_of("folder"));
    TRY(syscall(SYS_renameat2, AT_FDCWD, "one", AT_FDCWD, "missing", 2)); TRY(syscall(SYS_renameat2, AT_FDCWD, "folder", AT_FDCWD, ".", 1)); TRY(rmdir("/"));
    symlink("target", "link"), TRY(readlinkat(open("link", O_PATH | O_NOFOLLOW), "", text, 99));

    /* Saving each file safely, while its folder is being listed. */
    for (int i = 0; i < 300; i++) close(creat((sprintf(text, "one/%d", i), text), 0600));
    DIR *listing = opendir("one");
    count = 0;
    for (struct dirent *entry; count < 9999 && (entry = readdir(listing)); count++)
        close(creat("new", 0600)), renameat(AT_FDCWD, "new", dirfd(listing), entry->d_name);
    TRY(count);
}

static void *spin(void *unused) { for (;;) {} }

static void threads(void) {
    int *words = mmap(0, PAGE, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    TRY(syscall(SYS_futex, words, 5, 1, 1, words + 1, 1 << 28 | 5 << 12)); TRY(words[1]); TRY(syscall(SYS_futex, words, 5, 1, 1, words + 1, 7 << 28));
    pid_t waiters[2];
    for (int i = 0; i < 2; nap(100), i++)
        if (!(waiters[i] = fork())) _exit((alarm(9), syscall(SYS_futex, words, 0, 0, 0)));
    kill(waiters[0], SIGSTOP), waitpid(waiters[0], 0, WUNTRACED), syscall(SYS_futex, words, 1, 1);
    reap("the waiter that was not stopped", waiters[1]);
    kill(waiters[0], SIGKILL), waitid(P_PID, waiters[0], 0, WEXITED | WNOWAIT);
    TRY(read(open((sprintf(text, "/proc/%d/comm", waiters[0]), text), O_RDONLY), text, 99) > 1); TRY(syscall(SYS_tkill, waiters[0], 0));

    pthread_t thread;
    pthread_create(&thread, 0, spin, 0), TRY(pthread_setname_np(thread, "spinner"));
    DIR *listing = opendir("/proc/self/task");
    int named = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        named += read(openat(dirfd(listing), strcat(strcpy(text, entry->d_name), "/comm"), O_RDONLY), text, 99) == 8 && !memcmp(text, "spinner\n", 8);
    TRY(named); TRY(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &(struct timespec){0, 20000000}, 0));
    TRY(pread(open("/proc/self/mem", O_RDONLY), text, 4, (long)"text")); TRY(memcmp(text, "text", 4)); TRY(pread(open("/proc/self/mem", O_RDONLY), text, 4, 1));
}

int main(void) {
    setbuf(stdout, 0);
    sharing(), memory(), files(), threads();
}

/* Threads change files of their own at random, by calls and through mappings, and check each against a
   copy in memory. At the end the copies go to /tmp. usage: churn SEED STEPS */
#include "case.h"
#include <dirent.h>
#include <pthread.h>

#define THREADS 4
#define MOST (256 * PAGE)
#define CHECK(so) if (!(so)) printf("line %d: errno %d\n", __LINE__, errno), exit(1)

static int steps;
static struct worker { unsigned seed; char name[16], copy[MOST], got[MOST]; long size; } workers[THREADS];

static void *work(void *argument) {
    struct worker *me = argument;
    char other[32];
    int fd = open(me->name, O_RDWR | O_CREAT | O_TRUNC, 0644), ends[2];
    char *map = mmap(0, MOST, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(map != MAP_FAILED && pipe(ends) == 0);
    for (int step = 0; step < steps; step++) {
        long at = rand_r(&me->seed) % MOST, count = 1 + rand_r(&me->seed) % (MOST - at) % (step % 3 ? 6000 : MOST);
        long inside = at >= me->size ? 0 : count < me->size - at ? count : me->size - at;
        char byte = 1 + step % 100;
        sprintf(other, "name%d", rand_r(&me->seed) % 6);
        switch (rand_r(&me->seed) % 12) {
        case 0: case 1:
            memset(me->copy + at, byte, count);
            CHECK(pwrite(fd, me->copy + at, count, at) == count);
            if (at + count > me->size) me->size = at + count;
            break;
        case 2: memset(me->copy + at, byte, inside), memset(map + at, byte, inside); break;
        case 3:
            CHECK(ftruncate(fd, at) == 0);
            memset(me->copy + at, 0, MOST - at), me->size = at;
            break;
        case 4:
            CHECK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, count) == 0);
            memset(me->copy + at, 0, count);
            break;
        case 5: /* the kernel's own copies fault, both ways */
            inside %= 2 * PAGE;
            CHECK(madvise(map, MOST, MADV_DONTNEED) == 0 && write(ends[1], map, inside) == inside);
            CHECK(read(ends[0], map + at, inside) == inside);
            memmove(me->copy + at, me->copy, inside);
            break;
        case 6: CHECK(step % 2 ? fdatasync(fd) == 0 : msync(map, MOST, MS_SYNC) == 0); break;
        case 7: CHECK(pread(fd, me->got, MOST, 0) == me->size && !memcmp(me->got, me->copy, me->size)); break;
        case 8: CHECK(!memcmp(map + at, me->copy + at, inside)); break;
        /* All the threads share these names, so any of them may fail. */
        case 9: link(me->name, other), rename(other, "name0"), mkdir(other, 0700); break;
        case 10: remove(other), symlink(me->name, other); break;
        default: {
            DIR *folder = opendir(".");
            struct stat status;
            for (struct dirent *entry; (entry = readdir(folder));) CHECK(!lstat(entry->d_name, &status) || errno == ENOENT);
            closedir(folder);
        }
        }
    }
    sprintf(other, "/tmp/%s", me->name);
    CHECK(write(creat(other, 0644), me->copy, me->size) == me->size);
    return 0;
}

int main(int count, char **words) {
    pthread_t threads[THREADS];
    steps = atoi(words[2]);
    for (int i = 0; i < THREADS; i++) {
        workers[i].seed = atoi(words[1]) * THREADS + i;
        sprintf(workers[i].name, "file%d", i);
        pthread_create(&threads[i], 0, work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
}

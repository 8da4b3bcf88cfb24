/* The textbook's races, with one pass for each thread. usage: textbook-races NAME [fixed] */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int fixed;
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int count;

static void lock_if_fixed(void) { if (fixed) pthread_mutex_lock(&first); }
static void unlock_if_fixed(void) { if (fixed) pthread_mutex_unlock(&first); }

/* Each thread gets its index as its argument. */
static void together(void *(*one)(void *), void *(*two)(void *), void *(*three)(void *)) {
    void *(*bodies[])(void *) = {one, two, three};
    pthread_t threads[3];
    for (long i = 0; i < 3 && bodies[i]; i++) pthread_create(&threads[i], 0, bodies[i], (void *)i);
    for (long i = 0; i < 3 && bodies[i]; i++) pthread_join(threads[i], 0);
}

static void *add(void *unused) {
    lock_if_fixed();
    count++;
    unlock_if_fixed();
    return 0;
}

static int lost_update(void) {
    together(add, add, 0);
    return count != 2;
}

static void *withdraw(void *unused) {
    lock_if_fixed();
    if (count > 0)
        __atomic_fetch_sub(&count, 1, __ATOMIC_SEQ_CST);
    unlock_if_fixed();
    return 0;
}

static int check_then_act(void) {
    count = 1;
    together(withdraw, withdraw, 0);
    return count < 0;
}

static void *produce(void *unused) {
    for (int item = 0; item < 2; item++) {
        pthread_mutex_lock(&first);
        count++;
        pthread_cond_signal(&changed);
        pthread_mutex_unlock(&first);
    }
    return 0;
}

static void *consume(void *unused) {
    pthread_mutex_lock(&first);
    if (count == 0) pthread_cond_wait(&changed, &first);
    while (fixed && count == 0) pthread_cond_wait(&changed, &first);
    assert(count > 0);
    count--;
    pthread_mutex_unlock(&first);
    return 0;
}

static int if_for_while(void) {
    together(produce, consume, consume);
    return 0;
}

static void *announce(void *unused) {
    lock_if_fixed();
    count = 1;
    pthread_cond_signal(&changed);
    unlock_if_fixed();
    return 0;
}

static void *await(void *unused) {
    pthread_mutex_lock(&first);
    while (count == 0)
        pthread_cond_wait(&changed, &first);
    pthread_mutex_unlock(&first);
    return 0;
}

static int lost_wake_up(void) {
    together(announce, await, 0);
    return 0;
}

static void *take_both(void *index) {
    int is_reversed = index && !fixed;
    pthread_mutex_lock(is_reversed ? &second : &first);
    pthread_mutex_lock(is_reversed ? &first : &second);
    pthread_mutex_unlock(&first);
    pthread_mutex_unlock(&second);
    return 0;
}

static int lock_order(void) {
    together(take_both, take_both, 0);
    return 0;
}

static volatile int wants[2], turn;

static void *peterson_thread(void *index) {
    long me = (long)index, other = 1 - me;
    if (fixed) wants[me] = 1;
    turn = other;
    if (!fixed) wants[me] = 1;
    while (wants[other] && turn == other) {}
    count++;
    wants[me] = 0;
    return 0;
}

static int peterson(void) {
    together(peterson_thread, peterson_thread, 0);
    return count != 2;
}

static void *raise_flag(void *index) {
    long me = (long)index;
    lock_if_fixed();
    wants[me] = 1;
    while (wants[1 - me]) {}
    wants[me] = 0;
    unlock_if_fixed();
    return 0;
}

static int flags_only(void) {
    together(raise_flag, raise_flag, 0);
    return 0;
}

static int *volatile shared;

static void *use(void *unused) {
    lock_if_fixed();
    int *mine = shared;
    if (mine)
        count = *mine;
    unlock_if_fixed();
    return 0;
}

static void *release(void *unused) {
    lock_if_fixed();
    int *mine = shared;
    shared = 0;
    free(mine);
    unlock_if_fixed();
    return 0;
}

/* A block this large is unmapped when it is freed. */
static int use_after_free(void) {
    shared = calloc(1, 1 << 20);
    together(use, release, 0);
    return 0;
}

static int add_to_file(int amount) {
    int fd = open("total", O_RDWR | O_CREAT, 0644);
    char text[16] = "";
    if (fixed) flock(fd, LOCK_EX);
    read(fd, text, sizeof text - 1);
    int total = atoi(text) + amount;
    pwrite(fd, text, sprintf(text, "%d", total), 0);
    close(fd);
    return total;
}

static int file(void) {
    int before = add_to_file(0);
    for (int child = 0; child < 2; child++)
        if (fork() == 0) _exit(add_to_file(1) == 0);
    while (wait(0) > 0) {}
    printf("from %d to %d\n", before, add_to_file(0));
    return add_to_file(0) != before + 2;
}

static int mapping(void) {
    int *total = mmap(0, sizeof *total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (fixed) __atomic_fetch_add(total, 1, __ATOMIC_SEQ_CST);
    else ++*total;
    if (child == 0) _exit(0);
    wait(0);
    return *total != 2;
}

static void *add_after_a_nap(void *unused) {
    usleep(2000);
    return add(0);
}

static int nap(void) {
    together(add, add_after_a_nap, 0);
    return count != 2;
}

static pthread_mutex_t forks[5];

static void *dine(void *index) {
    pthread_mutex_t *left = &forks[(long)index], *right = &forks[((long)index + 1) % 5];
    pthread_mutex_lock(left);
    pthread_mutex_lock(right);
    pthread_mutex_unlock(right);
    pthread_mutex_unlock(left);
    return 0;
}

static int philosophers(void) {
    pthread_t threads[5];
    for (long i = 0; i < 5; i++) pthread_create(&threads[i], 0, dine, (void *)i);
    for (long i = 0; i < 5; i++) pthread_join(threads[i], 0);
    return 0;
}

static void add_in_handler(int number) {
    count++;
    turn = 1;
}

static int handler(void) {
    signal(SIGALRM, add_in_handler);
    ualarm(1000, 0);
    count++;
    while (!turn) usleep(2000);
    return count != 2;
}

static int child(void) {
    if (fork() == 0) assert(lost_update() == 0), _exit(0);
    wait(0);
    return 0;
}

static void *poll_flag(void *index) {
    long me = (long)index;
    wants[me] = 1;
    while (wants[1 - me]) usleep(1000);
    wants[me] = 0;
    return 0;
}

static int polling(void) {
    together(poll_flag, poll_flag, 0);
    return 0;
}

int main(int words, char **word) {
    struct { char *name; int (*run)(void); } all[] = {
        {"lost-update", lost_update}, {"check-then-act", check_then_act}, {"if-for-while", if_for_while},
        {"lost-wake-up", lost_wake_up}, {"lock-order", lock_order}, {"peterson", peterson},
        {"flags-only", flags_only}, {"use-after-free", use_after_free}, {"file", file}, {"mapping", mapping},
        {"nap", nap}, {"philosophers", philosophers}, {"handler", handler}, {"child", child}, {"polling", polling},
    };
    fixed = words > 2;
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++)
        if (words > 1 && strcmp(word[1], all[i].name) == 0) return all[i].run();
    return 2;
}

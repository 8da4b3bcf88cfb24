/* The system calls, with Linux's numbers. Each returns its result, or minus the number of an error. */
#include "console.h"
#include "cpu.h"
#include "entry.h"
#include "scheduler.h"
#include "usercopy.h"
#include "x86.h"

enum { EPERM = 1, EBADF = 9, EFAULT = 14, EINVAL = 22, ENOTTY = 25, ENOSYS = 38 };

enum {
    SYS_WRITE = 1,
    SYS_IOCTL = 16,
    SYS_WRITEV = 20,
    SYS_SCHED_YIELD = 24,
    SYS_GETPID = 39,
    SYS_EXIT = 60,
    SYS_UNAME = 63,
    SYS_ARCH_PRCTL = 158,
    SYS_SET_TID_ADDRESS = 218,
    SYS_EXIT_GROUP = 231,
};

#define ARCH_SET_FS 0x1002
#define GET_WINDOW_SIZE 0x5413
#define MAX_BUFFERS 1024

/* Interrupts are off during a call, so one call must not print for ever. A short write is always allowed. */
#define MAX_WRITE 65536

static bool is_console(int fd) {
    return fd == 1 || fd == 2;
}

/* Prints at most `limit` of the bytes. It is an error only if none could be printed. */
static long print_buffer(struct process *process, uint64_t buffer, uint64_t count, uint64_t limit) {
    if (!is_user_range(buffer, count))
        return -EFAULT;
    if (count > limit)
        count = limit;
    uint64_t done = 0;
    while (done < count) {
        /* Each piece is aligned, so it lies in one page. Then all the bytes before a bad page are printed. */
        char piece[256];
        uint64_t size = sizeof piece - (buffer + done) % sizeof piece;
        if (size > count - done)
            size = count - done;
        if (!copy_from_user(process->space, piece, buffer + done, size))
            return done ? (long)done : -EFAULT;
        console_write(piece, size);
        done += size;
    }
    return done;
}

static long sys_write(struct process *process, int fd, uint64_t buffer, uint64_t count) {
    return is_console(fd) ? print_buffer(process, buffer, count, MAX_WRITE) : -EBADF;
}

static long sys_writev(struct process *process, int fd, uint64_t list, uint32_t count) {
    struct {
        uint64_t address, size;
    } buffer;
    if (!is_console(fd))
        return -EBADF;
    if (count > MAX_BUFFERS)
        return -EINVAL;

    long total = 0;
    for (uint32_t i = 0; i < count; i++) {
        long result = -EFAULT;
        if (copy_from_user(process->space, &buffer, list + i * sizeof buffer, sizeof buffer))
            result = print_buffer(process, buffer.address, buffer.size, MAX_WRITE - total);
        if (result < 0)
            return total ? total : result;
        total += result;
        /* The program will go on from `total`, so nothing after a gap may be printed. */
        if ((uint64_t)result < buffer.size)
            break;
    }
    return total;
}

/* musl prints each line at once only if it can ask for the terminal's size. Zeros mean that the size is unknown. */
static long sys_ioctl(struct process *process, int fd, uint32_t request, uint64_t buffer) {
    static const uint16_t window_size[4];
    if (!is_console(fd))
        return -EBADF;
    if (request != GET_WINDOW_SIZE)
        return -ENOTTY;
    return copy_to_user(process->space, buffer, window_size, sizeof window_size) ? 0 : -EFAULT;
}

static long sys_uname(struct process *process, uint64_t buffer) {
    static const char names[6][65] = {"ring3-c", "localhost", "1.0", "1", "x86_64", "(none)"};
    return copy_to_user(process->space, buffer, names, sizeof names) ? 0 : -EFAULT;
}

static long sys_arch_prctl(int request, uint64_t address) {
    if (request != ARCH_SET_FS)
        return -EINVAL;
    /* `wrmsr` would fault in ring 0 on an address that is not canonical. */
    if (address >= USER_END)
        return -EPERM;
    write_msr(MSR_FS_BASE, address);
    return 0;
}

static _Noreturn void sys_exit(struct process *process, uint64_t status) {
    print("%s: exit status %lu\n", process->name, status & 0xff);
    scheduler_exit();
}

/* A parameter of 32 bits drops the top half of its register, which the ABI lets hold anything. */
static long dispatch(struct process *process, const struct trap_frame *frame) {
    switch (frame->rax) {
    case SYS_WRITE:
        return sys_write(process, frame->rdi, frame->rsi, frame->rdx);
    case SYS_IOCTL:
        return sys_ioctl(process, frame->rdi, frame->rsi, frame->rdx);
    case SYS_WRITEV:
        return sys_writev(process, frame->rdi, frame->rsi, frame->rdx);
    case SYS_SCHED_YIELD:
        scheduler_yield();
        return 0;
    case SYS_GETPID:
    case SYS_SET_TID_ADDRESS: /* a process has one thread, whose id is that of the process */
        return process->id;
    case SYS_UNAME:
        return sys_uname(process, frame->rdi);
    case SYS_ARCH_PRCTL:
        return sys_arch_prctl(frame->rdi, frame->rsi);
    case SYS_EXIT:
    case SYS_EXIT_GROUP:
        sys_exit(process, frame->rdi);
    default:
        return -ENOSYS;
    }
}

void handle_syscall(struct trap_frame *frame) {
    frame->rax = dispatch(THIS_CPU->current, frame);
}

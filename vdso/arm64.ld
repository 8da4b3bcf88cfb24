/* The names and the version that musl and glibc look for. */
VERSION {
    LINUX_2.6.39 {
        global: __kernel_clock_gettime; __kernel_gettimeofday; __kernel_rt_sigreturn;
        local: *;
    };
}

/* This is how the kernel finds it. */
ENTRY(__kernel_rt_sigreturn)

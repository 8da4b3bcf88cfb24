/* The names and the version that musl and glibc look for. */
VERSION {
    LINUX_2.6 {
        global: __vdso_clock_gettime; __vdso_gettimeofday; __vdso_time;
        local: *;
    };
}

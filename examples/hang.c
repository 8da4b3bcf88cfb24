/* The child forgets to close its own copy of the pipe's write end, so it never sees the end of the file. */
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    int ends[2];
    char byte;
    pipe(ends);
    if (fork() == 0) {
        while (read(ends[0], &byte, 1) > 0) {}
        return 0;
    }
    write(ends[1], "hi", 2);
    close(ends[1]);
    wait(NULL);
}

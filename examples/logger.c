/* A logger that crosses into the kernel for every field, until it is killed. */
#include <fcntl.h>
#include <unistd.h>

int main(void) {
    int log = open("/dev/null", O_WRONLY);
    while (write(log, "GET ", 4) > 0 && write(log, "/index.html", 11) > 0 && write(log, "\n", 1) > 0) {
    }
    return 1;
}

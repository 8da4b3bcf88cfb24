/* Directories, links, renaming and permissions. */
#include "case.h"
#include <dirent.h>

static int touch(const char *path, int mode) { return close(open(path, O_WRONLY | O_CREAT, mode)); }

int main(void) {
    char text[300];
    struct stat status;
    TRY(mkdir("a", 0755) + mkdir("a/b", 0755) + mkdir("empty", 0755) + touch("a/f", 0644));
    TRY(mkdir("a", 0755));
    TRY(mkdir("no/b", 0755));
    TRY(mkdir("a/f/b", 0755));
    TRY(open("a", O_WRONLY));
    TRY(open("a/f/", O_RDONLY));
    TRY(open("a/f", O_RDONLY | O_DIRECTORY));
    TRY(open("new/", O_WRONLY | O_CREAT, 0644));
    TRY(open("", O_RDONLY));
    TRY(read(open("a", O_RDONLY), text, 1));
    memset(text, 'n', 256), text[256] = 0;
    TRY(touch(text + 1, 0644));
    TRY(mkdir(text, 0755));
    TRY(rmdir("a"));
    TRY(rmdir("a/f"));
    TRY(rmdir("a/."));
    TRY(unlink("a"));

    TRY(symlink("a/b", "to-b") + symlink("loop", "loop") + symlink("made", "dangling"));
    TRY(access("to-b/../f", R_OK));
    TRY(open("loop", O_RDONLY));
    TRY(open("to-b", O_RDONLY | O_NOFOLLOW));
    TRY(open("dangling", O_WRONLY | O_CREAT | O_EXCL, 0644));
    TRY(touch("dangling", 0644) + access("made", F_OK));
    TRY(readlink("to-b", text, 2));
    TRY(readlink("a", text, 9));
    TRY(link("a/f", "twin") + stat("a/f", &status) + status.st_nlink);
    TRY(link("a", "twin-of-a"));

    TRY(rename("a", "a/b/c"));
    TRY(rename("a/f", "empty"));
    TRY(rename("empty", "twin"));
    TRY(rename("empty", "a"));
    TRY(rename("a/f", "twin") + access("a/f", F_OK));
    TRY(rename("a", "empty") + access("empty/b", F_OK));
    TRY(chdir("empty/b") + !strcmp(strrchr(getcwd(text, sizeof text), 'y'), "y/b"));
    TRY(syscall(SYS_getcwd, text, 2));
    TRY(rmdir("../b") + touch("orphan", 0644) == -1);
    TRY(syscall(SYS_getcwd, text, sizeof text));
    TRY(chdir(".."));

    TRY(mkdir("shut", 0755) + touch("shut/f", 0200) + chmod("shut", 0555));
    TRY(open("shut/f", O_RDONLY));
    TRY(unlink("shut/f"));
    TRY(chmod("shut", 0644) + 0);
    TRY(stat("shut/f", &status));
    TRY(chmod("shut", 0755));
    TRY(chmod("/", 0777));
    TRY(chown("shut", 0, -1));

    /* Deleting while listing skips nothing. */
    mkdir("many", 0755), chdir("many");
    for (int i = 0; i < 2000; i++) sprintf(text, "file-%d", i), touch(text, 0644);
    int deleted = 0;
    DIR *list = opendir(".");
    for (struct dirent *entry; (entry = readdir(list));) deleted += entry->d_type == DT_REG && !unlink(entry->d_name);
    TRY(deleted);
}

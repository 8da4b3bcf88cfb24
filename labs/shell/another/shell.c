// A shell with one child for each line, which builds the pipeline from its end by recursion.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_LINE 4096

static int last_status;

static int is(const char *word, const char *text) {
    return word && strcmp(word, text) == 0;
}

static int is_redirection(const char *word) {
    return is(word, "<") || is(word, ">") || is(word, ">>");
}

static int is_well_formed(char **words) {
    int has_a_name = 0;
    for (; *words; words++) {
        if (is(*words, "|") && !has_a_name) return 0;
        if (!is_redirection(*words)) has_a_name = !is(*words, "|");
        else if (!*++words || is(*words, "|") || is_redirection(*words)) return 0;
    }
    return has_a_name;
}

static int wait_for(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void become_command(char **words) {
    char **kept = words;
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    for (char **word = words; *word; word++) {
        if (!is_redirection(*word)) {
            *kept++ = *word;
            continue;
        }
        int fd = is(*word, "<") ? 0 : 1;
        int flags = fd == 0 ? O_RDONLY : O_WRONLY | O_CREAT | (is(*word, ">") ? O_TRUNC : O_APPEND);
        close(fd);
        if (open(*++word, flags, 0666) != fd) {
            perror(*word);
            _exit(1);
        }
    }
    *kept = NULL;
    execvp(words[0], words);
    perror(words[0]);
    _exit(127);
}

static void become_pipeline(char **words, int count) {
    int bar = count - 1, ends[2];
    while (bar >= 0 && !is(words[bar], "|")) bar--;
    if (bar < 0) become_command(words);
    words[bar] = NULL;
    pipe(ends);
    pid_t sides[2];
    for (int fd = 1; fd >= 0; fd--) {
        if ((sides[fd] = fork()) != 0) continue;
        dup2(ends[fd], fd);
        close(ends[0]);
        close(ends[1]);
        if (fd == 1) become_pipeline(words, bar);
        become_command(words + bar + 1);
    }
    // It must not hold its own output open either, for the sake of the command that reads that.
    close(ends[0]);
    close(ends[1]);
    close(1);
    wait_for(sides[1]);
    _exit(wait_for(sides[0]));
}

static int run_line(char **words, int count) {
    if (count == 0) return last_status;
    if (is(words[0], "exit")) exit(count > 1 ? atoi(words[1]) : last_status);
    if (is(words[0], "cd")) return chdir(words[1]) == 0 ? 0 : (perror(words[1]), 1);
    if (is(words[0], "wait")) {
        while (wait(NULL) > 0) continue;
        return 0;
    }
    int is_background = is(words[count - 1], "&");
    if (is_background) words[--count] = NULL;
    if (!is_well_formed(words)) return fputs("syntax error\n", stderr), 2;
    pid_t child = fork();
    if (child == 0) {
        if (is_background) setpgid(0, 0);
        become_pipeline(words, count);
    }
    return is_background ? 0 : wait_for(child);
}

int main(void) {
    char line[LONGEST_LINE], *words[LONGEST_LINE / 2 + 1], shown[12];
    signal(SIGINT, SIG_IGN);
    for (;;) {
        if (isatty(0)) fputs("$ ", stderr);
        if (!fgets(line, sizeof line, stdin)) return last_status;
        while (waitpid(-1, NULL, WNOHANG) > 0) continue;
        snprintf(shown, sizeof shown, "%d", last_status);
        int count = 0;
        for (char *word = strtok(line, " \t\r\n"); word; word = strtok(NULL, " \t\r\n"))
            words[count++] = is(word, "$?") ? shown : word;
        words[count] = NULL;
        last_status = run_line(words, count);
    }
}

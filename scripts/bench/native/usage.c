// Runs a command with its standard output in a file, and prints what it used, as JSON. A child's
// peak memory is at least its parent's, so the parent must be smaller than Python is.
//
//   usage OUTPUT COMMAND...
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static _Noreturn void become(const char *output, char **command) {
    int fd = open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
        err(1, "%s", output);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(command[0], command);
    err(1, "%s", command[0]);
}

int main(int count, char **arguments) {
    if (count < 3)
        errx(2, "usage: usage OUTPUT COMMAND...");
    double start_s = now_s();
    pid_t child = fork();
    if (child == 0)
        become(arguments[1], arguments + 2);
    int status;
    struct rusage used;
    if (child < 0 || wait4(child, &status, 0, &used) != child)
        err(1, "%s", arguments[2]);
    if (WIFSIGNALED(status))
        errx(1, "%s was ended by signal %d", arguments[2], WTERMSIG(status));
    printf("{\"wall_s\": %.6f, \"cpu_s\": %.6f, \"peak_bytes\": %ld}\n", now_s() - start_s,
           seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss * 1024);
    return WEXITSTATUS(status);
}

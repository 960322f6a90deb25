#include "trace/model/progress.h"

#include "trace/model/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SILENCE_MS = 500, REDRAW_MS = 100, MOST_COLUMNS = 80 };

static struct {
    bool started, allowed;
    bool answer_on_terminal;
    bool held; // a line of the answer is unfinished, or may be passed on by a pipe at any time
    uint64_t due_ms;
    int drawn_columns;
} progress;

static _Thread_local bool draws;
static pthread_mutex_t line_lock = PTHREAD_MUTEX_INITIALIZER; // for `due_ms` and `drawn_columns`

static uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

// Returns and spaces, rather than escapes, work on every terminal.
void progress_erase(void) {
    pthread_mutex_lock(&line_lock);
    if (progress.drawn_columns)
        fprintf(stderr, "\r%*s\r", progress.drawn_columns, "");
    progress.drawn_columns = 0;
    progress.due_ms = now_ms() + SILENCE_MS;
    pthread_mutex_unlock(&line_lock);
}

void progress_stop(void) {
    progress_erase();
    progress.allowed = false;
}

static ssize_t write_answer(void *cookie, const char *data, size_t size_bytes) {
    (void)cookie;
    progress_erase();
    size_t done = 0;
    for (ssize_t written; done < size_bytes; done += (size_t)written) {
        written = write(STDOUT_FILENO, data + done, size_bytes - done);
        if (written <= 0)
            break;
    }
    if (done)
        progress.held = !progress.answer_on_terminal || data[done - 1] != '\n';
    return (ssize_t)done;
}

// Answers stream out during reads, so only the stream itself knows when to erase.
static bool watch_answer(void) {
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        return true;
    FILE *watched = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_answer});
    if (!watched)
        return false;
    progress.answer_on_terminal = isatty(STDOUT_FILENO);
    setvbuf(watched, NULL, progress.answer_on_terminal ? _IOLBF : _IOFBF, BUFSIZ);
    stdout = watched;
    return true;
}

void progress_start(void) {
    if (progress.started)
        return;
    progress.started = draws = true;
    progress.allowed = isatty(STDERR_FILENO) && watch_answer() && atexit(progress_erase) == 0;
    progress_erase();
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

// A line that wrapped could not be erased.
static int usable_columns(void) {
    struct winsize size;
    bool has_size = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
    return (int)lesser(has_size ? size.ws_col : MOST_COLUMNS, MOST_COLUMNS) - 1;
}

// Only ASCII is sure to take one column a byte.
static void draw(char *line) {
    for (char *at = line; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    int most = usable_columns();
    int columns = (int)lesser(greater(strlen(line), (size_t)progress.drawn_columns), (size_t)most);
    fprintf(stderr, "\r%-*.*s", columns, columns, line);
    progress.drawn_columns = columns;
}

static void draw_if_due(const char *doing, const char *path, uint64_t done, uint64_t total) {
    if (now_ms() < progress.due_ms)
        return;
    progress.due_ms = now_ms() + REDRAW_MS;
    if (is_in_background())
        return;
    const char *slash = strrchr(path, '/');
    uint64_t amount = total ? lesser(done, total) * 100 / total : done >> 20;
    char line[MOST_COLUMNS];
    snprintf(line, sizeof line, "gpushim: %3" PRIu64 "%s %s %s", amount, total ? "%" : " MiB",
             doing, slash ? slash + 1 : path);
    draw(line);
}

void progress_tell(const char *doing, const char *path, uint64_t done, uint64_t total) {
    if (!draws || !progress.allowed || progress.held)
        return;
    pthread_mutex_lock(&line_lock);
    draw_if_due(doing, path, done, total);
    pthread_mutex_unlock(&line_lock);
}

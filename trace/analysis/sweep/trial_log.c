// Reads the end of a job's output, for the causes of failure that no trace holds.
#include "trace/analysis/sweep/trial.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { TAIL_BYTES = 32 << 10, LINE_BYTES = 240 };

static bool holds_any(const char *line, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(line, *phrases))
            return true;
    return false;
}

static bool tells_of_memory(const char *line) {
    static const char *const phrases[] = {"std::bad_alloc", "cannot allocate memory",
                                          "can't allocate memory", NULL};
    return holds_any(line, phrases) ||
           (strstr(line, "MemoryError") && !strstr(line, "OutOfMemoryError"));
}

// What torchrun adds after a rank's own error says only that there was one.
static bool tells_of_error(const char *line) {
    static const char *const errors[] = {"error:", "exception:", NULL};
    return tells_of_memory(line) || (holds_any(line, errors) && !strstr(line, "ChildFailedError"));
}

static void read_tail(const char *path, char *tail) {
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    if (!log)
        return;
    fseek(log, -TAIL_BYTES, SEEK_END); // a shorter one stays at its start
    size_t size_bytes = fread(tail, 1, TAIL_BYTES, log);
    fclose(log);
    for (char *at = tail; (at = memchr(at, '\0', size_bytes - (size_t)(at - tail)));)
        *at = '\n';
}

struct last_words trial_last_words(const char *log_path) {
    struct last_words words = {0};
    char *tail = heap_zeroed(TAIL_BYTES + 1, 1), *rest = tail;
    read_tail(log_path, tail);
    const char *last = "", *error = NULL;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        if (!*line || strncmp(line, "gpushim: ", strlen("gpushim: ")) == 0)
            continue;
        last = line;
        error = tells_of_error(line) ? line : error;
        words.saw_kill |= strstr(line, "SIGKILL") || strstr(line, "Killed");
    }
    words.lacked_memory = error && tells_of_memory(error);
    struct text masked = text_masked(text_of(error ? error : last));
    char *printable = text_printable(masked);
    free((char *)masked.data);
    size_t length = text_cut(printable, LINE_BYTES);
    sentence_add(&words.line, "%.*s%s", (int)length, printable, printable[length] ? "..." : "");
    free(printable);
    free(tail);
    return words;
}

#include "trace/model/failure.h"

#include "trace/model/progress.h"
#include "trace/model/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 8192 };

static void (*before_exit)(void);

static void say(const char *level, const char *format, va_list arguments) {
    char message[MESSAGE_BYTES];
    vsnprintf(message, sizeof message, format, arguments);
    char *safe = text_printable(text_of(message));
    progress_erase();
    fprintf(stderr, "gpushim: %s: %s\n", level, safe);
    free(safe);
}

// Of threads that fail at once, only the first is heard.
static void begin_to_fail(void) {
    static pthread_mutex_t failing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&failing);
}

static _Noreturn void leave(void) {
    if (before_exit)
        before_exit();
    fflush(stdout);
    _exit(STATUS_UNUSABLE);
}

void warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("warning", format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    begin_to_fail();
    va_list arguments;
    va_start(arguments, format);
    say("error", format, arguments);
    va_end(arguments);
    leave();
}

void fail_without_memory(void) {
    begin_to_fail();
    progress_erase();
    fputs("gpushim: error: out of memory\n", stderr);
    leave();
}

void fail_runs(void (*clean_up)(void)) {
    before_exit = clean_up;
}

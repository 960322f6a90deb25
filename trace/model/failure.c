#include "trace/model/failure.h"

#include "trace/model/progress.h"
#include "trace/model/text.h"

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
    va_list arguments;
    va_start(arguments, format);
    say("error", format, arguments);
    va_end(arguments);
    leave();
}

void fail_without_memory(void) {
    progress_erase();
    fputs("gpushim: error: out of memory\n", stderr);
    leave();
}

void fail_runs(void (*clean_up)(void)) {
    before_exit = clean_up;
}

#include "collector/log.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/state.h"

enum { MESSAGES_LIMIT = 64, MESSAGE_BYTES = 1024, KERNEL_SIGSET_BYTES = 8, HIGH_DESCRIPTOR = 900 };

static struct message {
    atomic_bool ready, printed;
    enum notice_level level;
    uint64_t time_ns;
    char text[MESSAGE_BYTES];
} messages[MESSAGES_LIMIT];
static atomic_size_t message_count;

static struct stat first_stderr;
static bool had_stderr;

void log_prepare(void) {
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
}

// Paths and settings are the user's text: they must not steer a terminal or start a new line.
static void format_safely(char *text, size_t size, const char *format, va_list arguments) {
    vsnprintf(text, size, format, arguments);
    for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
        bool starts_c1_control = byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0;
        if (starts_c1_control)
            byte[1] = '?';
        if (starts_c1_control || *byte < ' ' || *byte == 0x7f)
            *byte = '?';
    }
}

static void keep(enum notice_level level, const char *format, va_list arguments) {
    size_t number = atomic_fetch_add(&message_count, 1);
    if (number >= MESSAGES_LIMIT)
        return;
    struct message *message = &messages[number];
    message->level = level;
    message->time_ns = clock_now_ns();
    format_safely(message->text, sizeof message->text, format, arguments);
    atomic_store(&message->ready, true);
    bell_ring(&state.control_bell);
}

void log_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    keep(NOTICE_WARNING, format, arguments);
    va_end(arguments);
}

void log_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    keep(NOTICE_INFO, format, arguments);
    va_end(arguments);
}

bool log_notice(size_t number, struct record_notice *notice) {
    if (number >= MESSAGES_LIMIT || !atomic_load(&messages[number].ready))
        return false;
    const struct message *message = &messages[number];
    *notice = (struct record_notice){.time_ns = message->time_ns,
                                     .level = (uint8_t)message->level,
                                     .text = {message->text, (uint32_t)strlen(message->text)}};
    return true;
}

const char *log_last_warning(void) {
    for (size_t i = MESSAGES_LIMIT; i--;)
        if (atomic_load(&messages[i].ready) && messages[i].level == NOTICE_WARNING)
            return messages[i].text;
    return "the collector is not recording";
}

static bool is_first_stderr(int fd) {
    struct stat now;
    return had_stderr && fstat(fd, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

static bool takes_a_line(int fd) {
    struct pollfd request = {.fd = fd, .events = POLLOUT};
    struct timespec at_once = {0};
    return syscall(SYS_ppoll, &request, 1, &at_once, NULL, 0) == 1 && request.revents == POLLOUT;
}

// A broken pipe, a file size limit or a terminal that we are not in front of would signal the job.
static void write_without_signals(int fd, const char *line, size_t size) {
    sigset_t all, before, pending, raised;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sigpending(&pending);
    if (syscall(SYS_write, fd, line, size) < 0) {
        sigemptyset(&raised);
        if (!sigismember(&pending, SIGPIPE))
            sigaddset(&raised, SIGPIPE);
        if (!sigismember(&pending, SIGXFSZ))
            sigaddset(&raised, SIGXFSZ);
        struct timespec at_once = {0};
        syscall(SYS_rt_sigtimedwait, &raised, NULL, &at_once, KERNEL_SIGSET_BYTES);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// The job may put another file in place of standard error at any moment, so what is checked and
// written is a copy, far from the numbers that it hands out next.
static void write_line(const char *line, size_t size) {
    if (!is_first_stderr(STDERR_FILENO))
        return;
    int copy = (int)syscall(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    int fd = copy < 0 ? STDERR_FILENO : copy;
    if (takes_a_line(fd) && is_first_stderr(fd))
        write_without_signals(fd, line, size);
    if (copy >= 0)
        syscall(SYS_close, copy);
}

void log_print(enum log_level level, const char *format, ...) {
    if (state.settings.log < level)
        return;
    char line[MESSAGE_BYTES + 32] = "gpushim: ";
    size_t size = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    format_safely(line + size, sizeof line - size, format, arguments);
    va_end(arguments);
    size = strlen(line);
    line[size++] = '\n';
    write_line(line, size);
}

void log_print_pending(void) {
    for (size_t i = 0; i < MESSAGES_LIMIT && atomic_load(&messages[i].ready); i++) {
        if (atomic_exchange(&messages[i].printed, true))
            continue;
        if (messages[i].level == NOTICE_WARNING)
            log_print(LOG_WARN, "warning: %s", messages[i].text);
        else
            log_print(LOG_DEBUG, "%s", messages[i].text);
    }
}

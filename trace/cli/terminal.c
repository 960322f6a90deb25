#include "trace/cli/terminal.h"

#include "trace/model/heap.h"
#include "trace/model/number.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

// The cursor is hidden, and long lines are cut. No other screen is switched to, since an error
// message would vanish with it.
#define TAKE "\033[?25l\033[?7l"
#define GIVE_BACK "\033[?7h\033[?25h"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

enum { USUAL_LINES = 24 };

static struct termios settings_before;
static volatile sig_atomic_t has_screen, has_keys;

static void put(const char *codes) {
    while (write(STDOUT_FILENO, codes, strlen(codes)) < 0 && errno == EINTR) {
    }
}

// In the background the terminal is the shell's.
static bool is_ours(int fd) {
    pid_t group = tcgetpgrp(fd);
    return isatty(fd) && (group < 0 || group == getpgrp());
}

static void take(void) {
    if (!has_screen) {
        has_screen = true;
        put(TAKE);
    }
    if (has_keys || !is_ours(STDIN_FILENO) || tcgetattr(STDIN_FILENO, &settings_before) != 0)
        return;
    struct termios settings = settings_before;
    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    has_keys = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &settings);
}

void terminal_give_back(void) {
    if (has_keys && is_ours(STDIN_FILENO))
        tcsetattr(STDIN_FILENO, TCSANOW, &settings_before);
    if (has_screen)
        put(GIVE_BACK);
    has_keys = has_screen = false;
}

// The signal has its usual effect. After a suspension, the next frame takes the terminal again.
static void on_ending(int number) {
    int saved = errno;
    struct sigaction ours;
    sigset_t just_this;
    terminal_give_back();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    sigemptyset(&just_this);
    sigaddset(&just_this, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &just_this, NULL);
    sigaction(number, &ours, NULL);
    errno = saved;
}

static void on_change(int number) {
    (void)number; // it only ends the wait
}

static void handle(int number, void (*handler)(int)) {
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

bool terminal_take(void) {
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGTSTP,
                                  SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    const char *kind = getenv("TERM");
    if (!is_ours(STDOUT_FILENO) || !kind || !*kind || strcmp(kind, "dumb") == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        handle(endings[i], on_ending);
    handle(SIGWINCH, on_change);
    handle(SIGCONT, on_change);
    fail_runs(terminal_give_back);
    take();
    return true;
}

// The cursor rests on a line of its own.
size_t terminal_lines(void) {
    struct winsize size;
    bool has_size = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row;
    return greater(has_size ? size.ws_row : USUAL_LINES, 2) - 1;
}

void terminal_draw(const char *frame) {
    if (!is_ours(STDOUT_FILENO))
        return;
    take();
    fputs(HOME, stdout);
    for (size_t lines = terminal_lines(); lines && *frame; lines--) {
        size_t length = strcspn(frame, "\n");
        printf(CLEAR_LINE "%.*s\n", (int)length, frame);
        frame += length + (frame[length] != '\0');
    }
    fputs(CLEAR_BELOW, stdout);
    if (fflush(stdout) != 0)
        fail("cannot write to the terminal: %s", strerror(errno));
}

enum terminal_event terminal_wait(uint64_t time_ns) {
    struct pollfd keys = {has_keys ? STDIN_FILENO : -1, POLLIN, 0};
    struct timespec time = {(time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS)};
    int ready = ppoll(&keys, 1, &time, NULL);
    if (ready <= 0)
        return ready ? TERMINAL_REDRAW : TERMINAL_TIME;
    char key;
    bool is_closed = read(STDIN_FILENO, &key, 1) != 1;
    return is_closed || key == 'q' || key == 'Q' ? TERMINAL_QUIT : TERMINAL_REDRAW;
}

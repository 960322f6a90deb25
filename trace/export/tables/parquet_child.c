#include "trace/export/tables/parquet_child.h"

#include "trace/model/failure.h"

#include <errno.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ADVICE "run `pip install pyarrow`, or name a Python that has it with --python"

// With -c, Python would look for modules in the current folder first.
#define PRELUDE "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv[1])"

enum { ANSWER_BYTES = 4096 };

extern const char parquet_script[];
__asm__(".pushsection .rodata\n"
        "parquet_script: .incbin \"trace/export/tables/parquet_writer.py\"\n"
        ".byte 0\n"
        ".popsection");

static int reap(struct parquet_child *child) {
    int status = 0;
    shutdown(child->fd, SHUT_RDWR);
    close(child->fd);
    waitpid(child->pid, &status, 0);
    return status;
}

// An answer is a line, which is empty if all is well. False if none comes.
static bool read_answer(const struct parquet_child *child, char answer[ANSWER_BYTES]) {
    for (size_t length = 0; length < ANSWER_BYTES && read(child->fd, answer + length, 1) == 1;
         length++) {
        if (answer[length] == '\n' || length == ANSWER_BYTES - 1) {
            answer[length] = '\0';
            return true;
        }
    }
    return false;
}

static void await_or_fail(struct parquet_child *child, bool is_starting) {
    char answer[ANSWER_BYTES];
    bool answered = read_answer(child, answer);
    if (answered && !*answer)
        return;
    int status = reap(child);
    if (is_starting)
        fail("Parquet is written by pyarrow, which %s could not load (%s); " ADVICE, child->python,
             answered ? answer : "it ended without a word");
    if (answered)
        fail("%s", answer);
    fail("%s, which was writing the Parquet files, ended with %s %d", child->python,
         WIFSIGNALED(status) ? "signal" : "status",
         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

// A socket, unlike a pipe, raises no SIGPIPE, and carries the answers too.
void parquet_child_start(struct parquet_child *child, const char *python) {
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fail("cannot start %s: %s", python, strerror(errno));
    *child = (struct parquet_child){.python = python, .fd = ends[0]};
    const char *arguments[] = {python, "-c", PRELUDE, parquet_script, NULL};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    int error = posix_spawnp(&child->pid, python, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error)
        fail("Parquet is written by pyarrow, and %s cannot be started (%s); install Python 3 "
             "and " ADVICE,
             python, strerror(error));
    await_or_fail(child, true);
}

void parquet_child_send(struct parquet_child *child, const void *data, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t sent = send(child->fd, (const char *)data + done, size_bytes - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno == EPIPE || errno == ECONNRESET)
            await_or_fail(child, false);
        else if (errno != EINTR)
            fail("cannot write to %s: %s", child->python, strerror(errno));
    }
}

void parquet_child_await(struct parquet_child *child) {
    await_or_fail(child, false);
}

void parquet_child_stop(struct parquet_child *child) {
    reap(child);
}

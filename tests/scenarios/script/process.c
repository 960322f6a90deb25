// Verbs for children, signals, descriptors, and the ways in which a process can end.
#include "tests/scenarios/script/script.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { DESCRIPTOR_COUNT = 64, SYSCALL_CLOSE_RANGE = 436 };

static void reap(pid_t child, int expected) {
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT_RESULT(status, W_EXITCODE(expected, 0));
}

static void fork_block(const struct statement *s) {
    pid_t child = fork();
    if (child == 0) {
        script_run(s->block);
        exit(0);
    }
    reap(child, 0);
}

static void run_by_vfork(const struct statement *s) {
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): the point of it
    pid_t child = vfork();
    if (child == 0) {
        execl(s->words[0], s->words[0], (char *)NULL);
        _exit(0);
    }
    reap(child, 0);
}

static void run_by_spawn(const struct statement *s) {
    pid_t child;
    if (posix_spawn(&child, s->words[0], NULL, NULL, (char *[]){s->words[0], NULL}, environ) == 0)
        reap(child, 0);
}

static void run_by_shell(const struct statement *s) {
    CHECK(system(s->words[0])); // NOLINT(cert-env33-c): the point of it
}

static int call_exec(const char *function, const char *path, char *command) {
    char *arguments[] = {"sh", "-c", command, NULL};
    if (strcmp(function, "execl") == 0)
        return execl(path, "sh", "-c", command, (char *)NULL);
    if (strcmp(function, "execlp") == 0)
        return execlp(path, "sh", "-c", command, (char *)NULL);
    if (strcmp(function, "execle") == 0)
        return execle(path, "sh", "-c", command, (char *)NULL, environ);
    if (strcmp(function, "execv") == 0)
        return execv(path, arguments);
    if (strcmp(function, "execvp") == 0)
        return execvp(path, arguments);
    if (strcmp(function, "execvpe") == 0)
        return execvpe(path, arguments, environ);
    if (strcmp(function, "fexecve") == 0)
        return fexecve(open(path, O_RDONLY | O_CLOEXEC), arguments, environ);
    EXPECT(strcmp(function, "execve") == 0);
    return execve(path, arguments, environ);
}

static void exec_shell(const struct statement *s) {
    CHECK(call_exec(s->words[0], "/bin/sh", s->words[1]));
}

static void exec_in_vain(const struct statement *s) {
    EXPECT_RESULT(call_exec(s->words[0], "/dev/null", ""), -1);
    EXPECT_RESULT(errno, EACCES);
}

static void exec_missing(const struct statement *s) {
    EXPECT_RESULT(call_exec(s->words[0], "/no/such/program", ""), -1);
    EXPECT_RESULT(errno, ENOENT);
}

static void end_by_exit(const struct statement *s) {
    exit((int)number(s, 0));
}

static void end_at_once(const struct statement *s) {
    _exit((int)number(s, 0));
}

static void end_quickly(const struct statement *s) {
    quick_exit((int)number(s, 0));
}

static void end_thread(const struct statement *s) {
    (void)s;
    pthread_exit(NULL);
}

static const struct statement *exit_block;

static void run_exit_block(void) {
    script_run(exit_block);
}

static void at_exit(const struct statement *s) {
    exit_block = s->block;
    CHECK(atexit(run_exit_block));
}

// Any thread that leaves the signal unblocked would die of it, and take the process along.
static void await_term(const struct statement *s) {
    sigset_t term;
    int received;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &term, NULL));
    script_run(s->block);
    CHECK(sigwait(&term, &received));
}

static void block_term(const struct statement *s) {
    (void)s;
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &term, NULL));
}

static volatile sig_atomic_t status_on_term;

static void end_from_handler(int signal_number) {
    (void)signal_number;
    _exit(status_on_term);
}

static void exit_on_term(const struct statement *s) {
    status_on_term = (int)number(s, 0);
    signal(SIGTERM, end_from_handler);
}

static void limit_file_size(const struct statement *s) {
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){number(s, 0), number(s, 0)}));
}

static void close_descriptors(const struct statement *s) {
    for (int fd = (int)number(s, 0); fd < 1024; fd++)
        close(fd);
}

// While the block runs, every low descriptor is a file of the job's in FOLDER. Each ends up holding
// just `<>`, unless someone else wrote to it or closed it.
static void reuse_descriptors(const struct statement *s) {
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    for (int fd = 0; fd < DESCRIPTOR_COUNT; fd++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d", s->words[0], fd);
        EXPECT(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644) == fd && write(fd, "<", 1) == 1);
    }
    script_run(s->block);
    for (int fd = 0; fd < DESCRIPTOR_COUNT; fd++)
        EXPECT(write(fd, ">", 1) == 1);
}

static void take_descriptor(const struct statement *s) {
    int fd = (int)number(s, 0), file = open(s->words[1], O_WRONLY | O_CREAT | O_APPEND, 0644);
    EXPECT(dup2(file, fd) == fd && write(fd, "<", 1) == 1);
    script_run(s->block);
    EXPECT(write(fd, ">", 1) == 1);
}

// As some containers do, so that no thread can get a descriptor table of its own.
static void forbid_unsharing(const struct statement *s) {
    (void)s;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unshare, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_CLOSE_RANGE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter));
}

// So that a folder can be read-only for root too.
static void drop_privileges(const struct statement *s) {
    (void)s;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    CHECK(syscall(SYS_capset, &header, none));
}

static void change_folder(const struct statement *s) {
    CHECK(chdir(s->words[0]));
}

// A field of /proc/self/status, such as Threads or VmHWM.
static void say_status(const struct statement *s) {
    FILE *status = fopen("/proc/self/status", "r");
    size_t length = strlen(s->words[0]);
    EXPECT(status);
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, s->words[0], length) == 0 && line[length] == ':')
            printf("%s %ld\n", s->words[0], strtol(line + length + 1, NULL, 10));
    fclose(status);
}

static void lock_memory(const struct statement *s) {
    (void)s;
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE));
}

static void expect_no_child(const struct statement *s) {
    (void)s;
    EXPECT(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void keep_errno(const struct statement *s) {
    for (const struct statement *each = s->block; each; each = each->next) {
        errno = EDOM;
        each->verb->run(each);
        EXPECT_RESULT(errno, EDOM);
    }
}

// As setproctitle does, it writes over the arguments: here only over the program's path.
static void set_title(const struct statement *s) {
    EXPECT(strlen(s->words[0]) <= strlen(program_invocation_name));
    memcpy(program_invocation_name, s->words[0], strlen(s->words[0]) + 1);
}

const struct verb process_verbs[] = {
    {"title", "TEXT", set_title},
    {"fork", "[...]", fork_block},
    {"vfork", "PROGRAM", run_by_vfork},
    {"spawn", "PROGRAM", run_by_spawn},
    {"system", "COMMAND", run_by_shell},
    {"exec", "FUNCTION COMMAND", exec_shell},
    {"exec-fails", "FUNCTION", exec_in_vain},
    {"exec-missing", "FUNCTION", exec_missing},
    {"exit", "STATUS", end_by_exit},
    {"_exit", "STATUS", end_at_once},
    {"quick_exit", "STATUS", end_quickly},
    {"pthread_exit", "", end_thread},
    {"atexit", "[...]", at_exit},
    {"block-term", "", block_term},
    {"await-term", "[...]", await_term},
    {"exit-on-term", "STATUS", exit_on_term},
    {"limit-file-size", "BYTES", limit_file_size},
    {"close-from", "DESCRIPTOR", close_descriptors},
    {"reuse-descriptors", "FOLDER [...]", reuse_descriptors},
    {"take-descriptor", "DESCRIPTOR FILE [...]", take_descriptor},
    {"forbid-unsharing", "", forbid_unsharing},
    {"drop-privileges", "", drop_privileges},
    {"chdir", "FOLDER", change_folder},
    {"say-status", "FIELD", say_status},
    {"lock-memory", "", lock_memory},
    {"expect-no-child", "", expect_no_child},
    {"keep-errno", "[...]", keep_errno},
    {0},
};

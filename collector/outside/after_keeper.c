#include "collector/outside/after_keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/base/workers.h"

enum { STACK_BYTES = 64 << 10, KERNEL_SIGSET_BYTES = 8, SYSCALL_CLOSE_RANGE = 436 };
enum { LAST_SIGNAL = 64, MOST_DESCRIPTORS = 65536, STATUS_CANNOT_RUN = 127 };

// Sanitizers wrap `clone` as if it were fork. This is its other name in libc.
int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

// The two children borrow the thread-local storage of a thread that only waits for them. They make
// bare system calls, which pass by our hooks and the job's.
#define IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

// Held while a keeper's pid is used or given up, so that no other process can have it by then.
static pthread_mutex_t pid_lock = PTHREAD_MUTEX_INITIALIZER;

struct launch {
    struct keeper *keeper;
    char *program_stack;
};

IN_CHILD static void reset_signals(void) {
    static const uint64_t default_action[4];
    for (long number = 1; number <= LAST_SIGNAL; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, KERNEL_SIGSET_BYTES);
}

IN_CHILD static void replace_descriptors(void) {
    struct rlimit limit;
    if (syscall(SYSCALL_CLOSE_RANGE, 0U, ~0U, 0) != 0 &&
        syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0)
        for (rlim_t fd = 0; fd < limit.rlim_cur && fd < MOST_DESCRIPTORS; fd++)
            syscall(SYS_close, fd);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
}

IN_CHILD static int become_program(void *argument) {
    static const uint64_t none;
    struct keeper *keeper = argument;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, KERNEL_SIGSET_BYTES);
    syscall(SYS_execve, keeper->arguments[0], keeper->arguments, keeper->environment);
    keeper->error = errno;
    return STATUS_CANNOT_RUN;
}

IN_CHILD static int keep(void *argument) {
    const struct launch *launch = argument;
    struct keeper *keeper = launch->keeper;
    syscall(SYS_prctl, PR_SET_NAME, WORKER_PREFIX "keeper", 0L, 0L, 0L);
    syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    syscall(SYS_setsid);
    syscall(SYS_chdir, keeper->folder);
    reset_signals();
    replace_descriptors();
    int program =
        __clone(become_program, launch->program_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, keeper);
    if (program < 0)
        keeper->error = errno;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    atomic_store(&keeper->launched, true);
    if (syscall(SYS_getppid) != keeper->parent)
        return 0;
    int status;
    for (long child; (child = syscall(SYS_wait4, -1, &status, __WALL, NULL)) > 0;)
        if (child == program)
            keeper->status = status;
    return 0;
}

static void set_pid(struct keeper *keeper, int pid) {
    pthread_mutex_lock(&pid_lock);
    keeper->pid = pid;
    pthread_mutex_unlock(&pid_lock);
}

static void wait_for(struct keeper *keeper, int pid) {
    siginfo_t ended;
    set_pid(keeper, pid);
    while (syscall(SYS_waitid, P_PID, pid, &ended, WEXITED | WNOWAIT | __WALL, NULL) != 0 &&
           errno != ECHILD)
        continue;
    set_pid(keeper, 0);
    syscall(SYS_wait4, pid, NULL, __WALL | WNOHANG, NULL);
}

void keeper_run(struct keeper *keeper) {
    keeper->error = 0;
    keeper->status = KEEPER_STATUS_UNKNOWN;
    keeper->parent = getpid();
    char *stacks = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    struct launch launch = {keeper, NULL};
    int pid = -1;
    if (stacks != MAP_FAILED) {
        launch.program_stack = stacks + STACK_BYTES;
        pid = __clone(keep, stacks + 2 * STACK_BYTES, CLONE_VM, &launch);
    }
    if (pid < 0)
        keeper->error = errno;
    else
        wait_for(keeper, pid);
    // A keeper that someone killed early may have left a child that still runs on these stacks.
    if (stacks != MAP_FAILED && (pid < 0 || atomic_load(&keeper->launched)))
        munmap(stacks, 2 * STACK_BYTES);
    atomic_store(&keeper->launched, true);
}

void keeper_dismiss(struct keeper *keeper) {
    pthread_mutex_lock(&pid_lock);
    if (keeper->pid && atomic_load(&keeper->launched))
        kill(keeper->pid, SIGKILL);
    pthread_mutex_unlock(&pid_lock);
}

#include "trace/cli/sweep_keeper.h"

#include "trace/cli/descendants.h"
#include "trace/cli/peers.h"
#include "trace/cli/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Looking for a hang reads the traces, so it is done seldom, and takes a small share of the time.
enum { LOOKS_PER_HANG = 4, LOOK_LEAST_MS = 100, REST_PER_LOOK = 20 };

// GPUSHIM_THEN and GPUSHIM_EXPORT do their last work after the job has gone.
enum { AFTERWORK_SECONDS = 120 };

// Tells the keeper to end the job. SIGTERM may be one that the sweep ignores.
enum { KEEPER_SIGNAL = SIGUSR1 };

// What the keeper and the job's process tell the sweep.
struct word {
    struct ending ending;
    int exec_error, interruption;
    bool whole;
};

static void *share(size_t size_bytes) {
    void *shared =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        fail_without_memory();
    return shared;
}

// The child gets `orphan_signal` when this process dies.
static pid_t fork_tied(int orphan_signal) {
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        fail("cannot start a process: %s", strerror(errno));
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, orphan_signal) != 0 || getppid() != parent))
        _exit(STATUS_UNUSABLE);
    return child;
}

bool keeper_apart(void (*work)(const void *context, void *result), const void *context,
                  void *result, size_t result_bytes) {
    void *shared = memcpy(share(result_bytes), result, result_bytes);
    pid_t child = fork_tied(SIGKILL);
    if (child == 0) {
        work(context, shared);
        _exit(STATUS_DONE);
    }
    int status;
    bool done = waitpid(child, &status, 0) == child && status == 0;
    if (done)
        memcpy(result, shared, result_bytes);
    munmap(shared, result_bytes);
    return done;
}

// A signal that the sweep was told to ignore, as under nohup, stays ignored.
static sigset_t awaited_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, endings[i]);
    }
    return set;
}

// The signal that asks for an end, or 0 after SIGCHLD or the time.
static int await_signal(const sigset_t *set, uint64_t limit_ns) {
    limit_ns = lesser(limit_ns, SECOND_NS);
    struct timespec limit = {(time_t)(limit_ns / SECOND_NS), (long)(limit_ns % SECOND_NS)};
    int number = sigtimedwait(set, NULL, &limit);
    return number < 0 || number == SIGCHLD ? 0 : number;
}

static uint64_t count_oom_kills(void) {
    static const char key[] = "oom_kill ";
    uint64_t count = 0;
    FILE *file = fopen("/proc/vmstat", "re");
    if (!file)
        return 0;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            count = strtoull(line + strlen(key), NULL, 10);
    fclose(file);
    return count;
}

struct keeper {
    const struct kept_job *job;
    struct word *word;
    int log_fd;
    sigset_t awaited, usual_mask;
    struct settings settings;
};

static void redirect(int from, int to) {
    if (from < 0 || (from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)) < 0)
        fail("cannot give the job its input and output: %s", strerror(errno));
}

static _Noreturn void become_job(const struct keeper *keeper) {
    setpgid(0, 0);
    sigprocmask(SIG_SETMASK, &keeper->usual_mask, NULL);
    redirect(keeper->log_fd, STDOUT_FILENO);
    redirect(keeper->log_fd, STDERR_FILENO);
    redirect(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    environ = keeper->job->environment;
    run_fix_folder(keeper->job->folder);
    keeper->word->exec_error = run_become(keeper->job->command, keeper->job->shim);
    _exit(STATUS_UNUSABLE);
}

// Files that are being written may not be readable yet, which is nothing to tell.
static void look_for_hang(const void *context, void *result) {
    const struct keeper *keeper = context;
    redirect(open("/dev/null", O_WRONLY), STDERR_FILENO);
    *(bool *)result = trial_hangs(keeper->job->folder, keeper->settings.hang_ns);
}

static bool hangs(const struct keeper *keeper, uint64_t *look_ns) {
    bool found = false;
    uint64_t began_ns = peers_now_ns();
    if (began_ns < *look_ns)
        return false;
    keeper_apart(look_for_hang, keeper, &found, sizeof found);
    uint64_t now_ns = peers_now_ns(), least_ns = LOOK_LEAST_MS * (SECOND_NS / 1000);
    *look_ns = now_ns + greater(greater(keeper->settings.hang_ns / LOOKS_PER_HANG, least_ns),
                                (now_ns - began_ns) * REST_PER_LOOK);
    return found;
}

// Reaps orphans too.
static bool has_ended(pid_t job, struct ending *ending) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != job)
            continue;
        ending->kind = WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_EXIT;
        ending->code = (unsigned)(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        return true;
    }
    return false;
}

static void watch(const struct keeper *keeper, pid_t job) {
    struct word *word = keeper->word;
    uint64_t start_ns = peers_now_ns(), hang_ns = keeper->settings.hang_ns;
    uint64_t look_ns = hang_ns ? start_ns + hang_ns : FOREVER;
    uint64_t end_ns = keeper->job->timeout_ns ? start_ns + keeper->job->timeout_ns : FOREVER;
    while (!word->interruption && !has_ended(job, &word->ending)) {
        bool hung = hangs(keeper, &look_ns);
        if (hung || peers_now_ns() >= end_ns) {
            word->ending.kind = hung ? ENDING_HANG : ENDING_TIMEOUT;
            break;
        }
        word->interruption = await_signal(
            &keeper->awaited, floored_difference(lesser(look_ns, end_ns), peers_now_ns()));
    }
    word->ending.wall_ns = peers_now_ns() - start_ns;
}

static void await_afterwork(const struct keeper *keeper) {
    uint64_t until_ns = peers_now_ns() + AFTERWORK_SECONDS * SECOND_NS;
    while (!keeper->word->interruption && waitpid(-1, NULL, WNOHANG) >= 0 &&
           peers_now_ns() < until_ns)
        keeper->word->interruption = await_signal(&keeper->awaited, SECOND_NS / 10);
}

// Its name keeps it out of `killall gpushim`.
static _Noreturn void keep(struct keeper *keeper) {
    struct word *word = keeper->word;
    setsid();
    prctl(PR_SET_NAME, "sweep-keeper");
    descendants_adopt(true);
    settings_load(&keeper->settings, keeper->job->environment, NULL, NULL);
    uint64_t oom_kills = count_oom_kills();
    pid_t job = fork_tied(SIGKILL);
    if (job == 0)
        become_job(keeper);
    watch(keeper, job);
    word->ending.oom_kills = floored_difference(count_oom_kills(), oom_kills);
    bool has_afterwork = keeper->settings.exports || *keeper->settings.then;
    if (has_afterwork && word->ending.kind == ENDING_EXIT)
        await_afterwork(keeper);
    descendants_end(NULL);
    word->whole = true;
    _exit(STATUS_DONE);
}

// A scheduler's SIGTERM reaches the job too, whose end is then no result. So signals are taken
// until the keeper has gone and none is left.
static int await_keeper(const struct keeper *keeper, pid_t pid) {
    int interruption = 0;
    for (bool gone = false;;) {
        int number = await_signal(&keeper->awaited, gone ? 0 : SECOND_NS);
        if (gone && !number)
            return interruption;
        if (number && !gone)
            kill(pid, KEEPER_SIGNAL);
        interruption = interruption ? interruption : number;
        gone = gone || waitpid(pid, NULL, WNOHANG) != 0;
    }
}

int keeper_run(const struct kept_job *job, struct ending *ending) {
    static struct keeper keeper;
    keeper = (struct keeper){
        .job = job, .word = share(sizeof *keeper.word), .awaited = awaited_signals()};
    keeper.log_fd = open(job->log_path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    if (keeper.log_fd < 0)
        fail("cannot write %s: %s", job->log_path, strerror(errno));
    struct idmap others = {0}; // a shell that became this command may have left it children
    descendants_find(&others, NULL);
    descendants_adopt(true);
    sigaddset(&keeper.awaited, KEEPER_SIGNAL);
    sigprocmask(SIG_BLOCK, &keeper.awaited, &keeper.usual_mask);
    pid_t pid = fork_tied(KEEPER_SIGNAL);
    if (pid == 0)
        keep(&keeper);
    close(keeper.log_fd);
    int interruption = await_keeper(&keeper, pid);
    struct word word = *keeper.word;
    if (!word.whole) {
        descendants_end(&others);
        word.ending = (struct ending){.kind = ENDING_SIGNAL, .code = SIGKILL};
    } else if (word.exec_error) {
        word.ending = (struct ending){.kind = ENDING_UNSTARTED, .code = (unsigned)word.exec_error};
    }
    descendants_adopt(false);
    sigprocmask(SIG_SETMASK, &keeper.usual_mask, NULL);
    munmap(keeper.word, sizeof word);
    idmap_free(&others);
    *ending = word.ending;
    ending->timeout_ns = job->timeout_ns;
    return interruption ? interruption : word.interruption;
}

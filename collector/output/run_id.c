// The id is a hash of the best evidence that there is:
//   1. the launcher's own name for the launch (Open MPI, PMIx, a SLURM step of several tasks);
//   2. on one host, the process that started the ranks, or the outermost preloaded ancestor;
//   3. else the rendezvous address, which a later launch may use again, so the output folder is
//      asked which attempt this is.
#include "collector/output/run_id.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/base/clock.h"
#include "collector/base/loader.h"
#include "collector/base/proc.h"
#include "collector/output/identity.h"
#include "collector/state.h"

// A running process is never this much later with a write to its trace than GPUSHIM_FLUSH says.
enum { FRESH_SECONDS = 30, ANCESTORS_LIMIT = 64 };

#define SLURM_INTERACTIVE_STEP "4294967290"

static const char *const job_variables[] = {"SLURM_JOB_ID", "SLURM_RESTART_COUNT", NULL};
static const char *const restart_variables[] = {"TORCHELASTIC_RESTART_COUNT", NULL};
static const char *const mpi_variables[] = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                            "OMPI_MCA_orte_precondition_transports", NULL};
static const char *const step_variables[] = {"SLURM_STEP_ID", NULL};
static const char *const rendezvous_variables[] = {
    "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "PMI_SIZE", NULL};
static const char *const shells[] = {"sh",  "bash", "dash", "zsh",  "ksh", "mksh",
                                     "ash", "fish", "csh",  "tcsh", NULL};

static enum { BY_LAUNCHER, BY_ANCESTOR, BY_RENDEZVOUS } method;
static uint64_t hash;
static bool restarts_uncounted;

static void mix(const void *bytes, size_t size) {
    hash = XXH3_64bits_withSeed(bytes, size, hash + 1);
}

static bool mix_variables(char *const *environment, const char *const *names) {
    bool any = false;
    for (; *names; names++) {
        const char *value = settings_lookup(environment, *names);
        mix(value ? value : "", value ? strlen(value) : 0);
        any |= value != NULL;
    }
    return any;
}

void run_id_read(char *const *environment, bool on_one_host) {
    mix_variables(environment, job_variables);
    // torchrun restarts all hosts' workers, but only a host on which one failed counts that.
    const char *restarts = settings_lookup(environment, "TORCHELASTIC_MAX_RESTARTS");
    restarts_uncounted = !on_one_host && restarts && strcmp(restarts, "0") != 0;
    if (!restarts_uncounted)
        mix_variables(environment, restart_variables);
    // A step of one task is often a shell, in which many launches follow each other.
    const char *tasks = settings_lookup(environment, "SLURM_NTASKS");
    const char *step = settings_lookup(environment, "SLURM_STEP_ID");
    bool one_task =
        (tasks && !strcmp(tasks, "1")) || (step && !strcmp(step, SLURM_INTERACTIVE_STEP));
    if (!one_task &&
        (mix_variables(environment, mpi_variables) || mix_variables(environment, step_variables)))
        method = BY_LAUNCHER;
    else if (!identity.rank_source || on_one_host)
        method = BY_ANCESTOR;
    else
        method = BY_RENDEZVOUS;
    if (method == BY_RENDEZVOUS)
        mix_variables(environment, rendezvous_variables);
}

static bool is_shell(const struct proc_status *process) {
    char link[64], path[SETTING_PATH_BYTES] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    // A script's process is named after the script, so the program is looked at.
    const char *slash = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    for (const char *const *shell = shells; *shell; shell++)
        if (!strcmp(process->name, *shell) || (slash && !strcmp(slash + 1, *shell)))
            return true;
    return false;
}

static bool carries_shim(int pid) {
    struct loaded_object shim;
    char path[SETTING_PATH_BYTES];
    loader_enter();
    bool found = loader_find_address(&hash, &shim) && realpath(shim.path, path);
    loader_leave();
    return found && proc_contains(pid, "maps", path, strlen(path));
}

static bool was_given_rank(int pid) {
    char entry[64] = "";
    int size = snprintf(entry + 1, sizeof entry - 1, "%s=", identity.rank_source);
    return proc_contains(pid, "environ", entry, (size_t)size + 1);
}

// Ranks lead up to whoever gave them their rank. Other processes belong with their parent, unless
// that is a shell, whose every command is a launch of its own.
static bool belongs_with_parent(const struct proc_status *process,
                                const struct proc_status *parent) {
    if (identity.world_size > 1 && was_given_rank(process->pid))
        return true;
    return !is_shell(process) && !is_shell(parent) && carries_shim(parent->pid);
}

static void mix_ancestor(void) {
    struct proc_status process, parent;
    if (!proc_status(proc_own_pid(), &process)) {
        mix(identity.process_id, sizeof identity.process_id);
        return;
    }
    for (int i = 0; i < ANCESTORS_LIMIT && proc_status(process.parent, &parent) &&
                    belongs_with_parent(&process, &parent);
         i++)
        process = parent;
    char boot[64];
    mix(boot, proc_read("/proc/sys/kernel/random/boot_id", boot, sizeof boot));
    mix(identity.host, strlen(identity.host));
    mix(&process.pid, sizeof process.pid);
    mix(&process.start_ticks, sizeof process.start_ticks);
}

struct attempt {
    long number;
    bool fresh;      // some process still writes to it
    bool over;       // an earlier holder of our rank has been and gone
    bool started_us; // one of its processes did
};

static bool is_ancestor(long pid) {
    struct proc_status process = {.parent = proc_own_pid()};
    for (int i = 0; i < ANCESTORS_LIMIT && proc_status(process.parent, &process); i++)
        if (process.parent == pid)
            return true;
    return false;
}

// Pids wrap, and a file server's clock may be ahead, so both must say so.
static bool began_after_us(long pid, const struct stat *file) {
    struct proc_status own;
    if (pid <= identity.pid || !proc_status(proc_own_pid(), &own))
        return false;
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    uint64_t start_ns = boot_ns + own.start_ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return (uint64_t)file->st_mtim.tv_sec * SECOND + (uint64_t)file->st_mtim.tv_nsec >= start_ns;
}

// The pid in a `tail` of "-rankR-HOST-PID.gpushim": 0 for another host's, and -1 for another
// rank's.
static long holder_of_our_rank(const char *tail) {
    char start[SETTING_WORD_BYTES + 32];
    int rank_size = snprintf(start, sizeof start, "-rank%ld-", identity.rank);
    int size = snprintf(start, sizeof start, "-rank%ld-%s-", identity.rank, identity.host);
    if (strncmp(tail, start, (size_t)rank_size) != 0)
        return -1;
    long pid = strncmp(tail, start, (size_t)size) == 0 ? strtol(tail + size, NULL, 10) : 0;
    return pid > 0 ? pid : 0;
}

static void consider(struct attempt *latest, DIR *folder, const char *name, const char *base) {
    char *tail = strstr(name, base);
    if (!tail)
        return;
    tail += strlen(base);
    long number = *tail == '_' ? strtol(tail + 1, &tail, 10) : 1;
    if (number < latest->number || number > INT32_MAX)
        return;
    if (number > latest->number)
        *latest = (struct attempt){.number = number};
    long pid = holder_of_our_rank(tail);
    if (pid < 0 && (latest->fresh || latest->over))
        return;
    struct stat file = {0};
    time_t oldest = time(NULL) - (time_t)(state.settings.flush_ns / SECOND) - FRESH_SECONDS;
    bool fresh = fstatat(dirfd(folder), name, &file, 0) == 0 && file.st_mtime >= oldest;
    latest->fresh |= fresh;
    if (pid < 0)
        return;
    // A rank may have several processes on one host, and its helpers come and go.
    if (!pid || pid == identity.pid || (kill((pid_t)pid, 0) != 0 && errno == ESRCH))
        latest->over |= !began_after_us(pid, &file);
    else
        latest->started_us |= fresh && is_ancestor(pid);
}

static long find_attempt(const char *base) {
    struct attempt latest = {0};
    DIR *folder = opendir(state.settings.dir);
    if (!folder)
        return 1;
    for (struct dirent *entry; (entry = readdir(folder));)
        consider(&latest, folder, entry->d_name, base);
    closedir(folder);
    bool goes_on = latest.fresh || (method == BY_LAUNCHER && latest.number);
    return latest.started_us || (goes_on && !latest.over) ? latest.number : latest.number + 1;
}

// A launcher's task may be a shell that runs one job after another.
static bool is_run_by_shell(void) {
    struct proc_status process, parent;
    return proc_status(proc_own_pid(), &process) && proc_status(process.parent, &parent) &&
           is_shell(&parent);
}

void run_id_make(char *out, size_t size) {
    if (method == BY_ANCESTOR)
        mix_ancestor();
    int used = snprintf(out, size, "%010" PRIx64, hash >> 24);
    bool may_repeat = method == BY_RENDEZVOUS ||
                      (method == BY_LAUNCHER && (restarts_uncounted || is_run_by_shell()));
    long attempt = may_repeat ? find_attempt(out) : 1;
    if (attempt > 1)
        snprintf(out + used, size - (size_t)used, "_%ld", attempt);
}

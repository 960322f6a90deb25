#include "collector/outside/after.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/base/workers.h"
#include "collector/log.h"
#include "collector/output/identity.h"
#include "collector/outside/after_keeper.h"
#include "collector/outside/after_setup.h"
#include "collector/state.h"

#define LAUNCH_WAIT_NS (500 * MILLISECOND)

enum { LANES = 4, QUEUE_LIMIT = 64, FIXED_WORDS = 7 };

// A task is this many words. The window is empty for the whole trace, and the names for no export.
// Names lack their suffixes.
enum { WORD_TRACE, WORD_WINDOW, WORD_NAME, WORD_SPARE_NAME, TASK_WORDS };

// Works through a batch of tasks with no help from the job, which may be gone. Paths are only ever
// arguments. An export takes its spare name if the first is taken, as when a label is used twice.
// No name is followed if it is a link. It ends with the status of the last GPUSHIM_THEN that
// failed, else by SIGUSR1 if an export did.
static const char script[] =
    "gpushim_then=$1 gpushim=$2 gpushim_formats=$3 gpushim_status=0 gpushim_exported=true\n"
    "shift 3\n"
    "while [ $# -gt 0 ]; do\n"
    "  for gpushim_format in ${3:+$gpushim_formats}; do\n"
    "    gpushim_suffix=.${gpushim_format#*.} gpushim_format=${gpushim_format%%.*}\n"
    "    gpushim_part=${4%/*}/.${4##*/}$gpushim_suffix\n"
    "    gpushim_words=\"export -f $gpushim_format -o\"\n"
    "    [ $gpushim_format != html ] || gpushim_words='report --html'\n"
    "    command -p rm -f \"$gpushim_part\" &&\n"
    "    \"$gpushim\" $gpushim_words \"$gpushim_part\" \"$1\" ${2:+--window \"$2\"} && {\n"
    "      command -p mv -Tn \"$gpushim_part\" \"$3$gpushim_suffix\"\n"
    "      [ ! -e \"$gpushim_part\" ] || command -p mv -T \"$gpushim_part\" \"$4$gpushim_suffix\"\n"
    "    } || gpushim_exported=false\n"
    "  done\n"
    "  if [ -n \"$gpushim_then\" ] && [ -n \"$2\" ]; then\n"
    "    GPUSHIM_FILE=$1 /bin/sh -c -- \"$gpushim_then\" || gpushim_status=$?\n"
    "  fi\n"
    "  shift 4\n"
    "done\n"
    "[ $gpushim_status = 0 ] || exit $gpushim_status\n"
    "$gpushim_exported || kill -USR1 $$\n";

struct batch {
    size_t count;
    char *words[FIXED_WORDS + (QUEUE_LIMIT + 1) * TASK_WORDS + 1];
};

// A thread that runs one batch after another. The last lane is kept free for the job's exit.
static struct lane {
    bool busy;
    struct worker worker;
    struct keeper keeper;
    struct batch batch;
} lanes[LANES + 1];

static struct after_setup setup;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for `queue` and `busy`; before pid_lock
static struct batch queue;
static char formats[64]; // each with its suffix, as in "chrome.trace.json.gz"

#define WARN_ONCE(...)                     \
    do {                                   \
        static atomic_bool said;           \
        if (!atomic_exchange(&said, true)) \
            log_warn(__VA_ARGS__);         \
    } while (0)

static const char *setting_name(void) {
    if (!state.settings.then[0])
        return "GPUSHIM_EXPORT";
    return state.settings.exports ? "GPUSHIM_THEN and GPUSHIM_EXPORT" : "GPUSHIM_THEN";
}

void after_prepare(char *const *environment) {
    unsigned exports = state.settings.exports;
    snprintf(formats, sizeof formats, "%s %s %s",
             exports & EXPORTS_CHROME ? "chrome.trace.json.gz" : "",
             exports & EXPORTS_SNAPSHOT ? "snapshot.pickle" : "",
             exports & EXPORTS_HTML ? "html.html" : "");
    if ((state.settings.then[0] || state.settings.exports) &&
        !after_setup_make(&setup, environment))
        log_warn("there is not enough memory for %s", setting_name());
}

static void warn_of_launch(int error) {
    char reason[128];
    WARN_ONCE("cannot start /bin/sh for %s: %s", setting_name(),
              strerror_r(error, reason, sizeof reason));
}

static void warn_of_failure(const struct lane *lane) {
    int status = lane->keeper.status;
    if (lane->keeper.error)
        warn_of_launch(lane->keeper.error);
    else if (status == KEEPER_STATUS_UNKNOWN || status == 0)
        return;
    else if (WIFEXITED(status))
        WARN_ONCE("GPUSHIM_THEN failed with status %d; to see its output, redirect that to a file",
                  WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGUSR1)
        WARN_ONCE("GPUSHIM_EXPORT failed; to see why, run gpushim export on %s",
                  lane->batch.words[FIXED_WORDS + WORD_TRACE]);
    else
        WARN_ONCE("the shell for %s was ended by signal %d", setting_name(), WTERMSIG(status));
}

static void take_queue(struct lane *lane) {
    char *const fixed[FIXED_WORDS] = {
        "/bin/sh",           "-c",          (char *)script, "gpushim-after",
        state.settings.then, setup.command, formats};
    lane->batch = queue;
    memcpy(lane->batch.words, fixed, sizeof fixed);
    lane->batch.words[FIXED_WORDS + queue.count * TASK_WORDS] = NULL;
    queue.count = 0;
    atomic_store(&lane->keeper.launched, false);
}

static void run_lane(void *argument) {
    struct lane *lane = argument;
    for (bool more = true; more;) {
        keeper_run(&lane->keeper);
        warn_of_failure(lane);
        for (size_t i = 0; i < lane->batch.count * TASK_WORDS; i++)
            free(lane->batch.words[FIXED_WORDS + i]);
        pthread_mutex_lock(&lock);
        more = lane->busy = queue.count > 0;
        if (more)
            take_queue(lane);
        pthread_mutex_unlock(&lock);
    }
}

// With the lock held. What finds no lane stays in the queue.
static void start_lane(size_t lane_count) {
    struct lane *lane = lanes;
    while (lane < lanes + lane_count && lane->busy)
        lane++;
    if (lane == lanes + lane_count || !queue.count)
        return;
    lane->worker = (struct worker){WORKER_PREFIX "after", run_lane, lane, true};
    lane->keeper.arguments = lane->batch.words;
    lane->keeper.environment = setup.environment;
    lane->keeper.folder = setup.folder;
    take_queue(lane);
    lane->busy = workers_start(&lane->worker);
    if (!lane->busy) {
        queue = lane->batch;
        WARN_ONCE("no thread could be started for %s", setting_name());
    }
}

static bool can_export(void) {
    if (state.settings.exports && !setup.command[0])
        WARN_ONCE("GPUSHIM_EXPORT needs the gpushim command beside %s or in ../bin", setup.shim);
    return state.settings.exports && setup.command[0];
}

// `tag` follows the run's id, and `stage` the rank. NULL without memory.
static char *export_name(const char *tag, const char *stage) {
    const struct settings *settings = &state.settings;
    char *name;
    if (!can_export())
        return strdup("");
    char place[AXES * 32], *end = place;
    for (enum axis axis = 0; axis < AXES; axis++) {
        long rank = identity.place[axis];
        if (rank != IDENTITY_UNKNOWN || axis == AXIS_TP)
            end += sprintf(end, "-%s-%ld", place_marks[axis],
                           rank == IDENTITY_UNKNOWN ? identity.rank : rank);
    }
    return asprintf(&name, "%s/%s%s%s%s%s%s", settings->dir, settings->prefix,
                    settings->prefix[0] ? "-" : "", identity.run, tag, place, stage) < 0
               ? NULL
               : name;
}

// `window` is NULL for the whole trace.
static void word_task(char **words, const struct record_window *window, const char *trace_path) {
    char number[16] = "", tag[SETTING_WORD_BYTES + 1] = "", spare_tag[256];
    const char *stage = "";
    if (window) {
        snprintf(number, sizeof number, "%u", window->number);
        struct text label =
            window->label.size ? window->label : (struct text){number, sizeof number};
        snprintf(tag, sizeof tag, "-%.*s", (int)label.size, label.data);
        if (window->stage == STAGE_PREFILL || window->stage == STAGE_DECODE)
            stage = window->stage == STAGE_PREFILL ? "-prefill" : "-decode";
    }
    snprintf(spare_tag, sizeof spare_tag, "%s%s%s-%s-%d", tag, window ? "-" : "", number,
             identity.host, identity.pid);
    words[WORD_TRACE] = strdup(trace_path);
    words[WORD_WINDOW] = strdup(number);
    words[WORD_NAME] = export_name(tag, stage);
    words[WORD_SPARE_NAME] = export_name(spare_tag, stage);
}

// With the lock held.
static void add_task(const struct record_window *window, const char *trace_path) {
    if (queue.count >= (window ? QUEUE_LIMIT : QUEUE_LIMIT + 1)) {
        WARN_ONCE("windows come too fast for %s; some are passed over", setting_name());
        return;
    }
    char **words = queue.words + FIXED_WORDS + queue.count * TASK_WORDS;
    word_task(words, window, trace_path);
    if (words[WORD_TRACE] && words[WORD_WINDOW] && words[WORD_NAME] && words[WORD_SPARE_NAME]) {
        queue.count++;
        return;
    }
    for (size_t i = 0; i < TASK_WORDS; i++)
        free(words[i]);
    WARN_ONCE("there is not enough memory for %s", setting_name());
}

void after_window(const struct record_window *window, const char *trace_path) {
    bool is_empty = window->start_ns == window->end_ns && !window->steps_got;
    if (!setup.environment || is_empty || !(can_export() || state.settings.then[0]))
        return;
    pthread_mutex_lock(&lock);
    add_task(window, trace_path);
    start_lane(LANES);
    pthread_mutex_unlock(&lock);
}

// Whether any lane is still in the job's way. Keepers are reaped here where they can be, because a
// program that the job becomes by exec would be left with their zombies.
static bool let_go(bool dismiss) {
    bool in_the_way = false;
    pthread_mutex_lock(&lock);
    for (struct lane *lane = lanes; lane <= lanes + LANES; lane++) {
        if (lane->busy && dismiss)
            keeper_dismiss(&lane->keeper);
        in_the_way |= lane->busy && (dismiss || !atomic_load(&lane->keeper.launched));
    }
    pthread_mutex_unlock(&lock);
    return in_the_way;
}

// Starts what is queued, so that it can go on without the job. Returns whether anything is running.
static bool start_the_rest(void) {
    bool unfinished = false;
    pthread_mutex_lock(&lock);
    start_lane(LANES + 1);
    for (const struct lane *lane = lanes; lane <= lanes + LANES; lane++)
        unfinished |= lane->busy;
    pthread_mutex_unlock(&lock);
    return unfinished;
}

// A job that adopts orphans would get a dismissed keeper's.
static void leave_commands(void) {
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    uint64_t deadline_ns = clock_now_ns() + LAUNCH_WAIT_NS;
    while (let_go(!is_subreaper && identity.pid != 1) && clock_now_ns() < deadline_ns)
        bell_sleep(200 * MICROSECOND);
}

void after_exit(const char *trace_path) {
    if (!setup.environment)
        return;
    pthread_mutex_lock(&lock);
    if (can_export())
        add_task(NULL, trace_path);
    pthread_mutex_unlock(&lock);
    if (start_the_rest() && identity.pid == 1)
        WARN_ONCE("the job is pid 1, so its exit cuts short %s; run it under a script that "
                  "outlives it, or use the trace afterwards",
                  setting_name());
    leave_commands();
}

void after_exec(void) {
    if (setup.environment && start_the_rest())
        leave_commands();
}

#include "collector/output/flush.h"

#include <string.h>

#include "collector/base/clock.h"
#include "collector/base/proc.h"
#include "collector/base/request.h"
#include "collector/base/workers.h"
#include "collector/calls/threads.h"
#include "collector/calls/ticks.h"
#include "collector/control.h"
#include "collector/log.h"
#include "collector/memory/sampler.h"
#include "collector/nccl/traffic.h"
#include "collector/output/disk.h"
#include "collector/output/identity.h"
#include "collector/output/late_rank.h"
#include "collector/output/output.h"
#include "collector/output/trace_files.h"
#include "collector/outside/listener.h"
#include "collector/stacks/definitions.h"

#define JOB_CHECK_PERIOD_NS (250 * MILLISECOND)

enum { SAVED_LIMIT = 256, OPENED_LIMIT = 32 };

static struct request sample, save, end;
static char saved_path[TRACE_PATH_BYTES];
static atomic_bool has_saved;
static _Atomic(enum end_reason) end_reason;
static atomic_int ends_in_force;

static struct kept_window saved[SAVED_LIMIT];
static size_t saved_count;

// A program may open hundreds of short windows, and every reading of the trace pays for each
// catalog. So the opening of one waits for the next commit, and is left out if it has closed by
// then.
static struct kept_window opened[OPENED_LIMIT];
static size_t opened_count;

static void add_opened(void) {
    for (size_t i = 0; i < opened_count; i++) {
        struct record_window window = window_log_view(&opened[i]);
        output_add(RECORD_WINDOW, &window);
    }
    opened_count = 0;
}

static void add_window(unsigned kind, const void *record) {
    const struct record_window *window = kind == RECORD_WINDOW ? record : NULL;
    for (size_t i = opened_count; window && i--;)
        if (opened[i].record.number == window->number)
            opened[i] = opened[--opened_count];
    if (window && window->flags & WINDOW_SAVED && saved_count < SAVED_LIMIT)
        saved[saved_count++] = window_log_keep(window);
    else if (window && window->cause == WINDOW_PROGRAM && !window->end_ns &&
             opened_count < OPENED_LIMIT)
        opened[opened_count++] = window_log_keep(window);
    else
        output_add(kind, record);
}

// The word that a window is saved must stand after its records, and be acted on only once written.
static void announce_saved(void) {
    output_commit();
    for (size_t i = 0; i < saved_count; i++) {
        struct record_window window = window_log_view(&saved[i]);
        output_add(RECORD_WINDOW, &window);
    }
    output_commit();
    for (size_t i = 0; i < saved_count; i++)
        disk_announce(&saved[i]);
    saved_count = 0;
}

// Windows go first, so that a cut file has them for the records that it holds.
static void drain_rings(void) {
    ring_drain(&state.window_ring, &state.window_pool, add_window);
    ring_drain(&state.step_ring, &state.host_pool, output_add);
    for (size_t i = 0, count = threads_count(); i < count; i++)
        threads_drain(i, RING_OF_RECORDS, output_add);
    ring_drain(&state.gpu_ring, &state.gpu_pool, output_add);
    output_add_listings();
    output_add_dumps();
    if (saved_count)
        announce_saved();
}

// Ranks that started together drift apart, so that they do not all write to a shared disk at once.
static uint64_t commit_period_ns(void) {
    uint64_t longest_ns = state.settings.flush_ns / 4 * 3;
    return longest_ns - longest_ns / 1024 * identity.process_id[0];
}

static void follow_rank(bool thoroughly) {
    if (late_rank_learn(thoroughly))
        output_rank_changed();
}

static bool serve_end(void) {
    uint64_t ticket = request_take(&end);
    if (!ticket)
        return false;
    drain_rings();
    add_opened();
    follow_rank(true);
    sampler_take(true);
    traffic_sample();
    definitions_finish();
    output_end(atomic_load(&end_reason));
    request_finish(&end, ticket);
    return true;
}

static void note_path(void) {
    char path[TRACE_PATH_BYTES];
    trace_files_first_path(path, sizeof path);
    if (strcmp(path, saved_path) != 0)
        memcpy(saved_path, path, sizeof path);
    has_saved = true;
}

static void serve_sample(bool is_open) {
    uint64_t ticket = request_take(&sample);
    if (!ticket)
        return;
    if (is_open)
        sampler_take(false);
    request_finish(&sample, ticket);
}

// Once the trace has ended, all is in the file already.
static void serve_save(bool is_open) {
    uint64_t ticket = request_take(&save);
    if (!ticket)
        return;
    if (is_open) {
        definitions_prepare();
        drain_rings();
        add_opened();
        output_commit();
        disk_wait_until_idle();
    }
    if (!disk_has_failed())
        note_path();
    request_finish(&save, ticket);
}

static bool is_due(uint64_t *due_ns, uint64_t period_ns) {
    uint64_t now_ns = clock_now_ns();
    if (now_ns < *due_ns)
        return false;
    *due_ns = clock_add(now_ns, period_ns);
    return true;
}

// Returns when it next has something to do.
static uint64_t work(void) {
    static uint64_t sample_ns, commit_ns;
    bool is_urgent = atomic_exchange(&state.commit_wanted, false);
    definitions_prepare();
    drain_rings();
    follow_rank(false);
    if (is_due(&sample_ns, state.settings.sample_ns))
        sampler_take(false);
    if (is_due(&commit_ns, commit_period_ns())) {
        follow_rank(true);
        traffic_sample();
        add_opened();
        output_commit();
    } else if (is_urgent) {
        output_commit_urgent();
    }
    return state.blind ? commit_ns : clock_earlier(sample_ns, commit_ns);
}

static bool set_up(void) {
    ticks_check();
    identity_complete();
    late_rank_learn(true);
    if (disk_start() && output_start()) {
        if (!state.embedded)
            listener_start();
        return true;
    }
    log_warn("there is no memory or thread left to write the trace with; recording nothing");
    disk_give_up();
    request_finish(&end, UINT64_MAX);
    return false;
}

static void run(void *unused) {
    (void)unused;
    bool writing = set_up(), ended = false;
    for (uint64_t job_check_ns = 0;;) {
        uint32_t heard = bell_listen(&state.flush_bell);
        ended |= writing && serve_end();
        if (ended && !atomic_load(&ends_in_force)) {
            output_resume();
            output_commit();
            ended = false;
        }
        serve_sample(writing && !ended);
        serve_save(writing && !ended);
        uint64_t next_ns = writing && !ended ? work() : NEVER;
        if (is_due(&job_check_ns, JOB_CHECK_PERIOD_NS) && proc_job_is_gone())
            control_end_process();
        bell_wait(&state.flush_bell, heard, clock_earlier(next_ns, job_check_ns));
    }
}

bool flush_start(void) {
    static const struct worker flusher = {WORKER_PREFIX "flush", run, NULL, true};
    return workers_start(&flusher);
}

void flush_sample(uint64_t deadline_ns) {
    request_make(&sample, &state.flush_bell, deadline_ns);
}

bool flush_save(uint64_t deadline_ns) {
    return request_make(&save, &state.flush_bell, deadline_ns);
}

const char *flush_saved_path(void) {
    return has_saved ? saved_path : NULL;
}

bool flush_end(enum end_reason reason, uint64_t deadline_ns) {
    atomic_store(&end_reason, reason);
    atomic_fetch_add(&ends_in_force, 1);
    return request_make(&end, &state.flush_bell, deadline_ns);
}

void flush_resume(void) {
    atomic_fetch_sub(&ends_in_force, 1);
    bell_ring(&state.flush_bell);
}

#include "collector/hang/watch.h"

#include <stdlib.h>
#include <unistd.h>

#include "collector/base/workers.h"
#include "collector/hang/dump_output.h"
#include "collector/hang/probe.h"
#include "collector/log.h"
#include "collector/nccl/communicators.h"
#include "collector/output/identity.h"
#include "collector/steps/recent_calls.h"
#include "collector/steps/step_thread.h"

#define LEAST_PERIOD_NS (10 * MILLISECOND)
#define MOST_PERIOD_NS SECOND
// Work that is this old, and then does not end within the wait, is more than a GPU's usual lag.
#define WORTH_PROBING_NS SECOND
#define GPU_WAIT_NS (300 * MILLISECOND)
// A framework that gives up aborts its communicators, which releases their kernels, and soon after
// the process. That is no end of the stall, even if the job launches more meanwhile.
#define AFTERMATH_NS (10 * SECOND)
#define FINISH_WAIT_NS (500 * MILLISECOND)
enum { WARNINGS_LIMIT = 3 };

static struct request dump_wanted, error_wanted, finish;
static struct bell bell;
static atomic_bool exit_failed, has_stall;
static _Atomic uint64_t stalled_since_ns;

// The last progress, and when a dump is next due without any.
static uint64_t since_ns, launches, due_ns;

// The time without progress that has a dump, while has_stall.
static struct stall {
    uint64_t since_ns, launches, ended_ns;
    size_t communicators_ended;
    unsigned flags;
} stall;

static void progress_at(uint64_t time_ns) {
    since_ns = time_ns;
    due_ns = state.settings.hang_ns ? clock_add(time_ns, state.settings.hang_ns) : NEVER;
    stalled_since_ns = 0;
}

// Launches are counted even where their events are dropped.
static bool has_moved(void) {
    uint64_t before = launches, last_ns = recent_calls_last_ns();
    launches = threads_totals().launches;
    if (last_ns <= since_ns && launches == before)
        return false;
    progress_at(last_ns > since_ns ? last_ns : clock_now_ns());
    return true;
}

static bool is_released(void) {
    if (!(stall.flags & DUMP_OUTSTANDING) || (stall.flags & DUMP_IN_CALL && dump_sees_a_call()))
        return false;
    return !(stall.flags & (DUMP_GPU_BUSY | DUMP_DRIVER_BLOCKED)) ||
           probe_look(stall.since_ns) == DUMP_GPU_IDLE;
}

static size_t communicators_ended(void) {
    size_t ended = 0;
    for (size_t i = 0, count = communicators_count(); i < count; i++)
        ended += communicators_at(i) && communicators_at(i)->ended;
    return ended;
}

static void close_stall(void) {
    dump_output_add_resumption(stall.since_ns, stall.ended_ns);
    has_stall = false;
}

static void follow_progress(void) {
    has_moved();
    if (!has_stall)
        return;
    if (since_ns == stall.since_ns && is_released())
        progress_at(clock_now_ns());
    if (since_ns == stall.since_ns)
        return;
    uint64_t first_ns = recent_calls_first_since_mark_ns();
    if (!stall.ended_ns)
        stall.ended_ns = first_ns > stall.since_ns ? first_ns : since_ns;
    bool is_back = launches != stall.launches && communicators_ended() == stall.communicators_ended;
    if (is_back ||
        clock_now_ns() > stall.ended_ns + clock_earlier(state.settings.hang_ns, AFTERMATH_NS))
        close_stall();
}

static unsigned ask_gpu(void) {
    uint64_t deadline_ns = clock_now_ns() + GPU_WAIT_NS;
    for (;;) {
        unsigned found = probe_look(since_ns);
        if (found & (DUMP_GPU_IDLE | DUMP_DRIVER_BLOCKED) || clock_now_ns() > deadline_ns)
            return found;
        bell_sleep(LEAST_PERIOD_NS);
    }
}

static void raise_alarm(uint64_t quiet_ns) {
    static unsigned warnings;
    if (!atomic_exchange(&stalled_since_ns, since_ns) && warnings++ < WARNINGS_LIMIT)
        log_print(LOG_WARN,
                  "warning: no progress for %.1f s with work outstanding; see: gpushim hang %s",
                  (double)quiet_ns / SECOND, state.settings.dir);
}

static void open_stall(struct dump *dump) {
    if (has_stall && stall.since_ns != since_ns)
        close_stall();
    struct record_dump head = dump->head;
    stall = (struct stall){.since_ns = since_ns,
                           .launches = launches,
                           .communicators_ended = communicators_ended(),
                           .flags = head.flags};
    has_stall = true;
    recent_calls_mark();
    dump_output_add(dump);
    if (head.cause != DUMP_QUIET)
        return;
    due_ns = clock_add(head.time_ns, head.time_ns - since_ns);
    if (head.flags & DUMP_OUTSTANDING)
        raise_alarm(head.time_ns - since_ns);
}

// A job that moves while it is looked at is not stalled, and what was seen is only a sample.
static void dump_state(enum dump_cause cause) {
    step_thread_catch_up(clock_now_ns() + GPU_WAIT_NS);
    follow_progress();
    uint64_t now_ns = clock_now_ns(), before_ns = since_ns;
    if (cause == DUMP_QUIET && now_ns < due_ns)
        return;
    uint64_t rest_ns = state.settings.hang_ns ? state.settings.hang_ns : NEVER;
    unsigned gpu = now_ns >= since_ns + clock_earlier(rest_ns, WORTH_PROBING_NS) ? ask_gpu() : 0;
    struct dump *dump = dump_make(NULL);
    follow_progress();
    if (!dump || (cause == DUMP_QUIET && since_ns != before_ns)) {
        free(dump);
        return;
    }
    dump->head.cause = (uint8_t)cause;
    dump->head.since_ns = since_ns;
    dump->head.flags = since_ns == before_ns ? (uint8_t)(dump->head.flags | gpu) : 0;
    open_stall(dump);
}

static void dump_error(void) {
    struct sticky_error error;
    struct dump *dump = errors_take(&error) ? dump_make(&error) : NULL;
    if (!dump)
        return;
    has_moved();
    dump->head.cause = DUMP_ERROR;
    dump->head.since_ns = since_ns;
    dump->head.status = error.status;
    dump->head.api = error.api;
    dump->head.thread = error.thread;
    dump_output_add(dump);
}

static void end_with_process(void) {
    if (exit_failed)
        return;
    follow_progress();
    if (!has_stall || (!stall.ended_ns && stall.flags & DUMP_OUTSTANDING))
        return;
    stall.ended_ns = stall.ended_ns ? stall.ended_ns : clock_now_ns();
    close_stall();
}

static void serve(struct request *request, void (*act)(void)) {
    uint64_t ticket = request_take(request);
    if (!ticket)
        return;
    act();
    request_finish(request, ticket);
}

static void dump_as_asked(void) {
    dump_state(DUMP_ASKED);
}

// A job at work is looked at only a few times in GPUSHIM_HANG.
static uint64_t next_look_ns(void) {
    uint64_t period_ns = clock_earlier(state.settings.hang_ns / 8, MOST_PERIOD_NS);
    uint64_t soon_ns = clock_now_ns() + LEAST_PERIOD_NS;
    if (has_stall)
        return soon_ns + (state.settings.hang_ns ? period_ns : MOST_PERIOD_NS);
    return due_ns > soon_ns ? due_ns : soon_ns;
}

static void run(void *unused) {
    (void)unused;
    progress_at(state.start_ns);
    for (bool ended = false; state_is_alive();) {
        uint32_t heard = bell_listen(&bell);
        serve(&error_wanted, dump_error);
        serve(&dump_wanted, dump_as_asked);
        ended |= request_take(&finish) != 0;
        serve(&finish, end_with_process);
        if (!ended) {
            follow_progress();
            if (clock_now_ns() >= due_ns)
                dump_state(DUMP_QUIET);
            dump_error();
        }
        bell_wait(&bell, heard, ended ? NEVER : next_look_ns());
    }
}

static void note_exit(int status, void *unused) {
    (void)unused;
    watch_note_exit(status);
}

bool watch_start(void) {
    static const struct worker watcher = {WORKER_PREFIX "watch", run, NULL, false};
    on_exit(note_exit, NULL);
    return workers_start(&watcher);
}

static bool save(struct request *request, uint64_t deadline_ns) {
    return request_make(request, &bell, deadline_ns) &&
           request_make(&dump_output_saving, &state.flush_bell, deadline_ns);
}

bool watch_save_dump(uint64_t deadline_ns) {
    return save(&dump_wanted, deadline_ns);
}

bool watch_save_error(uint64_t deadline_ns) {
    static atomic_bool saved;
    if (!saved && save(&error_wanted, deadline_ns))
        saved = true;
    return saved;
}

uint64_t watch_stalled_ns(void) {
    uint64_t from_ns = stalled_since_ns;
    return from_ns ? clock_now_ns() - from_ns : 0;
}

// A child of vfork shares this memory.
void watch_note_exit(int status) {
    if (has_stall && getpid() == identity.pid)
        exit_failed = status != 0;
}

void watch_finish(void) {
    if (has_stall)
        request_make(&finish, &bell, clock_now_ns() + FINISH_WAIT_NS);
}

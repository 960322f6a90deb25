#include "collector/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/base/loader.h"
#include "collector/base/workers.h"
#include "collector/calls/gate.h"
#include "collector/calls/ranges.h"
#include "collector/control.h"
#include "collector/cuda/driver.h"
#include "collector/cuda/starts.h"
#include "collector/cupti/library.h"
#include "collector/hang/probe.h"
#include "collector/hang/watch.h"
#include "collector/log.h"
#include "collector/memory/nvml.h"
#include "collector/memory/tensors.h"
#include "collector/output/disk.h"
#include "collector/output/flush.h"
#include "collector/output/identity.h"
#include "collector/output/meta.h"
#include "collector/output/trace_files.h"
#include "collector/outside/after.h"
#include "collector/steps/step_thread.h"
#include "collector/torch/adapter.h"
#include "collector/windows/plans.h"
#include "collector/windows/program_windows.h"
#include "collector/windows/windows.h"
#include "trace/common/version.h"

#define CONTROL_WAIT_NS (2 * SECOND)
#define DISK_WAIT_NS (3 * SECOND)

// However small the buffer, steps are counted right.
enum { LEAST_EVENT_BYTES = 1 << 20 };

struct state state;
HOT_FLAG unsigned state_recorded;
// The first flag to be linked starts their line.
HOT_FLAG _Alignas(64) _Atomic(enum phase) state_current_phase;

static void complain(void *fatal_seen, bool fatal, const char *message) {
    // One bad value is enough to decide what happens, and so gets the one warning.
    if (fatal && *(bool *)fatal_seen)
        log_note("%s", message);
    else
        log_warn("%s%s", message, fatal ? "; only watching" : "");
    *(bool *)fatal_seen |= fatal;
}

// A folder that cannot be made absolute stays as it is.
static void fix_folder(char *dir) {
    static char here[SETTING_PATH_BYTES];
    if (dir[0] == '/' || !getcwd(here, sizeof here))
        return;
    size_t here_size = strcmp(here, "/") ? strlen(here) : 0, dir_size = strlen(dir) + 1;
    if (here_size + 1 + dir_size > SETTING_PATH_BYTES)
        return;
    here[here_size] = '/';
    memcpy(here + here_size + 1, dir, dir_size);
    memcpy(dir, here, here_size + 1 + dir_size);
}

// CUDA does not work in the child of a process that has started it, and our threads are gone.
static void after_fork_in_child(void) {
    loader_after_fork_in_child();
    threads_after_fork();
    starts_after_fork();
    if (state_phase() == PHASE_WAITING || state_phase() == PHASE_OFF)
        return;
    state.off_cause = "this process was forked after CUDA or the collector had started";
    atomic_store(&state_current_phase, PHASE_OFF);
}

static void prepare(void) {
    if (state_phase() == PHASE_OFF)
        return;
    log_prepare();
    settings_load(&state.settings, environ, complain, &(bool){false});
    state_recorded = state.settings.record;
    meta_prepare(environ);
    fix_folder(state.settings.dir);
    after_prepare(environ);
    if (state.settings.capture == CAPTURE_OFF)
        state.off_cause = "GPUSHIM_CAPTURE is off";
    bool on = state.settings.capture != CAPTURE_OFF && threads_prepare(ranges_abandon) &&
              pthread_atfork(loader_before_fork, loader_after_fork, after_fork_in_child) == 0;
    atomic_store(&state_current_phase, on ? PHASE_WAITING : PHASE_OFF);
}

bool collector_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return state_phase() != PHASE_OFF;
}

void collector_disable(void) {
    state.off_cause = COLLECTOR_OTHER_COPY;
    atomic_store(&state_current_phase, PHASE_OFF);
}

void collector_embed(const char *dir) {
    struct settings *settings = &state.settings;
    snprintf(settings->dir, sizeof settings->dir, "%s", dir);
    fix_folder(settings->dir);
    settings_only_watch(settings);
    settings->step_on = STEP_ON_API;
    settings->hang_ns = 0;
    if (!settings_lookup(environ, "GPUSHIM_LOG"))
        settings->log = LOG_QUIET;
    // Whatever more the setting names is recorded only inside windows.
    state_recorded =
        (settings->record & ~(RECORDS_STACKS | RECORDS_OPS | RECORDS_SHAPES)) | RECORDS_MEMORY;
    tensors_lose_host();
    state.blind = state.embedded = true;
}

static bool is_ours(void) {
    return state_phase() == PHASE_RUNNING && getpid() == identity.pid;
}

// CUDA and CUPTI take themselves apart in exit handlers, which run in reverse order of
// registration: this one must come before theirs. The trace stays open for the job's own.
static void stop_tracing(void) {
    if (!is_ours())
        return;
    int saved = errno;
    workers_stay_from_now();
    if (threads_local.thread && !threads_local.thread->writing) {
        ranges_abandon(threads_local.thread);
        ranges_abandon_started(threads_local.thread);
    }
    probe_stop();
    static atomic_bool gave_up;
    if (!atomic_load(&gave_up) && !control_finish(clock_now_ns() + CONTROL_WAIT_NS) &&
        !atomic_exchange(&gave_up, true))
        log_warn("CUPTI did not hand over its last records in time; they are missing");
    errno = saved;
}

static void end_quickly(void) {
    collector_end(END_QUICK_EXIT);
}

static bool make_rings(void) {
    size_t eighth_bytes = state.settings.buffer_bytes / 8;
    if (ring_pool_init(&state.host_pool, 4 * eighth_bytes, &state.flush_bell) &&
        ring_pool_init(&state.gpu_pool, 3 * eighth_bytes, &state.flush_bell) &&
        ring_pool_init(&state.window_pool, eighth_bytes, &state.flush_bell) &&
        ring_pool_init(&state.event_pool, 4 * eighth_bytes + LEAST_EVENT_BYTES, &state.step_bell))
        return true;
    log_warn("there is not enough memory for GPUSHIM_BUFFER; recording nothing");
    return false;
}

static bool start(void) {
    state.start_ns = clock_now_ns();
    identity_read(environ);
    cupti_library_prepare(environ);
    tensors_find_allocator();
    if (!driver_find() || !make_rings())
        return false;
    adapter_prepare();
    nvml_start();
    bool chosen = identity_is_chosen();
    uint64_t start_ns = windows_start(chosen, plans_start(chosen));
    program_windows_start(start_ns);
    if (!step_thread_start(start_ns) || !flush_start() || !control_start(stop_tracing) ||
        !watch_start()) {
        log_warn("no thread could be started; recording nothing");
        return false;
    }
    atexit(stop_tracing);
    at_quick_exit(end_quickly);
    return true;
}

// The other threads that start CUDA at the same moment must not get ahead of the collector.
static void wait_for_start(void) {
    uint64_t deadline_ns = clock_now_ns() + GATE_WAIT_NS;
    while (state_phase() == PHASE_STARTING && clock_now_ns() < deadline_ns)
        bell_sleep(100 * MICROSECOND);
}

void collector_ready(void) {
    if (collector_prepare())
        atomic_compare_exchange_strong(&state_current_phase, &(enum phase){PHASE_WAITING},
                                       PHASE_READY);
}

bool collector_start(void) {
    int saved = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (atomic_compare_exchange_strong(&state_current_phase, &(enum phase){PHASE_READY},
                                       PHASE_STARTING)) {
        bool started = start();
        atomic_store(&state_current_phase, started ? PHASE_RUNNING : PHASE_OFF);
        if (started)
            control_wait_for_first_round();
        else
            log_print_pending();
    } else {
        wait_for_start();
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved;
    return state_phase() == PHASE_RUNNING;
}

const char *collector_version(void) {
    return GPUSHIM_VERSION;
}

static void warn_of_losses(void) {
    uint64_t count = state.lost[LOSS_HOST_RING] + state.lost[LOSS_GPU_RING];
    if (count && !disk_has_failed())
        log_print(LOG_WARN,
                  "warning: %" PRIu64 " records came faster than they could be written, and are "
                  "lost; raise GPUSHIM_BUFFER, or use a faster disk",
                  count);
}

static void say_where(void) {
    static char path[TRACE_PATH_BYTES];
    trace_files_first_path(path, sizeof path);
    log_print(LOG_INFO, "wrote %s; next: gpushim report %s", path, state.settings.dir);
}

// Returns whether the trace is whole on disk.
static bool close_trace(enum end_reason reason) {
    bool closed = flush_end(reason, clock_now_ns() + DISK_WAIT_NS);
    if (!closed)
        log_warn("the disk that holds %s is not responding; the trace is left incomplete",
                 state.settings.dir);
    log_print_pending();
    return closed && !disk_has_failed();
}

void collector_end(enum end_reason reason) {
    static atomic_bool ending;
    if (!is_ours())
        return;
    // A second thread that ends the process must not cut the first one's work short. If it is a
    // signal handler on the first, the wait runs out.
    if (atomic_exchange(&ending, true)) {
        uint64_t deadline_ns = clock_now_ns() + DISK_WAIT_NS;
        while (state_phase() == PHASE_RUNNING && clock_now_ns() < deadline_ns)
            bell_sleep(MILLISECOND);
        return;
    }
    stop_tracing();
    watch_finish();
    bool whole = close_trace(control_is_ending_process() ? END_LAST_THREAD : reason);
    warn_of_losses();
    if (whole)
        say_where();
    state.off_cause = "the process is ending";
    atomic_store(&state_current_phase, PHASE_OFF);
}

bool collector_suspend(void) {
    if (!is_ours())
        return false;
    control_collect(clock_now_ns() + CONTROL_WAIT_NS);
    close_trace(END_EXEC);
    return true;
}

void collector_resume(void) {
    flush_resume();
}

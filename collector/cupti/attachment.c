#include "collector/cupti/attachment.h"

#include "collector/base/loader.h"
#include "collector/calls/calls.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/starts.h"
#include "collector/cupti/buffers.h"
#include "collector/cupti/graphs.h"
#include "collector/cupti/quiet.h"
#include "collector/cupti/records.h"
#include "collector/cupti/rival.h"
#include "collector/cupti/session.h"
#include "collector/cupti/stuck.h"
#include "collector/log.h"
#include "collector/windows/windows.h"

// Windows that follow each other closely share one attachment.
#define LINGER_NS (150 * MILLISECOND)
// Disabling CUPTI can spoil the end times of running kernels, so it waits for the window's.
#define DRAIN_LIMIT_NS (30 * SECOND)
#define DRAIN_POLL_NS (20 * MILLISECOND)
// Detaching can wait for a moment when it holds the job up little.
#define DETACH_HOLD_NS (10 * MILLISECOND)
// With graphs there is no later chance, and CUPTI records at full cost until the moment comes.
#define LEAVE_HOLD_NS (100 * MILLISECOND)
#define LEAVE_LIMIT_NS (2 * SECOND)
// Another profiler's last calls come close together.
#define RIVAL_REST_NS (100 * MILLISECOND)
// CUPTI 13.0 keeps 0.6 MB of GPU memory for good each time that it is detached.
enum { DETACH_LIMIT = 32 };

static enum { DETACHED, RECORDING, DRAINING, LEAVING, DORMANT, LENT, FAILED } stage;
static bool has_buffers; // CUPTI may be holding records of ours
static bool is_staying;  // dormant until the next window
static int detach_count;
static uint64_t next_flush_ns, drain_start_ns, leave_by_ns, drain_buffers, kernels_before;

static uint64_t fail(void) {
    if (atomic_load(&cupti.loaded))
        cupti_session_rest();
    stage = FAILED;
    windows_set_cover(COVER_NEVER);
    windows_set_costly(false);
    return NEVER;
}

static void enable(bool fresh) {
    windows_set_costly(true);
    is_staying = false;
    atomic_store(&calls_launch_seen, false);
    kernels_before = cupti_records_kernel_count();
    loader_enter();
    bool enabled = cupti_session_enable(fresh);
    loader_leave();
    if (!gate_is_tight())
        graphs_expose();
    if (enabled) {
        stage = RECORDING;
        has_buffers = true;
        gate_set_holds_futile(false);
        windows_set_cover(COVER_ON);
        log_print(LOG_DEBUG, "CUPTI is recording");
    } else {
        fail();
    }
    gate_open();
}

static uint64_t attach(void) {
    if (!quiet_is_provable() && contexts_any()) {
        log_warn("this driver cannot tell when the GPU is idle, so CUPTI can attach only as CUDA "
                 "starts; use a driver for CUDA 12.5 or later, or GPUSHIM_CAPTURE=profiler-api");
        return fail();
    }
    if (!atomic_load(&cupti.loaded)) {
        loader_enter();
        bool loaded = cupti_library_load();
        loader_leave();
        if (!loaded)
            return fail();
    }
    uint64_t retry_ns = 0;
    if (!quiet_try(QUIET_LONGEST_HOLD_NS, &retry_ns))
        return retry_ns;
    if (!rival_keep_out()) {
        gate_open();
        return 0;
    }
    rival_suspend();
    enable(true);
    return 0;
}

static uint64_t apart_from_nvml(uint64_t (*act)(void)) {
    if (!starts_try_enter())
        return clock_now_ns() + MILLISECOND;
    uint64_t next_ns = act();
    starts_leave();
    return next_ns;
}

// Switching an attached CUPTI needs no idle GPU, only a pause in the launches and no capture.
static bool pause_job(void) {
    if (!quiet_hold_structure()) {
        gate_open();
        return false;
    }
    gate_close(PASSAGE_ALL, clock_now_ns() + MILLISECOND);
    return true;
}

static uint64_t wake(uint64_t now_ns) {
    quiet_abandon();
    if (pause_job())
        enable(false);
    return now_ns + MILLISECOND;
}

static uint64_t begin_drain(uint64_t now_ns) {
    if (!cupti_session_flush(false))
        return fail();
    drain_buffers = cupti_buffers_lent();
    drain_start_ns = now_ns;
    stage = DRAINING;
    return now_ns;
}

static void check_for_silence(void) {
    if (atomic_load(&calls_launch_seen) && cupti_records_kernel_count() == kernels_before &&
        cupti_library_is_first_trouble())
        log_warn("kernels were launched, but CUPTI at %s (version %u) recorded none: it may be too "
                 "old for this GPU or driver, or another profiler may have taken it over",
                 cupti.path, cupti.version);
}

static bool may_detach(void) {
    return quiet_is_provable() && cupti_session_may_finalize() && detach_count < DETACH_LIMIT;
}

static uint64_t go_dormant(uint64_t now_ns) {
    quiet_abandon();
    if (!pause_job())
        return now_ns + MILLISECOND;
    if (windows_release_cupti(drain_start_ns)) {
        stage = DORMANT;
        if (!cupti_session_rest())
            fail();
    }
    gate_open();
    return now_ns;
}

static uint64_t drain(uint64_t now_ns) {
    cupti_session_flush(false);
    bool drained = cupti_buffers_are_back(drain_buffers);
    if (!drained && now_ns < drain_start_ns + DRAIN_LIMIT_NS)
        return now_ns + DRAIN_POLL_NS;
    if (!drained || !graphs_exist())
        return go_dormant(now_ns);
    stage = LEAVING;
    leave_by_ns = now_ns + LEAVE_LIMIT_NS;
    return now_ns;
}

// Where it cannot be detached, what little a dormant CUPTI costs is the job's usual state.
static uint64_t stay_dormant(void) {
    static bool has_told_of_graphs;
    quiet_abandon();
    gate_set_holds_futile(false);
    windows_set_costly(false);
    if (graphs_exist() && !state.embedded && !has_told_of_graphs) {
        log_note("CUPTI stays attached between windows, so any CUDA graphs replay more slowly "
                 "than they would without gpushim");
        has_told_of_graphs = true;
    }
    if (!is_staying) {
        if (cupti_buffers_are_all_back())
            check_for_silence();
        log_print(LOG_DEBUG, "CUPTI is disabled, and stays attached");
    }
    is_staying = true;
    return NEVER;
}

// Behind the gate, on an idle GPU.
static bool disable_and_finalize(void) {
    bool flushed = cupti_session_disable() && cupti_session_flush(true);
    if (!(graphs_exist() ? gate_seal() : gate_is_tight()))
        graphs_expose();
    return flushed && (!cupti_session_may_finalize() || cupti_session_finalize());
}

static uint64_t detach_now(void) {
    stage = DORMANT;
    bool went_well = disable_and_finalize();
    gate_open();
    if (went_well && cupti_session_is_attached())
        return 0;
    has_buffers = false;
    check_for_silence();
    if (!went_well)
        return fail();
    stage = DETACHED;
    rival_let_in();
    windows_set_costly(false);
    log_print(LOG_DEBUG, "CUPTI is detached");
    if (++detach_count == DETACH_LIMIT)
        log_note("from here on CUPTI stays attached between windows, because detaching it again "
                 "and again would use up GPU memory");
    return 0;
}

static uint64_t detach(void) {
    if (!may_detach())
        return stay_dormant();
    uint64_t retry_ns = NEVER;
    if (quiet_try(DETACH_HOLD_NS, &retry_ns))
        return detach_now();
    if (clock_now_ns() > drain_start_ns + SECOND)
        windows_set_costly(false);
    return clock_earlier(retry_ns, clock_now_ns() + SECOND);
}

// A job with graphs must not run between the disabling and the finalizing.
static uint64_t leave(void) {
    uint64_t now_ns = clock_now_ns(), retry_ns = NEVER;
    if (!may_detach() || now_ns >= leave_by_ns)
        return go_dormant(now_ns);
    if (!quiet_try(LEAVE_HOLD_NS, &retry_ns))
        return clock_earlier(retry_ns, leave_by_ns);
    if (windows_release_cupti(drain_start_ns))
        return detach_now();
    gate_open();
    return 0;
}

// Embedded, we see no capture between windows, and a mark would spoil it.
static bool wait_for_quiet(void) {
    uint64_t deadline_ns = clock_now_ns() + QUIET_LONGEST_HOLD_NS, retry_ns;
    quiet_abandon();
    while (!state.embedded && quiet_is_provable() && clock_now_ns() < deadline_ns) {
        if (quiet_try(deadline_ns - clock_now_ns(), &retry_ns))
            return true;
        bell_sleep(MILLISECOND);
    }
    quiet_abandon();
    return false;
}

// The other profiler's call waits for this. It finds CUPTI as it would without us if the GPU goes
// idle in time and graphs allow it, and otherwise attached, with nothing enabled.
static void hand_over(void) {
    if (stage != DETACHED) {
        if (wait_for_quiet()) {
            disable_and_finalize();
        } else {
            gate_close(PASSAGE_ALL, clock_now_ns() + MILLISECOND);
            cupti_session_rest();
            cupti_session_flush(true);
        }
        rival_restore(!cupti_session_is_attached());
        log_print(LOG_DEBUG, "CUPTI is handed over");
    } else {
        quiet_abandon();
        // Its own call would have waited for the GPU too, so this goes ahead either way.
        if (rival_is_suspended()) {
            wait_for_quiet();
            rival_restore(true);
        }
    }
    has_buffers = false;
    stage = LENT;
    windows_set_cover(COVER_LENT);
    windows_set_costly(false);
    rival_let_in();
    gate_open();
}

// The gap lasts until CUPTI records for us again, or until nothing needs it to.
static uint64_t take_back(uint64_t now_ns, bool wanted) {
    if (cupti.injected)
        return NEVER;
    if (rival_is_active())
        return now_ns + RIVAL_REST_NS;
    if (!wanted && windows_release_cupti(now_ns)) {
        stage = DETACHED;
        return now_ns;
    }
    uint64_t rested_ns = rival_last_call_ns() + RIVAL_REST_NS;
    return now_ns < rested_ns ? rested_ns : apart_from_nvml(attach);
}

static uint64_t advance(uint64_t now_ns) {
    static bool started;
    uint64_t wanted_ns = windows_last_wanted_ns();
    bool wanted = wanted_ns == NEVER;
    // Under such a driver there is no later chance.
    if (!started && !quiet_is_provable() && windows_are_planned())
        wanted = true;
    started = true;
    if (stage != LENT && stage != FAILED && (cupti.injected || rival_is_active()))
        hand_over();
    switch (stage) {
    case LENT:
        return take_back(now_ns, wanted);
    case DETACHED:
        return wanted ? apart_from_nvml(attach) : quiet_rest();
    case RECORDING:
        if (wanted)
            return now_ns + LINGER_NS / 2;
        return now_ns < wanted_ns + LINGER_NS ? wanted_ns + LINGER_NS : begin_drain(now_ns);
    case DRAINING:
    case LEAVING:
        if (wanted_ns <= drain_start_ns)
            return stage == DRAINING ? drain(now_ns) : apart_from_nvml(leave);
        quiet_abandon();
        stage = RECORDING;
        return now_ns;
    case DORMANT:
        return wanted ? wake(now_ns) : apart_from_nvml(detach);
    default:
        return NEVER;
    }
}

uint64_t attachment_tick(void) {
    uint64_t now_ns = clock_now_ns(), next_ns = advance(now_ns);
    bool records = stage == RECORDING || stage == DRAINING || stage == LEAVING;
    if (!records)
        stuck_end_search();
    bool is_spent = is_staying && cupti_buffers_are_all_back();
    if (!has_buffers || stage == FAILED || is_spent)
        return next_ns;
    // A record needs up to two flushes, each of which costs the job half a millisecond.
    if (now_ns >= next_flush_ns) {
        if (!cupti_buffers_are_all_back() && !cupti_session_flush(false))
            return fail();
        atomic_store(&state.commit_wanted, true);
        bell_ring(&state.flush_bell);
        next_flush_ns = clock_add(clock_now_ns(), state.settings.flush_ns / 8 * 3);
    }
    if (records)
        next_ns = clock_earlier(next_ns, stuck_free_buffers());
    return clock_earlier(next_ns, next_flush_ns);
}

bool attachment_is_recording(void) {
    return stage == RECORDING;
}

bool attachment_flush(void) {
    if (!has_buffers || stage == FAILED)
        return false;
    cupti_session_flush(false);
    return true;
}

uint64_t attachment_mark(void) {
    attachment_flush();
    return cupti_buffers_lent();
}

bool attachment_has_reached(uint64_t mark) {
    return !has_buffers || stage == FAILED || cupti_buffers_are_back(mark);
}

static bool collect(uint64_t deadline_ns) {
    uint64_t buffers = cupti_buffers_lent();
    while (cupti_session_flush(false)) {
        if (cupti_buffers_are_back(buffers))
            return true;
        if (clock_now_ns() >= deadline_ns)
            break;
        bell_sleep(2 * MILLISECOND);
    }
    return false;
}

void attachment_collect(uint64_t deadline_ns) {
    if (has_buffers && !collect(deadline_ns))
        windows_mark_undrained();
}

// CUPTI stays enabled: the process is ending, and switching it could only wait for other threads.
bool attachment_finish(uint64_t deadline_ns) {
    if (!has_buffers)
        return true;
    bool whole = collect(deadline_ns);
    if (!whole) {
        cupti_session_flush(true);
        whole =
            stage == DORMANT || (stage == LEAVING && windows_last_wanted_ns() <= drain_start_ns);
    }
    if (!whole)
        windows_mark_undrained();
    check_for_silence();
    has_buffers = false;
    return whole;
}

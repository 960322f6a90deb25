#include "collector/windows.h"

#include <pthread.h>

#include "collector/gate.h"
#include "collector/log.h"
#include "collector/schedule.h"

enum cover { COVER_NOT_YET, COVER_ON, COVER_NEVER };

struct window_flags window_flags;

// Guards what follows, and makes its holder the producer of the window ring. It is held across no
// CUDA, CUPTI or file call, and the flush thread never takes it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct schedule schedule;
static bool running, wanted, warned_late;
static enum cover cover;
static struct record_window window; // the open one, or the last
static uint32_t window_count;
static uint64_t unwanted_ns, step_start_ns, traced_since_ns;

// These may change before the lock can be used: it would not survive a fork.
static atomic_int range_depth;
static atomic_bool missed_work;

// A thread that is stopped while it holds the lock must not stop the others for good.
static bool take_lock(void) {
    static atomic_bool stuck;
    if (pthread_mutex_trylock(&lock) == 0) {
        atomic_store_explicit(&stuck, false, memory_order_relaxed);
        return true;
    }
    struct timespec until = clock_timespec(clock_read_ns(CLOCK_REALTIME) + GATE_WAIT_NS);
    if (!atomic_load(&stuck) && pthread_mutex_timedlock(&lock, &until) == 0)
        return true;
    atomic_store(&stuck, true);
    state_lose(LOSS_NO_RING, 1);
    return false;
}

static void write_window(void) {
    struct record_window *record =
        ring_reserve(&state.window_ring, &state.window_pool, RECORD_WINDOW, sizeof *record);
    if (!record) {
        state_lose(LOSS_HOST_RING, 1);
        return;
    }
    *record = window;
    ring_commit(&state.window_ring);
}

static void note_missed_work(void) {
    if (!atomic_exchange(&missed_work, false) || cover == COVER_NEVER || !window_count)
        return;
    window.flags |= WINDOW_LATE;
    write_window();
    if (!warned_late)
        log_warn("window %u lacks some GPU records: CUPTI can attach only while the GPU is idle "
                 "and no graph is being captured, and the job was not kept waiting for that",
                 window.number);
    warned_late = true;
}

static void set_cover(enum cover new_cover) {
    cover = new_cover;
    atomic_store(&window_flags.uncovered, false);
    gate_release_for_window();
}

// Raises the flags before the edge's time is read, so that no call that starts after it is missed.
static void begin_tracing(bool exactly) {
    if (cover == COVER_NOT_YET) {
        if (exactly)
            gate_hold_for_window();
        atomic_store(&window_flags.uncovered, true);
    }
    atomic_store(&window_flags.open, true);
}

static void end_tracing(uint64_t edge_ns) {
    atomic_store(&window_flags.last_end_ns, edge_ns);
    atomic_store(&window_flags.open, false);
    set_cover(cover);
}

// Returns the time of the edge, whether or not a window opened or closed at it.
static uint64_t change_cause(enum window_cause cause, bool exactly) {
    bool was_open = atomic_load(&window_flags.open);
    if (cause == (was_open ? window.cause : WINDOW_NONE))
        return clock_now_ns();
    note_missed_work();
    if (!was_open)
        begin_tracing(exactly);
    uint64_t edge_ns = clock_now_ns();
    if (was_open) {
        window.end_ns = edge_ns;
        write_window();
    } else {
        traced_since_ns = edge_ns;
    }
    if (cause == WINDOW_NONE) {
        end_tracing(edge_ns);
        return edge_ns;
    }
    window = (struct record_window){.start_ns = edge_ns,
                                    .number = window_count++,
                                    .cause = (uint8_t)cause,
                                    .flags = cover == COVER_NEVER ? WINDOW_NO_GPU : 0};
    write_window();
    return edge_ns;
}

// An edge that the job causes is `exactly` placed: its next launch waits for CUPTI if need be.
static uint64_t reconsider(bool exactly) {
    schedule.in_range = atomic_load(&range_depth) > 0;
    schedule.elapsed_ns = clock_now_ns() - state.start_ns;
    enum window_cause cause = running ? schedule_cause(&schedule) : WINDOW_NONE;
    uint64_t edge_ns = change_cause(cause, exactly);
    bool was_wanted = wanted;
    wanted = cause != WINDOW_NONE || (running && schedule_opens_soon(&schedule));
    if (was_wanted && !wanted)
        unwanted_ns = edge_ns;
    // While CUPTI is on, the control thread comes by often enough unasked.
    if (cover == COVER_NOT_YET && wanted && (!was_wanted || cause != WINDOW_NONE))
        bell_ring(&state.control_bell);
    return edge_ns;
}

void windows_start(bool chosen) {
    if (!take_lock())
        return;
    schedule.settings = &state.settings;
    running = chosen;
    cover = state_records(RECORDS_GPU) ? COVER_NOT_YET : COVER_NEVER;
    step_start_ns = reconsider(true);
    pthread_mutex_unlock(&lock);
}

bool windows_are_planned(void) {
    if (!take_lock())
        return false;
    bool planned = running && schedule_has_windows(&state.settings);
    pthread_mutex_unlock(&lock);
    return planned;
}

void windows_profiler(bool started) {
    if (!take_lock())
        return;
    schedule.profiling = started;
    schedule.paused = true;
    reconsider(true);
    pthread_mutex_unlock(&lock);
}

void windows_range(bool entered) {
    atomic_fetch_add(&range_depth, entered ? 1 : -1);
    if (state_phase() != PHASE_RUNNING || !take_lock())
        return;
    reconsider(true);
    pthread_mutex_unlock(&lock);
}

void windows_missed_work(void) {
    if (!atomic_load(&missed_work))
        atomic_store(&missed_work, true);
}

bool windows_end_step(struct record_step *step) {
    if (!take_lock())
        return false;
    bool traced = atomic_load(&window_flags.open) && traced_since_ns <= step_start_ns;
    step->flags = traced ? STEP_TRACED : 0;
    step->number = schedule.step++;
    step->start_ns = step_start_ns;
    schedule.last_step_ns = clock_now_ns() - step_start_ns;
    step_start_ns = reconsider(true);
    step->duration_ns = step_start_ns - step->start_ns;
    pthread_mutex_unlock(&lock);
    return true;
}

uint64_t windows_tick(void) {
    if (!take_lock())
        return clock_now_ns() + SECOND;
    reconsider(false);
    note_missed_work();
    uint64_t next_ns = running ? clock_add(state.start_ns, schedule_next_ns(&schedule)) : NEVER;
    pthread_mutex_unlock(&lock);
    return next_ns;
}

uint64_t windows_last_wanted_ns(void) {
    if (!take_lock())
        return 0;
    uint64_t time_ns = wanted ? NEVER : unwanted_ns;
    pthread_mutex_unlock(&lock);
    return time_ns;
}

void windows_cupti_on(void) {
    if (!take_lock())
        return;
    set_cover(COVER_ON);
    pthread_mutex_unlock(&lock);
}

void windows_cupti_failed(void) {
    if (!take_lock())
        return;
    if (atomic_load(&window_flags.open) && !(window.flags & WINDOW_NO_GPU)) {
        window.flags |= cover == COVER_ON ? WINDOW_UNDRAINED : WINDOW_NO_GPU;
        write_window();
    }
    set_cover(COVER_NEVER);
    pthread_mutex_unlock(&lock);
}

bool windows_cupti_off(uint64_t time_ns) {
    if (!take_lock())
        return false;
    bool free_to_go = !wanted && unwanted_ns <= time_ns;
    if (free_to_go)
        set_cover(COVER_NOT_YET);
    pthread_mutex_unlock(&lock);
    return free_to_go;
}

void windows_finish(void) {
    if (!take_lock())
        return;
    running = false;
    reconsider(false);
    pthread_mutex_unlock(&lock);
}

void windows_mark_undrained(void) {
    if (!take_lock())
        return;
    window.flags |= WINDOW_UNDRAINED;
    if (window_count)
        write_window();
    pthread_mutex_unlock(&lock);
}

#include "collector/windows/windows.h"

#include "collector/base/patient_lock.h"
#include "collector/calls/gate.h"
#include "collector/log.h"
#include "collector/torch/adapter.h"
#include "collector/windows/periods.h"
#include "collector/windows/schedule.h"
#include "collector/windows/window_log.h"

HOT_FLAG struct window_flags window_flags;
atomic_uint windows_in_demand;

// Guards what follows. Taken after the plans' lock and before the window log's.
static struct patient_lock lock;
static struct schedule schedule;
static atomic_bool chosen;
static bool running, wanted, window_is_open, in_program_window;
static unsigned for_plans, for_program;
static _Atomic(enum cover) cover;
static enum window_cause stopped_cause;
static struct record_window window; // the open one, or the last
static uint64_t unwanted_ns, gap_start_ns, uncovered_since_ns;
static struct periods traced, in_window, missed, lent, costly, without_gpu;

// These may change before the lock can be used: it would not survive a fork.
static atomic_int range_depth;
static _Atomic uint64_t missed_until_ns;

// Under GPUSHIM_DRIVE the outside profiler stands in for CUPTI, and keeps the GPU's records.
static uint8_t cover_flags(unsigned what) {
    if (!(what & RECORDS_GPU) || cover == COVER_NEVER || state.settings.drive)
        return WINDOW_NO_GPU;
    return cover == COVER_LENT ? WINDOW_YIELDED : 0;
}

static void flag_open_window(uint8_t flags) {
    if (!window_is_open || (window.flags & flags) == flags)
        return;
    window.flags |= flags;
    window_log_write(&window);
}

static void note_missed_work(void) {
    static bool warned;
    uint64_t until_ns = atomic_exchange(&missed_until_ns, 0);
    if (until_ns <= uncovered_since_ns || cover == COVER_NEVER || state.settings.drive)
        return;
    periods_set(&missed, true, uncovered_since_ns);
    periods_set(&missed, false, until_ns);
    if (!window_is_open || until_ns <= window.start_ns || window.flags & WINDOW_NO_GPU)
        return;
    flag_open_window(WINDOW_LATE);
    if (!warned)
        log_warn("window %u lacks some GPU records: CUPTI can attach only while the GPU is idle "
                 "and no graph is being captured, and the job waits no more than 2 s for that",
                 window.number);
    warned = true;
}

static void set_uncovered(bool uncovered) {
    if (uncovered && !atomic_load(&window_flags.uncovered))
        uncovered_since_ns = clock_now_ns();
    atomic_store(&window_flags.uncovered, uncovered);
    if (!uncovered)
        gate_release_for_window();
}

static void move_window(enum window_cause cause, uint64_t edge_ns) {
    if (cause == (window_is_open ? window.cause : WINDOW_NONE))
        return;
    if (window_is_open) {
        window.end_ns = edge_ns;
        window_log_finish(&window);
    }
    window_is_open = cause != WINDOW_NONE;
    periods_set(&in_window, window_is_open || in_program_window, edge_ns);
    if (!window_is_open)
        return;
    window = (struct record_window){.start_ns = edge_ns,
                                    .number = window_log_next_number(),
                                    .cause = (uint8_t)cause,
                                    .flags = cover_flags(state.settings.record)};
    window_log_write(&window);
}

static enum window_cause current_cause(void) {
    schedule.in_range = atomic_load(&range_depth) > 0;
    schedule.elapsed_ns = clock_now_ns() - state.start_ns;
    enum window_cause cause = running && chosen ? schedule_cause(&schedule) : WINDOW_NONE;
    if (cause == stopped_cause)
        return WINDOW_NONE;
    stopped_cause = WINDOW_NONE;
    return cause;
}

static void set_wanted(unsigned what, uint64_t edge_ns) {
    bool was_wanted = wanted;
    wanted = what & RECORDS_GPU || (running && chosen && state_records(RECORDS_GPU) &&
                                    !state.settings.drive && schedule_opens_soon(&schedule));
    if (was_wanted && !wanted)
        unwanted_ns = edge_ns;
    // While CUPTI is on, the control thread comes by often enough unasked.
    if (wanted != was_wanted && (cover != COVER_ON || state.settings.drive))
        bell_ring(&state.control_bell);
}

// Flags rise before the edge's time is read and fall after it, so that no call inside is missed.
// An edge that the job causes is `exactly` placed: its next launch waits for CUPTI if need be.
static uint64_t reconsider(bool exactly) {
    enum window_cause cause = current_cause();
    unsigned before = atomic_load(&window_flags.tracing);
    unsigned what =
        (running ? for_plans | for_program : 0) | (cause ? state.settings.record | TRACING_ON : 0);
    bool uncovered = what & RECORDS_GPU && cover == COVER_NOT_YET;
    note_missed_work();
    if (uncovered && exactly) {
        gate_hold_for_window();
        bell_ring(&state.control_bell);
    }
    set_uncovered(uncovered);
    atomic_store(&window_flags.tracing, before | what);
    uint64_t edge_ns = clock_now_ns();
    if (before & ~what) {
        atomic_store(&window_flags.last_tracing, before);
        atomic_store(&window_flags.last_end_ns, edge_ns);
        atomic_store(&window_flags.tracing, what);
    }
    windows_in_demand = what || for_program || (!running && schedule.profiling);
    adapter_follow(what);
    if (what & ~before & RECORDS_MEMORY)
        bell_ring(&state.step_bell);
    move_window(cause, edge_ns);
    periods_set(&traced, what != 0, edge_ns);
    periods_set(&without_gpu, what && cover_flags(what) == WINDOW_NO_GPU, edge_ns);
    set_wanted(what, edge_ns);
    return edge_ns;
}

uint64_t windows_start(bool is_chosen, unsigned planned) {
    uint64_t start_ns = state.start_ns;
    WHILE_HOLDING (&lock) {
        schedule.settings = &state.settings;
        running = true;
        chosen = is_chosen;
        for_plans = planned;
        start_ns = reconsider(true);
    }
    return start_ns;
}

void windows_choose(bool is_chosen) {
    WHILE_HOLDING (&lock) {
        chosen = is_chosen;
        reconsider(false);
    }
    bell_ring(&state.control_bell);
}

bool windows_are_planned(void) {
    return chosen && state_records(RECORDS_GPU) && schedule_has_windows(&state.settings);
}

void windows_profiler(bool started) {
    WHILE_HOLDING (&lock) {
        bool opens = started && !schedule.profiling;
        schedule.profiling = started;
        schedule.paused = true;
        reconsider(opens);
    }
}

void windows_range(bool entered) {
    bool opens = atomic_fetch_add(&range_depth, entered ? 1 : -1) == 0;
    if (state_phase() != PHASE_RUNNING)
        return;
    WHILE_HOLDING (&lock)
        reconsider(opens);
}

void windows_missed_work(uint64_t time_ns) {
    atomic_store(&missed_until_ns, time_ns);
}

void windows_trace_for_plans(unsigned what, bool exactly) {
    WHILE_HOLDING (&lock) {
        if (exactly || what != for_plans) {
            for_plans = exactly ? for_plans | what : what;
            reconsider(exactly);
        }
    }
}

void windows_trace_for_program(unsigned what) {
    WHILE_HOLDING (&lock) {
        bool grows = what & ~for_program;
        for_program = what;
        reconsider(grows);
    }
}

void windows_set_in_program_window(bool inside, uint64_t edge_ns) {
    WHILE_HOLDING (&lock) {
        in_program_window = inside;
        periods_set(&in_window, window_is_open || inside, edge_ns);
    }
}

struct coverage windows_coverage(uint64_t start_ns, uint64_t end_ns) {
    struct coverage coverage = {.flags = WINDOW_LATE, .slowed = true};
    WHILE_HOLDING (&lock) {
        note_missed_work();
        bool late =
            !periods_cover(&traced, start_ns, end_ns) || periods_touch(&missed, start_ns, end_ns);
        coverage.flags =
            (uint8_t)((late ? WINDOW_LATE : 0) |
                      (periods_touch(&lent, start_ns, end_ns) ? WINDOW_YIELDED : 0) |
                      (periods_touch(&without_gpu, start_ns, end_ns) ? WINDOW_NO_GPU : 0));
        coverage.in_window = periods_cover(&in_window, start_ns, end_ns);
        coverage.slowed =
            periods_touch(&traced, start_ns, end_ns) || periods_touch(&costly, start_ns, end_ns);
    }
    return coverage;
}

bool windows_are_ready(void) {
    return windows_are_tracing(TRACING_ON) && !atomic_load(&window_flags.uncovered) &&
           adapter_is_ready();
}

bool windows_has_open(void) {
    bool open = false;
    WHILE_HOLDING (&lock)
        open = window_is_open || in_program_window;
    return open;
}

bool windows_are_paused(void) {
    bool paused = false;
    WHILE_HOLDING (&lock)
        paused = schedule.paused;
    return paused;
}

bool windows_stop(void) {
    bool was_open = false;
    WHILE_HOLDING (&lock) {
        was_open = window_is_open;
        if (was_open) {
            window.flags |= WINDOW_STOPPED;
            stopped_cause = window.cause;
            reconsider(false);
        }
    }
    return was_open;
}

uint64_t windows_tick(void) {
    uint64_t next_ns = clock_now_ns() + SECOND;
    WHILE_HOLDING (&lock) {
        reconsider(false);
        next_ns = running ? clock_add(state.start_ns, schedule_next_ns(&schedule)) : NEVER;
    }
    return next_ns;
}

uint64_t windows_last_wanted_ns(void) {
    uint64_t time_ns = 0;
    WHILE_HOLDING (&lock)
        time_ns = wanted ? NEVER : unwanted_ns;
    return time_ns;
}

static void set_cover(enum cover new_cover) {
    uint64_t now_ns = clock_now_ns();
    if ((new_cover == COVER_LENT) != (cover == COVER_LENT)) {
        if (new_cover == COVER_LENT)
            gap_start_ns = now_ns;
        window_log_write_gap((struct record_gap){gap_start_ns, cover == COVER_LENT ? now_ns : 0});
        periods_set(&lent, new_cover == COVER_LENT, now_ns);
    }
    bool broke_off = cover == COVER_ON && new_cover == COVER_NEVER;
    cover = new_cover;
    if (!(window.flags & WINDOW_NO_GPU))
        flag_open_window(broke_off ? WINDOW_UNDRAINED : cover_flags(RECORDS_GPU));
    reconsider(false);
}

enum cover windows_cover(void) {
    return cover;
}

void windows_set_cover(enum cover new_cover) {
    WHILE_HOLDING (&lock) {
        if (new_cover != cover)
            set_cover(new_cover);
    }
}

bool windows_release_cupti(uint64_t time_ns) {
    bool free_to_go = false;
    WHILE_HOLDING (&lock) {
        free_to_go = !wanted && unwanted_ns <= time_ns;
        if (free_to_go)
            set_cover(COVER_NOT_YET);
    }
    return free_to_go;
}

void windows_set_costly(bool is_costly) {
    WHILE_HOLDING (&lock)
        periods_set(&costly, is_costly, clock_now_ns());
}

void windows_finish(void) {
    WHILE_HOLDING (&lock) {
        running = false;
        reconsider(false);
    }
}

void windows_mark_undrained(void) {
    WHILE_HOLDING (&lock) {
        window.flags |= WINDOW_UNDRAINED;
        if (window.start_ns)
            window_log_write(&window);
    }
}

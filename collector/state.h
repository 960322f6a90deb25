// What every part of the collector shares: the settings, the phase of the process, the ring pools
// and the counts of what was lost. Any thread may read; collector.c alone moves the phase.
#ifndef GPUSHIM_COLLECTOR_STATE_H
#define GPUSHIM_COLLECTOR_STATE_H

#include "collector/base/ring.h"
#include "trace/common/settings.h"
#include "trace/format/schema.h"

enum phase {
    PHASE_UNPREPARED,
    PHASE_WAITING, // settings are read; no thread, no file
    PHASE_READY,   // the same, after cuInit: launchers get this far just to count the devices
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_OFF, // hooks only call through: switched off, failed, ended, or a child of fork
};

struct state {
    struct settings settings; // constant from PHASE_WAITING on
    bool embedded;     // loaded with dlopen, so that only windows are seen; set before the start
    atomic_bool blind; // embedded, and no window follows memory, so the totals are out of date
    const char *off_cause; // why it is PHASE_OFF, unless a warning has said so
    uint64_t start_ns;     // constant from PHASE_RUNNING on
    // Separate pools, so that a burst of GPU records cannot crowd out host records, nor either of
    // them the window edges that give both their meaning.
    struct ring_pool host_pool, gpu_pool, window_pool, event_pool;
    struct ring gpu_ring, window_ring, step_ring; // the step thread's has pages of the host pool
    struct bell flush_bell, control_bell, step_bell;
    atomic_bool commit_wanted; // CUPTI has just been flushed
    _Atomic uint64_t lost[LOSS_CAUSE_LIMIT];
};

extern struct state state __attribute__((visibility("hidden")));
extern _Atomic(enum phase) state_current_phase __attribute__((visibility("hidden")));
extern unsigned state_recorded __attribute__((visibility("hidden"))); // repeats settings.record

// Acquire: whoever sees a phase sees what was set up before it.
static inline enum phase state_phase(void) {
    return atomic_load_explicit(&state_current_phase, memory_order_acquire);
}

// Running, or ready to.
static inline bool state_is_alive(void) {
    enum phase phase = state_phase();
    return phase != PHASE_UNPREPARED && phase != PHASE_OFF;
}

static inline bool state_records(unsigned what) {
    return (state_recorded & what) != 0;
}

static inline void state_lose(enum loss_cause cause, uint64_t count) {
    atomic_fetch_add_explicit(&state.lost[cause], count, memory_order_relaxed);
}

// Room in a ring of host records, as from ring_reserve. A refusal is counted as a loss.
static inline void *state_reserve(struct ring *ring, struct ring_pool *pool, enum record_kind kind,
                                  size_t size_bytes) {
    void *room = ring_reserve(ring, pool, kind, size_bytes);
    if (!room)
        state_lose(LOSS_HOST_RING, 1);
    return room;
}

#endif

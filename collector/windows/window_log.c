#include "collector/windows/window_log.h"

#include <string.h>

#include "collector/base/patient_lock.h"
#include "collector/state.h"

enum { UNSAVED_LIMIT = 256 };

// Makes its holder the producer of the window ring. Taken last of all locks, and never by the
// flush thread.
static struct patient_lock lock;
static struct kept_window unsaved[UNSAVED_LIMIT];
static _Atomic uint64_t finished_count;
static uint64_t saved_count;

struct kept_window window_log_keep(const struct record_window *window) {
    struct kept_window kept = {.record = *window};
    if (window->label.size)
        memcpy(kept.label, window->label.data, window->label.size);
    kept.record.label.data = NULL;
    return kept;
}

struct record_window window_log_view(const struct kept_window *kept) {
    struct record_window window = kept->record;
    window.label.data = kept->label;
    return window;
}

uint32_t window_log_next_number(void) {
    static _Atomic uint32_t count;
    return atomic_fetch_add(&count, 1);
}

static void *reserve(enum record_kind kind, size_t size_bytes) {
    return state_reserve(&state.window_ring, &state.window_pool, kind, size_bytes);
}

static void push(const struct record_window *window) {
    struct record_window *record = reserve(RECORD_WINDOW, sizeof *record + window->label.size);
    if (!record)
        return;
    *record = *window;
    record->label.data = (const char *)(record + 1);
    if (window->label.size)
        memcpy(record + 1, window->label.data, window->label.size);
    ring_commit(&state.window_ring);
}

void window_log_write(const struct record_window *window) {
    WHILE_HOLDING (&lock)
        push(window);
}

void window_log_write_gap(struct record_gap gap) {
    WHILE_HOLDING (&lock) {
        struct record_gap *record = reserve(RECORD_GAP, sizeof *record);
        if (record) {
            *record = gap;
            ring_commit(&state.window_ring);
        }
    }
}

// Windows that finish faster than the GPU reports them go unannounced, but a request's never do.
static bool is_awaited(const struct record_window *window) {
    uint64_t waiting = finished_count - saved_count;
    if (window->flags & WINDOW_LAST)
        return waiting < UNSAVED_LIMIT;
    return waiting < UNSAVED_LIMIT / 2 &&
           (window->request || state.settings.then[0] || state.settings.exports);
}

void window_log_finish(const struct record_window *window) {
    WHILE_HOLDING (&lock) {
        push(window);
        if (is_awaited(window)) {
            unsaved[finished_count % UNSAVED_LIMIT] = window_log_keep(window);
            finished_count++;
            bell_ring(&state.control_bell);
        }
    }
}

uint64_t window_log_finished(void) {
    return finished_count;
}

void window_log_save(uint64_t finished, uint8_t flags) {
    WHILE_HOLDING (&lock) {
        for (; saved_count < finished; saved_count++) {
            struct record_window window = window_log_view(&unsaved[saved_count % UNSAVED_LIMIT]);
            window.flags |= flags | WINDOW_SAVED;
            push(&window);
        }
    }
    bell_ring(&state.flush_bell);
}

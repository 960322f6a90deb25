// Writes windows and gaps to the trace, and follows a finished window until its records are safe.
// Any thread.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_WINDOW_LOG_H
#define GPUSHIM_COLLECTOR_WINDOWS_WINDOW_LOG_H

#include "trace/common/settings.h"
#include "trace/format/schema.h"

// A window that owns its label, so that it can be copied and kept.
struct kept_window {
    struct record_window record; // its `label` has only the size
    char label[SETTING_WORD_BYTES];
};

struct kept_window window_log_keep(const struct record_window *window);
// Valid while `kept` stays where it is.
struct record_window window_log_view(const struct kept_window *kept);

uint32_t window_log_next_number(void);

void window_log_write(const struct record_window *window);
void window_log_write_gap(struct record_gap gap);

// Writes a window for the last time, unless someone waits for it to be saved.
void window_log_finish(const struct record_window *window);

// The control thread counts the windows that have finished so far, collects their GPU work, and
// then has them written with WINDOW_SAVED and any more `flags`.
uint64_t window_log_finished(void);
void window_log_save(uint64_t finished, uint8_t flags);

#endif

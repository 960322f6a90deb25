// Messages for the user. They are kept, for the trace and for standard error, and printed later
// by a thread that has the job's descriptors. Any thread may add one.
#ifndef GPUSHIM_COLLECTOR_LOG_H
#define GPUSHIM_COLLECTOR_LOG_H

#include "trace/common/settings.h"
#include "trace/format/schema.h"

// Notes which file standard error is. Nothing is ever printed to another.
void log_prepare(void);

__attribute__((format(printf, 1, 2))) void log_warn(const char *format, ...);
// For the trace; printed only at level debug.
__attribute__((format(printf, 1, 2))) void log_note(const char *format, ...);

// The message of this number, from 0, if there is one yet.
bool log_notice(size_t number, struct record_notice *notice);

// The text of the latest warning, which is never freed.
const char *log_last_warning(void);

// These write to standard error, so threads with private descriptors must not call them. They
// never block on it, raise no signal, and are no cancellation point.
void log_print_pending(void);
__attribute__((format(printf, 2, 3))) void log_print(enum log_level level, const char *format, ...);

#endif

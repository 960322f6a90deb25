// Messages on standard error, and the end of the command after an error that it can't get past.
// Messages may quote users' text: it is made safe for a terminal. Any thread.
#ifndef GPUSHIM_MODEL_FAILURE_H
#define GPUSHIM_MODEL_FAILURE_H

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

enum { STATUS_DONE = 0, STATUS_GATE_FAILED = 1, STATUS_UNUSABLE = 2 };

PRINTF_LIKE(1) void warning(const char *format, ...);

// Exits with STATUS_UNUSABLE.
PRINTF_LIKE(1) _Noreturn void fail(const char *format, ...);
_Noreturn void fail_without_memory(void);

// Names the one function that a failure runs before it exits.
void fail_runs(void (*clean_up)(void));

#endif

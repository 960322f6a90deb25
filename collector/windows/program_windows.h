// Windows that the program opens and closes, and waits for. The job's threads, while the collector
// is alive.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_PROGRAM_WINDOWS_H
#define GPUSHIM_COLLECTOR_WINDOWS_PROGRAM_WINDOWS_H

#include "trace/format/schema.h"

#define PROGRAM_WINDOWS_IN_CAPTURE "CUPTI cannot be attached while a graph is being captured"

enum verdict_kind { VERDICT_OK, VERDICT_FAILED, VERDICT_BUSY, VERDICT_INCOMPLETE, VERDICT_NO_CUDA };
struct verdict {
    enum verdict_kind kind;
    const char *why; // never freed
};

// `label` fits in SETTING_WORD_BYTES, and `record` is of RECORDS_*. `prepare`, unless NULL, runs
// once tracing is on, just before the window begins. Those of one cause nest.
struct verdict program_windows_open(const char *label, unsigned record, enum window_cause cause,
                                    void (*prepare)(void));
// The latest with this label; with NULL, the caller's latest, or else any thread's.
struct verdict program_windows_close(const char *label, enum window_cause cause);

// As CUDA starts: begins those that were opened before.
void program_windows_start(uint64_t start_ns);

#endif

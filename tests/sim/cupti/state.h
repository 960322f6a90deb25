// What the parts of the simulated CUPTI share. Any thread.
// Lock order: control, then delivery, then a lane, then the queue.
#ifndef GPUSHIM_SIM_CUPTI_STATE_H
#define GPUSHIM_SIM_CUPTI_STATE_H

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/sim/tool.h"

struct faults {
    uint64_t zero_every, reverse_every, drop_every, backlog_limit, stuck_buffer;
    uint32_t version, first_id;
    int64_t skew_ns;
    bool silent;
    const char *failing;
    uint64_t failing_after;
};

extern struct faults faults;
extern _Atomic uint32_t current_attachment; // 0 while detached
extern _Atomic uint64_t enabled_kinds;      // a bit for each CUpti_ActivityKind
extern atomic_bool zeros_promised;
extern _Atomic size_t dropped_records;

// clock.c
struct clock_line {
    uint64_t origin_ns, origin; // one moment, on CLOCK_MONOTONIC and on the client's clock
    double rate;
};

void clock_reset(void);
CUptiResult clock_adopt(CUpti_TimestampCallbackFunc clock);
struct clock_line clock_line(void);
uint64_t clock_convert(struct clock_line line, uint64_t time_ns);

// external.c
bool external_top(CUpti_ExternalCorrelationKind kind, uint64_t *id); // this thread's, if any

// records.c
size_t record_size(CUpti_ActivityKind kind);
CUpti_ActivityKind record_kind(const struct work *work);
void record_write(void *record, const struct work *work, const struct batch *batch,
                  uint32_t correlation, uint64_t start_ns);
void record_set_end(void *record, uint64_t end_ns);
void records_finish(uint8_t *records, size_t size_bytes, uint64_t now_ns);

// buffers.c
void buffers_start(CUpti_BuffersCallbackRequestFunc request,
                   CUpti_BuffersCallbackCompleteFunc complete);
bool buffers_started(void);
void buffers_share(bool shared);
void buffers_submit(const struct call *call, const struct batch *batch);
void buffers_flush(bool forced);
void buffers_stop(void);

#endif

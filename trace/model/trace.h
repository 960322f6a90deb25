// One process's trace, whatever format it came from: a catalog, what is known of its health, and
// a source of events, which cursor.h reads. A trace and its cursors belong to one thread.
#ifndef GPUSHIM_MODEL_TRACE_H
#define GPUSHIM_MODEL_TRACE_H

#include "trace/model/catalog.h"
#include "trace/model/pairs.h"

enum { BATCH_COLUMNS = 24 };

#define KIND(constant) (UINT64_C(1) << RECORD_##constant)
#define KINDS_GPU (KIND(KERNEL) | KIND(TRANSFER))
// Beside kinds: kernels' streams, graphs and launch shapes are not needed, and may read as 0.
#define WITHOUT_SHAPES UINT64_C(1)
#define KINDS_ALL UINT64_MAX

// Rows of one kind, as the columns of schema.h. Column 0 is always the time. It all lasts until
// the next batch is read.
struct batch {
    enum record_kind kind;
    size_t rows;
    const uint64_t *columns[BATCH_COLUMNS];
    const struct text *texts[BATCH_COLUMNS];
    const uint64_t *call_ns;   // GPU work: the start of each row's call, or 0 if it has none
    const uint64_t *return_ns; // and its end
    uint64_t settled_ns;       // no row of this batch or a later one starts before this
};

// The call that launched a piece of GPU work; all zero if none was recorded.
struct launch {
    uint64_t start_ns, duration_ns;
    uint32_t thread, api, stack;
    uint8_t category, flags;
};

// Damage inside a chunk is found when the chunk is read, so those counts grow with reading.
struct health {
    bool ended; // the last thing in it is its end record, `end`
    struct record_end end;
    uint64_t bytes, chunks;
    uint64_t records;          // step, host and GPU records in chunks not known to be damaged
    uint64_t torn_segments;    // those that stop inside a chunk
    uint64_t dropped_segments; // gone from the front, as the size limit does
    uint64_t missing_segments; // gone from the middle
    uint64_t damaged_chunks, missing_chunks, unknown_records;
};

struct selection;
struct trace;

// What a format implements. A scan gives every row of the kinds asked for, in batches of roughly
// rising time; it may leave out rows that the selection can't hold.
struct trace_source {
    void *(*scan_start)(struct trace *trace, uint64_t kinds, const struct selection *selection);
    bool (*scan_next)(void *scan, struct batch *batch);
    void (*scan_stop)(void *scan);
    void (*close)(void *state);

    // Adds the parts that the scan would read: a time that no row of the part, and no call of its
    // GPU work, starts before; and its number. After a seek, the scan gives just that part's
    // batches.
    void (*scan_parts)(void *scan, pair_list *parts);
    void (*scan_seek)(void *scan, uint64_t part);

    // After a seek: for each row of the current batch, which is of GPU work.
    const struct launch *(*scan_launches)(void *scan);
};

struct trace {
    struct catalog catalog;
    struct health health;
    struct maybe rank;
    struct maybe first_ns, last_ns; // the reach of what the host's clock timed
    LIST(char *) files;
    const char *imported; // the name of another tool's format; NULL for ours
    const struct trace_source *source;
    void *state;
};

void trace_close(struct trace *trace);

// Of the whole process. Unknown if it has no end, or if another tool did not record its calls.
struct maybe trace_launches(const struct trace *trace);

// Whether it follows CUDA's own allocations, which no other tool's trace does.
bool trace_has_ledger(const struct trace *trace);
// Whether the shim was loaded into a running process, and so saw only its windows.
bool trace_is_embedded(const struct trace *trace);

// A level of CUDA's allocations, as a record gives it. Unknown if they were not followed from the
// start.
struct maybe trace_cuda_bytes(const struct trace *trace, uint64_t live_bytes);

// Whether its steps' peaks of CUDA allocations mean anything.
bool trace_has_step_peaks(const struct trace *trace);

// It stops early, or a part of it does.
bool trace_is_cut(const struct trace *trace);

// Nothing is cut or damaged, although the oldest segments may have been dropped.
bool trace_is_whole(const struct trace *trace);
bool trace_is_complete(const struct trace *trace);

// Nothing in this process can have happened before the first time, or after the second.
uint64_t trace_earliest_ns(const struct trace *trace);
uint64_t trace_latest_ns(const struct trace *trace);

union record {
#define TRACE_RECORD_MEMBER(number, CONSTANT, kind, class) struct record_##kind kind;
    RECORD_KINDS(TRACE_RECORD_MEMBER)
};

// Fills the struct record_* of the batch's kind.
void batch_record(const struct batch *batch, size_t row, void *record);

#endif

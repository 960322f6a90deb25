// The records of a trace: one row a kind, one row a field. The rows give the C structs that the
// collector fills, the column numbers that readers use, and the tables that drive the codec.
// Numbers are forever: kinds, fields and enum values are only ever appended. Any thread.
#ifndef GPUSHIM_FORMAT_SCHEMA_H
#define GPUSHIM_FORMAT_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORMAT_VERSION 1

// Bytes of any value, not terminated.
struct text {
    const char *data;
    uint32_t size;
};

// A chunk holds records of one class, so that a reader can pass over what it does not need.
enum chunk_class {
    CHUNK_CATALOG = 1, // what gives the other records meaning; each such chunk is written twice
    CHUNK_STEPS = 2,
    CHUNK_HOST = 3,
    CHUNK_GPU = 4,
    CHUNK_SAMPLES = 5,
    CHUNK_LEDGER = 6,
    CHUNK_END = 7, // a trace is complete only if its last chunk is of this class
    CHUNK_HISTORY = 8,
    CHUNK_CLASS_LIMIT
};

// K(number, CONSTANT, name, class)
#define RECORD_KINDS(K)                       \
    K(1, META, meta, CHUNK_CATALOG)           \
    K(2, NAME, name, CHUNK_CATALOG)           \
    K(3, DEVICE, device, CHUNK_CATALOG)       \
    K(4, CLOCK, clock, CHUNK_CATALOG)         \
    K(5, WINDOW, window, CHUNK_CATALOG)       \
    K(6, NOTICE, notice, CHUNK_CATALOG)       \
    K(7, LOSS, loss, CHUNK_CATALOG)           \
    K(8, PEAK, peak, CHUNK_CATALOG)           \
    K(9, THREAD, thread, CHUNK_CATALOG)       \
    K(10, STEP, step, CHUNK_STEPS)            \
    K(11, CALL, call, CHUNK_HOST)             \
    K(12, RANGE, range, CHUNK_HOST)           \
    K(13, ALLOCATION, allocation, CHUNK_HOST) \
    K(14, KERNEL, kernel, CHUNK_GPU)          \
    K(15, TRANSFER, transfer, CHUNK_GPU)      \
    K(16, MEMORY, memory, CHUNK_SAMPLES)      \
    K(17, LIVE, live, CHUNK_LEDGER)           \
    K(18, END, end, CHUNK_END)                \
    K(19, GAP, gap, CHUNK_CATALOG)            \
    K(20, ROLLUP, rollup, CHUNK_HISTORY)

// F(kind, type, field, role). A field's number is its place in its list, from 0.
// Types: U8, U16, U32, U64; NAME, the id of a `name` record or 0 for none; TEXT, inline bytes.
// Roles tell the codec what to expect, and the chunk header what to summarise:
//   TIME, SPAN   the record's start on the trace clock (CLOCK_MONOTONIC), and its length
//   LINK         a correlation id, unique in the process, or 0 for none
//   KEY          records that agree in these tend to agree in SPAN and ANY
//   SLOW         close to the previous record's value
//   ANY          nothing known

// Facts about the process, as text. A later value of a key replaces an earlier one.
#define META_FIELDS(F, k) F(k, TEXT, key, ANY) F(k, TEXT, value, ANY)

#define NAME_FIELDS(F, k) F(k, U32, id, SLOW) F(k, TEXT, text, ANY)

// A device that the process used. `ordinal` is CUDA's number for it in this process.
#define DEVICE_FIELDS(F, k)                      \
    F(k, U32, ordinal, ANY)                      \
    F(k, TEXT, name, ANY)                        \
    F(k, TEXT, uuid, ANY)                        \
    F(k, U64, total_bytes, ANY)                  \
    F(k, U32, major, ANY)                        \
    F(k, U32, minor, ANY)                        \
    F(k, U32, multiprocessors, ANY)              \
    F(k, U32, threads_per_multiprocessor, ANY)   \
    F(k, U32, blocks_per_multiprocessor, ANY)    \
    F(k, U32, registers_per_multiprocessor, ANY) \
    F(k, U32, shared_bytes_per_multiprocessor, ANY)

// The trace clock and the Unix time, read together.
#define CLOCK_FIELDS(F, k) F(k, U64, time_ns, TIME) F(k, U64, wall_ns, SLOW)

// A window is written when it opens (end_ns 0), when it closes and when its flags change; a stage's
// window has a piece for each run of its steps, with one number and different starts. Windows may
// overlap, and may be written well after the time that they cover. A call is in the windows in
// [start_ns, end_ns) of which it starts, and GPU work in its call's. `request` is the id of the
// `gpushim start` that asked for it, or 0. The counts of steps are 0 where they do not apply.
// `record` holds the RECORDS_ bits of a request that chose its own, and is otherwise 0.
#define WINDOW_FIELDS(F, k)      \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, end_ns, SLOW)      \
    F(k, U32, number, SLOW)      \
    F(k, U8, cause, ANY)         \
    F(k, U8, flags, ANY)         \
    F(k, U64, request, ANY)      \
    F(k, U64, steps_wanted, ANY) \
    F(k, U64, steps_got, ANY)    \
    F(k, U8, stage, ANY)         \
    F(k, TEXT, label, ANY)       \
    F(k, U8, record, ANY)

// A message that the shim gave, or would have given, on standard error.
#define NOTICE_FIELDS(F, k) F(k, U64, time_ns, TIME) F(k, U8, level, ANY) F(k, TEXT, text, ANY)

// The running total for one cause: the largest count is the true one.
#define LOSS_FIELDS(F, k) F(k, U64, time_ns, TIME) F(k, U64, count, ANY) F(k, U8, cause, ANY)

// The most that was live in CUDA allocations so far on a device, on DEVICE_ALL or on DEVICE_HOST
// (pinned), and what made it up. The largest `bytes` of a device is the true one.
#define PEAK_FIELDS(F, k)         \
    F(k, U64, time_ns, TIME)      \
    F(k, U64, bytes, ANY)         \
    F(k, U64, plain_bytes, ANY)   \
    F(k, U64, pool_bytes, ANY)    \
    F(k, U64, virtual_bytes, ANY) \
    F(k, U64, managed_bytes, ANY) \
    F(k, U64, array_bytes, ANY)   \
    F(k, U16, device, ANY)

#define THREAD_FIELDS(F, k) F(k, U32, thread, ANY) F(k, TEXT, name, ANY)

// One finished step, traced or not. `launches` counts kernel and graph launches.
#define STEP_FIELDS(F, k)        \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, number, SLOW)      \
    F(k, U64, launches, SLOW)    \
    F(k, U64, sync_ns, SLOW)     \
    F(k, U64, peak_bytes, SLOW)  \
    F(k, U8, flags, ANY)         \
    F(k, U8, stage, ANY)         \
    F(k, U8, source, ANY)

// One CUDA call. `api` is the function, `name` the kernel that it launched, `amount` the bytes
// that it moved or asked for, the blocks that it launched, or a number that stands for the graph;
// `stream` stands for its stream in the same way. `status` is CUDA's result.
#define CALL_FIELDS(F, k)        \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, correlation, LINK) \
    F(k, U64, amount, ANY)       \
    F(k, U32, thread, SLOW)      \
    F(k, NAME, api, KEY)         \
    F(k, NAME, name, KEY)        \
    F(k, U16, status, ANY)       \
    F(k, U8, category, ANY)      \
    F(k, U8, flags, ANY)         \
    F(k, U32, stream, ANY)

// An NVTX range or mark, written when it ends. Its label is `name` if that is not 0, else `text`.
#define RANGE_FIELDS(F, k)       \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U32, thread, SLOW)      \
    F(k, NAME, domain, ANY)      \
    F(k, NAME, name, ANY)        \
    F(k, U16, depth, ANY)        \
    F(k, U8, shape, ANY)         \
    F(k, U8, flags, ANY)         \
    F(k, TEXT, text, ANY)

// One change to the ledger. `live_bytes` is its device's total afterwards.
#define ALLOCATION_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)    \
    F(k, U64, address, SLOW)    \
    F(k, U64, bytes, ANY)       \
    F(k, U64, live_bytes, SLOW) \
    F(k, U32, thread, SLOW)     \
    F(k, U16, device, ANY)      \
    F(k, U8, memory, ANY)       \
    F(k, U8, freed, ANY)

// `graph` is CUPTI's id of the graph that the work is a node of, or 0.
#define KERNEL_FIELDS(F, k)      \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, correlation, LINK) \
    F(k, NAME, name, KEY)        \
    F(k, U32, stream, ANY)       \
    F(k, U32, graph, ANY)        \
    F(k, U32, grid_x, KEY)       \
    F(k, U32, grid_y, ANY)       \
    F(k, U32, grid_z, ANY)       \
    F(k, U32, shared_bytes, ANY) \
    F(k, U16, block_x, ANY)      \
    F(k, U16, block_y, ANY)      \
    F(k, U16, block_z, ANY)      \
    F(k, U16, registers, ANY)    \
    F(k, U16, device, ANY)       \
    F(k, U8, flags, ANY)

// A copy or a memset on the GPU.
#define TRANSFER_FIELDS(F, k)    \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, correlation, LINK) \
    F(k, U64, bytes, KEY)        \
    F(k, U32, stream, ANY)       \
    F(k, U32, graph, ANY)        \
    F(k, U16, device, ANY)       \
    F(k, U8, direction, KEY)     \
    F(k, U8, flags, ANY)

// A sample; one is left out while nothing changes. `live_bytes` is from the ledger, `peak_bytes`
// its highest value since the device's previous sample. `used_bytes` is the whole device's use,
// by all processes, or for DEVICE_HOST this process's resident memory; 0 where unknown.
#define MEMORY_FIELDS(F, k)     \
    F(k, U64, time_ns, TIME)    \
    F(k, U64, live_bytes, SLOW) \
    F(k, U64, peak_bytes, SLOW) \
    F(k, U64, used_bytes, SLOW) \
    F(k, U16, device, ANY)

// One allocation that was live at `time_ns`; the rows of one listing share that time.
#define LIVE_FIELDS(F, k)    \
    F(k, U64, time_ns, TIME) \
    F(k, U64, address, SLOW) \
    F(k, U64, bytes, ANY)    \
    F(k, U16, device, ANY)   \
    F(k, U8, memory, ANY)

// `produced` counts the step, host and GPU records that were made, `written` those of them that
// went into chunks. `launches` counts the process's kernel and graph launches, traced or not.
#define END_FIELDS(F, k)     \
    F(k, U64, time_ns, TIME) \
    F(k, U64, produced, ANY) \
    F(k, U64, written, ANY)  \
    F(k, U64, launches, ANY) \
    F(k, U8, reason, ANY)

// CUPTI was left to another profiler, so no GPU work is recorded. end_ns is 0 while that lasts.
#define GAP_FIELDS(F, k) F(k, U64, start_ns, TIME) F(k, U64, end_ns, SLOW)

// A segment begins with a listing, in one chunk, of all steps that start before `until_ns`. Each is
// in one bucket, with others of its stage and of its `flags` (STEP_TRACED or STEP_SLOWED); `slow`
// counts STEP_SLOW. `sources` and `histogram` are as in trace/common/tally.h. A row with a
// `usual_ns` is no bucket, but repeats one step that was an outlier.
#define ROLLUP_FIELDS(F, k)      \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, until_ns, SLOW)    \
    F(k, U64, first_step, ANY)   \
    F(k, U64, last_step, ANY)    \
    F(k, U64, count, ANY)        \
    F(k, U64, total_ns, ANY)     \
    F(k, U64, min_ns, ANY)       \
    F(k, U64, max_ns, ANY)       \
    F(k, U64, slowest_step, ANY) \
    F(k, U64, launches, ANY)     \
    F(k, U64, sync_ns, ANY)      \
    F(k, U64, peak_bytes, SLOW)  \
    F(k, U64, slow, ANY)         \
    F(k, U64, usual_ns, ANY)     \
    F(k, U8, flags, ANY)         \
    F(k, U8, stage, ANY)         \
    F(k, TEXT, sources, ANY)     \
    F(k, TEXT, histogram, ANY)

enum { DEVICE_ALL = 0xfffe, DEVICE_HOST = 0xffff };

enum window_cause {
    WINDOW_NONE,
    WINDOW_AUTO,
    WINDOW_ALL,
    WINDOW_TIME,
    WINDOW_STEPS,
    WINDOW_RANGE,
    WINDOW_PROFILER_API,
    WINDOW_STAGE,
    WINDOW_SLOW_STEP,
};
enum {
    WINDOW_NO_GPU = 1,    // CUPTI was not attached: host records only
    WINDOW_LATE = 2,      // it opened later than asked
    WINDOW_UNDRAINED = 4, // some of its GPU work had not finished when tracing had to stop
    WINDOW_EXPIRED = 8,   // its deadline closed it
    WINDOW_STOPPED = 16,  // `gpushim stop` or the end of the process cut it short
    WINDOW_YIELDED = 32,  // another profiler had CUPTI for some of it
    WINDOW_SAVED = 64,    // it is over, and all of its records stand before this one
    WINDOW_LAST = 128,    // its request has no window after this
};

enum notice_level { NOTICE_WARNING = 1, NOTICE_INFO = 2 };

enum loss_cause {
    LOSS_HOST_RING,   // the host rings were full
    LOSS_GPU_RING,    // the GPU rings were full
    LOSS_NO_RING,     // more threads than rings, or a record made inside another (signal handler)
    LOSS_CUPTI,       // CUPTI dropped it
    LOSS_DISK,        // it could not be written
    LOSS_RANGES,      // too many NVTX ranges were open
    LOSS_NAMES,       // not a record: a name did not fit in the name table
    LOSS_LEDGER,      // not a record: an allocation did not fit in the ledger, so totals are low
    LOSS_STEP_EVENTS, // not a record: the step detector missed a call, so steps may be miscounted
    LOSS_CAUSE_LIMIT
};

enum {
    STEP_TRACED = 1, // a window was open from its start to its end
    STEP_SLOWED = 2, // not so, but it bore some of the cost of tracing
    STEP_SLOW = 4,   // it set off GPUSHIM_SLOW_STEP
};
// A step's and a window's `stage`, and a step's `source`, are those of trace/common/step_event.h.

enum call_category {
    CALL_OTHER,
    CALL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_COPY,
    CALL_MEMSET,
    CALL_SYNC,
    CALL_ALLOCATE,
    CALL_FREE,
    CALL_CAPTURE,
    CALL_PROFILER,
    CALL_CONTEXT, // makes or retains one
};
enum {
    CALL_CAPTURED = 1,  // it went into a graph that was being captured, so it ran nothing
    CALL_TO_DEVICE = 2, // a copy whose function says that it is from the host
    CALL_TO_HOST = 4,   // or to it
    CALL_UNTIMED = 8, // it was only watched: start_ns is just before its end, and duration_ns is 0
};

enum range_shape { RANGE_PUSHED, RANGE_STARTED, RANGE_MARK };
enum { RANGE_UNCLOSED = 1 }; // its thread or process ended first

enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_POOL,
    MEMORY_VIRTUAL,
    MEMORY_MANAGED,
    MEMORY_ARRAY,
    MEMORY_PINNED,
    MEMORY_KIND_LIMIT
};

enum transfer_direction {
    TRANSFER_UNKNOWN,
    TRANSFER_HOST_TO_DEVICE,
    TRANSFER_DEVICE_TO_HOST,
    TRANSFER_DEVICE_TO_DEVICE,
    TRANSFER_HOST_TO_HOST,
    TRANSFER_PEER,
    TRANSFER_MEMSET,
};

// Flags of kernels and transfers. With either of the first two, duration_ns is 0 and start_ns is
// only the time at which the record arrived.
enum { GPU_UNTIMED = 1, GPU_REVERSED = 2, GPU_PAGEABLE = 4 };

enum end_reason { END_EXIT, END_QUICK_EXIT, END_EXEC, END_LAST_THREAD };

// What follows is made from the rows above: struct record_call, COLUMN_call_start_ns,
// COLUMNS_call, RECORD_CALL and so on.

#define SCHEMA_TYPE_U8 uint8_t
#define SCHEMA_TYPE_U16 uint16_t
#define SCHEMA_TYPE_U32 uint32_t
#define SCHEMA_TYPE_U64 uint64_t
#define SCHEMA_TYPE_NAME uint32_t
#define SCHEMA_TYPE_TEXT struct text

#define SCHEMA_MEMBER(kind, type, field, role) SCHEMA_TYPE_##type field;
#define SCHEMA_COLUMN(kind, type, field, role) COLUMN_##kind##_##field,
#define SCHEMA_DECLARE(number, CONSTANT, kind, class) \
    struct record_##kind {                            \
        CONSTANT##_FIELDS(SCHEMA_MEMBER, kind)        \
    };                                                \
    enum { CONSTANT##_FIELDS(SCHEMA_COLUMN, kind) COLUMNS_##kind };
RECORD_KINDS(SCHEMA_DECLARE)

#define SCHEMA_CONSTANT(number, CONSTANT, kind, class) RECORD_##CONSTANT = (number),
enum record_kind { RECORD_KINDS(SCHEMA_CONSTANT) RECORD_KIND_LIMIT };

enum field_type { FIELD_U8, FIELD_U16, FIELD_U32, FIELD_U64, FIELD_NAME, FIELD_TEXT };
enum field_role { ROLE_ANY, ROLE_TIME, ROLE_SPAN, ROLE_LINK, ROLE_KEY, ROLE_SLOW };

struct schema_field {
    const char *name;
    enum field_type type;
    enum field_role role;
    size_t offset;
};

struct schema_kind {
    const char *name;
    enum chunk_class chunk_class;
    size_t record_size;
    size_t field_count;
    const struct schema_field *fields;
};

// NULL for a kind that this version does not know.
const struct schema_kind *schema_kind(unsigned kind);

#endif

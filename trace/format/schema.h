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
    CHUNK_DUMPS = 9,
    CHUNK_CLASS_LIMIT
};

// K(number, CONSTANT, name, class)
#define RECORD_KINDS(K)                                  \
    K(1, META, meta, CHUNK_CATALOG)                      \
    K(2, NAME, name, CHUNK_CATALOG)                      \
    K(3, DEVICE, device, CHUNK_CATALOG)                  \
    K(4, CLOCK, clock, CHUNK_CATALOG)                    \
    K(5, WINDOW, window, CHUNK_CATALOG)                  \
    K(6, NOTICE, notice, CHUNK_CATALOG)                  \
    K(7, LOSS, loss, CHUNK_CATALOG)                      \
    K(8, PEAK, peak, CHUNK_CATALOG)                      \
    K(9, THREAD, thread, CHUNK_CATALOG)                  \
    K(10, STEP, step, CHUNK_STEPS)                       \
    K(11, CALL, call, CHUNK_HOST)                        \
    K(12, RANGE, range, CHUNK_HOST)                      \
    K(13, ALLOCATION, allocation, CHUNK_HOST)            \
    K(14, KERNEL, kernel, CHUNK_GPU)                     \
    K(15, TRANSFER, transfer, CHUNK_GPU)                 \
    K(16, MEMORY, memory, CHUNK_SAMPLES)                 \
    K(17, LIVE, live, CHUNK_LEDGER)                      \
    K(18, END, end, CHUNK_END)                           \
    K(19, GAP, gap, CHUNK_CATALOG)                       \
    K(20, ROLLUP, rollup, CHUNK_HISTORY)                 \
    K(21, FRAME, frame, CHUNK_CATALOG)                   \
    K(22, OBJECT, object, CHUNK_CATALOG)                 \
    K(23, TENSOR, tensor, CHUNK_HOST)                    \
    K(24, TENSOR_PEAK, tensor_peak, CHUNK_CATALOG)       \
    K(25, LISTING, listing, CHUNK_LEDGER)                \
    K(26, HELD, held, CHUNK_LEDGER)                      \
    K(27, RECENT, recent, CHUNK_LEDGER)                  \
    K(28, FAILURE, failure, CHUNK_CATALOG)               \
    K(29, PHASE, phase, CHUNK_HOST)                      \
    K(30, READING, reading, CHUNK_HOST)                  \
    K(31, WAIT, wait, CHUNK_HOST)                        \
    K(32, COMMUNICATOR, communicator, CHUNK_CATALOG)     \
    K(33, COLLECTIVE, collective, CHUNK_HOST)            \
    K(34, TRAFFIC, traffic, CHUNK_SAMPLES)               \
    K(35, SENSOR, sensor, CHUNK_SAMPLES)                 \
    K(36, DUMP, dump, CHUNK_DUMPS)                       \
    K(37, DUMP_THREAD, dump_thread, CHUNK_DUMPS)         \
    K(38, DUMP_CALL, dump_call, CHUNK_DUMPS)             \
    K(39, DUMP_TRAFFIC, dump_traffic, CHUNK_DUMPS)       \
    K(40, DUMP_COLLECTIVE, dump_collective, CHUNK_DUMPS) \
    K(41, RESUMPTION, resumption, CHUNK_DUMPS)

// F(kind, type, field, role). A field's number is its place in its list, from 0.
// Types: U8, U16, U32, U64; NAME, the id of a `name` record or 0 for none; STACK, the same for
// the `frame` record that is innermost in a stack; TEXT, inline bytes.
// Roles tell the codec what to expect, and the chunk header what to summarise:
//   TIME, SPAN   the record's start on the trace clock (CLOCK_MONOTONIC), and its length
//   LINK         a correlation id, unique in the process, or 0 for none
//   KEY          records that agree in these tend to agree in SPAN, ANY and the time since the last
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

// One finished step, traced or not. `launches` counts kernel and graph launches. `peak_bytes` is of
// CUDA allocations, and `allocations` counts the calls that made one. The other sizes are the
// framework's, on all devices, if the flag STEP_TENSORS is set; `allocated_bytes` and `host_bytes`
// are its totals as the step ends. The phases are in host time, and the rest is what they leave.
#define STEP_FIELDS(F, k)                 \
    F(k, U64, start_ns, TIME)             \
    F(k, U64, duration_ns, SPAN)          \
    F(k, U64, number, SLOW)               \
    F(k, U64, launches, SLOW)             \
    F(k, U64, sync_ns, SLOW)              \
    F(k, U64, peak_bytes, SLOW)           \
    F(k, U8, flags, ANY)                  \
    F(k, U8, stage, ANY)                  \
    F(k, U8, source, ANY)                 \
    F(k, U64, peak_allocated_bytes, SLOW) \
    F(k, U64, peak_reserved_bytes, SLOW)  \
    F(k, U64, allocated_bytes, SLOW)      \
    F(k, U64, host_bytes, SLOW)           \
    F(k, U32, allocations, ANY)           \
    F(k, U64, forward_ns, SLOW)           \
    F(k, U64, backward_ns, SLOW)          \
    F(k, U64, optimizer_ns, SLOW)         \
    F(k, U64, forward_peak_bytes, SLOW)   \
    F(k, U64, backward_peak_bytes, SLOW)  \
    F(k, U64, optimizer_peak_bytes, SLOW) \
    F(k, U64, rest_peak_bytes, SLOW)      \
    F(k, U8, phase_source, ANY)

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
    F(k, U32, stream, ANY)       \
    F(k, STACK, stack, ANY)

// A scope or a mark on a thread, written when it ends. Its label is `name` if that is not 0, else
// `text`. `detail` is an operator's inputs, as in "float32[4, 128], int64[], -", where a dash is no
// tensor and a list of tensors is in parentheses; or a module's class. A forward operator and the
// autograd node that it made share a `sequence`, which is 0 for none.
#define RANGE_FIELDS(F, k)       \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U32, thread, SLOW)      \
    F(k, NAME, domain, ANY)      \
    F(k, NAME, name, ANY)        \
    F(k, U16, depth, ANY)        \
    F(k, U8, shape, ANY)         \
    F(k, U8, flags, ANY)         \
    F(k, TEXT, text, ANY)        \
    F(k, U8, scope, ANY)         \
    F(k, NAME, detail, ANY)      \
    F(k, U64, sequence, SLOW)

// One change to the ledger. `live_bytes` is its device's total afterwards. Where stacks are not
// recorded, `stack` is just the caller, which tells whose memory it is.
#define ALLOCATION_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)    \
    F(k, U64, address, SLOW)    \
    F(k, U64, bytes, ANY)       \
    F(k, U64, live_bytes, SLOW) \
    F(k, U32, thread, SLOW)     \
    F(k, U16, device, ANY)      \
    F(k, U8, memory, ANY)       \
    F(k, U8, freed, ANY)        \
    F(k, STACK, stack, ANY)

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
// `process_bytes` is this process's part of a device's use, likewise. The rest are the framework's.
#define MEMORY_FIELDS(F, k)               \
    F(k, U64, time_ns, TIME)              \
    F(k, U64, live_bytes, SLOW)           \
    F(k, U64, peak_bytes, SLOW)           \
    F(k, U64, used_bytes, SLOW)           \
    F(k, U16, device, ANY)                \
    F(k, U64, process_bytes, SLOW)        \
    F(k, U64, allocated_bytes, SLOW)      \
    F(k, U64, reserved_bytes, SLOW)       \
    F(k, U64, peak_allocated_bytes, SLOW) \
    F(k, U64, peak_reserved_bytes, SLOW)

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
// `usual_ns` is no bucket, but repeats one step that was an outlier. The framework's peaks are 0
// unless every step's are known.
#define ROLLUP_FIELDS(F, k)               \
    F(k, U64, start_ns, TIME)             \
    F(k, U64, duration_ns, SPAN)          \
    F(k, U64, until_ns, SLOW)             \
    F(k, U64, first_step, ANY)            \
    F(k, U64, last_step, ANY)             \
    F(k, U64, count, ANY)                 \
    F(k, U64, total_ns, ANY)              \
    F(k, U64, min_ns, ANY)                \
    F(k, U64, max_ns, ANY)                \
    F(k, U64, slowest_step, ANY)          \
    F(k, U64, launches, ANY)              \
    F(k, U64, sync_ns, ANY)               \
    F(k, U64, peak_bytes, SLOW)           \
    F(k, U64, slow, ANY)                  \
    F(k, U64, usual_ns, ANY)              \
    F(k, U8, flags, ANY)                  \
    F(k, U8, stage, ANY)                  \
    F(k, TEXT, sources, ANY)              \
    F(k, TEXT, histogram, ANY)            \
    F(k, U64, peak_allocated_bytes, SLOW) \
    F(k, U64, peak_reserved_bytes, SLOW)

// One frame of a stack; `parent` is its caller, or 0. A native frame has `object` and `address`:
// the address inside the call instruction, as the object's ELF file counts. Its `function` is the
// symbol, not demangled, or 0. A Python frame has `function`, `file` and `line`.
#define FRAME_FIELDS(F, k)    \
    F(k, U32, id, SLOW)       \
    F(k, U32, parent, SLOW)   \
    F(k, U8, language, ANY)   \
    F(k, U32, object, ANY)    \
    F(k, U64, address, ANY)   \
    F(k, NAME, function, ANY) \
    F(k, NAME, file, ANY)     \
    F(k, U32, line, ANY)

// A program or library that native frames lie in, and where it was mapped. `build_id` is raw bytes.
#define OBJECT_FIELDS(F, k)   \
    F(k, U32, id, SLOW)       \
    F(k, TEXT, path, ANY)     \
    F(k, TEXT, build_id, ANY) \
    F(k, U64, start, ANY)     \
    F(k, U64, end, ANY)       \
    F(k, U64, bias, ANY)

// The framework's allocator handed out a block, or took one back; on DEVICE_HOST, of CPU memory.
// The totals are its device's, afterwards. A free repeats its block's origin (`born_ns` and what
// follows, as in `held`) only if the birth was not traced.
#define TENSOR_FIELDS(F, k)          \
    F(k, U64, time_ns, TIME)         \
    F(k, U64, address, ANY)          \
    F(k, U64, bytes, KEY)            \
    F(k, U64, allocated_bytes, SLOW) \
    F(k, U64, reserved_bytes, SLOW)  \
    F(k, U32, thread, SLOW)          \
    F(k, U16, device, ANY)           \
    F(k, U8, freed, ANY)             \
    F(k, U64, born_ns, ANY)          \
    F(k, U64, born_step, ANY)        \
    F(k, U8, born_phase, ANY)        \
    F(k, STACK, stack, ANY)          \
    F(k, NAME, module, ANY)

// The framework's highest totals so far, as `peak` has CUDA's. The largest of each is the true one.
#define TENSOR_PEAK_FIELDS(F, k)    \
    F(k, U64, time_ns, TIME)        \
    F(k, U64, allocated_bytes, ANY) \
    F(k, U64, reserved_ns, ANY)     \
    F(k, U64, reserved_bytes, ANY)  \
    F(k, U16, device, ANY)

// The state of one device's memory at `time_ns`, with totals as in `memory`. It stands after the
// `held` and `recent` rows that carry its `number`, `rows` in all. Blocks that are in the totals
// but in no row are `unlisted_bytes` of the framework's.
#define LISTING_FIELDS(F, k)        \
    F(k, U64, time_ns, TIME)        \
    F(k, U32, number, SLOW)         \
    F(k, U32, rows, ANY)            \
    F(k, U8, cause, ANY)            \
    F(k, U16, device, ANY)          \
    F(k, U64, allocated_bytes, ANY) \
    F(k, U64, reserved_bytes, ANY)  \
    F(k, U64, live_bytes, ANY)      \
    F(k, U64, process_bytes, ANY)   \
    F(k, U64, used_bytes, ANY)      \
    F(k, U64, unlisted_bytes, ANY)  \
    F(k, U64, step, ANY)            \
    F(k, U8, phase, ANY)

// A block in a listing: a CUDA allocation, or with MEMORY_TENSOR the framework's. `born_step`, like
// a listing's `step`, is one more than the step's number, or 0 outside any. `freed_ns` is 0 unless
// the block was gone by the time that the listing was written.
#define HELD_FIELDS(F, k)      \
    F(k, U64, time_ns, TIME)   \
    F(k, U32, listing, SLOW)   \
    F(k, U64, address, SLOW)   \
    F(k, U64, bytes, ANY)      \
    F(k, U8, memory, ANY)      \
    F(k, U64, born_ns, SLOW)   \
    F(k, U64, born_step, SLOW) \
    F(k, U8, born_phase, ANY)  \
    F(k, U64, freed_ns, ANY)   \
    F(k, U8, freed_phase, ANY) \
    F(k, STACK, stack, ANY)    \
    F(k, NAME, module, ANY)

// One of the last calls before a listing, traced or not; `time_ns` is when it returned.
#define RECENT_FIELDS(F, k)  \
    F(k, U64, time_ns, TIME) \
    F(k, U32, listing, SLOW) \
    F(k, U64, amount, ANY)   \
    F(k, U32, thread, SLOW)  \
    F(k, NAME, api, KEY)     \
    F(k, NAME, name, KEY)    \
    F(k, U8, category, ANY)

// An allocation that failed for lack of memory. Of records with one `number`, the last counts.
// `api` is the CUDA function, or 0 if the framework refused by itself. `free_bytes` is the
// device's, if FAILURE_FREE_KNOWN. `listing` is 0 if there is none. `retries` is the process's
// count so far.
#define FAILURE_FIELDS(F, k)   \
    F(k, U64, time_ns, TIME)   \
    F(k, U32, number, SLOW)    \
    F(k, U64, bytes, ANY)      \
    F(k, U64, free_bytes, ANY) \
    F(k, U32, listing, ANY)    \
    F(k, U32, thread, ANY)     \
    F(k, U16, device, ANY)     \
    F(k, U8, flags, ANY)       \
    F(k, NAME, api, ANY)       \
    F(k, STACK, stack, ANY)    \
    F(k, NAME, module, ANY)    \
    F(k, U64, retries, ANY)

// A stretch of a traced step that is all in one phase, on every thread. What none covers is the
// rest.
#define PHASE_FIELDS(F, k)       \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U8, phase, KEY)

// The framework's totals at an edge of a module's work: on all GPUs, and on the CPU.
#define READING_FIELDS(F, k)         \
    F(k, U64, time_ns, TIME)         \
    F(k, NAME, module, KEY)          \
    F(k, U8, moment, KEY)            \
    F(k, U32, thread, SLOW)          \
    F(k, U64, allocated_bytes, SLOW) \
    F(k, U64, reserved_bytes, SLOW)  \
    F(k, U64, host_bytes, SLOW)

// The host told `stream` to run no later work until `on_stream` has reached an event. Streams are
// numbered as in `kernel`. Only imported traces have these.
#define WAIT_FIELDS(F, k) F(k, U64, time_ns, TIME) F(k, U32, stream, ANY) F(k, U32, on_stream, ANY)

// A group of ranks that exchange data, as one member sees it. `number`, from 1, stands for it in
// this process, as does `parent` for the one that it was split from. `identity` is the same in all
// members, or 0 if that is unknown. `rank` is the member's place among the `size`, which is 0 if
// both are unknown. `members` lists their ranks in the run, as in "0,4-7", where a trace says so.
#define COMMUNICATOR_FIELDS(F, k) \
    F(k, U32, number, SLOW)       \
    F(k, U64, identity, ANY)      \
    F(k, U32, parent, ANY)        \
    F(k, U32, rank, ANY)          \
    F(k, U32, size, ANY)          \
    F(k, U16, device, ANY)        \
    F(k, TEXT, label, ANY)        \
    F(k, TEXT, members, ANY)

// One collective, send or receive, as the host asked for it. `correlation` is that of the launch
// which carries it out: the calls of a group may share one. `sequence` counts from 1, and is 0 if
// unknown: among the communicator's collectives, or its sends to `peer`, or its receives from it.
// `bytes` is the whole message, so for a gather or a scatter of any kind all ranks' parts together.
// `peer` is one more than the other rank's or the root's place in the communicator, or 0.
#define COLLECTIVE_FIELDS(F, k)  \
    F(k, U64, start_ns, TIME)    \
    F(k, U64, duration_ns, SPAN) \
    F(k, U64, correlation, LINK) \
    F(k, U64, sequence, SLOW)    \
    F(k, U64, bytes, ANY)        \
    F(k, U32, communicator, KEY) \
    F(k, U32, peer, ANY)         \
    F(k, U32, thread, SLOW)      \
    F(k, NAME, type, ANY)        \
    F(k, U8, operation, KEY)     \
    F(k, U8, flags, ANY)

// A communicator's running totals, traced or not; one is left out while nothing changes.
// Operations that went into a graph count only as `captured`, and their replays not at all.
#define TRAFFIC_FIELDS(F, k)     \
    F(k, U64, time_ns, TIME)     \
    F(k, U32, communicator, ANY) \
    F(k, U64, collectives, SLOW) \
    F(k, U64, sends, SLOW)       \
    F(k, U64, receives, SLOW)    \
    F(k, U64, bytes, SLOW)       \
    F(k, U64, captured, SLOW)

// A device's condition. Each is 0 if unknown, but for `throttles`, which holds NVML's bits of
// reasons for low clocks and counts only with SENSOR_THROTTLES_KNOWN.
#define SENSOR_FIELDS(F, k)           \
    F(k, U64, time_ns, TIME)          \
    F(k, U16, device, ANY)            \
    F(k, U32, clock_mhz, SLOW)        \
    F(k, U32, max_clock_mhz, SLOW)    \
    F(k, U32, memory_clock_mhz, SLOW) \
    F(k, U32, power_mw, SLOW)         \
    F(k, U32, power_limit_mw, SLOW)   \
    F(k, U32, temperature_c, SLOW)    \
    F(k, U64, throttles, ANY)         \
    F(k, U8, flags, ANY)

// What the process was doing at one moment. It stands after the `dump_` rows that carry its
// `number`. `since_ns` is its last progress. `status`, `api` and `thread` are of a sticky error.
#define DUMP_FIELDS(F, k)    \
    F(k, U64, time_ns, TIME) \
    F(k, U32, number, SLOW)  \
    F(k, U8, cause, ANY)     \
    F(k, U8, flags, ANY)     \
    F(k, U64, since_ns, ANY) \
    F(k, U64, steps, ANY)    \
    F(k, U64, launches, ANY) \
    F(k, U16, status, ANY)   \
    F(k, NAME, api, ANY)     \
    F(k, U32, thread, ANY)

// `api` is the hooked call that the thread is in, or 0. `state` is the kernel's letter, or 0.
#define DUMP_THREAD_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)     \
    F(k, U32, dump, SLOW)        \
    F(k, U32, thread, SLOW)      \
    F(k, NAME, name, ANY)        \
    F(k, NAME, api, ANY)         \
    F(k, STACK, stack, ANY)      \
    F(k, U8, state, ANY)         \
    F(k, U8, flags, ANY)

// One of the last calls before a dump, as in `recent`.
#define DUMP_CALL_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)   \
    F(k, U32, dump, SLOW)      \
    F(k, U64, amount, ANY)     \
    F(k, U32, thread, SLOW)    \
    F(k, NAME, api, KEY)       \
    F(k, NAME, name, KEY)      \
    F(k, U8, category, ANY)

// A communicator's totals at a dump, as in `traffic`.
#define DUMP_TRAFFIC_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)      \
    F(k, U32, dump, SLOW)         \
    F(k, U32, communicator, ANY)  \
    F(k, U64, collectives, ANY)   \
    F(k, U64, sends, ANY)         \
    F(k, U64, receives, ANY)

// One of a communicator's last operations before a dump, as in `collective`. The time is the
// dump's.
#define DUMP_COLLECTIVE_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)         \
    F(k, U32, dump, SLOW)            \
    F(k, U32, communicator, SLOW)    \
    F(k, U64, sequence, SLOW)        \
    F(k, U64, bytes, ANY)            \
    F(k, U32, peer, ANY)             \
    F(k, NAME, type, ANY)            \
    F(k, U8, operation, ANY)

// The end of the stall whose dumps have this `since_ns`.
#define RESUMPTION_FIELDS(F, k) \
    F(k, U64, time_ns, TIME)    \
    F(k, U64, since_ns, ANY)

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
    WINDOW_PROGRAM, // the Python package opened it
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
    LOSS_TENSORS,     // not a record: a tensor did not fit in the live table
    LOSS_FRAMES,      // not a record: a stack did not fit in the table of frames
    LOSS_LEVELS, // not a record: a change of the framework's totals, so some steps lack their peaks
    LOSS_HOST_TENSORS, // not a record: a CPU tensor did not fit, so their total is unknown since
    LOSS_CAUSE_LIMIT
};

enum {
    STEP_TRACED = 1,        // a window was open from its start to its end
    STEP_SLOWED = 2,        // not so, but it bore some of the cost of tracing
    STEP_SLOW = 4,          // it set off GPUSHIM_SLOW_STEP
    STEP_TENSORS = 8,       // the framework's totals on the GPUs are known
    STEP_HOST_TENSORS = 16, // and on the CPU
    STEP_ALLOCATIONS = 32,  // `allocations` is known
    STEP_NO_FRAMEWORK = 64, // none has shown itself, so CUDA's totals stand in for its own on GPUs
};
// A step's and a window's `stage`, a step's `source` and `phase_source`, and all phases, are those
// of trace/common/step_event.h.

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
    // These two are of `stream`, and their `amount` stands for the event.
    CALL_RECORDS_EVENT = 16,
    CALL_AWAITS_EVENT = 32,
};

enum range_shape { RANGE_PUSHED, RANGE_STARTED, RANGE_MARK };
enum range_scope {
    SCOPE_NVTX,
    SCOPE_LABEL, // record_function, or any other label that a job gives its framework
    SCOPE_OPERATOR,
    SCOPE_AUTOGRAD,        // a node of the backward pass
    SCOPE_MODULE,          // its label is the module's path
    SCOPE_MODULE_BACKWARD, // a run of the autograd nodes that its forward made
};
enum { RANGE_UNCLOSED = 1 }; // its thread or process ended first

enum memory_kind {
    MEMORY_PLAIN,
    MEMORY_POOL,
    MEMORY_VIRTUAL,
    MEMORY_MANAGED,
    MEMORY_ARRAY,
    MEMORY_PINNED,
    MEMORY_KIND_LIMIT,
    MEMORY_TENSOR = 32, // not CUDA's: a block that the framework has cut from one of those
};

enum frame_language {
    FRAME_NATIVE,
    FRAME_PYTHON,
    FRAME_CUT,      // stands for the outer frames that were beyond the depth limit
    FRAME_BACKWARD, // its callers are the forward line that caused this backward work
};

enum listing_cause { LISTING_PEAK, LISTING_TRACING, LISTING_FAILURE, LISTING_SEGMENT, LISTING_END };

enum {
    FAILURE_RETRIED = 1,   // the allocation was made after all, once memory had been given back
    FAILURE_FRAMEWORK = 2, // the framework gave up, and raised its own error
    FAILURE_FREE_KNOWN = 4,
    FAILURE_REDUCED = 8, // the thread at once took at least half as much instead, as in probing
};

enum reading_moment {
    MOMENT_BEFORE_FORWARD,
    MOMENT_AFTER_FORWARD,
    MOMENT_BEFORE_BACKWARD,
    MOMENT_AFTER_BACKWARD,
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
// only the time at which the record arrived. The last is for an imported copy whose file does not
// say whether the host's memory was pinned.
enum { GPU_UNTIMED = 1, GPU_REVERSED = 2, GPU_PAGEABLE = 4, GPU_PINNING_UNKNOWN = 8 };

enum operation {
    OPERATION_UNKNOWN,
    OPERATION_ALL_REDUCE,
    OPERATION_ALL_GATHER,
    OPERATION_REDUCE_SCATTER,
    OPERATION_BROADCAST,
    OPERATION_REDUCE,
    OPERATION_ALL_TO_ALL,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_LIMIT
};
enum { COLLECTIVE_GROUPED = 1, COLLECTIVE_CAPTURED = 2, COLLECTIVE_FAILED = 4 };

enum { SENSOR_THROTTLES_KNOWN = 1 };

enum dump_cause {
    DUMP_QUIET, // GPUSHIM_HANG has passed without progress
    DUMP_ASKED,
    DUMP_ERROR,
};
enum {
    DUMP_IN_CALL = 1,        // a thread stays in one hooked call
    DUMP_GPU_BUSY = 2,       // the work that was queued has not ended
    DUMP_GPU_IDLE = 4,       // it has; with neither, that is unknown
    DUMP_DRIVER_BLOCKED = 8, // the driver did not answer
    DUMP_OUTSTANDING = DUMP_IN_CALL | DUMP_GPU_BUSY | DUMP_DRIVER_BLOCKED,
};
enum {
    THREAD_MAIN = 1,
    THREAD_STILL = 2,  // it used no processor time while it was looked at
    THREAD_MOVING = 4, // its stack changed meanwhile, and only the part that stayed is given
};

enum end_reason { END_EXIT, END_QUICK_EXIT, END_EXEC, END_LAST_THREAD };

// What follows is made from the rows above: struct record_call, COLUMN_call_start_ns,
// COLUMNS_call, RECORD_CALL and so on.

#define SCHEMA_TYPE_U8 uint8_t
#define SCHEMA_TYPE_U16 uint16_t
#define SCHEMA_TYPE_U32 uint32_t
#define SCHEMA_TYPE_U64 uint64_t
#define SCHEMA_TYPE_NAME uint32_t
#define SCHEMA_TYPE_STACK uint32_t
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

enum field_type { FIELD_U8, FIELD_U16, FIELD_U32, FIELD_U64, FIELD_NAME, FIELD_TEXT, FIELD_STACK };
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

// One event of a Chrome trace: the members and arguments that mean something to us. Main thread.
#ifndef GPUSHIM_IMPORT_CHROME_EVENT_H
#define GPUSHIM_IMPORT_CHROME_EVENT_H

#include "trace/import/input/decimal.h"
#include "trace/import/input/json_scan.h"

// K(CONSTANT, key)
#define EVENT_MEMBERS(K)    \
    K(KEY_PHASE, "ph")      \
    K(KEY_CATEGORY, "cat")  \
    K(KEY_NAME, "name")     \
    K(KEY_PID, "pid")       \
    K(KEY_TID, "tid")       \
    K(KEY_TIME, "ts")       \
    K(KEY_DURATION, "dur")  \
    K(KEY_ID, "id")         \
    K(KEY_SCOPED_ID, "id2") \
    K(KEY_ARGUMENTS, "args")

#define EVENT_ARGUMENT_KEYS(K)                      \
    K(ARG_NAME, "name")                             \
    K(ARG_CORRELATION, "correlation")               \
    K(ARG_DEVICE, "device")                         \
    K(ARG_STREAM, "stream")                         \
    K(ARG_GRAPH, "graph id")                        \
    K(ARG_GRID, "grid")                             \
    K(ARG_BLOCK, "block")                           \
    K(ARG_REGISTERS, "registers per thread")        \
    K(ARG_SHARED, "shared memory")                  \
    K(ARG_BYTES, "bytes")                           \
    K(ARG_SIZE, "size")                             \
    K(ARG_KERNEL, "kernel")                         \
    K(ARG_WAIT_ON, "wait_on_stream")                \
    K(ARG_DIMENSIONS, "Input Dims")                 \
    K(ARG_OLD_DIMENSIONS, "Input dims")             \
    K(ARG_TYPES, "Input type")                      \
    K(ARG_SEQUENCE, "Sequence number")              \
    K(ARG_FORWARD_THREAD, "Fwd thread id")          \
    K(ARG_CALL_STACK, "Call stack")                 \
    K(ARG_DEVICE_TYPE, "Device Type")               \
    K(ARG_DEVICE_ID, "Device Id")                   \
    K(ARG_ADDRESS, "Addr")                          \
    K(ARG_CHANGE, "Bytes")                          \
    K(ARG_ALLOCATED, "Total Allocated")             \
    K(ARG_RESERVED, "Total Reserved")               \
    K(ARG_XLA_CORRELATION, "correlation_id")        \
    K(ARG_XLA_KERNEL, "kernel_details")             \
    K(ARG_XLA_COPY, "memcpy_details")               \
    K(ARG_XLA_MEMSET, "memset_details")             \
    K(ARG_XLA_STEP, "step_num")                     \
    K(ARG_OWN, "gpushim")                           \
    K(ARG_STATUS, "status")                         \
    K(ARG_CAPTURED, "captured")                     \
    K(ARG_DOMAIN, "domain")                         \
    K(ARG_UNCLOSED, "unclosed")                     \
    K(ARG_CLASS, "class")                           \
    K(ARG_MODULE, "module")                         \
    K(ARG_BACKWARD, "backward")                     \
    K(ARG_XLA_GRAPH, "cuda_graph_id")               \
    K(ARG_COLLECTIVE, "Collective name")            \
    K(ARG_ELEMENTS_IN, "In msg nelems")             \
    K(ARG_ELEMENTS_OUT, "Out msg nelems")           \
    K(ARG_ELEMENT_TYPE, "dtype")                    \
    K(ARG_GROUP, "Process Group Name")              \
    K(ARG_GROUP_ID, "Process Group ID")             \
    K(ARG_GROUP_LABEL, "Process Group Description") \
    K(ARG_GROUP_RANKS, "Process Group Ranks")       \
    K(ARG_GROUP_SIZE, "Group size")                 \
    K(ARG_TO, "Dst Rank")                           \
    K(ARG_FROM, "Src Rank")

#define EVENT_CONSTANT(constant, key) constant,
enum event_key {
    KEY_UNUSED,
    EVENT_MEMBERS(EVENT_CONSTANT) EVENT_ARGUMENT_KEYS(EVENT_CONSTANT) EVENT_KEY_LIMIT
};
_Static_assert(EVENT_KEY_LIMIT <= 64, "a key is a bit of `present`");

struct chrome_event {
    uint64_t present;
    struct text values[EVENT_KEY_LIMIT];
};

// After the opening brace. The texts last until the scan is released.
void event_read(struct chrome_event *event, struct scan *scan);

static inline bool event_has(const struct chrome_event *event, enum event_key key) {
    return event->present >> key & 1;
}

static inline struct text event_text(const struct chrome_event *event, enum event_key key) {
    return event_has(event, key) ? event->values[key] : (struct text){"", 0};
}

// Unknown if it is absent or negative.
struct maybe event_number(const struct chrome_event *event, enum event_key key);
bool event_flag(const struct chrome_event *event, enum event_key key);

// Microseconds, as nanoseconds. False if it is absent, or beyond what a sink takes.
bool event_time(const struct chrome_event *event, enum event_key key, int64_t *time_ns);

#endif

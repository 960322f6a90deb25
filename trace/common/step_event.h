// What the step detector is told, and what it answers. Numbers that reach a trace are only ever
// appended to. Any thread.
#ifndef GPUSHIM_COMMON_STEP_EVENT_H
#define GPUSHIM_COMMON_STEP_EVENT_H

#include <stdint.h>

enum stage {
    STAGE_NONE, // the job has no stages
    STAGE_PREFILL,
    STAGE_DECODE,
    STAGE_UNKNOWN, // it has, but this step's cannot be told
    STAGE_LIMIT
};

enum step_source {
    SOURCE_NONE,
    SOURCE_API,
    SOURCE_NVTX,
    SOURCE_KERNEL,
    SOURCE_OPTIMIZER,
    SOURCE_GRAPH,
    SOURCE_SYNC,
    SOURCE_RECURRENCE,
    SOURCE_MARKS, // only in imported traces
    SOURCE_LIMIT
};

enum step_phase {
    STEP_PHASE_NONE, // outside any step, or in one whose phases cannot be told
    STEP_PHASE_FORWARD,
    STEP_PHASE_BACKWARD,
    STEP_PHASE_OPTIMIZER,
    STEP_PHASE_REST,
    STEP_PHASE_LIMIT
};

enum phase_source {
    PHASES_UNKNOWN,
    PHASES_INFERRED, // from which thread launched what
    PHASES_TOLD,     // by the framework
};

// Only calls that succeeded are events, and work that goes into a capture is not.
enum step_event_kind {
    EVENT_LAUNCH,         // identity and traits are the kernel's; amount is its blocks
    EVENT_GRAPH,          // identity stands for the graph
    EVENT_COPY,           // amount is bytes, here and in the next three
    EVENT_COPY_TO_DEVICE, //
    EVENT_COPY_TO_HOST,   //
    EVENT_MEMSET,         //
    EVENT_SYNC,           // span_ns is the time blocked
    EVENT_CAPTURE,        // a capture began or ended
    EVENT_RANGE,          // a range with traits ended; identity is its label's, span_ns its length
    EVENT_MEMORY,         // amount is the bytes now live on all devices
    EVENT_EDGE,           // a rule or gpushim_step ends step `amount`; identity is the source
    EVENT_STAGE,          // gpushim_stage: steps from the current one on are of stage `amount`
    // The step detector passes over the rest.
    EVENT_TENSORS,      // the framework's totals on all GPUs: amount is allocated, span_ns reserved
    EVENT_HOST_TENSORS, // amount is its total on the CPU
    EVENT_PHASE,        // the framework enters phase `identity` if amount is 1, and leaves it if 0
    EVENT_WINDOW,       // the program's outermost window opens if amount is 1, and closes if 0
};

struct step_event {
    uint64_t time_ns; // when the call returned
    uint64_t span_ns; // how long it took, or 0 if it was not timed
    uint64_t amount;
    uint32_t identity, thread, stream;
    uint16_t traits;
    uint8_t kind;
    uint8_t by_autograd; // its thread is one that runs only backward passes
};

// Holds the events with start_ns < time_ns <= end_ns. Steps do not overlap, but may leave gaps.
struct found_step {
    uint64_t number, start_ns, end_ns;
    uint64_t launches, sync_ns, peak_bytes;
    enum stage stage;
    enum step_source source;
};

#endif

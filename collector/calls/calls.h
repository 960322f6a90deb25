// The life of one hooked CUDA call, on the job's thread that makes it. A driver hook calls
// call_enter, the real function, call_returned, whatever notes what the call did, and call_leave.
// A runtime hook only lends its name to the driver call under it, and records itself if none came.
#ifndef GPUSHIM_COLLECTOR_CALLS_CALLS_H
#define GPUSHIM_COLLECTOR_CALLS_CALLS_H

#include "collector/calls/gate.h"
#include "collector/memory/allocations.h"
#include "collector/names.h"

// A hooked function.
struct api {
    const char *name;
    enum call_category category;
    enum passage passage;
    _Atomic uint32_t id; // in the name table, once it has been recorded
};

static inline uint32_t call_api_name(struct api *api) {
    uint32_t id = atomic_load_explicit(&api->id, memory_order_acquire);
    if (!id) {
        id = names_intern(api->name, NAME_OF_CODE);
        atomic_store_explicit(&api->id, id, memory_order_release);
    }
    return id;
}

// Lives in the hook's frame.
struct call {
    struct api *api;
    struct thread *thread;
    uint64_t start_ns, end_ns; // unless the call is timed, 0 and a reading of ticks_now
    uint64_t correlation, amount;
    struct pending_free freeing;
    void *stream; // that it queues work on, or whose capture it is to end
    uint32_t name;
    int status, saved_errno;
    bool captured, ends_step, ends_capture;
    uint8_t direction; // CALL_TO_DEVICE, CALL_TO_HOST, the flag for its use of an event, or 0
};

// Field by field: clearing the whole struct compiles to a string instruction that is slow to start.
static inline void call_begin(struct call *call, struct api *api, struct thread *thread) {
    call->api = api;
    call->thread = thread;
    call->correlation = call->amount = 0;
    call->stream = NULL;
    call->name = 0;
    call->direction = 0;
    call->freeing.taken = call->captured = call->ends_step = call->ends_capture = false;
}

// False if the hook should only call through: the collector is not running, or the call is made
// from inside another hooked driver call, or by one of our threads.
// `frame` is the hook's own CALL_FRAME.
#define CALL_FRAME __builtin_frame_address(0)
bool call_enter(struct call *call, struct api *api, const void *frame);
// Returns whether the call succeeded.
bool call_returned(struct call *call, int status);
void call_leave(struct call *call);

// The same for a runtime call. call_take_back is false if a driver call took the name, and then
// nothing more is to be done; otherwise it stands for call_returned.
bool call_lend(struct call *call, struct api *api, const void *frame);
bool call_take_back(struct call *call, int status);

// What a successful call did. `stream` is a CUstream, and `function` a CUfunction or a CUkernel,
// or NULL if it is not known.
void call_queued(struct call *call, void *stream, uint64_t amount);
void call_launched(struct call *call, void *stream, void *function, uint64_t blocks);

// Stands for a stream's, a graph's or an event's handle in a record.
static inline uint32_t call_number_for(const void *handle) {
    uintptr_t bits = (uintptr_t)handle;
    return (uint32_t)(bits ^ bits >> 32);
}

// From CUPTI's callback: ties the calling thread's current call to the GPU work that it causes.
void call_correlate(uint64_t correlation);

// Set by a kernel launch that CUPTI should therefore report; cleared by whoever checks that it did.
extern atomic_bool calls_launch_seen;

#endif

// The words that the rows of the hook tables are written in. They see the hook's `call`, `quick`
// and `usual`, the stream that NULL stands for; a row may set `where`, to say which device it
// allocates on. The job's threads.
#ifndef GPUSHIM_PRELOAD_EFFECTS_H
#define GPUSHIM_PRELOAD_EFFECTS_H

#include "collector/calls/calls.h"
#include "collector/calls/quick_launch.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/kernel_names.h"
#include "collector/cupti/graphs.h"
#include "collector/windows/windows.h"
#include "preload/sizes.h"

#define EXPORTED __attribute__((visibility("default")))

// Places a hook's code and data by its category: launches' go with the rest of what is hot.
#define FOR_LAUNCHES(category, attribute) SECOND_OF(IS_##category(attribute), , )
#define IS_LAUNCH(attribute) , attribute
#define SECOND_OF(...) SECOND_ARGUMENT(__VA_ARGS__)
#define SECOND_ARGUMENT(first, second, ...) second

#define STREAM(stream) effects_stream(stream, usual)
#define QUEUED(stream, bytes) call_queued(&call, STREAM(stream), bytes)
#define LAUNCHED(stream, function, x, y, z)                                       \
    (quick ? quick_launch_leave : call_launched)(&call, STREAM(stream), function, \
                                                 (uint64_t)(x) * (uint64_t)(y) * (uint64_t)(z))
#define REPLAYED(stream, graph) call_launched(&call, STREAM(stream), NULL, call_number_for(graph))
#define USED_EVENT(stream, event, use) \
    effects_used_event(&call, STREAM(stream), event, CALL_##use##_EVENT)
// The compiler works this out.
#define DIRECTION_OF(name)                            \
    (__builtin_strstr(name, "Hto")   ? CALL_TO_DEVICE \
     : __builtin_strstr(name, "toH") ? CALL_TO_HOST   \
                                     : 0)
#define DEVICE_FOR(name) (__builtin_strstr(name, "Host") ? DEVICE_HOST : ON_CURRENT_DEVICE)
#define SITE effects_site(&call, __builtin_return_address(0))
#define ALLOCATED(space, key, bytes, memory)                                       \
    allocations_add(SITE, LEDGER_##space, (uintptr_t)(key), call.amount = (bytes), \
                    MEMORY_##memory, ON_CURRENT_DEVICE)
#define FREEING(space, key) \
    (call.freeing = allocations_begin_free(SITE, LEDGER_##space, (uintptr_t)(key)))

static inline CUstream effects_stream(CUstream stream, CUstream usual) {
    return stream ? stream : usual;
}

struct allocation_site effects_site(const struct call *call, const void *caller);
void effects_pool_allocated(struct call *call, struct allocation_site site, CUstream stream,
                            CUdeviceptr address);
// The same, where the job names the pool, which may be of the host's memory.
void effects_chosen_pool_allocated(struct call *call, struct allocation_site site, CUstream stream,
                                   CUdeviceptr address);
// A device, or DEVICE_HOST.
int effects_device_of(const CUmemAllocationProp *where);
void effects_used_event(struct call *call, CUstream stream, CUevent event, uint8_t use);
void effects_ending_capture(struct call *call, CUstream stream);
// Does nothing for NULL.
void effects_context_destroyed(CUcontext context);
// It may have been the last to hold its device's primary context.
void effects_green_context_destroyed(void);

#endif

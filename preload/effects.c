#include "preload/effects.h"

#include "collector/cuda/driver.h"

// Under a runtime hook that has lent its name, the driver's caller is only the runtime.
struct allocation_site effects_site(const struct call *call, const void *caller) {
    const struct thread *thread = call->thread;
    bool lent = thread->runtime.frame && thread->runtime.api == call->api &&
                call->api->category != CALL_OTHER;
    return (struct allocation_site){lent ? thread->runtime_caller : caller,
                                    call_api_name(call->api)};
}

void effects_pool_allocated(struct call *call, struct allocation_site site, CUstream stream,
                            CUdeviceptr address) {
    // In a capture this only adds a node: the memory comes and goes as the graph runs.
    call->captured = contexts_capturing() && driver_is_capturing(stream);
    if (call->captured || !state_records(RECORDS_MEMORY))
        return;
    // The stream or the pool may be another device's.
    int device;
    if (driver.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) !=
        CUDA_SUCCESS)
        device = ON_CURRENT_DEVICE;
    allocations_add(site, LEDGER_ADDRESS, address, call->amount, MEMORY_POOL, device);
}

int effects_device_of(const CUmemAllocationProp *where) {
    return where->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? where->location.id : DEVICE_HOST;
}

// Only a call that was timed can be recorded, so outside windows the driver is asked nothing.
void effects_used_event(struct call *call, CUstream stream, CUevent event, uint8_t use) {
    call->stream = stream;
    call->amount = call_number_for(event);
    call->direction = use;
    call->captured = call->start_ns && contexts_capturing() && driver_is_capturing(stream);
}

void effects_ending_capture(struct call *call, CUstream stream) {
    call->stream = stream;
    call->ends_capture = driver_is_capturing(stream);
}

void effects_context_destroyed(CUcontext context) {
    if (!context)
        return;
    contexts_remove(context);
    allocations_drop_context(context);
    kernel_names_forget();
}

#include "preload/effects.h"

#include "collector/cuda/devices.h"
#include "collector/cuda/driver.h"
#include "collector/cuda/driver_newer.h"

// Under a runtime hook that has lent its name, the driver's caller is only the runtime.
struct allocation_site effects_site(const struct call *call, const void *caller) {
    const struct thread *thread = call->thread;
    bool lent = thread->runtime.frame && thread->runtime.api == call->api &&
                call->api->category != CALL_OTHER;
    return (struct allocation_site){lent ? thread->runtime_caller : caller,
                                    call_api_name(call->api)};
}

// In a capture the call only adds a node: the memory comes and goes as the graph runs.
static bool is_counted(struct call *call, CUstream stream) {
    call->captured = contexts_capturing() && driver_is_capturing(stream);
    return !call->captured && state_records(RECORDS_MEMORY);
}

static int attribute_or(int otherwise, CUpointer_attribute attribute, CUdeviceptr address) {
    int value = 0;
    return driver.cuPointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS ? value
                                                                                    : otherwise;
}

// The stream or the pool may be another device's.
static int device_at(CUdeviceptr address) {
    return attribute_or(ON_CURRENT_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
}

void effects_pool_allocated(struct call *call, struct allocation_site site, CUstream stream,
                            CUdeviceptr address) {
    if (is_counted(call, stream))
        allocations_add(site, LEDGER_ADDRESS, address, call->amount, MEMORY_POOL,
                        device_at(address));
}

void effects_chosen_pool_allocated(struct call *call, struct allocation_site site, CUstream stream,
                                   CUdeviceptr address) {
    if (!is_counted(call, stream))
        return;
    bool on_host = attribute_or(0, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CU_MEMORYTYPE_HOST;
    allocations_add(site, LEDGER_ADDRESS, address, call->amount, MEMORY_POOL,
                    on_host ? DEVICE_HOST : device_at(address));
}

int effects_device_of(const CUmemAllocationProp *where) {
    if ((int)where->location.type == NEWER_LOCATION_LOCALITY_DOMAIN)
        return (uint8_t)where->location.id;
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

void effects_green_context_destroyed(void) {
    for (CUdevice device = 0; device < DEVICES_LIMIT; device++)
        effects_context_destroyed(contexts_check_primary(device));
}

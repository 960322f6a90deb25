#include "preload/effects.h"

#include "collector/driver.h"

void effects_pool_allocated(struct call *call, CUstream stream, CUdeviceptr address) {
    // In a capture this only adds a node: the memory comes and goes as the graph runs.
    call->captured = contexts_capturing() && driver_is_capturing(stream);
    if (call->captured || !state_records(RECORDS_MEMORY))
        return;
    // The stream or the pool may be another device's.
    int device;
    if (driver.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) !=
        CUDA_SUCCESS)
        device = ON_CURRENT_DEVICE;
    allocations_add(LEDGER_ADDRESS, address, call->amount, MEMORY_POOL, device);
}

void effects_physical_allocated(uint64_t handle, size_t bytes, const CUmemAllocationProp *where) {
    bool on_device = where->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    allocations_add(LEDGER_HANDLE, handle, bytes, on_device ? MEMORY_VIRTUAL : MEMORY_PINNED,
                    where->location.id);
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

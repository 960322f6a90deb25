// Devices, their primary contexts, created contexts, and each thread's stack of them.
#include "tests/sim/driver/driver.h"

#include <stdio.h>

enum { STACK_LIMIT = 8 };

static struct CUctx_st primaries[SIM_DEVICE_LIMIT];
static atomic_uint active_counts[SIM_DEVICE_LIMIT];
static uint32_t last_id;
static _Thread_local CUcontext current, stack[STACK_LIMIT];
static _Thread_local unsigned depth;

CUcontext context_current(void) {
    return current;
}

CUresult context_fault(CUcontext context) {
    uint64_t fault_ns = context->fault_ns;
    return fault_ns && sim_now_ns() >= fault_ns ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

unsigned context_count(int device) {
    return active_counts[device];
}

CUresult device_check(CUdevice device) {
    return device >= 0 && device < options.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult device_name(char *name, int size, CUdevice device) {
    TRY(device_check(device));
    snprintf(name, (size_t)size, "Simulated GPU");
    return CUDA_SUCCESS;
}

static CUresult device_uuid(CUuuid *uuid, CUdevice device) {
    TRY(device_check(device));
    *uuid = (CUuuid){SIM_UUID};
    uuid->bytes[15] = (char)options.gpus[device];
    return CUDA_SUCCESS;
}

static CUresult device_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 49152,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 232448,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 50 << 20,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    };
    TRY(device_check(device));
    if (attribute <= 0 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(value, values[attribute]);
}

static CUresult activate_locked(CUcontext context, CUdevice device) {
    if (context->active)
        return CUDA_SUCCESS;
    if (!context->legacy_stream) {
        context->device = device;
        context->id = ++last_id;
        context->legacy_stream = stream_new_locked(context, true);
    }
    active_counts[device]++;
    context->fault_ns = 0;
    context->active = true;
    driver_log("context");
    return CUDA_SUCCESS;
}

static CUresult deactivate_locked(CUcontext context) {
    if (atomic_exchange(&context->active, false)) {
        active_counts[context->device]--;
        memory_drop_context_locked(context);
    }
    return CUDA_SUCCESS;
}

static CUresult deactivate(CUcontext context) {
    context_synchronize(context);
    tool_context_ending();
    return LOCKED(deactivate_locked(context));
}

static CUresult primary_retain_locked(CUcontext *context, CUdevice device) {
    TRY(device_check(device));
    TRY(STORE(context, &primaries[device]));
    primaries[device].retained++;
    return activate_locked(&primaries[device], device);
}

static CUresult primary_release_locked(CUdevice device) {
    TRY(device_check(device));
    if (primaries[device].retained == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --primaries[device].retained ? CUDA_SUCCESS : deactivate_locked(&primaries[device]);
}

static CUresult primary_reset(CUdevice device) {
    TRY(device_check(device));
    return deactivate(&primaries[device]);
}

static CUresult primary_state(CUdevice device, unsigned *flags, int *active) {
    TRY(device_check(device));
    TRY(STORE(flags, 0));
    return STORE(active, primaries[device].active);
}

static CUresult push(CUcontext context) {
    if (!context || depth == STACK_LIMIT)
        return CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = current;
    current = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context) {
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current;
    current = depth ? stack[--depth] : NULL;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device) {
    TRY(device_check(device));
    TRY(STORE(context, sim_new(sizeof **context)));
    TRY(LOCKED(activate_locked(*context, device)));
    return push(*context);
}

static CUresult destroy(CUcontext context) {
    if (!context || !context->active || context == &primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context == current)
        pop(NULL);
    return deactivate(context);
}

static CUresult detach(CUcontext context) {
    if (context != current)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->retained-- ? CUDA_SUCCESS : destroy(context);
}

// A green context holds the primary one, and is otherwise like any other here.
static CUresult green_create(CUgreenCtx *green, CUdevice device) {
    TRY(LOCKED(primary_retain_locked(&(CUcontext){NULL}, device)));
    TRY(STORE(green, sim_new(sizeof(struct CUctx_st))));
    return LOCKED(activate_locked((CUcontext)*green, device));
}

static CUresult context_device(CUdevice *device, CUcontext context) {
    return context ? STORE(device, context->device) : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult synchronize(CUcontext context) {
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context_synchronize(context) ?: context_fault(context);
}

// clang-format off
ENTRY(INIT, cuDeviceGetCount, , 2000, (int *count), STORE(count, options.devices))
ENTRY(INIT, cuDeviceGet, , 2000, (CUdevice *device, int ordinal),
      device_check(ordinal) ?: STORE(device, ordinal))
ENTRY(INIT, cuDeviceGetName, , 2000, (char *name, int size, CUdevice device),
      device_name(name, size, device))
ENTRY(INIT, cuDeviceGetUuid, , 9020, (CUuuid *uuid, CUdevice device), device_uuid(uuid, device))
ENTRY(INIT, cuDeviceGetUuid, _v2, 11040, (CUuuid *uuid, CUdevice device), device_uuid(uuid, device))
ENTRY(INIT, cuDeviceTotalMem, _v2, 3020, (size_t *bytes, CUdevice device),
      device_check(device) ?: STORE(bytes, options.device_bytes))
ENTRY(INIT, cuDeviceGetAttribute, , 2000,
      (int *value, CUdevice_attribute attribute, CUdevice device),
      device_attribute(value, attribute, device))

ENTRY(INIT, cuDevicePrimaryCtxRetain, , 7000, (CUcontext *context, CUdevice device),
      LOCKED(primary_retain_locked(context, device)))
ENTRY(INIT, cuDevicePrimaryCtxRelease, , 7000, (CUdevice device),
      LOCKED(primary_release_locked(device)))
ENTRY(INIT, cuDevicePrimaryCtxRelease, _v2, 11000, (CUdevice device),
      LOCKED(primary_release_locked(device)))
ENTRY(INIT, cuDevicePrimaryCtxReset, , 7000, (CUdevice device), primary_reset(device))
ENTRY(INIT, cuDevicePrimaryCtxReset, _v2, 11000, (CUdevice device), primary_reset(device))
ENTRY(INIT, cuDevicePrimaryCtxGetState, , 7000, (CUdevice device, unsigned *flags, int *active),
      primary_state(device, flags, active))

ENTRY(INIT, cuCtxCreate, _v2, 3020, (CUcontext *context, unsigned flags, CUdevice device),
      create(context, device))
ENTRY(INIT, cuCtxCreate, _v3, 11040,
      (CUcontext *context, CUexecAffinityParam *limits, int count, unsigned flags, CUdevice device),
      create(context, device))
ENTRY(INIT, cuCtxCreate, _v4, 12050,
      (CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device),
      create(context, device))
ENTRY(CONTEXT, cuCtxAttach, , 2000, (CUcontext *context, unsigned flags),
      (current->retained++, STORE(context, current)))
ENTRY(CONTEXT, cuCtxDetach, , 2000, (CUcontext context), detach(context))
ENTRY(INIT, cuGreenCtxCreate, , 12040,
      (CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device, unsigned flags),
      green_create(green, device))
ENTRY(INIT, cuCtxFromGreenCtx, , 12040, (CUcontext *context, CUgreenCtx green),
      STORE(context, (CUcontext)green))
ENTRY(INIT, cuGreenCtxDestroy, , 12040, (CUgreenCtx green),
      LOCKED(primary_release_locked(((CUcontext)green)->device)))
ENTRY(INIT, cuCtxDestroy, , 2000, (CUcontext context), destroy(context))
ENTRY(INIT, cuCtxDestroy, _v2, 4000, (CUcontext context), destroy(context))
ENTRY(INIT, cuCtxGetCurrent, , 4000, (CUcontext *context), STORE(context, current))
ENTRY(INIT, cuCtxSetCurrent, , 4000, (CUcontext context), (current = context, CUDA_SUCCESS))
ENTRY(INIT, cuCtxPushCurrent, _v2, 4000, (CUcontext context), push(context))
ENTRY(INIT, cuCtxPopCurrent, _v2, 4000, (CUcontext *context), pop(context))
ENTRY(CONTEXT, cuCtxGetDevice, , 2000, (CUdevice *device), context_device(device, current))
ENTRY(INIT, cuCtxGetDevice, _v2, 13000, (CUdevice *device, CUcontext context),
      context_device(device, context ?: current))
ENTRY(CONTEXT, cuCtxSynchronize, , 2000, (void), synchronize(current))
ENTRY(INIT, cuCtxSynchronize, _v2, 13000, (CUcontext context), synchronize(context ?: current))
// clang-format on

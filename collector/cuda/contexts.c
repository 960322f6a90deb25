#include "collector/cuda/contexts.h"

#include "collector/base/slots.h"
#include "collector/cuda/devices.h"
#include "collector/cuda/driver.h"

// A primary context keeps its handle through a reset, so each device has a slot for good. The
// other slots are for contexts that the job makes itself.
static struct slot {
    _Atomic(CUcontext) context;
    _Atomic uint32_t life;
    atomic_int attachments; // beyond its maker's
} slots[CONTEXTS_LIMIT];
static atomic_bool overflowed;

HOT_FLAG atomic_int contexts_captures;

static bool is_device(CUdevice device) {
    return device >= 0 && device < DEVICES_LIMIT;
}

static bool is_active(CUdevice device) {
    unsigned flags;
    int active;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

void contexts_add(CUcontext context, CUdevice device, bool primary) {
    devices_mark(device);
    if (primary && is_device(device)) {
        atomic_store(&slots[device].context, context);
        return;
    }
    for (int i = DEVICES_LIMIT; !primary && i < CONTEXTS_LIMIT; i++)
        if (atomic_compare_exchange_strong(&slots[i].context, &(CUcontext){NULL}, context)) {
            atomic_store(&slots[i].attachments, 0);
            return;
        }
    atomic_store(&overflowed, true);
}

static struct slot *slot_of_made(CUcontext context) {
    for (int i = DEVICES_LIMIT; context && i < CONTEXTS_LIMIT; i++)
        if (atomic_load(&slots[i].context) == context)
            return &slots[i];
    return NULL;
}

void contexts_attach(CUcontext context) {
    struct slot *slot = slot_of_made(context);
    if (slot)
        atomic_fetch_add(&slot->attachments, 1);
}

CUcontext contexts_detach(CUcontext context) {
    struct slot *slot = slot_of_made(context);
    return slot && atomic_fetch_sub(&slot->attachments, 1) == 0 ? context : NULL;
}

CUcontext contexts_discover_primary(CUdevice device) {
    CUcontext context = is_device(device) ? atomic_load(&slots[device].context) : NULL;
    if (!context && is_active(device) &&
        driver.cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS) {
        driver.cuDevicePrimaryCtxRelease(device);
        contexts_add(context, device, true);
    }
    return context;
}

CUcontext contexts_current_owner(void) {
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    if (!current || slot_of_made(current) || !contexts_all_known())
        return current;
    CUdevice device = driver_current_device();
    CUcontext primary = is_device(device) ? atomic_load(&slots[device].context) : NULL;
    return primary ? primary : current;
}

CUcontext contexts_discover(void) {
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    if (current)
        devices_mark(driver_current_device());
    unsigned flags;
    int active;
    for (CUdevice device = 0; is_device(device); device++) {
        if (driver.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS)
            break;
        if (contexts_discover_primary(device) == current)
            current = NULL;
    }
    return current;
}

// A capture that its context took with it is never ended by a call.
static void end_life(struct slot *slot) {
    atomic_fetch_add(&slot->life, 1);
    if (contexts_capturing() && !contexts_any())
        atomic_store(&contexts_captures, 0);
}

void contexts_remove(CUcontext context) {
    for (int i = DEVICES_LIMIT; i < CONTEXTS_LIMIT; i++)
        if (atomic_compare_exchange_strong(&slots[i].context, &(CUcontext){context}, NULL)) {
            end_life(&slots[i]);
            return;
        }
}

CUcontext contexts_check_primary(CUdevice device) {
    if (!is_device(device) || !atomic_load(&slots[device].context) || is_active(device))
        return NULL;
    end_life(&slots[device]);
    return atomic_load(&slots[device].context);
}

CUcontext contexts_at(int slot, uint32_t *life) {
    CUcontext context = atomic_load(&slots[slot].context);
    *life = atomic_load(&slots[slot].life);
    return context && (slot >= DEVICES_LIMIT || is_active(slot)) ? context : NULL;
}

CUcontext contexts_any(void) {
    CUcontext context = NULL;
    uint32_t life;
    for (int slot = 0; slot < CONTEXTS_LIMIT && !context; slot++)
        context = contexts_at(slot, &life);
    return context;
}

bool contexts_all_known(void) {
    return !atomic_load(&overflowed);
}

void contexts_capture_began(void) {
    atomic_fetch_add(&contexts_captures, 1);
}

void contexts_capture_ended(void) {
    int count = atomic_load(&contexts_captures);
    while (count > 0 && !atomic_compare_exchange_weak(&contexts_captures, &count, count - 1))
        continue;
}

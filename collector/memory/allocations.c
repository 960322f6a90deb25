#include "collector/memory/allocations.h"

#include "collector/clock.h"
#include "collector/driver.h"
#include "collector/events.h"
#include "collector/memory/accounts.h"
#include "collector/windows.h"

static bool enter(const struct ledger_entry *entry) {
    bool added = ledger_add(entry);
    if (!added)
        state_lose(LOSS_LEDGER, 1);
    return added;
}

static void record(const struct ledger_entry *entry, bool freed) {
    struct thread *thread = threads_local.thread;
    if (!thread)
        return;
    if (entry->device != DEVICE_HOST)
        events_note(thread, (struct step_event){.kind = EVENT_MEMORY,
                                                .amount = accounts_live_bytes(DEVICE_ALL)});
    if (!windows_are_tracing(RECORDS_MEMORY))
        return;
    struct record_allocation change = {.time_ns = clock_now_ns(),
                                       .address = entry->key,
                                       .bytes = entry->bytes,
                                       .live_bytes = accounts_live_bytes(entry->device),
                                       .thread = thread->id,
                                       .device = entry->device,
                                       .memory = entry->memory,
                                       .freed = freed};
    threads_push(thread, RECORD_ALLOCATION, &change, sizeof change);
}

// Pools and virtual memory belong to the device, and outlive its contexts.
static uint64_t owning_context(enum ledger_space space, enum memory_kind memory) {
    CUcontext context = NULL;
    if (memory != MEMORY_POOL && space != LEDGER_HANDLE)
        driver.cuCtxGetCurrent(&context);
    return (uintptr_t)context;
}

void allocations_add(enum ledger_space space, uint64_t key, uint64_t bytes, enum memory_kind memory,
                     int device) {
    if (!state_records(RECORDS_MEMORY) || !bytes)
        return;
    if (memory == MEMORY_PINNED)
        device = DEVICE_HOST;
    else if (device == ON_CURRENT_DEVICE)
        device = driver_current_device();
    if (device != DEVICE_HOST && (device < 0 || device >= DEVICES_LIMIT)) {
        state_lose(LOSS_LEDGER, 1);
        return;
    }
    devices_mark(device);
    struct ledger_entry entry = {.key = key,
                                 .bytes = bytes,
                                 .owner = owning_context(space, memory),
                                 .device = (uint16_t)device,
                                 .space = (uint8_t)space,
                                 .memory = (uint8_t)memory};
    if (!enter(&entry))
        return;
    accounts_change(entry.device, memory, (int64_t)bytes);
    record(&entry, false);
}

struct pending_free allocations_begin_free(enum ledger_space space, uint64_t key) {
    struct pending_free pending = {0};
    pending.taken = ledger_release(space, key, &pending.entry);
    if (pending.taken)
        accounts_change(pending.entry.device, pending.entry.memory, -(int64_t)pending.entry.bytes);
    return pending;
}

uint64_t allocations_end_free(const struct pending_free *pending, bool succeeded) {
    if (!pending->taken)
        return 0;
    if (succeeded)
        record(&pending->entry, true);
    else if (enter(&pending->entry))
        accounts_change(pending->entry.device, pending->entry.memory,
                        (int64_t)pending->entry.bytes);
    return succeeded ? pending->entry.bytes : 0;
}

static void free_now(enum ledger_space space, uint64_t key) {
    struct pending_free pending = allocations_begin_free(space, key);
    allocations_end_free(&pending, true);
}

void allocations_map(uint64_t address, uint64_t bytes, uint64_t handle) {
    struct ledger_entry mapping = {
        .key = address, .bytes = bytes, .owner = handle, .space = LEDGER_MAPPING};
    if (state_records(RECORDS_MEMORY) && enter(&mapping))
        ledger_retain(LEDGER_HANDLE, handle);
}

// One call may undo several mappings that lie end to end.
void allocations_begin_unmap(uint64_t address, uint64_t bytes) {
    struct ledger_entry mapping;
    for (uint64_t done = 0; done < bytes; done += mapping.bytes) {
        if (!ledger_release(LEDGER_MAPPING, address + done, &mapping))
            return;
        free_now(LEDGER_HANDLE, mapping.owner);
    }
}

void allocations_retain_handle(uint64_t handle) {
    ledger_retain(LEDGER_HANDLE, handle);
}

static void drop_if_owned(const struct ledger_entry *entry, void *context) {
    if (entry->space != LEDGER_MAPPING && entry->owner == (uintptr_t)context)
        free_now(entry->space, entry->key);
}

void allocations_drop_context(void *context) {
    if (context)
        ledger_each(drop_if_owned, context);
}

#include "collector/memory/allocations.h"

#include "collector/calls/ticks.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/memory/failures.h"
#include "collector/memory/high_water.h"
#include "collector/memory/tensors.h"
#include "collector/stacks/stacks.h"
#include "collector/steps/events.h"
#include "collector/windows/windows.h"

static bool enter(const struct ledger_entry *entry) {
    bool added = ledger_add(&ledgers.cuda, entry);
    if (!added)
        state_lose(LOSS_LEDGER, 1);
    return added;
}

// Where there is a framework, the peak that counts is its own.
static bool enter_and_count(struct ledger_entry *entry) {
    entry->epoch = high_water_epoch(entry->device);
    if (!enter(entry))
        return false;
    if (accounts_change(entry->device, entry->memory, (int64_t)entry->bytes) &&
        !tensors_known(entry->device))
        high_water_raise(entry->device, 0, 0);
    return true;
}

static void record(struct allocation_site site, const struct ledger_entry *entry, bool freed) {
    struct thread *thread = threads_local.thread;
    if (!thread)
        return;
    struct event *event =
        entry->device == DEVICE_HOST ? NULL : events_reserve(thread, EVENT_MEMORY);
    if (event) {
        *event = (struct event){.step = {.time_ns = ticks_now(),
                                         .span_ns = entry->bytes,
                                         .amount = accounts_live_bytes(DEVICE_ALL),
                                         .identity = freed ? CALL_FREE : CALL_ALLOCATE,
                                         .thread = thread->id,
                                         .kind = EVENT_MEMORY},
                                .api = site.api ? site.api | EVENT_RECORDED : 0};
        events_commit(thread);
    }
    if (!windows_are_tracing(RECORDS_MEMORY))
        return;
    struct record_allocation change = {.time_ns = clock_now_ns(),
                                       .address = entry->key,
                                       .bytes = entry->bytes,
                                       .live_bytes = accounts_live_bytes(entry->device),
                                       .thread = thread->id,
                                       .device = entry->device,
                                       .memory = entry->memory,
                                       .freed = freed,
                                       .stack = entry->stack};
    threads_push(thread, RECORD_ALLOCATION, &change, sizeof change);
}

// Pools and virtual memory belong to the device, and outlive its contexts.
static uint64_t owning_context(enum ledger_space space, enum memory_kind memory) {
    bool is_owned = memory != MEMORY_POOL && space != LEDGER_HANDLE;
    return is_owned ? (uintptr_t)contexts_current_owner() : 0;
}

// False for a device that has no account.
static bool find_device(int *device) {
    if (*device == ON_CURRENT_DEVICE)
        *device = driver_current_device();
    return *device == DEVICE_HOST || (*device >= 0 && *device < DEVICES_LIMIT);
}

void allocations_add(struct allocation_site site, enum ledger_space space, uint64_t key,
                     uint64_t bytes, enum memory_kind memory, int device) {
    struct thread *thread = threads_local.thread;
    if (!state_records(RECORDS_MEMORY) || !bytes)
        return;
    uint64_t owner = owning_context(space, memory);
    if (memory == MEMORY_PINNED || device == DEVICE_HOST) {
        memory = MEMORY_PINNED;
        device = DEVICE_HOST;
    }
    if (!find_device(&device)) {
        state_lose(LOSS_LEDGER, 1);
        return;
    }
    devices_mark(device);
    bool whole_stack = state_records(RECORDS_STACKS) || windows_are_tracing(RECORDS_STACKS);
    struct ledger_entry entry = {.key = key,
                                 .bytes = bytes,
                                 .owner = owner,
                                 .stack = whole_stack ? stacks_capture(thread)
                                                      : stacks_of_caller(site.caller),
                                 .module = thread->origin.module,
                                 .device = (uint16_t)device,
                                 .space = (uint8_t)space,
                                 .memory = (uint8_t)memory};
    entry.born = entry.placed = ticks_now();
    failures_note_success(thread, bytes, entry.device, memory);
    if (!enter_and_count(&entry))
        return;
    record(site, &entry, false);
    if (memory == MEMORY_POOL && tensors_is_allocator(site.caller))
        tensors_report_pooled(key, (int64_t)bytes, entry.device);
}

void allocations_fail(struct allocation_site site, uint64_t bytes, int device) {
    if (state_records(RECORDS_MEMORY) && find_device(&device))
        failures_note(
            threads_local.thread,
            &(struct record_failure){.bytes = bytes, .device = (uint16_t)device, .api = site.api},
            tensors_is_allocator(site.caller));
}

struct pending_free allocations_begin_free(struct allocation_site site, enum ledger_space space,
                                           uint64_t key) {
    struct pending_free pending = {.site = site};
    struct ledger_slot *slot = ledger_release(&ledgers.cuda, space, key);
    pending.taken = slot && ledger_copy(slot, &pending.entry);
    if (!pending.taken)
        return pending;
    high_water_vacate(slot, pending.entry.device);
    accounts_change(pending.entry.device, pending.entry.memory, -(int64_t)pending.entry.bytes);
    return pending;
}

static void tell_framework_of_free(const struct ledger_entry *entry) {
    if (entry->memory == MEMORY_POOL)
        tensors_report_pooled(entry->key, -(int64_t)entry->bytes, entry->device);
    else if (entry->memory == MEMORY_PLAIN)
        tensors_change_reserved(entry->device, -(int64_t)entry->bytes);
}

uint64_t allocations_end_free(const struct pending_free *pending, bool succeeded) {
    if (!pending->taken)
        return 0;
    struct ledger_entry entry = pending->entry;
    if (!succeeded) {
        enter_and_count(&entry);
        return 0;
    }
    record(pending->site, &entry, true);
    if (tensors_is_allocator(pending->site.caller))
        tell_framework_of_free(&entry);
    return entry.bytes;
}

static void free_now(struct allocation_site site, enum ledger_space space, uint64_t key) {
    struct pending_free pending = allocations_begin_free(site, space, key);
    allocations_end_free(&pending, true);
}

// The framework counts an expandable segment's memory as reserved while it is mapped.
static void tell_framework_of_mapping(struct allocation_site site, uint64_t handle,
                                      int64_t change_bytes) {
    struct ledger_slot *slot = tensors_is_allocator(site.caller)
                                   ? ledger_find(&ledgers.cuda, LEDGER_HANDLE, handle)
                                   : NULL;
    struct ledger_entry entry;
    if (slot && ledger_copy(slot, &entry))
        tensors_change_reserved(entry.device, change_bytes);
}

void allocations_map(struct allocation_site site, uint64_t address, uint64_t bytes,
                     uint64_t handle) {
    struct ledger_entry mapping = {
        .key = address, .bytes = bytes, .owner = handle, .space = LEDGER_MAPPING};
    if (!state_records(RECORDS_MEMORY) || !enter(&mapping))
        return;
    allocations_retain_handle(handle);
    tell_framework_of_mapping(site, handle, (int64_t)bytes);
}

// One call may undo several mappings that lie end to end.
void allocations_begin_unmap(struct allocation_site site, uint64_t address, uint64_t bytes) {
    struct ledger_entry mapping;
    for (uint64_t done = 0; done < bytes; done += mapping.bytes) {
        struct ledger_slot *slot = ledger_release(&ledgers.cuda, LEDGER_MAPPING, address + done);
        if (!slot || !ledger_copy(slot, &mapping))
            return;
        ledger_vacate(slot);
        tell_framework_of_mapping(site, mapping.owner, -(int64_t)mapping.bytes);
        free_now(site, LEDGER_HANDLE, mapping.owner);
    }
}

void allocations_retain_handle(uint64_t handle) {
    struct ledger_slot *slot = ledger_find(&ledgers.cuda, LEDGER_HANDLE, handle);
    if (slot)
        slot->references++;
}

static void drop_if_owned(struct ledger_slot *slot, const struct ledger_entry *entry,
                          void *context) {
    (void)slot;
    if (entry->space != LEDGER_MAPPING && entry->owner == (uintptr_t)context)
        free_now((struct allocation_site){0}, entry->space, entry->key);
}

void allocations_drop_context(void *context) {
    if (context)
        ledger_each(&ledgers.cuda, drop_if_owned, context);
}

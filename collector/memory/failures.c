#include "collector/memory/failures.h"

#include <errno.h>

#include "collector/base/clock.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/memory/tensor_totals.h"
#include "collector/stacks/stacks.h"

#define SAVE_WAIT_NS (200 * MILLISECOND)
enum { ENTRIES_LIMIT = 1 << 17, WAITS_LIMIT = 4, FLAG_BITS = 8 };

enum slot_stage { UNUSED, BUSY, NEW, TOLD };

static struct slot {
    _Atomic(enum slot_stage) stage;
    // The failure's number and flags, which may change whoever holds the slot; and as last told.
    _Atomic uint64_t outcome, told_outcome;
    _Atomic uint64_t time_ns;
    _Atomic(void *) entries;
    struct failure failure;
} slots[FAILURE_SLOTS];

static _Atomic uint32_t last_number;
static _Atomic uint64_t retries;
struct request failures_saving;

// Higher is sooner, and 0 never. The outcome of a failure that is in the trace must get there too.
static int readiness_for_reuse(const struct slot *slot, uint32_t number) {
    enum slot_stage stage = slot->stage;
    uint64_t outcome = slot->outcome;
    if (stage == BUSY || stage == UNUSED)
        return stage == BUSY ? 0 : 4;
    if (outcome >> FLAG_BITS == number)
        return 6;
    if (stage == NEW)
        return outcome & FAILURE_RESOLVED && !slot->told_outcome ? 5 : 2;
    return outcome == slot->told_outcome ? 3 : 1;
}

static bool hold(struct slot *slot, enum slot_stage *stage) {
    *stage = slot->stage;
    return *stage != BUSY && atomic_compare_exchange_strong(&slot->stage, stage, BUSY);
}

static struct slot *claim(uint32_t number) {
    for (int tries = 0; tries < FAILURE_SLOTS; tries++) {
        struct slot *best = slots;
        for (struct slot *slot = slots + 1; slot < slots + FAILURE_SLOTS; slot++) {
            int lead = readiness_for_reuse(slot, number) - readiness_for_reuse(best, number);
            if (lead > 0 || (!lead && slot->time_ns < best->time_ns))
                best = slot;
        }
        if (hold(best, &(enum slot_stage){0}))
            return best;
    }
    return NULL;
}

static void copy_entry(struct ledger_slot *unused, const struct ledger_entry *entry, void *held) {
    (void)unused;
    struct slot *slot = held;
    struct failure *failure = &slot->failure;
    if (entry->device == failure->record.device && entry->space != LEDGER_MAPPING &&
        failure->entry_count < ENTRIES_LIMIT)
        ((struct ledger_entry *)slot->entries)[failure->entry_count++] = *entry;
}

static void copy_entries(struct slot *slot) {
    slot->failure.entries =
        slots_map_once(&slot->entries, ENTRIES_LIMIT * sizeof(struct ledger_entry));
    if (!slot->failure.entries)
        return;
    uint16_t device = slot->failure.record.device;
    ledger_each(&ledgers.cuda, copy_entry, slot);
    if (tensors_known(device))
        ledger_each(ledger_of_tensors(device), copy_entry, slot);
}

// Only through a context that the thread has already, and never beside a capture.
static void measure(struct failure *failure) {
    uint16_t device = failure->record.device;
    struct tensor_totals totals = tensors_totals(device);
    failure->listing = (struct record_listing){.time_ns = failure->record.time_ns,
                                               .cause = LISTING_FAILURE,
                                               .device = device,
                                               .allocated_bytes = totals.allocated_bytes,
                                               .reserved_bytes = totals.reserved_bytes,
                                               .live_bytes = accounts_live_bytes(device)};
    size_t free_bytes, total_bytes;
    if (contexts_capturing() || driver_current_device() != device ||
        driver.cuMemGetInfo(&free_bytes, &total_bytes) != CUDA_SUCCESS)
        return;
    failure->record.free_bytes = free_bytes;
    failure->record.flags |= FAILURE_FREE_KNOWN;
    failure->listing.used_bytes = total_bytes - free_bytes;
}

static void keep(const struct record_failure *record) {
    struct slot *slot = claim(record->number);
    if (!slot)
        return;
    slot->failure = (struct failure){.record = *record};
    measure(&slot->failure);
    copy_entries(slot);
    if (slot->outcome >> FLAG_BITS != record->number)
        slot->told_outcome = 0;
    slot->outcome = (uint64_t)record->number << FLAG_BITS | slot->failure.record.flags;
    slot->time_ns = record->time_ns;
    slot->stage = NEW;
}

static bool is_same_request(const struct thread *thread, uint16_t device) {
    const struct failed_request *request = &thread->failed;
    return request->number && request->device == device && request->launches == thread->launches;
}

// A job may abort on the next line. Its last failure must not find the waits used up by probing.
static void wait_until_saved(bool is_verdict) {
    static atomic_uint waits[2];
    if (waits[is_verdict] < WAITS_LIMIT && waits[is_verdict]++ < WAITS_LIMIT)
        request_make(&failures_saving, &state.step_bell, clock_now_ns() + SAVE_WAIT_NS);
}

void failures_note(struct thread *thread, const struct record_failure *failure, bool by_framework) {
    int saved = errno;
    struct failed_request *request = &thread->failed;
    struct record_failure record = *failure;
    bool goes_on = is_same_request(thread, record.device) && request->by_framework == by_framework;
    bool is_verdict = record.flags & FAILURE_FRAMEWORK;
    record.number = goes_on ? request->number : ++last_number;
    record.api = is_verdict && goes_on ? request->api : record.api;
    // Even where stacks are not recorded, this one is worth its cost.
    record.stack = stacks_capture(thread);
    record.module = thread->origin.module;
    record.thread = thread->id;
    record.time_ns = clock_now_ns();
    *request = (struct failed_request){.number = is_verdict ? 0 : record.number,
                                       .api = record.api,
                                       .bytes = record.bytes,
                                       .launches = thread->launches,
                                       .device = record.device,
                                       .by_framework = by_framework};
    threads_introduce(thread);
    devices_mark(record.device);
    keep(&record);
    if (is_verdict || !by_framework)
        wait_until_saved(is_verdict);
    errno = saved;
}

static void resolve(uint32_t number, uint8_t flag) {
    retries += flag == FAILURE_RETRIED;
    for (struct slot *slot = slots; slot < slots + FAILURE_SLOTS; slot++) {
        uint64_t outcome = slot->outcome;
        if (outcome >> FLAG_BITS == number)
            atomic_compare_exchange_strong(&slot->outcome, &outcome, outcome | flag);
    }
}

// The framework makes a segment of many pieces, and a later one may yet fail, so only its report
// counts. It reports nothing of a pool.
void failures_note_success(struct thread *thread, uint64_t bytes, uint16_t device,
                           enum memory_kind memory) {
    struct failed_request *request = &thread->failed;
    if (!is_same_request(thread, device) || (request->by_framework && memory != MEMORY_POOL))
        return;
    if (bytes >= request->bytes / 2)
        resolve(request->number, bytes >= request->bytes ? FAILURE_RETRIED : FAILURE_REDUCED);
    request->number = 0;
}

void failures_note_tensor(struct thread *thread, uint16_t device) {
    if (is_same_request(thread, device) && thread->failed.by_framework)
        resolve(thread->failed.number, FAILURE_RETRIED);
    thread->failed.number = 0;
}

bool failures_glance(int slot, struct failure_news *news) {
    enum slot_stage stage = slots[slot].stage;
    uint64_t outcome = slots[slot].outcome, told_outcome = slots[slot].told_outcome;
    *news = (struct failure_news){slots[slot].time_ns, (uint8_t)outcome, told_outcome != 0};
    return stage == NEW || (stage == TOLD && outcome != told_outcome);
}

void failures_take(int slot, void (*visit)(const struct failure *failure)) {
    enum slot_stage stage;
    if (!hold(&slots[slot], &stage))
        return;
    struct failure *failure = &slots[slot].failure;
    uint64_t outcome = slots[slot].outcome;
    failure->record.flags = (uint8_t)outcome;
    failure->record.retries = retries;
    failure->was_told = stage == TOLD;
    visit(failure);
    slots[slot].told_outcome = outcome;
    slots[slot].stage = TOLD;
}

#include "collector/memory/tensors.h"

#include "collector/base/loader.h"
#include "collector/calls/ticks.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/memory/births.h"
#include "collector/memory/failures.h"
#include "collector/memory/high_water.h"
#include "collector/memory/packed.h"
#include "collector/stacks/stacks.h"
#include "collector/steps/events.h"
#include "collector/windows/windows.h"

// Each Python number in an operator becomes a CPU tensor, and a stack costs far more than that.
enum { LEAST_HOST_BYTES_FOR_STACK = 1024 };

static _Atomic uintptr_t allocator_start, allocator_end;
static HOT_DATA _Atomic(const struct thread *) last_thread;

void tensors_find_allocator(void) {
    struct loaded_object library;
    if (!loader_find_name(TENSORS_ALLOCATOR_LIBRARY, &library))
        return;
    allocator_start = library.start;
    allocator_end = library.end;
}

bool tensors_is_allocator(const void *caller) {
    return (uintptr_t)caller < allocator_end && (uintptr_t)caller >= allocator_start;
}

static inline bool wants(unsigned what) {
    return (state_recorded | window_flags.tracing) & what;
}

// Not 0, and different for each stretch of tracing.
static uint64_t present_stretch(void) {
    return window_flags.last_end_ns + 1;
}

// With a time of 0 it follows the thread's previous event.
__attribute__((always_inline)) static inline void
tell(struct thread *thread, enum step_event_kind kind, uint64_t time, struct tensor_totals totals) {
    struct level_event *event = events_reserve_as(thread, kind, SHAPE_LEVEL, sizeof *event);
    if (!event)
        return;
    *event = (struct level_event){time, totals.allocated_bytes, totals.reserved_bytes};
    events_commit(thread);
}

__attribute__((always_inline)) static inline void
enter(struct ledger *ledger, struct ledger_entry *entry, struct thread *thread, bool traced) {
    if (thread) {
        entry->module = thread->origin.module;
        if (UNLIKELY(wants(RECORDS_STACKS)) &&
            (entry->device != DEVICE_HOST || entry->bytes >= LEAST_HOST_BYTES_FOR_STACK))
            entry->stack = stacks_capture(thread);
    }
    entry->born = entry->placed = UNLIKELY(traced) ? clock_now_ns() : ticks_now();
    entry->owner = UNLIKELY(traced) ? present_stretch() : 0;
    entry->epoch = high_water_epoch(entry->device);
    if (LIKELY(ledger == &ledgers.gpu_tensors && packed_add(entry)) || ledger_add(ledger, entry))
        return;
    state_lose(entry->device == DEVICE_HOST ? LOSS_HOST_TENSORS : LOSS_TENSORS, 1);
    // On the CPU only the table knows how much a free gives back.
    if (entry->device == DEVICE_HOST)
        tensors_lose_host();
}

static inline struct ledger_entry entry_for(uint64_t address, uint64_t bytes, uint16_t device) {
    return (struct ledger_entry){
        .key = address, .bytes = bytes, .device = device, .memory = MEMORY_TENSOR};
}

__attribute__((noinline)) static void record(struct thread *thread,
                                             const struct ledger_entry *entry,
                                             struct tensor_totals totals, bool freed) {
    struct record_tensor tensor = {.time_ns = freed ? clock_now_ns() : entry->born,
                                   .address = entry->key,
                                   .bytes = entry->bytes,
                                   .allocated_bytes = totals.allocated_bytes,
                                   .reserved_bytes = totals.reserved_bytes,
                                   .thread = thread->id,
                                   .device = entry->device,
                                   .freed = freed};
    bool repeats_origin = freed && entry->born && entry->owner != present_stretch();
    if (repeats_origin) {
        struct birth birth = births_stamped(entry);
        tensor.born_ns = birth.time_ns;
        tensor.born_step = birth.step;
        tensor.born_phase = birth.phase;
    }
    if (!freed || repeats_origin) {
        tensor.stack = entry->stack;
        tensor.module = entry->module;
    }
    threads_push(thread, RECORD_TENSOR, &tensor, sizeof tensor);
}

static inline void add_on_gpu(struct thread *thread, struct ledger_entry *entry,
                              struct tensor_totals totals) {
    bool traced = thread && windows_are_tracing(RECORDS_MEMORY);
    enter(&ledgers.gpu_tensors, entry, thread, traced);
    struct tensor_totals all = tensors_set_totals(entry->device, totals);
    if (thread)
        tell(thread, EVENT_TENSORS, entry->born, all);
    if (UNLIKELY(traced))
        record(thread, entry, totals, false);
    if (thread && UNLIKELY(thread->failed.number))
        failures_note_tensor(thread, entry->device);
}

__attribute__((noinline)) static void record_free(struct thread *thread, struct ledger_slot *slot,
                                                  struct ledger_entry entry,
                                                  struct tensor_totals totals) {
    if (slot)
        ledger_copy(slot, &entry);
    record(thread, &entry, totals, true);
}

// Reading the counter is the dearest part. Only a free's place among the other events matters, and
// that is plain unless it follows another thread's work.
static inline void free_on_gpu(struct thread *thread, uint64_t address, uint64_t bytes,
                               uint16_t device, struct tensor_totals totals) {
    struct ledger_slot *slot = packed_remove(device, address);
    if (UNLIKELY(!slot))
        slot = ledger_find(&ledgers.gpu_tensors, LEDGER_ADDRESS, address);
    if (thread && UNLIKELY(windows_are_tracing(RECORDS_MEMORY)))
        record_free(thread, slot, entry_for(address, bytes, device), totals);
    if (slot)
        high_water_vacate(slot, device);
    struct tensor_totals all = tensors_set_totals(device, totals);
    bool follows = atomic_load_explicit(&last_thread, memory_order_relaxed) == thread;
    if (thread)
        tell(thread, EVENT_TENSORS, LIKELY(follows) ? 0 : ticks_now(), all);
}

static inline bool is_watched(unsigned device) {
    return state_phase() == PHASE_RUNNING && state_records(RECORDS_MEMORY) &&
           device < DEVICES_LIMIT;
}

HOT void tensors_report(uint64_t address, int64_t change_bytes, struct tensor_totals totals,
                        unsigned device) {
    if (UNLIKELY(!is_watched(device)))
        return;
    struct thread *thread = threads_current();
    if (change_bytes < 0) {
        free_on_gpu(thread, address, -(uint64_t)change_bytes, (uint16_t)device, totals);
    } else {
        struct ledger_entry entry = entry_for(address, (uint64_t)change_bytes, (uint16_t)device);
        add_on_gpu(thread, &entry, totals);
    }
    atomic_store_explicit(&last_thread, thread, memory_order_relaxed);
}

// As PyTorch's own figure, this is what the device's default pool holds. 0 if it cannot be asked.
static uint64_t pool_reserved_bytes(uint16_t device) {
    CUmemoryPool pool;
    cuuint64_t bytes;
    bool known = !contexts_capturing() && driver.cuDeviceGetDefaultMemPool &&
                 driver.cuMemPoolGetAttribute &&
                 driver.cuDeviceGetDefaultMemPool(&pool, device) == CUDA_SUCCESS &&
                 driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes) ==
                     CUDA_SUCCESS;
    return known ? bytes : 0;
}

void tensors_report_pooled(uint64_t address, int64_t change_bytes, uint16_t device) {
    if (!is_watched(device))
        return;
    struct tensor_totals totals = tensors_totals(device);
    totals.allocated_bytes += (uint64_t)change_bytes;
    uint64_t reserved_bytes = change_bytes > 0 ? pool_reserved_bytes(device) : 0;
    totals.reserved_bytes = reserved_bytes ? reserved_bytes : totals.reserved_bytes;
    if (totals.reserved_bytes < totals.allocated_bytes)
        totals.reserved_bytes = totals.allocated_bytes;
    tensors_report(address, change_bytes, totals, device);
}

static void set_totals(uint16_t device, struct tensor_totals totals) {
    struct tensor_totals all = tensors_set_totals(device, totals);
    struct thread *thread = threads_current();
    if (thread)
        tell(thread, EVENT_TENSORS, ticks_now(), all);
    last_thread = thread;
}

void tensors_report_totals(struct tensor_totals totals, unsigned device) {
    if (is_watched(device))
        set_totals((uint16_t)device, totals);
}

static void forget(struct ledger_slot *slot, const struct ledger_entry *entry, void *unused) {
    (void)unused;
    packed_remove(entry->device, entry->key);
    ledger_vacate(slot);
}

void tensors_forget(void) {
    ledger_each(&ledgers.gpu_tensors, forget, NULL);
}

void tensors_report_failure(uint64_t bytes, struct tensor_totals totals, unsigned device) {
    struct thread *thread = is_watched(device) ? threads_current() : NULL;
    if (!thread)
        return;
    set_totals((uint16_t)device, totals);
    failures_note(thread,
                  &(struct record_failure){
                      .bytes = bytes, .device = (uint16_t)device, .flags = FAILURE_FRAMEWORK},
                  true);
}

// Without its cache the allocator reports nothing, and its totals stay unknown.
void tensors_change_reserved(uint16_t device, int64_t change_bytes) {
    if (!is_watched(device) || !tensors_known(device))
        return;
    struct tensor_totals totals = tensors_totals(device);
    totals.reserved_bytes += (uint64_t)change_bytes;
    if ((int64_t)totals.reserved_bytes >= (int64_t)totals.allocated_bytes)
        set_totals(device, totals);
}

static bool watches_host(void) {
    return state_is_alive() && state_records(RECORDS_MEMORY) && !tensors_host_is_lost();
}

// A thread that only computes on the CPU gets no rings unless there is a use for them.
static struct thread *host_thread(void) {
    bool useful = wants(RECORDS_STACKS | RECORDS_OPS) || windows_are_tracing(RECORDS_MEMORY);
    return useful && state_phase() == PHASE_RUNNING ? threads_current() : NULL;
}

static struct tensor_totals change_host(struct thread *thread, int64_t change_bytes) {
    uint64_t bytes = tensors_change_host(change_bytes);
    if (thread && wants(RECORDS_OPS))
        tell(thread, EVENT_HOST_TENSORS, ticks_now(), (struct tensor_totals){bytes, 0});
    return (struct tensor_totals){bytes, bytes};
}

HOT void tensors_add_on_host(uint64_t address, uint64_t bytes) {
    if (!watches_host())
        return;
    ledger_expect(&ledgers.host_tensors, address);
    struct thread *thread = host_thread();
    bool traced = thread && windows_are_tracing(RECORDS_MEMORY);
    struct ledger_entry entry = entry_for(address, bytes, DEVICE_HOST);
    enter(&ledgers.host_tensors, &entry, thread, traced);
    struct tensor_totals totals = change_host(thread, (int64_t)bytes);
    if (UNLIKELY(traced))
        record(thread, &entry, totals, false);
}

HOT void tensors_free_on_host(uint64_t address) {
    struct ledger_slot *slot =
        watches_host() ? ledger_find(&ledgers.host_tensors, LEDGER_ADDRESS, address) : NULL;
    if (!slot)
        return;
    struct thread *thread = host_thread();
    struct tensor_totals totals = change_host(thread, -(int64_t)slot->bytes);
    if (thread && UNLIKELY(windows_are_tracing(RECORDS_MEMORY)))
        record_free(thread, slot, (struct ledger_entry){0}, totals);
    high_water_vacate(slot, DEVICE_HOST);
}

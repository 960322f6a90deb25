#include "collector/cuda/kernel_names.h"

#include "collector/cuda/driver.h"
#include "collector/names.h"
#include "collector/state.h"
#include "trace/common/glob.h"

enum { SET_BITS = 12, WAYS = 4 };

// A cache that threads overwrite freely. `check` binds the value to its handle, so a reader that
// catches half of a write sees a miss. A value is generation << 32 | name << 1 | ends_step.
static _Alignas(64) struct kernel_entry cache[1 << SET_BITS][WAYS];
_Alignas(4096) struct kernel_entry kernel_names_latest[1 << KERNEL_NAMES_LATEST_BITS];
HOT_FLAG static _Atomic uint32_t generation = 1;

static uint64_t check_of(void *handle, uint64_t value) {
    return (uintptr_t)handle ^ value * KERNEL_NAMES_SCRAMBLE;
}

static void put(struct kernel_entry *entry, void *handle, uint64_t value) {
    atomic_store_explicit(&entry->value, value, memory_order_release);
    atomic_store_explicit(&entry->check, check_of(handle, value), memory_order_relaxed);
}

// The value, or 0 if the entry is not this handle's.
static inline uint64_t get(struct kernel_entry *entry, void *handle, uint64_t now) {
    // Acquire: the name's text was stored before its id.
    uint64_t value = atomic_load_explicit(&entry->value, memory_order_acquire);
    uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
    return LIKELY(value >> 32 == now && check == check_of(handle, value)) ? value : 0;
}

// Each of the two functions refuses the other's kind of handle.
static const char *ask_driver(void *handle) {
    const char *name;
    if (driver.cuFuncGetName && driver.cuFuncGetName(&name, handle) == CUDA_SUCCESS)
        return name;
    if (driver.cuKernelGetName && driver.cuKernelGetName(&name, handle) == CUDA_SUCCESS)
        return name;
    return NULL;
}

__attribute__((cold, noinline)) static uint64_t learn(struct kernel_entry *set, void *handle,
                                                      uint64_t now) {
    uint32_t id = names_intern(ask_driver(handle), NAME_OF_CODE);
    struct text name = names_text(id);
    bool ends_step = id && state.settings.step_on == STEP_ON_KERNEL &&
                     glob_match(state.settings.step_glob, name.data, name.size);
    uint64_t value = now << 32 | (uint64_t)id << 1 | ends_step;
    struct kernel_entry *victim = &set[id % WAYS];
    for (int way = WAYS - 1; way >= 0; way--)
        if (atomic_load(&set[way].value) >> 32 != now)
            victim = &set[way];
    put(victim, handle, value);
    return value;
}

static struct kernel_name unpack(uint64_t value) {
    return (struct kernel_name){(uint32_t)value >> 1, value & 1};
}

static struct kernel_entry *set_of(void *handle) {
    return cache[(uintptr_t)handle * KERNEL_NAMES_SCRAMBLE >> (64 - SET_BITS)];
}

__attribute__((noinline)) HOT static uint64_t bring_near(struct kernel_entry *place, void *handle,
                                                         uint64_t now) {
    uint64_t value = 0;
    for (int way = 0; way < WAYS && !value; way++)
        value = get(&set_of(handle)[way], handle, now);
    if (value)
        put(place, handle, value);
    return value;
}

HOT bool kernel_names_known(void *handle, struct kernel_name *name) {
    struct kernel_entry *place = kernel_names_place(handle);
    uint64_t now = atomic_load(&generation), value = get(place, handle, now);
    if (UNLIKELY(!value))
        value = bring_near(place, handle, now);
    *name = unpack(value);
    return value;
}

HOT struct kernel_name kernel_names_find(void *handle) {
    struct kernel_name name;
    if (kernel_names_known(handle, &name))
        return name;
    return unpack(learn(set_of(handle), handle, atomic_load(&generation)));
}

void kernel_names_forget(void) {
    atomic_fetch_add(&generation, 1);
}

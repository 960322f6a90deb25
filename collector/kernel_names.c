#include "collector/kernel_names.h"

#include "collector/driver.h"
#include "collector/names.h"
#include "collector/state.h"
#include "trace/common/glob.h"

enum { SET_BITS = 12, WAYS = 4 };
#define SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)

// A cache that threads overwrite freely. `check` binds the value to its handle, so a reader that
// catches half of a write sees a miss. A value is generation << 32 | name << 1 | ends_step.
static _Alignas(64) struct entry { _Atomic uint64_t check, value; } cache[1 << SET_BITS][WAYS];
HOT_DATA static _Atomic uint32_t generation = 1;

static uint64_t check_of(void *handle, uint64_t value) {
    return (uintptr_t)handle ^ value * SCRAMBLE;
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

__attribute__((cold, noinline)) static uint64_t learn(struct entry *set, void *handle,
                                                      uint64_t now) {
    uint32_t id = names_intern(ask_driver(handle), NAME_OF_CODE);
    struct text name = names_text(id);
    bool ends_step = id && state.settings.step_on == STEP_ON_KERNEL &&
                     glob_match(state.settings.step_glob, name.data, name.size);
    uint64_t value = now << 32 | (uint64_t)id << 1 | ends_step;
    struct entry *victim = &set[id % WAYS];
    for (int way = WAYS - 1; way >= 0; way--)
        if (atomic_load(&set[way].value) >> 32 != now)
            victim = &set[way];
    atomic_store(&victim->value, value);
    atomic_store(&victim->check, check_of(handle, value));
    return value;
}

static struct kernel_name unpack(uint64_t value) {
    return (struct kernel_name){(uint32_t)value >> 1, value & 1};
}

static struct entry *set_of(void *handle) {
    return cache[(uintptr_t)handle * SCRAMBLE >> (64 - SET_BITS)];
}

HOT bool kernel_names_known(void *handle, struct kernel_name *name) {
    struct entry *set = set_of(handle);
    uint64_t now = atomic_load(&generation);
    for (int way = 0; way < WAYS; way++) {
        // Acquire: the name's text was stored before its id.
        uint64_t value = atomic_load_explicit(&set[way].value, memory_order_acquire);
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if (value >> 32 == now && check == check_of(handle, value)) {
            *name = unpack(value);
            return true;
        }
    }
    return false;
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

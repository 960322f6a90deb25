// A C++ name spells out its parameters, so a version that changes them just passes these hooks by.
#include "preload/torch_hooks.h"

#include <errno.h>
#include <string.h>

#include "collector/collector.h"
#include "collector/memory/packed.h"
#include "collector/memory/tensors.h"
#include "preload/driver_hooks.h"
#include "preload/effects.h"
#include "preload/rebinding.h"

#define REPORT_NAME TORCH_HOOKS_PREFIX "27reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define FAILURE_NAME TORCH_HOOKS_PREFIX "27reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define ALLOCATE_NAME TORCH_HOOKS_PREFIX "9alloc_cpuEm"
#define FREE_NAME TORCH_HOOKS_PREFIX "8free_cpuEPv"

enum hook { REPORT, FAILURE, ALLOCATE, FREE, HOOKS };
static const char *const symbols[HOOKS] = {REPORT_NAME, FAILURE_NAME, ALLOCATE_NAME, FREE_NAME};
static HOT_DATA _Atomic(void *) reals[HOOKS];

// c10::Device
struct device {
    int8_t type;
    uint8_t index;
};
enum { DEVICE_TYPE_CUDA = 1 };

EXPORTED void export_report(void *address, int64_t change_bytes, size_t allocated_bytes,
                            size_t reserved_bytes, struct device device) __asm__(REPORT_NAME);
EXPORTED void export_failure(int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
                             struct device device) __asm__(FAILURE_NAME);
EXPORTED void *export_allocate(size_t bytes) __asm__(ALLOCATE_NAME);
EXPORTED void export_free(void *address) __asm__(FREE_NAME);

// All at once, so that a forked worker has no need to enter the loader.
__attribute__((noinline)) static void *link_all(enum hook wanted, const void *caller) {
    int saved = errno;
    collector_prepare();
    tensors_find_allocator();
    for (enum hook hook = 0; hook < HOOKS; hook++)
        if (hook != wanted && !reals[hook])
            driver_hooks_link(&reals[hook], symbols[hook], caller);
    errno = saved;
    return driver_hooks_link(&reals[wanted], symbols[wanted], caller);
}

#define REAL(hook, function) ((__typeof__(function) *)real_of(hook, __builtin_return_address(0)))
static inline void *real_of(enum hook hook, const void *caller) {
    void *real = reals[hook];
    return LIKELY(real) ? real : link_all(hook, caller);
}

HOT void export_report(void *address, int64_t change_bytes, size_t allocated_bytes,
                       size_t reserved_bytes, struct device device) {
    __typeof__(export_report) *real = REAL(REPORT, export_report);
    packed_expect((uintptr_t)address);
    if (real)
        real(address, change_bytes, allocated_bytes, reserved_bytes, device);
    if (device.type == DEVICE_TYPE_CUDA)
        tensors_report((uintptr_t)address, change_bytes,
                       (struct tensor_totals){allocated_bytes, reserved_bytes}, device.index);
}

void export_failure(int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
                    struct device device) {
    __typeof__(export_failure) *real = REAL(FAILURE, export_failure);
    if (device.type == DEVICE_TYPE_CUDA)
        tensors_report_failure(
            (uint64_t)bytes, (struct tensor_totals){allocated_bytes, reserved_bytes}, device.index);
    if (real)
        real(bytes, allocated_bytes, reserved_bytes, device);
}

// The CPU's allocator reports only while a profiler is on, so its memory is seen one level down.
HOT void *export_allocate(size_t bytes) {
    __typeof__(export_allocate) *real = REAL(ALLOCATE, export_allocate);
    void *address = real ? real(bytes) : NULL;
    if (address)
        tensors_add_on_host((uintptr_t)address, bytes);
    return address;
}

HOT void export_free(void *address) {
    __typeof__(export_free) *real = REAL(FREE, export_free);
    if (address)
        tensors_free_on_host((uintptr_t)address);
    if (real)
        real(address);
}

bool torch_hooks_has(const char *symbol) {
    for (enum hook hook = 0; hook < HOOKS; hook++)
        if (!strcmp(symbols[hook], symbol))
            return true;
    return false;
}

// The hook, or with `hooked` false the real function.
static void *choose(const char *name, const struct loaded_object *caller, bool hooked) {
    void *const hooks[] = {[REPORT] = (void *)export_report, [FAILURE] = (void *)export_failure};
    for (enum hook hook = REPORT; hook <= FAILURE; hook++) {
        if (strcmp(name, symbols[hook]) != 0)
            continue;
        if (!reals[hook] && loader_keep(caller))
            reals[hook] = loader_symbol_from(caller, name);
        return reals[hook] && hooked ? hooks[hook] : reals[hook];
    }
    return NULL;
}

static void *choose_hook(const char *name, const struct loaded_object *caller) {
    return choose(name, caller, true);
}

static void *choose_real(const char *name, const struct loaded_object *caller) {
    return choose(name, caller, false);
}

bool torch_hooks_rebind(bool hooked) {
    struct loaded_object allocator;
    return loader_find_name(TENSORS_ALLOCATOR_LIBRARY, &allocator) &&
           rebinding_apply(&allocator, TORCH_HOOKS_PREFIX, hooked ? choose_hook : choose_real) &&
           reals[REPORT];
}

void torch_hooks_unlink(void) {
    for (enum hook hook = 0; hook < HOOKS; hook++)
        reals[hook] = NULL;
}

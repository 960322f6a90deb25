// Connects the runtime's hooks to the real functions, for each library that calls them.
#include "preload/runtime_hooks.h"

#include <errno.h>
#include <stdatomic.h>

#include "collector/base/loader.h"
#include "collector/base/slots.h"
#include "collector/collector.h"
#include "preload/scope.h"

enum { CALLERS_LIMIT = 512 };

static struct target {
    _Atomic(void *) function; // publishes the flag
    atomic_bool is_runtime;
} targets[CALLERS_LIMIT + 1][LINKED_HOOKS_LIMIT];

// The address range of each calling library. The last row of targets is for code in no library.
static struct caller { _Atomic uintptr_t start, end; } callers[CALLERS_LIMIT];
static atomic_size_t caller_count;

HOT_DATA struct runtime_shortcut runtime_shortcuts[RUNTIME_SHORTCUTS];
static _Atomic(struct caller *) shortcut_owners[RUNTIME_SHORTCUTS];

static size_t add_caller(const void *address) {
    struct loaded_object object;
    bool in_library = loader_find_address(address, &object);
    if (atomic_load(&caller_count) >= CALLERS_LIMIT || !in_library)
        return CALLERS_LIMIT;
    size_t index = atomic_fetch_add(&caller_count, 1);
    if (index >= CALLERS_LIMIT)
        return CALLERS_LIMIT;
    atomic_store(&callers[index].start, object.start);
    atomic_store(&callers[index].end, object.end);
    return index;
}

static size_t find_caller(const void *address) {
    size_t count = atomic_load(&caller_count);
    for (size_t i = 0; i < count && i < CALLERS_LIMIT; i++)
        if ((uintptr_t)address < atomic_load(&callers[i].end) &&
            (uintptr_t)address >= atomic_load(&callers[i].start))
            return i;
    return add_caller(address);
}

// The runtime's symbols carry its version, so the loader would have passed over another version
// in the global scope, though not over another preload.
static void *resolve(const char *symbol, const char *library, const void *caller) {
    void *sole;
    if (scope_sole_definition(symbol, &sole))
        return sole;
    void *global = scope_behind_us(symbol);
    if (global && !scope_is_in_library(global, library))
        return global;
    void *own = scope_of_caller(symbol, caller);
    if (own && (!global || scope_is_in_library(own, library)))
        return own;
    return global ? global : scope_of_library(symbol, library);
}

static void offer_shortcut(unsigned index, struct caller *caller, void *function) {
    struct caller *owner = NULL;
    if (!atomic_compare_exchange_strong(&shortcut_owners[index], &owner, caller) && owner != caller)
        return;
    runtime_shortcuts[index].start = caller->start;
    runtime_shortcuts[index].function = function;
    runtime_shortcuts[index].end = caller->end;
}

HOT struct runtime_target runtime_hooks_target(unsigned index, const char *symbol,
                                               const char *library, const void *caller) {
    size_t row = find_caller(caller);
    struct target *target = &targets[row][index];
    void *function = atomic_load(&target->function);
    if (!function) {
        int saved = errno;
        collector_prepare();
        function = resolve(symbol, library, caller);
        atomic_store(&target->is_runtime, scope_is_in_library(function, library));
        atomic_store(&target->function, function);
        if (index < RUNTIME_SHORTCUTS && row < CALLERS_LIMIT)
            offer_shortcut(index, &callers[row], function);
        errno = saved;
    }
    return (struct runtime_target){function, atomic_load(&target->is_runtime)};
}

static void clear_row(size_t row) {
    for (size_t i = 0; i < LINKED_HOOKS_LIMIT; i++)
        if (atomic_load(&targets[row][i].function))
            atomic_store(&targets[row][i].function, NULL);
}

// A caller that is still loaded keeps its row, since other threads may be using it.
void runtime_hooks_unlink(void) {
    for (size_t i = 0; i < RUNTIME_SHORTCUTS; i++)
        runtime_shortcuts[i].end = 0;
    size_t count = atomic_load(&caller_count);
    for (size_t i = 0; i < count && i < CALLERS_LIMIT; i++) {
        struct loaded_object object;
        uintptr_t start = atomic_load(&callers[i].start), end = atomic_load(&callers[i].end);
        if (end && (!loader_find_address((const void *)start, &object) || object.end != end))
            atomic_store(&callers[i].end, 0);
        clear_row(i);
    }
    clear_row(CALLERS_LIMIT);
}

// Connects each of the driver's hooks to the real function.
#include "preload/driver_hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "collector/base/loader.h"
#include "collector/collector.h"
#include "collector/cuda/driver.h"
#include "preload/scope.h"

#define EACH_HOOK(hook)                                                                          \
    for (const struct driver_hook *hook = driver_hooks; hook < driver_hooks + driver_hook_count; \
         hook++)

static const struct driver_hook *find_in(const struct driver_hook *hooks, size_t count,
                                         const char *symbol) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(hooks[i].symbol, symbol))
            return &hooks[i];
    return NULL;
}

const struct driver_hook *driver_hooks_find(const char *symbol) {
    const struct driver_hook *hook = find_in(driver_hooks, driver_hook_count, symbol);
    return hook ? hook : find_in(cupti_hooks, cupti_hook_count, symbol);
}

void *driver_hooks_wrap_always(const struct driver_hook *hook, void *real) {
    if (scope_is_ours(real))
        return real;
    for (enum route route = ROUTE_HANDED; route < ROUTES; route++) {
        void *known = NULL;
        if (atomic_compare_exchange_strong(&hook->reals[route], &known, real))
            scope_keep(real);
        if (!known || known == real)
            return hook->wrappers[route];
    }
    return real;
}

void *driver_hooks_wrap(const struct driver_hook *hook, void *real) {
    return collector_prepare() ? driver_hooks_wrap_always(hook, real) : real;
}

// The driver answers with the addresses that it exports, which says for certain what they are.
static const struct driver_hook *find_by_address(const char *name, const void *real) {
    struct loaded_object library;
    EACH_HOOK (hook) {
        if (!strcmp(hook->name, name) && loader_find_name(DRIVER_LIBRARY, &library) &&
            loader_symbol_from(&library, hook->symbol) == real)
            return hook;
    }
    return NULL;
}

// For an answer that another preload has replaced. A version after ours may have other parameters.
static const struct driver_hook *find_by_version(const char *name, int version, bool per_thread) {
    const struct driver_hook *best = NULL;
    EACH_HOOK (hook) {
        if (strcmp(hook->name, name) != 0 || hook->since > version ||
            (hook->per_thread && !per_thread))
            continue;
        if (!best || hook->since >= best->since)
            best = hook;
    }
    return version <= DRIVER_HOOKS_NEWEST_VERSION ? best : NULL;
}

void *driver_hooks_wrap_answer(const char *name, int version, bool per_thread, void *real) {
    int saved = errno;
    const struct driver_hook *hook = find_by_address(name, real);
    if (!hook)
        hook = find_by_version(name, version, per_thread);
    void *answer = hook ? driver_hooks_wrap(hook, real) : real;
    errno = saved;
    return answer;
}

static void *resolve(const char *symbol, const void *caller) {
    void *found;
    if (scope_sole_definition(symbol, &found))
        return found;
    found = scope_behind_us(symbol);
    if (!found)
        found = scope_of_caller(symbol, caller);
    return found ? found : scope_of_library(symbol, DRIVER_LIBRARY);
}

void *driver_hooks_link(_Atomic(void *) *real, const char *symbol, const void *caller) {
    int saved = errno;
    void *found = resolve(symbol, caller);
    atomic_store(&real[ROUTE_LINK], found);
    errno = saved;
    return found;
}

void driver_hooks_unlink(void) {
    EACH_HOOK (hook)
        atomic_store(&hook->reals[ROUTE_LINK], NULL);
}

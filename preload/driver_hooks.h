// Hooks on the driver's functions. A job reaches one by linking to it, or is handed one when it
// looks the function up. Any thread.
#ifndef GPUSHIM_PRELOAD_DRIVER_HOOKS_H
#define GPUSHIM_PRELOAD_DRIVER_HOOKS_H

#include <stdbool.h>
#include <stddef.h>

// Each way in has a wrapper and a real function of its own, because another preload can make them
// differ: with one between them, that preload's call to the driver would come back to it.
enum route { ROUTE_LINK, ROUTE_HANDED, ROUTE_HANDED_AGAIN, ROUTES };

// The table has every version of its functions up to this version of CUDA.
enum { DRIVER_HOOKS_NEWEST_VERSION = 13050 };

struct driver_hook {
    const char *symbol; // as the driver exports it
    const char *name;   // as cuGetProcAddress knows it
    int since;
    bool per_thread;
    void *wrappers[ROUTES];
    _Atomic(void *) *reals; // one for each route
    const char *library;
};

extern const struct driver_hook driver_hooks[];
extern const size_t driver_hook_count;

// CUPTI's hooks are handed out in the same way.
extern const struct driver_hook cupti_hooks[];
extern const size_t cupti_hook_count;

// The hook for an exported name, or NULL.
const struct driver_hook *driver_hooks_find(const char *symbol);

// A wrapper that calls `real`, or `real` itself if there is none left to give.
void *driver_hooks_wrap(const struct driver_hook *hook, void *real);
// The same, without reading the settings to see whether the collector is off.
void *driver_hooks_wrap_always(const struct driver_hook *hook, void *real);

// What cuGetProcAddress should answer in place of `real`.
void *driver_hooks_wrap_answer(const char *name, int version, bool per_thread, void *real);

// Finds what a linked call from `caller` would have reached without us. NULL if nothing.
void *driver_hooks_link(_Atomic(void *) *real, const char *symbol, const void *caller);
// Forgets all of those, once a library has been unloaded.
void driver_hooks_unlink(void);

#endif

// Our side of dlsym and dlvsym. A lookup of any name but a hooked one goes on untouched. They are
// called before any constructor, and from inside allocators. Any thread.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "collector/base/libc_lookup.h"
#include "preload/driver_hooks.h"
#include "preload/nccl_hooks.h"
#include "preload/runtime_hooks.h"
#include "preload/scope.h"
#include "preload/torch_hooks.h"

// As the stub lays it out. The chooser may change the arguments.
struct lookup {
    void *handle;
    const char *name, *version;
    const void *caller;
};

typedef void *dlsym_function(void *handle, const char *name);

// Called by the stub alone: each returns the function to jump to.
void *lookup_choose_dlsym(struct lookup *lookup);
void *lookup_choose_dlvsym(struct lookup *lookup);

// Another preload's, if one follows us, else libc's.
BEFORE_SANITIZERS static void *next(void **known, const char *name) {
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!found) {
        found = ((dlsym_function *)libc_lookup("dlsym"))(RTLD_NEXT, name);
        __atomic_store_n(known, found, __ATOMIC_RELAXED);
    }
    return found;
}

BEFORE_SANITIZERS static dlsym_function *next_dlsym(void) {
    static void *known;
    return next(&known, "dlsym");
}

static void *give_handle(void *handle, const char *name) {
    (void)name;
    return handle;
}

static void *answer(struct lookup *lookup, void *address) {
    lookup->handle = address;
    return give_handle;
}

// For a name that nothing behind us defines: libc says so itself, for the job's dlerror.
static void *find_nothing(void *handle, const char *name) {
    (void)handle;
    void *volatile nothing = next_dlsym()(RTLD_NEXT, name); // volatile: a jump would lose our scope
    return nothing;
}

static bool is_from(const char *name, void *handle, const void *address) {
    struct link_map *library;
    return scope_is_in_library(address, name) ||
           (handle != RTLD_DEFAULT && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library) == 0 &&
            scope_is_in_library(library->l_ld, name));
}

static void *answer_found(struct lookup *lookup, const struct driver_hook *hook, void *address) {
    if (hook && is_from(hook->library, lookup->handle, address))
        address = driver_hooks_wrap(hook, address);
    else if (!hook && !scope_is_ours(address))
        address = nccl_hooks_wrap(lookup->name, address);
    return answer(lookup, address);
}

// The lookup has found our export with nothing behind it. The caller may still have the name in a
// scope of its own: among its dependencies, or else those of whatever loaded it.
static void *choose_past_us(struct lookup *lookup, const struct driver_hook *hook) {
    if (lookup->handle != RTLD_DEFAULT)
        return find_nothing;
    void *address = scope_of_caller(lookup->name, lookup->caller);
    if (address)
        return answer_found(lookup, hook, address);
    if (scope_next_is_us(lookup->name, lookup->caller))
        return find_nothing;
    lookup->handle = RTLD_NEXT;
    return next_dlsym();
}

static void *choose_if_hooked(struct lookup *lookup) {
    const struct driver_hook *hook = driver_hooks_find(lookup->name);
    if (!hook && !runtime_hooks_has(lookup->name) && !torch_hooks_has(lookup->name) &&
        !nccl_hooks_has(lookup->name))
        return next_dlsym();
    if (lookup->handle == RTLD_NEXT) {
        bool absent =
            scope_next_is_us(lookup->name, lookup->caller) && !scope_behind_us(lookup->name);
        return absent ? find_nothing : next_dlsym();
    }
    void *address = next_dlsym()(lookup->handle, lookup->name);
    if (!address)
        return answer(lookup, NULL);
    if (scope_is_ours(address) && !scope_behind_us(lookup->name))
        return choose_past_us(lookup, hook);
    return answer_found(lookup, hook, address);
}

__attribute__((noinline)) static void *choose_keeping_errno(struct lookup *lookup) {
    int saved = errno;
    void *target = choose_if_hooked(lookup);
    errno = saved;
    return target;
}

BEFORE_SANITIZERS void *lookup_choose_dlsym(struct lookup *lookup) {
    if (libc_starts_with(lookup->name, "cu") || libc_starts_with(lookup->name, "__cuda") ||
        libc_starts_with(lookup->name, TORCH_HOOKS_PREFIX) ||
        libc_starts_with(lookup->name, NCCL_HOOKS_PREFIX))
        return choose_keeping_errno(lookup);
    return next_dlsym();
}

__attribute__((noinline)) static bool asks_for_our_dlsym(const struct lookup *lookup) {
    return !strcmp(lookup->name, "dlsym") && scope_next_is_us(lookup->name, lookup->caller);
}

// A preload before us that wraps dlsym gets the next one by version, which ours has none of. It
// would pass us by, and with it every lookup of the driver.
BEFORE_SANITIZERS void *lookup_choose_dlvsym(struct lookup *lookup) {
    static void *known;
    if (lookup->handle == RTLD_NEXT && libc_starts_with(lookup->name, "dlsym") &&
        asks_for_our_dlsym(lookup))
        return answer(lookup, dlsym);
    return next(&known, "dlvsym");
}

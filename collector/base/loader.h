// The collector's dealings with the dynamic loader. Lookups go straight to libc, past our own
// dlsym and any other, and a failed one leaves nothing behind for the job's dlerror. Any thread.
#ifndef GPUSHIM_COLLECTOR_BASE_LOADER_H
#define GPUSHIM_COLLECTOR_BASE_LOADER_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "collector/base/libc_lookup.h"

// The first call takes the calling thread's error, and the second frees it. Otherwise libc would as
// the thread ends, by when a leak checker has lost sight of it.
static inline void loader_forget_error(void) {
    dlerror();
    dlerror();
}

// With RTLD_NEXT, the definition that follows the shim's in the global scope.
void *loader_symbol(void *handle, const char *name);

// A function pointer to fill, for loader_fill.
struct loader_function {
    const char *name;
    void *pointer;
    bool optional;
};

// Returns the name of the first function that is needed and absent, or NULL.
const char *loader_fill(void *handle, const struct loader_function *functions, size_t count);

struct loaded_object {
    const char *path; // empty for the program itself
    uintptr_t start, end;
    size_t order; // its place in load order
    struct elf_object elf;
    unsigned long long unloads; // of any object, so far
    const void *segments;       // its program headers
    size_t segment_count;
};

// Visits each loaded object until the visitor returns true, under a lock of the loader's that is
// not held while constructors run.
typedef bool loader_visitor(const struct loaded_object *object, void *context);
bool loader_each(loader_visitor *visit, void *context);

bool loader_find_address(const void *address, struct loaded_object *object);
// The first object whose file name starts so.
bool loader_find_name(const char *start, struct loaded_object *object);
bool loader_is_named(const struct loaded_object *object, const char *start);

// A handle that is never closed, so that addresses in the object stay good.
void *loader_keep(const struct loaded_object *object);

// What the object or its dependencies define as `name`.
void *loader_symbol_from(const struct loaded_object *object, const char *name);

// Loads a library for good, without using the job's descriptors. For our own threads. On failure
// NULL, with the loader's reason in `error`.
void *loader_load(const char *path, char *error, size_t error_size);

// Whether other threads cannot enter the loader just now, as when the caller is in the constructor
// of a library that is being loaded. For the thread that starts the collector, which
// always gets the first answer; loader_load then works on this thread.
bool loader_is_held_by_caller(void);

// Our threads put these around whatever may enter the loader, and fork waits for them: a child
// would inherit the loader's locks held.
void loader_enter(void);
void loader_leave(void);
void loader_before_fork(void);
void loader_after_fork(void);
void loader_after_fork_in_child(void);

#endif

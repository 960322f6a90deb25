#include "preload/scope.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

#include "collector/base/loader.h"

// The linker's marks for the start and the end of this library.
extern const char shim_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char shim_end[] __asm__("__etext") __attribute__((visibility("hidden")));

bool scope_is_ours(const void *address) {
    return (uintptr_t)shim_start <= (uintptr_t)address && (uintptr_t)address < (uintptr_t)shim_end;
}

// A link map serves as a handle, and the program's stands for the global scope.
bool scope_is_global(void) {
    static enum { UNKNOWN, GLOBAL, LOCAL } known;
    if (known == UNKNOWN)
        known = scope_is_ours(loader_symbol(_r_debug.r_map, "gpushim_version")) ? GLOBAL : LOCAL;
    return known == GLOBAL;
}

struct census {
    const char *name;
    void *address;
    bool past_us;
};

static bool is_second_definition(const struct loaded_object *object, void *context) {
    struct census *census = context;
    void *address = census->past_us ? libc_lookup_in(object->elf, census->name) : NULL;
    census->past_us |= scope_is_ours((const void *)object->start);
    if (address && census->address)
        return true;
    if (address)
        census->address = address;
    return false;
}

bool scope_sole_definition(const char *name, void **address) {
    struct census census = {.name = name};
    bool several = loader_each(is_second_definition, &census);
    *address = census.address;
    return !several;
}

bool scope_has_shrunk(void) {
    static atomic_ullong unloads_seen;
    struct loaded_object any;
    return loader_find_name("", &any) && atomic_exchange(&unloads_seen, any.unloads) != any.unloads;
}

void *scope_behind_us(const char *name) {
    return loader_symbol(RTLD_NEXT, name);
}

// The program's own handle stands for the whole global scope, other preloads before us included.
static void *defined_under(const struct loaded_object *object, const char *name) {
    void *found = object->path[0] ? loader_symbol_from(object, name) : NULL;
    return scope_is_ours(found) ? NULL : found;
}

// A preload that passes a call on to us must not be handed it back.
static bool comes_before_us(const struct loaded_object *object) {
    struct loaded_object shim;
    return loader_find_address(shim_start, &shim) && object->order < shim.order;
}

void *scope_of_caller(const char *name, const void *caller) {
    struct loaded_object object;
    if (!loader_find_address(caller, &object) || comes_before_us(&object))
        return NULL;
    return defined_under(&object, name);
}

void *scope_of_library(const char *name, const char *library) {
    struct loaded_object object;
    return loader_find_name(library, &object) ? defined_under(&object, name) : NULL;
}

bool scope_is_in_library(const void *address, const char *library) {
    struct loaded_object object;
    return loader_find_address(address, &object) && loader_is_named(&object, library);
}

void scope_keep(const void *address) {
    struct loaded_object object;
    if (address && loader_find_address(address, &object))
        loader_keep(&object);
}

struct by_order {
    size_t order;
    struct loaded_object found;
};

static bool has_order(const struct loaded_object *object, void *context) {
    struct by_order *search = context;
    search->found = *object;
    return object->order == search->order;
}

bool scope_next_is_us(const char *name, const void *caller) {
    struct loaded_object object;
    if (!loader_find_address(caller, &object) || !comes_before_us(&object))
        return false;
    struct by_order between = {.order = object.order + 1};
    for (; loader_each(has_order, &between) && comes_before_us(&between.found); between.order++) {
        uintptr_t address = (uintptr_t)defined_under(&between.found, name);
        if (between.found.start <= address && address < between.found.end)
            return false;
    }
    return true;
}

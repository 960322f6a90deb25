#include "collector/base/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "collector/base/bell.h"
#include "collector/base/clock.h"
#include "collector/base/request.h"
#include "collector/base/workers.h"

#define FORK_WAIT_NS (2 * SECOND)
#define PROBE_WAIT_NS (100 * MILLISECOND)

enum { HOLE_LEAST_BYTES = 16 << 10 };

static atomic_int users, forks;
static _Thread_local bool holds_loader __attribute__((tls_model("initial-exec")));

void *loader_symbol(void *handle, const char *name) {
    static _Atomic(void *) known;
    void *(*lookup)(void *, const char *) = atomic_load(&known);
    if (!lookup) {
        lookup = libc_lookup("dlsym");
        atomic_store(&known, lookup);
    }
    void *address = lookup(handle, name);
    if (!address)
        loader_forget_error();
    return address;
}

const char *loader_fill(void *handle, const struct loader_function *functions, size_t count) {
    const char *absent = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address = loader_symbol(handle, functions[i].name);
        memcpy(functions[i].pointer, &address, sizeof address);
        if (!address && !functions[i].optional && !absent)
            absent = functions[i].name;
    }
    return absent;
}

struct walk {
    loader_visitor *visit;
    void *context;
    size_t order;
};

// The kernel maps the loader, and leaves the room between its segments free. Where that is 2 MB, as
// on RHEL 8, small libraries land in it. So the loader's span stops there, short of its data.
static bool is_past_hole(const struct loaded_object *object, uintptr_t start) {
    return object->elf.base == _r_debug.r_ldbase && object->end &&
           start >= object->end + HOLE_LEAST_BYTES;
}

static int visit_headers(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct walk *walk = context;
    struct loaded_object object = {info->dlpi_name,
                                   UINTPTR_MAX,
                                   0,
                                   walk->order++,
                                   {info->dlpi_addr, NULL},
                                   info->dlpi_subs,
                                   info->dlpi_phdr,
                                   info->dlpi_phnum};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            object.elf.dynamic = (const void *)start;
        if (segment->p_type != PT_LOAD || is_past_hole(&object, start))
            continue;
        if (start < object.start)
            object.start = start;
        if (start + segment->p_memsz > object.end)
            object.end = start + segment->p_memsz;
    }
    return walk->visit(&object, walk->context);
}

bool loader_each(loader_visitor *visit, void *context) {
    return dl_iterate_phdr(visit_headers, &(struct walk){visit, context, 0}) != 0;
}

bool loader_is_named(const struct loaded_object *object, const char *start) {
    const char *slash = strrchr(object->path, '/');
    return libc_starts_with(slash ? slash + 1 : object->path, start);
}

struct search {
    uintptr_t address;
    const char *name;
    struct loaded_object *found;
};

static bool matches(const struct loaded_object *object, void *context) {
    const struct search *search = context;
    *search->found = *object;
    if (search->name)
        return loader_is_named(object, search->name);
    return object->start <= search->address && search->address < object->end;
}

bool loader_find_address(const void *address, struct loaded_object *object) {
    return loader_each(matches, &(struct search){.address = (uintptr_t)address, .found = object});
}

bool loader_find_name(const char *start, struct loaded_object *object) {
    return loader_each(matches, &(struct search){.name = start, .found = object});
}

void *loader_keep(const struct loaded_object *object) {
    void *handle = dlopen(object->path[0] ? object->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        loader_forget_error();
    return handle;
}

void *loader_symbol_from(const struct loaded_object *object, const char *name) {
    void *handle = loader_keep(object);
    if (!handle)
        return NULL;
    void *address = loader_symbol(handle, name);
    dlclose(handle);
    return address;
}

struct load {
    const char *path;
    char *error;
    size_t error_size;
    void *handle;
};

static void load(void *argument) {
    struct load *request = argument;
    request->handle = dlopen(request->path, RTLD_LAZY | RTLD_LOCAL);
    if (!request->handle)
        snprintf(request->error, request->error_size, "%s", dlerror());
    loader_forget_error();
}

void *loader_load(const char *path, char *error, size_t error_size) {
    struct load request = {path, error, error_size, NULL};
    snprintf(error, error_size, "no thread could be started to load it");
    loader_enter();
    if (holds_loader)
        load(&request);
    else
        workers_run(&(struct worker){WORKER_PREFIX "load", load, &request, true});
    loader_leave();
    return request.handle;
}

static void pass_through_loader(void *passed) {
    loader_symbol(RTLD_DEFAULT, "dlopen");
    request_finish(passed, UINT64_MAX);
}

bool loader_is_held_by_caller(void) {
    static struct request passed;
    static const struct worker probe = {WORKER_PREFIX "probe", pass_through_loader, &passed, false};
    static bool asked;
    if (!asked)
        holds_loader = workers_start(&probe) &&
                       !request_make(&passed, &passed.done, clock_now_ns() + PROBE_WAIT_NS);
    asked = true;
    return holds_loader;
}

static _Thread_local int depth __attribute__((tls_model("initial-exec")));

void loader_enter(void) {
    if (depth++)
        return;
    // Each side announces itself and then looks at the other, so at least one of them waits.
    for (atomic_fetch_add(&users, 1); atomic_load(&forks); atomic_fetch_add(&users, 1)) {
        atomic_fetch_sub(&users, 1);
        bell_sleep(100 * MICROSECOND);
    }
}

void loader_leave(void) {
    if (!--depth)
        atomic_fetch_sub(&users, 1);
}

void loader_before_fork(void) {
    atomic_fetch_add(&forks, 1);
    uint64_t deadline_ns = clock_now_ns() + FORK_WAIT_NS;
    while (!depth && atomic_load(&users) && clock_now_ns() < deadline_ns)
        bell_sleep(100 * MICROSECOND);
}

void loader_after_fork(void) {
    atomic_fetch_sub(&forks, 1);
}

// Other threads may have been forking too, and none of them is here.
void loader_after_fork_in_child(void) {
    atomic_store(&forks, 0);
    atomic_store(&users, depth > 0);
}

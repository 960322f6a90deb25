// Verbs that load and call other libraries, and the shim's own API.
#include "tests/scenarios/script/script.h"

#include <dlfcn.h>

#include "preload/gpushim.h"

// Loaded as Python loads its extensions: outside the global scope.
static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fprintf(stderr, "%s\n", dlerror());
    EXPECT(library);
    return library;
}

static void load_library(const struct statement *s) {
    open_library(s->words[0]);
}

static void call(const struct statement *s) {
    void (*function)(void) = dlsym(open_library(s->words[0]), s->words[1]);
    EXPECT(function);
    function();
}

static void step(const struct statement *s) {
    (void)s;
    gpushim_step();
}

static void stage(const struct statement *s) {
    gpushim_stage(s->words[0]);
}

const struct verb tool_verbs[] = {
    {"dlopen", "PATH", load_library},
    {"call", "PATH FUNCTION", call},
    {"step", "", step},
    {"stage", "NAME", stage},
    {0},
};

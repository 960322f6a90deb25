// Verbs that use the stand-in for PyTorch's allocators. Each thread has its own numbered slots.
#include "tests/scenarios/script/script.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>

#include "tests/scenarios/jobs/c10.h"

enum { SLOT_LIMIT = 16 };

static void *library;
static struct c10_allocator *allocator;
static _Thread_local struct c10_block *slots[SLOT_LIMIT];

static struct c10_block **slot_of(const struct statement *s) {
    EXPECT(number(s, 0) < SLOT_LIMIT);
    return &slots[number(s, 0)];
}

static void load(const struct statement *s) {
    EXPECT(library = dlopen(s->words[0], RTLD_LAZY | RTLD_LOCAL));
    EXPECT(allocator = dlsym(library, "c10_allocator"));
}

static void unload(const struct statement *s) {
    (void)s;
    EXPECT(dlclose(library) == 0);
}

static void allocate(const struct statement *s) {
    own_stream();
    EXPECT(*slot_of(s) = allocator->allocate(number(s, 1)));
}

static void allocate_in_vain(const struct statement *s) {
    own_stream();
    EXPECT(!allocator->allocate(number(s, 0)));
}

static void allocate_on_cpu(const struct statement *s) {
    EXPECT(*slot_of(s) = allocator->allocate_on_cpu(number(s, 1)));
}

static void drop(const struct statement *s) {
    allocator->free(*slot_of(s));
}

static void empty_cache(const struct statement *s) {
    (void)s;
    allocator->empty_cache();
}

static void allow(const struct statement *s) {
    allocator->allowed_bytes = number(s, 0);
}

static void expand_by(const struct statement *s) {
    allocator->piece_bytes = number(s, 0);
}

static void say_calls(const struct statement *s) {
    (void)s;
    __typeof__(c10_calls) *calls = dlsym(library, "c10_calls");
    printf("c10-calls %" PRIu64 "\n", calls());
}

static void say_found(const struct statement *s) {
    printf("found %d\n", dlsym(RTLD_DEFAULT, s->words[0]) != NULL);
}

static void die(const struct statement *s) {
    (void)s;
    raise(SIGKILL);
}

const struct verb tensor_verbs[] = {
    {"framework", "PATH", load},
    {"unload-framework", "", unload},
    {"tensor", "SLOT BYTES", allocate},
    {"tensor-fails", "BYTES", allocate_in_vain},
    {"cpu-tensor", "SLOT BYTES", allocate_on_cpu},
    {"drop", "SLOT", drop},
    {"empty-cache", "", empty_cache},
    {"allow", "BYTES", allow},
    {"expand-by", "BYTES", expand_by},
    {"say-c10-calls", "", say_calls},
    {"say-found", "SYMBOL", say_found},
    {"die", "", die},
    {0},
};

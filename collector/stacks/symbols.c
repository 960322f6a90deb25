#include "collector/stacks/symbols.h"

#include <stdlib.h>

#include "collector/base/workers.h"
#include "collector/stacks/elf_symbols.h"

// The thread is at work while they differ.
static _Atomic uint32_t done, asked;

static int compare_places(const void *a, const void *b) {
    const struct place *x = ((const struct wanted_symbol *)a)->place;
    const struct place *y = ((const struct wanted_symbol *)b)->place;
    if (x->object != y->object)
        return x->object - y->object;
    return (x->address > y->address) - (x->address < y->address);
}

static void look_up_by_object(struct wanted_symbol *wanted, size_t count) {
    qsort(wanted, count, sizeof *wanted, compare_places);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint16_t object = wanted[first].place->object;
        while (end < count && wanted[end].place->object == object)
            end++;
        if (object)
            elf_symbols_find(objects_at(object), wanted + first, end - first);
    }
}

static void run(void *unused) {
    (void)unused;
    uint32_t first = atomic_load(&done) + 1, last = atomic_load(&asked);
    struct wanted_symbol *wanted = calloc(last + 1 - first, sizeof *wanted);
    if (wanted) {
        for (uint32_t site = first; site <= last; site++)
            wanted[site - first].place = sites_place(site);
        look_up_by_object(wanted, last + 1 - first);
        free(wanted);
    }
    atomic_store(&done, last);
}

bool symbols_look_up(void) {
    static const struct worker reader = {WORKER_PREFIX "symbols", run, NULL, true};
    uint32_t before = atomic_load(&done), last = before;
    if (atomic_load(&asked) != before)
        return true;
    while (last < sites_count() && atomic_load(&sites_place(last + 1)->ready))
        last++;
    if (last == before)
        return false;
    atomic_store(&asked, last);
    if (workers_start(&reader))
        return true;
    atomic_store(&asked, before);
    return false;
}

uint32_t symbols_done(void) {
    return atomic_load(&done);
}

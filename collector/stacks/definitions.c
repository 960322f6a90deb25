#include "collector/stacks/definitions.h"

#include "collector/base/clock.h"
#include "collector/log.h"
#include "collector/output/catalog.h"
#include "collector/stacks/interpreter.h"
#include "collector/stacks/sites.h"
#include "collector/stacks/symbols.h"
#include "collector/stacks/tree.h"
#include "collector/windows/windows.h"

#define LAST_SYMBOLS_WAIT_NS (1500 * MILLISECOND)

// Sets of frames. Only the words below `words_used` have ever been touched.
static uint64_t told[SLOT_WORDS(TREE_LIMIT)], unnamed[SLOT_WORDS(TREE_LIMIT)];
static size_t words_used;
static bool told_objects[OBJECTS_LIMIT + 1];

void definitions_begin_segment(void) {
    memset(told, 0, words_used * sizeof *told);
    memset(told_objects, 0, sizeof told_objects);
}

static void add_object(struct chunk_builder *catalog, uint16_t id) {
    if (!id || told_objects[id])
        return;
    const struct object *object = objects_at(id);
    struct record_object record = {
        .id = id,
        .path = {object->path, (uint32_t)strlen(object->path)},
        .build_id = {(const char *)object->build_id, object->build_id_bytes},
        .start = object->start,
        .end = object->end,
        .bias = object->bias};
    told_objects[id] = chunk_builder_add(catalog, RECORD_OBJECT, &record);
}

static bool add_frame(struct chunk_builder *catalog, uint32_t id) {
    const struct tree_frame *frame = tree_at(id);
    struct record_frame record = {.id = id,
                                  .parent = frame->parent,
                                  .language = (uint8_t)frame->language,
                                  .function = frame->function,
                                  .file = frame->file,
                                  .line = frame->line};
    if (frame->site) {
        const struct place *place = sites_place(frame->site);
        if (frame->site > symbols_done())
            unnamed[id / 64] |= UINT64_C(1) << id % 64;
        record.object = place->object;
        record.address = place->address;
        record.function = atomic_load(&place->function);
        add_object(catalog, place->object);
    }
    catalog_observe(catalog, RECORD_FRAME, &record);
    return chunk_builder_add(catalog, RECORD_FRAME, &record);
}

void definitions_add_stack(struct chunk_builder *catalog, uint32_t stack) {
    for (uint32_t id = stack; id && !(told[id / 64] >> id % 64 & 1); id = tree_at(id)->parent) {
        words_used = id / 64 < words_used ? words_used : id / 64 + 1;
        if (add_frame(catalog, id))
            told[id / 64] |= UINT64_C(1) << id % 64;
    }
}

void definitions_add_symbols(struct chunk_builder *catalog) {
    uint32_t done = symbols_done();
    for (size_t word = 0; word < words_used && !chunk_builder_full(catalog); word++) {
        for (uint64_t left = unnamed[word]; left; left &= left - 1) {
            uint32_t id = (uint32_t)(64 * word + (size_t)__builtin_ctzll(left));
            uint32_t site = tree_at(id)->site;
            if (site <= done &&
                (!atomic_load(&sites_place(site)->function) || add_frame(catalog, id)))
                unnamed[word] &= ~(left & -left);
        }
    }
}

void definitions_prepare(void) {
    if (state_records(RECORDS_STACKS) || windows_are_tracing(RECORDS_STACKS))
        libunwind_start();
    interpreter_warn();
    symbols_look_up();
}

// Other threads may go on finding sites, so it waits only for those that there are now.
void definitions_finish(void) {
    interpreter_warn();
    size_t count = sites_count();
    uint64_t deadline_ns = clock_now_ns() + LAST_SYMBOLS_WAIT_NS;
    while (symbols_done() < count && symbols_look_up()) {
        if (clock_now_ns() > deadline_ns) {
            log_note("the job's libraries were slow to read, so some frames have no name");
            return;
        }
        bell_sleep(200 * MICROSECOND);
    }
}

// Collectives as events on the host, and as torch.profiler's arguments on the kernels that carry
// them out.
#include "trace/analysis/ranks/exchanges.h"
#include "trace/export/timeline/drawing_parts.h"
#include "trace/model/tensor_types.h"

#include <inttypes.h>

// A launch follows its collectives closely, so few are waiting at any time.
enum { RECENT = 1 << 12 };

static const char *const names[OPERATION_LIMIT] = {
    [OPERATION_UNKNOWN] = "coalesced",     [OPERATION_ALL_REDUCE] = "allreduce",
    [OPERATION_ALL_GATHER] = "all_gather", [OPERATION_REDUCE_SCATTER] = "reduce_scatter",
    [OPERATION_BROADCAST] = "broadcast",   [OPERATION_REDUCE] = "reduce",
    [OPERATION_ALL_TO_ALL] = "all_to_all", [OPERATION_GATHER] = "gather",
    [OPERATION_SCATTER] = "scatter",       [OPERATION_SEND] = "send",
    [OPERATION_RECEIVE] = "recv",
};

// A record's bytes are those of all ranks' parts, of which a gather takes one and a scatter gives
// one.
static void add_elements(struct drawn *event, struct drawing *drawing,
                         const struct record_collective *collective, uint64_t members) {
    unsigned operation = collective->operation;
    struct text type = catalog_name(&drawing->trace->catalog, collective->type);
    struct element_type element = element_type_of_ours(type);
    bool gathers = operation == OPERATION_ALL_GATHER || operation == OPERATION_GATHER;
    bool scatters = operation == OPERATION_REDUCE_SCATTER || operation == OPERATION_SCATTER;
    if (element.size_bytes) {
        uint64_t count = collective->bytes / element.size_bytes;
        if (members || !gathers)
            drawn_number(event, WORD_ELEMENTS_IN, gathers ? count / members : count);
        if (members || !scatters)
            drawn_number(event, WORD_ELEMENTS_OUT, scatters ? count / members : count);
    }
    if (collective->type)
        drawn_add(event, WORD_ELEMENT_TYPE, VALUE_WORD,
                  word_kept(&drawing->words, element.theirs ? text_of(element.theirs) : type));
}

static void add_group(struct drawn *event, struct drawing *drawing,
                      const struct record_communicator *group) {
    char name[24];
    snprintf(name, sizeof name, "%" PRIx64, group->identity);
    drawn_if_any(event, WORD_GROUP_SIZE, VALUE_NUMBER, group->size);
    if (group->identity)
        drawn_add(event, WORD_GROUP_NAME, VALUE_WORD, drawing_word(drawing, name));
    if (group->label.size)
        drawn_add(event, WORD_GROUP_LABEL, VALUE_WORD, word_kept(&drawing->words, group->label));
    if (group->members.size) {
        char *members = heap_printf("[%.*s]", (int)group->members.size, group->members.data);
        drawn_add(event, WORD_GROUP_RANKS, VALUE_WORD, drawing_word(drawing, members));
        free(members);
    }
}

void drawn_add_collective(struct drawn *event, struct drawing *drawing,
                          const struct record_collective *collective) {
    const struct record_communicator *group =
        catalog_communicator(&drawing->trace->catalog, collective->communicator);
    unsigned operation = collective->operation < OPERATION_LIMIT ? collective->operation : 0;
    drawn_add(event, WORD_COLLECTIVE_NAME, VALUE_WORD, drawing_word(drawing, names[operation]));
    add_elements(event, drawing, collective, group ? group->size : 0);
    if (group)
        add_group(event, drawing, group);
    if (collective->peer && (operation == OPERATION_SEND || operation == OPERATION_RECEIVE))
        drawn_number(event, operation == OPERATION_SEND ? WORD_TO : WORD_FROM,
                     collective->peer - 1);
}

static void draw_collective(struct drawing *drawing, struct record_collective collective) {
    char name[48];
    snprintf(name, sizeof name, "nccl:%s", operation_word(collective.operation));
    struct drawn event;
    drawn_begin(&event, drawing, WORD_COLLECTIVE, drawing_word(drawing, name), collective.start_ns,
                known(collective.duration_ns));
    event.row = tracks_place(&drawing->tracks, tracks_find(&drawing->tracks, TRACK_COLLECTIVES, 0),
                             collective.start_ns, collective.duration_ns);
    collective.correlation = drawing_link(drawing, collective.correlation);
    event.kind = RECORD_COLLECTIVE;
    event.record = &collective;
    drawn_add_collective(&event, drawing, &collective);
    drawn_finish(&event, drawing);
}

// Of a group's operations, which share a launch, only what they have in common is said.
static void remember(struct collectives *collectives, const struct record_collective *collective) {
    struct record_collective *kept = &collectives->recent[collective->correlation % RECENT];
    if (kept->correlation != collective->correlation) {
        *kept = *collective;
        return;
    }
    capped_add(&kept->bytes, collective->bytes);
    kept->operation = kept->operation == collective->operation ? kept->operation : 0;
    kept->communicator = kept->communicator == collective->communicator ? kept->communicator : 0;
    kept->type = kept->type == collective->type ? kept->type : 0;
    kept->peer = kept->peer == collective->peer ? kept->peer : 0;
}

void collectives_open(struct collectives *collectives, struct drawing *drawing) {
    *collectives = (struct collectives){0};
    if (!drawing->trace->catalog.communicators.count)
        return;
    collectives->timeline = timeline_open(drawing->trace, KIND(COLLECTIVE), &drawing->selection);
    collectives->next = timeline_next(collectives->timeline);
    collectives->recent = heap_zeroed(RECENT, sizeof *collectives->recent);
}

void collectives_draw_until(struct collectives *collectives, struct drawing *drawing,
                            uint64_t time_ns) {
    for (const struct event *next; (next = collectives->next) && drawing_goes_on(drawing) &&
                                   next->record.collective.start_ns <= time_ns;
         collectives->next = timeline_next(collectives->timeline)) {
        if (next->record.collective.correlation)
            remember(collectives, &next->record.collective);
        if (next->timing != TIMING_GOOD)
            drawing->untimed++;
        else if (drawing_has(drawing, PART_COLLECTIVES))
            draw_collective(drawing, next->record.collective);
    }
}

const struct record_collective *collectives_carried_by(const struct collectives *collectives,
                                                       uint64_t correlation) {
    if (!collectives->recent || !correlation)
        return NULL;
    const struct record_collective *kept = &collectives->recent[correlation % RECENT];
    return kept->correlation == correlation ? kept : NULL;
}

void collectives_close(struct collectives *collectives) {
    if (collectives->timeline)
        timeline_close(collectives->timeline);
    free(collectives->recent);
}

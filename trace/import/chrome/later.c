// Finishes, in order of time, the drafts that depend on other events: ends are matched with their
// beginnings, flows tie GPU work to calls, and changes of memory are added up.
#include "trace/import/chrome/reader.h"

#include <string.h>

// A GPU's time 0 in a trace that starts later than this is one that the driver did not fill in.
#define FAR_FROM_ZERO_NS ((int64_t)(3600 * SECOND_NS))

// The correlation ids that we make up for flows lie above any file's own.
#define FIRST_MADE_LINK (UINT64_C(1) << 40)

struct open_draft {
    struct draft draft;
    uint32_t below; // an index plus 1: the one around it, or the next that is free
};

// A row's last call or GPU work, which waits for the flows that start or end in it.
struct held {
    struct draft draft;
    uint64_t flow;
};

struct counts {
    struct idmap keys;
    LIST(uint64_t) values;
};

struct finishing {
    struct chrome_reader *reader;
    LIST(struct open_draft) open;
    uint32_t first_free;
    struct counts row_tops, id_tops, flow_links, held_rows, blocks, levels;
    LIST(struct held) held;
    uint64_t made_links;
};

static uint64_t *count_of(struct counts *counts, uint64_t key) {
    size_t index = idmap_add(&counts->keys, key);
    LIST_RESERVE(counts->values, index + 1);
    return &counts->values.items[index];
}

// At one moment, flows come after what they point at.
void chrome_defer(struct chrome_reader *reader, const struct draft *draft, int64_t time_ns) {
    if (!reader->later)
        reader->later = import_sorter(reader->rows.import);
    size_t record_bytes = draft->kind ? schema_kind(draft->kind)->record_size : 0;
    sorter_add(reader->later, time_ns * 2 + (draft->phase == 's' || draft->phase == 'f'), 0, draft,
               offsetof(struct draft, record) + record_bytes);
}

static struct sink *sink_of(const struct finishing *finishing, const struct draft *draft) {
    return finishing->reader->rows.rows.items[draft->row].part->sink;
}

// Calls, kernels and transfers all start with their times and their correlation id.
static uint64_t *link_of(struct draft *draft) {
    return &draft->record.call.correlation;
}

static void release(struct finishing *finishing, struct held *held) {
    if (held->flow && !*link_of(&held->draft))
        *link_of(&held->draft) = *count_of(&finishing->flow_links, held->flow);
    if (held->draft.kind)
        sink_add(sink_of(finishing, &held->draft), held->draft.kind, &held->draft.record);
}

static struct held *held_on(struct finishing *finishing, uint32_t row) {
    uint64_t *place = count_of(&finishing->held_rows, row);
    if (!*place) {
        (void)LIST_ADD(finishing->held);
        *place = finishing->held.count;
    }
    return &finishing->held.items[*place - 1];
}

static void take_flow(struct finishing *finishing, const struct draft *flow, int64_t time_ns) {
    struct held *held = held_on(finishing, flow->row);
    const struct record_phase *span = &held->draft.record.phase;
    if (!held->draft.kind || (uint64_t)time_ns - span->start_ns > span->duration_ns)
        return;
    if (held->draft.kind != RECORD_CALL) {
        held->flow = flow->phase == 'f' ? flow->id : held->flow;
    } else if (flow->phase == 's') {
        if (!*link_of(&held->draft))
            *link_of(&held->draft) = FIRST_MADE_LINK + finishing->made_links++;
        *count_of(&finishing->flow_links, flow->id) = *link_of(&held->draft);
    }
}

// Without addresses, a free is taken to be of the newest block of its size. A block from before the
// trace is in no total, so its free is passed over.
static bool add_up(struct finishing *finishing, struct record_tensor *tensor, struct sink *sink) {
    uint64_t *level = count_of(&finishing->levels, (uintptr_t)sink << 16 ^ tensor->device);
    uint64_t key =
        tensor->bytes * UINT64_C(0x9e3779b97f4a7c15) + ((uintptr_t)sink << 16) + tensor->device;
    uint64_t *live = count_of(&finishing->blocks, key);
    if (!*level)
        sink_note(sink, "This trace has no memory totals: they count only the tensors that were "
                        "made while it was recorded.");
    if (tensor->freed && !*live)
        return false;
    tensor->address = (uint64_t)(live - finishing->blocks.values.items + 1) << 32 |
                      (tensor->freed ? (*live)-- : ++*live);
    *level += tensor->freed ? -tensor->bytes : tensor->bytes;
    tensor->allocated_bytes = *level;
    return true;
}

static void mend_zero_time(const struct chrome_reader *reader, struct draft *draft) {
    union record *record = &draft->record;
    if (record->phase.start_ns || reader->first_ns < FAR_FROM_ZERO_NS ||
        reader->first_ns == INT64_MAX)
        return;
    *(draft->kind == RECORD_KERNEL ? &record->kernel.flags : &record->transfer.flags) |=
        GPU_UNTIMED;
    record->phase.start_ns = (uint64_t)reader->first_ns;
    record->phase.duration_ns = 0;
}

static void finish(struct finishing *finishing, struct draft *draft) {
    struct sink *sink = sink_of(finishing, draft);
    if (draft->flags & DRAFT_PLAIN)
        chrome_place_plain(finishing->reader, draft);
    if (!draft->kind ||
        (draft->flags & DRAFT_NO_TOTALS && !add_up(finishing, &draft->record.tensor, sink)))
        return;
    bool is_work = draft->kind == RECORD_KERNEL || draft->kind == RECORD_TRANSFER;
    if (is_work)
        mend_zero_time(finishing->reader, draft);
    if (draft->flags & DRAFT_PLAIN && (is_work || draft->kind == RECORD_CALL)) {
        struct held *held = held_on(finishing, draft->row);
        release(finishing, held);
        *link_of(draft) = draft->id;
        *held = (struct held){.draft = *draft};
    } else {
        sink_add(sink, draft->kind, &draft->record);
    }
}

static uint64_t *top_for(struct finishing *finishing, const struct draft *draft) {
    return draft->phase == 'B' || draft->phase == 'E' ? count_of(&finishing->row_tops, draft->row)
                                                      : count_of(&finishing->id_tops, draft->id);
}

// Of ranges with the same times, the one that began first is the outer.
static void begin(struct finishing *finishing, struct draft *draft) {
    uint64_t *top = top_for(finishing, draft);
    uint32_t place = finishing->first_free;
    const struct draft *outer = *top ? &finishing->open.items[*top - 1].draft : NULL;
    if (draft->phase == 'B' && draft->kind == RECORD_RANGE && outer && outer->kind == RECORD_RANGE)
        draft->record.range.depth = (uint16_t)lesser(outer->record.range.depth + 1u, UINT16_MAX);
    if (place) {
        finishing->first_free = finishing->open.items[place - 1].below;
    } else {
        (void)LIST_ADD(finishing->open);
        place = (uint32_t)finishing->open.count;
    }
    finishing->open.items[place - 1] = (struct open_draft){*draft, (uint32_t)*top};
    *top = place;
}

static void end(struct finishing *finishing, uint64_t *top, int64_t time_ns, bool closed) {
    uint32_t place = (uint32_t)*top;
    struct open_draft *open = &finishing->open.items[place - 1];
    struct draft *draft = &open->draft;
    *top = open->below;
    open->below = finishing->first_free;
    finishing->first_free = place;
    if (draft->kind && schema_kind(draft->kind)->fields[1].role == ROLE_SPAN)
        draft->record.phase.duration_ns = (uint64_t)time_ns - draft->record.phase.start_ns;
    if (!closed && draft->kind == RECORD_RANGE)
        draft->record.range.flags |= RANGE_UNCLOSED;
    if (closed || draft->kind == RECORD_RANGE)
        finish(finishing, draft);
    else
        finishing->reader->unmatched += draft->kind != 0;
}

static void take(struct finishing *finishing, struct draft *draft, int64_t time_ns) {
    if (draft->phase == 'B' || draft->phase == 'b') {
        begin(finishing, draft);
    } else if (draft->phase == 'E' || draft->phase == 'e') {
        uint64_t *top = top_for(finishing, draft);
        finishing->reader->unmatched += !*top;
        if (*top)
            end(finishing, top, time_ns, true);
    } else if (draft->phase == 's' || draft->phase == 'f') {
        take_flow(finishing, draft, time_ns);
    } else {
        finish(finishing, draft);
    }
}

static void end_all(struct finishing *finishing, struct counts *tops) {
    for (size_t i = 0; i < tops->keys.keys.count; i++)
        while (tops->values.items[i])
            end(finishing, &tops->values.items[i], finishing->reader->last_ns, false);
}

static void free_counts(struct counts *counts) {
    idmap_free(&counts->keys);
    free(counts->values.items);
}

void chrome_finish_deferred(struct chrome_reader *reader) {
    struct finishing finishing = {.reader = reader};
    for (const struct sorted *item; reader->later && (item = sorter_next(reader->later));) {
        struct draft draft;
        memset(&draft, 0, sizeof draft);
        memcpy(&draft, item->data, item->size_bytes);
        take(&finishing, &draft, item->time_ns >> 1);
    }
    end_all(&finishing, &finishing.row_tops);
    end_all(&finishing, &finishing.id_tops);
    for (size_t i = 0; i < finishing.held.count; i++)
        release(&finishing, &finishing.held.items[i]);
    free_counts(&finishing.row_tops);
    free_counts(&finishing.id_tops);
    free_counts(&finishing.flow_links);
    free_counts(&finishing.held_rows);
    free_counts(&finishing.blocks);
    free_counts(&finishing.levels);
    free(finishing.open.items);
    free(finishing.held.items);
}

// What `gpushim export -f chrome` adds to torch.profiler's dialect: see
// trace/export/timeline/chrome_facts.h.
#include "trace/import/chrome/reader.h"
#include "trace/import/phrase.h"
#include "trace/model/fields.h"

#include <string.h>

// Names and stacks are ids, which a file cannot give.
static void read_fields(struct scan *scan, enum record_kind kind, union record *record) {
    const struct schema_kind *schema = schema_kind(kind);
    for (struct text key; scan_member(scan, &key);) {
        struct text value = scan_value(scan);
        ARRAY_EACH (const struct schema_field, field, schema->fields, schema->field_count) {
            if (!text_is(key, field->name) || field->type == FIELD_NAME ||
                field->type == FIELD_STACK)
                continue;
            if (field->type == FIELD_TEXT)
                *(struct text *)((char *)record + field->offset) = value;
            else
                field_set(field, record, decimal_of(value, 0).magnitude);
        }
    }
}

static enum record_kind kind_named(struct text name) {
    static const enum record_kind kinds[] = {RECORD_META,   RECORD_DEVICE,      RECORD_LOSS,
                                             RECORD_WINDOW, RECORD_PEAK,        RECORD_TENSOR_PEAK,
                                             RECORD_END,    RECORD_COMMUNICATOR};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_is(name, schema_kind(kinds[i])->name))
            return kinds[i];
    return 0;
}

static void read_record(struct scan *scan, struct sink *sink) {
    for (struct text name; scan_member(scan, &name);) {
        enum record_kind kind = kind_named(name);
        union record record;
        memset(&record, 0, sizeof record);
        if (!kind || !scan_enter(scan, '{')) {
            scan_value(scan);
            continue;
        }
        read_fields(scan, kind, &record);
        if (kind == RECORD_WINDOW)
            sink_window(sink, &record.window);
        else
            sink_add(sink, kind, &record);
    }
}

static void read_fact(struct scan *scan, struct text key, struct part *part) {
    if (text_is(key, "records") && scan_enter(scan, '[')) {
        while (scan_item(scan) && scan_enter(scan, '{'))
            read_record(scan, part->sink);
        return;
    }
    struct text value = scan_value(scan);
    struct decimal number = decimal_of(value, 0);
    if (text_is(key, "place") && number.known)
        sink_meta_number(part->sink, "rank", number.magnitude);
    else if (text_is(key, "start_ns") && number.known)
        sink_reach(part->sink, (int64_t)number.magnitude);
    else if (text_is(key, "recorded"))
        sink_recorded(part->sink, (unsigned)number.magnitude & ~(unsigned)RECORDS_STACKS);
    else if (text_is(key, "ledger") && text_is(value, "true"))
        sink_meta(part->sink, "ledger", value);
    else if (text_is(key, "complete") && text_is(value, "false"))
        sink_cut(part->sink);
    else if (text_is(key, "filtered") && text_is(value, "true"))
        sink_note(part->sink, "The export was filtered, so it may hold only part of its windows.");
}

// Keys may come in any order, and the others need the process's number.
void chrome_own_process(struct chrome_reader *reader, struct pid *pid) {
    struct text facts = event_text(&reader->event, ARG_OWN), key;
    struct scan scan = scan_inside(facts, &reader->copies[0]);
    struct decimal number = {0};
    for (bool entered = scan_enter(&scan, '{'); entered && scan_member(&scan, &key);) {
        struct decimal value = decimal_of(scan_value(&scan), 0);
        number = text_is(key, "process") ? value : number;
    }
    if (!number.known || pid->part)
        return;
    pid->part = rows_numbered_part(&reader->rows, (uint32_t)number.magnitude);
    pid->part->own = true;
    pid->name = text_of("");
    scan = scan_inside(facts, &reader->copies[0]);
    for (scan_enter(&scan, '{'); scan_member(&scan, &key);)
        read_fact(&scan, key, pid->part);
}

// A thread's modules, and its ranges in each NVTX domain, have rows of their own.
void chrome_own_thread(struct row *row) {
    struct text rest = row->name;
    row->started = phrase_take(&rest, "started ranges");
    if (!phrase_take(&rest, "thread "))
        return;
    row->thread = phrase_take_number(&rest);
    if (row->thread.value != row->number.value)
        row->name = text_of("");
}

// Those of our [memory] events that are not marked as tensors are CUDA's allocations.
void chrome_own_allocation(struct draft *tensor) {
    struct record_tensor was = tensor->record.tensor;
    tensor->kind = RECORD_ALLOCATION;
    tensor->flags = 0;
    tensor->record.allocation = (struct record_allocation){
        .address = was.address,
        .bytes = was.bytes,
        .live_bytes = was.allocated_bytes,
        .thread = was.thread,
        .device = was.device,
        .memory = was.device == DEVICE_HOST ? MEMORY_PINNED : MEMORY_PLAIN,
        .freed = was.freed};
}

bool chrome_own_fields(struct chrome_reader *reader, struct draft *draft, enum record_kind kind) {
    if (!reader->row->part->own || !event_has(&reader->event, ARG_OWN))
        return false;
    struct scan scan = scan_inside(event_text(&reader->event, ARG_OWN), &reader->copies[0]);
    draft->kind = (uint8_t)kind;
    if (scan_enter(&scan, '{'))
        read_fields(&scan, kind, &draft->record);
    return true;
}

// Of a module's two totals, the GPU's holds the whole reading.
void chrome_own_reading(struct chrome_reader *reader, struct draft *draft) {
    if (chrome_own_fields(reader, draft, RECORD_READING))
        draft->record.reading.module =
            sink_name(reader->row->part->sink, event_text(&reader->event, ARG_MODULE));
}

void draft_phase(struct chrome_reader *reader, struct draft *draft) {
    if (!chrome_own_fields(reader, draft, RECORD_PHASE))
        draft_plain(reader, draft);
}

void draft_untimed(struct chrome_reader *reader, struct draft *draft) {
    (event_has(&reader->event, ARG_GRID) ? draft_kernel : draft_transfer)(reader, draft);
}

void draft_counter(struct chrome_reader *reader, struct draft *draft) {
    chrome_own_fields(reader, draft, RECORD_MEMORY);
    reader->unread += !reader->row->part->own;
}

#include "trace/import/sink/sink_state.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// A chunk must have room for any one text.
enum { TEXT_LIMIT_BYTES = 1 << 20 };

struct sink *sink_new(struct sorter_pool *pool) {
    struct sink *sink = heap_zeroed(1, sizeof *sink);
    sink->sorter = sorter_new(pool);
    sink->first_ns = INT64_MAX;
    sink->last_ns = INT64_MIN;
    return sink;
}

void sink_free(struct sink *sink) {
    catalog_free(&sink->catalog);
    dictionary_free(&sink->names);
    idmap_free(&sink->used_devices);
    idmap_free(&sink->collective_links);
    free(sink->collectives.items);
    free(sink->given.items);
    free(sink->windows.items);
    free(sink);
}

static struct text limited(struct text text) {
    return (struct text){text.size ? text.data : "", (uint32_t)lesser(text.size, TEXT_LIMIT_BYTES)};
}

uint32_t sink_name(struct sink *sink, struct text text) {
    return text.size ? (uint32_t)dictionary_add(&sink->names, limited(text)) + 1 : 0;
}

struct text sink_text(const struct sink *sink, uint32_t name) {
    return name ? sink->names.texts.items[name - 1] : text_of("");
}

static bool is_time(int64_t time_ns) {
    return time_ns > -SINK_TIME_LIMIT_NS && time_ns < SINK_TIME_LIMIT_NS;
}

static bool take_times(struct sink *sink, int64_t start_ns, int64_t duration_ns) {
    if (!is_time(start_ns) || !is_time(duration_ns) || duration_ns < 0 ||
        !is_time(start_ns + duration_ns))
        return false;
    if (start_ns < sink->first_ns)
        sink->first_ns = start_ns;
    if (start_ns + duration_ns > sink->last_ns)
        sink->last_ns = start_ns + duration_ns;
    return true;
}

static void observe_range(struct sink *sink, struct record_range *range) {
    if (!range->name)
        range->name = sink_name(sink, range->text);
    range->text = (struct text){0};
    sink->finer_than_us |= (int64_t)range->start_ns % 1000 || range->duration_ns % 1000;
    if (range->scope >= SCOPE_PYTHON_FRAME)
        sink->recorded |= RECORDS_STACKS;
    else
        sink->recorded |=
            range->scope >= SCOPE_OPERATOR ? RECORDS_OPS | RECORDS_NVTX : RECORDS_NVTX;
    if (range->scope == SCOPE_OPERATOR && range->detail)
        sink->recorded |= RECORDS_SHAPES;
}

// Work that ends before it starts is counted, as in our own traces.
static void observe_work(struct sink *sink, uint16_t device, uint64_t *duration_ns,
                         uint8_t *flags) {
    sink->recorded |= RECORDS_GPU;
    idmap_add(&sink->used_devices, device);
    if (*duration_ns >= (uint64_t)SINK_TIME_LIMIT_NS) {
        *flags |= (int64_t)*duration_ns < 0 ? GPU_REVERSED : GPU_UNTIMED;
        *duration_ns = 0;
    }
}

static void observe(struct sink *sink, enum record_kind kind, union record *record) {
    struct record_kernel *kernel = &record->kernel;
    struct record_transfer *transfer = &record->transfer;
    if (kind == RECORD_RANGE) {
        observe_range(sink, &record->range);
    } else if (kind == RECORD_CALL) {
        sink->recorded |= RECORDS_API;
    } else if (kind == RECORD_KERNEL) {
        observe_work(sink, kernel->device, &kernel->duration_ns, &kernel->flags);
    } else if (kind == RECORD_TRANSFER) {
        observe_work(sink, transfer->device, &transfer->duration_ns, &transfer->flags);
    } else if (kind == RECORD_TENSOR) {
        sink->recorded |= RECORDS_MEMORY;
        idmap_add(&sink->used_devices, record->tensor.device);
    }
}

static void add_to_catalog(struct sink *sink, enum record_kind kind, union record *record) {
    const struct schema_kind *schema = schema_kind(kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        struct text *text = (struct text *)((char *)record + schema->fields[i].offset);
        if (schema->fields[i].type == FIELD_TEXT)
            *text = dictionary_keep(&sink->catalog.strings, limited(*text));
    }
    if (kind == RECORD_META || kind == RECORD_DEVICE || kind == RECORD_THREAD ||
        kind == RECORD_NOTICE)
        catalog_add(&sink->catalog, kind, record);
    else
        *LIST_ADD(sink->given) = (struct given){kind, *record};
}

// Every timed record starts with its time, and then its length if it has one.
void sink_add(struct sink *sink, enum record_kind kind, const void *record) {
    const struct schema_kind *schema = schema_kind(kind);
    union record copy;
    memcpy(&copy, record, schema->record_size);
    if (schema->chunk_class == CHUNK_CATALOG) {
        add_to_catalog(sink, kind, &copy);
        return;
    }
    if (kind == RECORD_END) {
        sink->launches = known(copy.end.launches);
        sink_reach(sink, (int64_t)copy.end.time_ns);
        return;
    }
    observe(sink, kind, &copy);
    int64_t start_ns = (int64_t)copy.phase.start_ns;
    bool spans = schema->fields[1].role == ROLE_SPAN;
    if (!take_times(sink, start_ns, spans ? (int64_t)copy.phase.duration_ns : 0)) {
        sink->left_out++;
        return;
    }
    sink->counts[kind]++;
    sorter_add(sink->sorter, start_ns, kind, &copy, schema->record_size);
}

void sink_window(struct sink *sink, const struct record_window *window) {
    int64_t start_ns = (int64_t)window->start_ns;
    struct record_window copy = *window;
    copy.label = dictionary_keep(&sink->catalog.strings, limited(window->label));
    if (take_times(sink, start_ns, (int64_t)(window->end_ns - window->start_ns - 1)))
        *LIST_ADD(sink->windows) = copy;
}

void sink_collective(struct sink *sink, const struct record_collective *collective) {
    if (collective->correlation &&
        idmap_add(&sink->collective_links, collective->correlation) == sink->collectives.count)
        *LIST_ADD(sink->collectives) = *collective;
}

void sink_reach(struct sink *sink, int64_t time_ns) {
    take_times(sink, time_ns, 0);
}

void sink_recorded(struct sink *sink, unsigned bits) {
    sink->recorded |= bits;
}

void sink_cut(struct sink *sink) {
    sink->cut = true;
}

void sink_meta(struct sink *sink, const char *key, struct text value) {
    sink_add(sink, RECORD_META, &(struct record_meta){text_of(key), value});
}

void sink_meta_number(struct sink *sink, const char *key, uint64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    sink_meta(sink, key, text_of(digits));
}

void sink_epoch(struct sink *sink, int64_t wall_ns) {
    sink->has_epoch = is_time(wall_ns);
    sink->epoch_ns = wall_ns;
}

void sink_note(struct sink *sink, const char *format, ...) {
    char sentence[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    sink_add(sink, RECORD_NOTICE,
             &(struct record_notice){.level = NOTICE_INFO, .text = text_of(sentence)});
}

#include "trace/analysis/busy.h"

enum { TIDY_LEAST = 4096, OPEN_LIMIT = 1 << 20 };

static struct busy_device *device_of(struct busy *busy, uint64_t ordinal) {
    size_t index = idmap_add(&busy->ordinals, ordinal);
    if (index == busy->devices.count)
        *LIST_ADD(busy->devices) = (struct busy_device){.to_ns = FOREVER};
    return &busy->devices.items[index];
}

// Joins what overlaps, and sums what ends by `settled_ns`.
static void tidy(struct busy *busy, struct busy_device *device, uint64_t settled_ns) {
    pairs_sort(&device->open, &busy->scratch);
    struct pair *open = device->open.items;
    size_t kept = 0;
    for (size_t i = 0; i < device->open.count;) {
        struct pair stretch = open[i++];
        for (; i < device->open.count && open[i].key <= stretch.value; i++)
            stretch.value = greater(stretch.value, open[i].value);
        if (stretch.value > settled_ns) {
            open[kept++] = stretch;
        } else {
            busy->busy_ns = capped_sum(busy->busy_ns, stretch.value - stretch.key);
            device->from_ns = stretch.value;
        }
    }
    if (kept > OPEN_LIMIT) {
        kept = OPEN_LIMIT;
        device->to_ns = open[kept].key;
    }
    device->open.count = device->tidy_count = kept;
}

static void widen_reach(struct busy_device *device, uint32_t index, struct pair work) {
    LIST_RESERVE(device->reach, (size_t)index + 1);
    struct pair *reach = &device->reach.items[index];
    reach->key = reach->value ? lesser(reach->key, work.key) : work.key;
    reach->value = greater(reach->value, work.value);
}

void busy_add(struct busy *busy, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const uint64_t *start_ns = batch->columns[0], *duration_ns = batch->columns[1];
    const uint64_t *ordinals = batch->kind == RECORD_KERNEL
                                   ? batch->columns[COLUMN_kernel_device]
                                   : batch->columns[COLUMN_transfer_device];
    struct busy_device *device = NULL;
    uint64_t ordinal = 0;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        if (pick.timing != TIMING_GOOD)
            continue;
        if (!device || ordinal != ordinals[pick.row])
            device = device_of(busy, ordinal = ordinals[pick.row]);
        if (device->open.count > 2 * device->tidy_count + TIDY_LEAST)
            tidy(busy, device, batch->settled_ns);
        struct pair work = {start_ns[pick.row], start_ns[pick.row] + duration_ns[pick.row]};
        widen_reach(device, pick.stretch, work);
        work = (struct pair){greater(work.key, device->from_ns), lesser(work.value, device->to_ns)};
        if (work.key < work.value)
            *LIST_ADD(device->open) = work;
    }
}

// True if some device has put time off.
static bool end_pass(struct busy *busy) {
    bool again = false;
    for (size_t i = 0; i < busy->devices.count; i++) {
        struct busy_device *device = &busy->devices.items[i];
        tidy(busy, device, FOREVER);
        again |= device->to_ns != FOREVER;
        device->from_ns = device->to_ns;
        device->to_ns = FOREVER;
    }
    return again;
}

void busy_finish(struct busy *busy, struct trace *trace, const struct selection *selection) {
    struct cursor cursor;
    cursor_open(&cursor, trace, KINDS_GPU, selection);
    for (; end_pass(busy); cursor_rewind(&cursor))
        while (cursor_next(&cursor))
            busy_add(busy, &cursor);
    cursor_close(&cursor);

    uint64_t span_ns = 0;
    for (size_t i = 0; i < busy->devices.count; i++) {
        const pair_list *reach = &busy->devices.items[i].reach;
        for (size_t at = 0; at < reach->capacity; at++)
            span_ns = capped_sum(span_ns, reach->items[at].value - reach->items[at].key);
        free(reach->items);
        free(busy->devices.items[i].open.items);
    }
    free(busy->devices.items);
    free(busy->scratch.items);
    idmap_free(&busy->ordinals);
    *busy = (struct busy){.busy_ns = busy->busy_ns, .span_ns = span_ns};
}
